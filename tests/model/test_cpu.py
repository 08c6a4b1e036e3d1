from types import SimpleNamespace

import pytest
import torch

from interp.model import cpu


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
    with cpu.faster_products(linear):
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
    blocks = torch.nn.Sequential(*(torch.nn.Identity() for _ in range(12)))
    with cpu.trimming_heap(blocks):
        blocks(torch.zeros(positions))
    blocks(torch.zeros(1000))
    assert len(calls) == trims
