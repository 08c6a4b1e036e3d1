"""Models that peft or torch.compile has wrapped."""

import copy

import peft
import pytest
import torch

import interp
from interp import InterpError
from interp.model.forward.runner import Runner
from tests import tiny
from tests.oracle import Oracle

pytestmark = pytest.mark.usefixtures("bare_pages")
ONE = {"tokenizer": tiny.tokenizer(), "limit": 1, "top_k": 2, "max_new_tokens": 4, "progress": False}


def lora(**options):
    return peft.LoraConfig(r=2, target_modules=["q_proj", "o_proj", "down_proj"], init_lora_weights=False, **options)


def with_two_adapters(network=None):
    wrapped = peft.get_peft_model(network or tiny.network(), lora(), "first")
    wrapped.add_adapter("second", lora())
    return wrapped


def assert_equals(given, plain):
    run = interp.evaluate("demo", given, probes=True, **ONE)
    Oracle(plain).check(run.probes, 2e-4)
    assert run.responses["text"].tolist() == interp.evaluate("demo", plain, **ONE).responses["text"].tolist()


def test_a_peft_model_is_its_merged_weights_or_with_the_adapter_off_its_base():
    wrapped = with_two_adapters()
    assert_equals(wrapped, copy.deepcopy(wrapped).merge_and_unload())
    with wrapped.disable_adapter():
        assert_equals(wrapped, tiny.network())
    with pytest.raises(AssertionError):
        assert_equals(wrapped, tiny.network())


def halve_the_scale(wrapped):
    wrapped.base_model.model.model.layers[0].mlp.down_proj.set_scale("first", 0.5)


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.base_model.disable_adapter_layers(),
        lambda model: model.set_adapter("second"),
        halve_the_scale,
    ],
)
def test_no_row_is_reused_under_another_state_of_the_adapters(change, tmp_path):
    wrapped = with_two_adapters()
    model = interp.load_model(wrapped, tiny.tokenizer())
    settings = {"limit": 1, "out": tmp_path, "progress": False}
    for _ in range(2):
        interp.probe("demo", model, **settings)
    change(wrapped)
    with pytest.raises(InterpError, match="other weights"):
        interp.probe("demo", model, **settings)


def test_an_adapter_that_transformers_holds_counts_too(tmp_path):
    network = tiny.network()
    network.add_adapter(lora())
    interp.probe("demo", network, out=tmp_path, **ONE)
    network.disable_adapters()
    with pytest.raises(InterpError, match="other weights"):
        interp.probe("demo", network, out=tmp_path, **ONE)


@pytest.mark.slow
def test_the_name_of_the_base_model_does_not_get_the_rows_of_an_adapted_object(tmp_path):
    settings = {"limit": 1, "top_k": 1, "condition": "clean", "out": tmp_path, "progress": False}
    interp.probe("demo", with_two_adapters(interp.load_model(tiny.SMOLLM).network), **settings)
    with pytest.raises(InterpError, match="other weights"):
        interp.probe("demo", tiny.SMOLLM, **settings)


@pytest.mark.parametrize(
    ("config", "kind"),
    [
        (peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2), "PROMPT_TUNING"),
        (lora(task_type="CAUSAL_LM", alora_invocation_tokens=[5]), "activated LoRA"),
    ],
)
def test_an_adapter_that_would_be_left_out_is_refused(config, kind):
    with pytest.raises(InterpError, match=kind):
        interp.load_model(peft.get_peft_model(tiny.network(), config), tiny.tokenizer())


def never_compiles(*_):
    raise AssertionError("each length of prompt would be compiled anew")


def compiled_whole(network):
    return torch.compile(network, backend=never_compiles)


def compiled_in_place(network):
    network.compile(backend=never_compiles)
    return network


def compiled_forward(network):
    network.forward = torch.compile(network.forward, backend=never_compiles)
    return network


def compiled_blocks(network):
    network.model.layers = torch.nn.ModuleList(map(compiled_whole, network.model.layers))
    return network


@pytest.mark.parametrize("compiled", [compiled_whole, compiled_in_place, compiled_forward, compiled_blocks])
def test_a_compiled_model_is_run_as_it_was_written(compiled, model):
    given = compiled(tiny.network())
    assert_equals(given, tiny.network())
    loaded = interp.load_model(given, tiny.tokenizer())
    assert Runner(loaded.backend).packs(100)
    assert loaded.describe() == model.describe()


def test_a_compiled_peft_model():
    wrapped = with_two_adapters()
    assert_equals(compiled_whole(wrapped), copy.deepcopy(wrapped).merge_and_unload())
