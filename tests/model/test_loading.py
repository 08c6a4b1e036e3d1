import shutil
from pathlib import Path

import httpx
import pytest
import safetensors.torch
import torch
import transformers
from huggingface_hub.errors import GatedRepoError

import interp
from interp import InterpError
from interp.model import hardware
from interp.model.fingerprint import sum_of_bits
from interp.model.names import model_id
from tests import tiny


@pytest.fixture
def folder(model_folder, tmp_path):
    return Path(shutil.copytree(model_folder, tmp_path / "copy"))


def test_a_bfloat16_checkpoint_is_float32_on_a_cpu(folder):
    tiny.network().bfloat16().save_pretrained(folder)
    assert interp.load_model(folder, device="cpu").dtype == "float32"
    assert interp.load_model(folder, device="cpu", dtype=torch.bfloat16).dtype == "bfloat16"


@pytest.mark.parametrize(
    ("gpus", "mps", "bfloat16", "expected"),
    [
        (1, False, True, "cuda torch.bfloat16"),
        (1, False, False, "cuda torch.float16"),
        (0, True, False, "mps torch.bfloat16"),
    ],
)
def test_an_accelerator_is_chosen_where_present(monkeypatch, gpus, mps, bfloat16, expected):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(gpus))
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: bfloat16)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    device = hardware.choose_device("auto")
    assert f"{device} {hardware.choose_dtype('auto', device)}" == expected


@pytest.mark.parametrize("device", ["cuda:99", "tpu", "cuda:x"])
def test_an_absent_device(model_folder, device):
    with pytest.raises(InterpError, match="no device"):
        interp.load_model(model_folder, device=device)


def test_short_names():
    assert model_id("llama-3-8b") == "meta-llama/Meta-Llama-3-8B-Instruct"


def test_logits_that_the_lens_cannot_reproduce_are_refused():
    def soft_cap(_module, _inputs, output):
        output.logits = 3 * torch.tanh(output.logits / 3)

    network = tiny.network()
    network.register_forward_hook(soft_cap)
    with pytest.raises(InterpError, match="lens does not reproduce"):
        interp.load_model(network, tiny.tokenizer())


def test_missing_weights_are_not_filled_with_random_ones(folder):
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    kept = {name: tensor.clone() for name, tensor in weights.items() if name != "model.norm.weight"}
    safetensors.torch.save_file(kept, folder / "model.safetensors", metadata={"format": "pt"})
    with pytest.raises(InterpError, match=r"lacks weights, such as model\.norm"):
        interp.load_model(folder)


def test_damaged_weights(folder):
    (folder / "model.safetensors").write_bytes(b"nothing")
    with pytest.raises(InterpError, match="Cannot load the model in"):
        interp.load_model(folder)


@pytest.mark.parametrize(("gated", "message"), [(True, "is gated. Accept its licence"), (False, "Check its name")])
def test_a_model_that_the_hub_will_not_give(monkeypatch, gated, message):
    def refuse(*_, **__):
        response = httpx.Response(403, request=httpx.Request("GET", "http://127.0.0.1"))
        raise OSError("refused") from GatedRepoError("gated", response=response) if gated else None

    monkeypatch.setattr(transformers.utils, "cached_file", refuse)
    with pytest.raises(InterpError, match=message):
        interp.load_model("llama-3-8b")


def test_running_out_of_memory():
    model = interp.load_model(tiny.network(), tiny.tokenizer())
    model.network.model.layers[0].register_forward_hook(lambda *_: torch.empty(2**58))
    with pytest.raises(InterpError, match=r"Out of memory while probing .* --top-k"):
        interp.probe("demo", model, limit=1, progress=False)


def test_a_loaded_model_is_never_converted(model):
    with pytest.raises(InterpError, match="already loaded in float32"):
        interp.probe("demo", model, dtype="float16", limit=1, progress=False)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int8])
@pytest.mark.parametrize(("first", "last"), [(0, 4096), (1, 4097), (0, 4093), (3, 4)])
def test_the_sum_of_bits_wraps_round_wherever_the_weights_lie(dtype, first, last):
    weights = (30 * torch.randn(5000, generator=torch.Generator().manual_seed(0))).to(dtype)[first:last]
    octets = bytes(weights.view(torch.uint8).tolist())
    words = [int.from_bytes(octets[start : start + 8], "little") for start in range(0, len(octets), 8)]
    assert sum_of_bits(weights) % 2**64 == sum(words) % 2**64
