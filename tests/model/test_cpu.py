from types import SimpleNamespace

import pytest
import torch

from interp.model import cpu
from interp.model import in_place_modules as in_place_modules
from tests import tiny


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("capability", ["AVX2", "AVX512", "DEFAULT"])
@pytest.mark.parametrize(("outputs", "bias"), [(3, True), (21, True), (21, False)])
@pytest.mark.parametrize("intel", [True, False])
def test_every_form_of_product_is_rounded_once(monkeypatch, dtype, capability, outputs, bias, intel):
    monkeypatch.setattr(cpu, "_is_intel", lambda: intel)
    monkeypatch.setattr(cpu, "_MANY_ROWS", 9)
    monkeypatch.setattr(cpu, "_WEIGHTS_AT_A_TIME", 4 * 64)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    torch.manual_seed(0)
    linear = torch.nn.Linear(64, outputs, bias, dtype=dtype).requires_grad_(False)
    states = torch.randn(64, 9, dtype=dtype).T  # not contiguous
    exact = states.double() @ linear.weight.double().T + (linear.bias.double() if bias else 0)
    with cpu.faster_matmuls(linear):
        found = [linear(states[None].contiguous())[0], cpu.product(linear, states, states.new_empty(9, outputs))]
    for result in found:
        assert result.dtype == dtype
        torch.testing.assert_close(result.double(), exact, rtol=torch.finfo(dtype).eps / 2, atol=1e-6)
    assert "forward" not in vars(linear)


@pytest.mark.parametrize(("positions", "trims"), [(2, 0), (10, 4), (100, 12)])
def test_the_heap_is_trimmed_more_often_for_longer_prompts(monkeypatch, positions, trims):
    calls = []
    monkeypatch.setattr(cpu, "glibc", lambda: SimpleNamespace(malloc_trim=calls.append))
    monkeypatch.setattr(cpu, "_STATE_BYTES_BETWEEN_TRIMS", 100)
    entering = cpu.heap_trimmer()
    for layer in range(12):
        entering(layer, torch.zeros(positions))
    assert len(calls) == trims


@pytest.mark.parametrize("family", ["llama", "mistral", "ministral", "qwen2", "qwen3", "smollm3", "granite"])
@pytest.mark.parametrize("rows", [5, 300])
def test_the_lean_norm_and_ffn_compute_what_the_models_own_do(family, rows, monkeypatch):
    monkeypatch.setattr(in_place_modules, "_FFN_ROWS_AT_A_TIME", 280)
    network = tiny.network(family, pad_token_id=1, mlp_bias=rows == 5)
    block = network.model.layers[0]
    states = torch.randn(1, rows, 32, generator=torch.Generator().manual_seed(0))
    with torch.inference_mode():
        expected = [block.mlp(states), block.input_layernorm(states)]
        with in_place_modules.in_place_modules(network):
            assert {"forward"} <= vars(block.mlp).keys() & vars(block.input_layernorm).keys()
            torch.testing.assert_close(
                [block.mlp(states), block.input_layernorm(states)], expected, atol=2e-5, rtol=1e-5
            )


def test_an_ffn_with_another_activation_or_a_hook_inside_stays_as_it_is():
    hooked = tiny.network()
    hooked.model.layers[0].mlp.up_proj.register_forward_hook(print)
    for network in (tiny.network(hidden_act="gelu"), hooked):
        with in_place_modules.in_place_modules(network):
            assert "forward" not in vars(network.model.layers[0].mlp)
