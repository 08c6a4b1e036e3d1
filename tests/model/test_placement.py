"""Quantised weights, and weights spread over devices."""

import sys

import pytest
import torch
import transformers
from accelerate import dispatch_model

import interp
from interp import InterpError
from tests import tiny
from tests.eager import assert_equals_eager
from tests.oracle import Oracle

pytestmark = pytest.mark.usefixtures("bare_pages")
WORK = {"limit": 2, "progress": False}
IN_FLOAT32 = {"dtype": "float32"}


@pytest.fixture(scope="module")
def wide_folder(tmp_path_factory):
    """bitsandbytes works in blocks of 64."""
    sizes = {"hidden_size": 64, "intermediate_size": 128, "head_dim": 32, "initializer_range": 0.1}
    return tiny.save(tmp_path_factory.mktemp("wide"), **sizes)


def test_4_bits_score_as_their_dequantised_weights(wide_folder, monkeypatch):
    from bitsandbytes.functional import dequantize_4bit
    from bitsandbytes.nn import Linear4bit, modules

    monkeypatch.setattr(modules, "has_avx512bf16", lambda: True)
    model = interp.load_model(wide_folder, quantize="4bit", **IN_FLOAT32)
    plain = transformers.AutoModelForCausalLM.from_pretrained(wide_folder)
    quantised = {name: module for name, module in model.network.named_modules() if isinstance(module, Linear4bit)}
    assert len(quantised) == 3 * 7
    for name, module in quantised.items():
        plain.get_submodule(name).weight.data = dequantize_4bit(module.weight.data, module.weight.quant_state).cpu()
    Oracle(plain).check(interp.probe("demo", model, **WORK).probes)


def test_8_bits_score_as_the_models_own_pass(wide_folder):
    model = interp.load_model(wide_folder, quantize="8bit", **IN_FLOAT32)
    probes = interp.probe("demo", model, **WORK).probes
    assert len(probes)
    for row in probes.itertuples():
        ids = torch.tensor([[*row.prompt_ids, *row.target_ids]], device=model.network.device)
        with torch.no_grad():
            logprobs = model.network(ids).logits[0, len(row.prompt_ids) - 1 : -1].log_softmax(-1)
        # Activations are rounded to 8 bits too, so a last bit in attention can move one by a whole step.
        assert row.logprobs == pytest.approx(logprobs[:, list(row.target_ids)].diag().tolist(), abs=0.03)


@pytest.mark.parametrize("bits", ["4bit", "8bit"])
def test_a_quantised_run_is_recorded_resumed_and_never_mixed(wide_folder, cli, bits):
    same = ["--model", wide_folder, "--out", "run", "--max-new-tokens", 3]
    assert cli("eval", *same, "--limit", 1, "--quantize", bits).returncode == 0
    assert cli("pks", *same, "--limit", 2, "--quantize", bits).returncode == 0
    assert interp.open_run("run").manifest["model"]["quantization"] == bits
    mixed = cli("pks", *same, "--limit", 3)
    assert (mixed.returncode, "quantize" in mixed.stderr) == (2, True)


def test_quantising_without_its_library_names_the_extra(model_folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "bitsandbytes", None)
    with pytest.raises(InterpError, match=r"install .*\[quantize\]"):
        interp.load_model(model_folder, quantize="4bit")


@pytest.mark.parametrize(("device", "asked"), [("auto", "auto"), ("cuda:1", torch.device("cuda:1"))])
def test_several_gpus_are_used_together_and_never_topped_up_from_the_cpu(model_folder, monkeypatch, device, asked):
    maps, network = [], tiny.network()
    network.hf_device_map = {"model": 0, "lm_head": "cpu"}

    def from_pretrained(*_, device_map, **__):
        maps.append(device_map)
        return network, {"missing_keys": []}

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", from_pretrained)
    with pytest.raises(InterpError, match="does not fit on the GPUs"):
        interp.load_model(model_folder, device=device, **IN_FLOAT32)
    assert maps == [asked]


@pytest.mark.parametrize("devices", [("cpu", "cpu"), ("cpu", 0), (0, 1)])
def test_a_dispatched_model_keeps_the_fast_pass_and_its_values(devices):
    if any(device != "cpu" and device >= torch.cuda.device_count() for device in devices):
        pytest.skip("too few CUDA devices")
    first, second = devices
    placed = dict.fromkeys(["model.embed_tokens", "model.rotary_emb", "model.layers.0"], first)
    placed |= dict.fromkeys(["model.layers.1", "model.layers.2", "model.norm", "lm_head"], second)
    network = dispatch_model(tiny.network(), placed, main_device=first, force_hooks=True)
    model = interp.load_model(network, tiny.tokenizer())
    assert model.backend.allows_shortcuts(100)
    Oracle(tiny.network()).check(interp.probe("demo", model, **WORK).probes)
    for positions in ("target", "all"):
        assert_equals_eager(interp.capture("demo", model, positions=positions, progress=False), tiny.network())


def test_offloaded_weights_are_refused(tmp_path):
    placed = {"model": "cpu", "lm_head": "disk"}
    with pytest.raises(InterpError, match="offloaded"):
        interp.load_model(dispatch_model(tiny.network(), placed, offload_dir=tmp_path), tiny.tokenizer())
