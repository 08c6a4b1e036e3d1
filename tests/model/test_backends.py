"""TransformerLens and nnsight, against the oracle and with the user's own hooks and edits."""

import sys

import pytest

import interp
from interp import InterpError
from tests import tiny
from tests.oracle import Oracle
from tests.rows import assert_close

pytestmark = pytest.mark.slow
LIBRARIES = ["transformer-lens", "nnsight"]
UNKNOWN = ("transformer-lens", "ministral")
PAIRS = [(backend, shape) for backend in LIBRARIES for shape in tiny.SHAPES if (backend, shape) != UNKNOWN]
ONE = {"limit": 1, "condition": "counter-all", "target": "gold,substitute", "progress": False}


def silenced():
    """The oracle's form of the edit that each library makes below."""
    network = tiny.network()
    network.model.layers[1].mlp.down_proj.weight.data.zero_()
    return network


def bridge_with_hook():
    from transformer_lens.model_bridge import TransformerBridge

    bridge = TransformerBridge.boot_transformers("tiny", hf_model=tiny.network(), tokenizer=tiny.tokenizer())
    bridge.add_hook("blocks.1.hook_mlp_out", lambda activation, hook: activation * 0)
    return bridge


def envoy_with_edit():
    from nnsight import TransformersModel

    envoy = TransformersModel(tiny.network(), tokenizer=tiny.tokenizer(), task="text-generation")
    with envoy.edit(inplace=True):
        envoy.model.layers[1].mlp.output[:] = 0
    return envoy


@pytest.mark.parametrize(("backend", "shape"), PAIRS)
def test_each_family_through_each_library(backend, shape):
    network = tiny.network(**tiny.SHAPES[shape])
    modules = [(name, type(module), "forward" in vars(module)) for name, module in network.named_modules()]
    probes = interp.probe("demo", network, tokenizer=tiny.tokenizer(), backend=backend, **ONE).probes
    Oracle(tiny.network(**tiny.SHAPES[shape])).check(probes)
    assert modules == [(name, type(module), "forward" in vars(module)) for name, module in network.named_modules()]


@pytest.mark.parametrize(("backend", "shape"), PAIRS)
def test_interventions_and_patches_are_the_same_through_each_library(backend, shape):
    network = tiny.network(**tiny.SHAPES[shape])
    settings = ONE | {"top_k": 2, "target": "gold", "scale_ffn": "1=0.5", "scale_head": "0.2=-2", "block_passage": 1}
    found, expected = (
        interp.patch("demo", network, tokenizer=tiny.tokenizer(), backend=name, **settings)
        for name in (backend, "auto")
    )
    assert_close(found.probes, expected.probes, 3e-4)
    assert_close(found.patches, expected.patches, 1e-3)


@pytest.mark.parametrize("edited", [bridge_with_hook, envoy_with_edit])
def test_interventions_add_to_the_users_own_edits(edited):
    settings = ONE | {"max_new_tokens": 4, "probes": True, "block_passage": 2}
    model = interp.load_model(edited())
    with model.scale_head(0, 1, 0), model.scale_ffn(2, 0.5):
        found = interp.evaluate("demo", model, **settings)
    expected = interp.evaluate(
        "demo", silenced(), tokenizer=tiny.tokenizer(), scale_head="0.1=0", scale_ffn="2=0.5", **settings
    )
    assert_close(found.probes, expected.probes, 3e-4)
    assert_close(found.responses, expected.responses)
    Oracle(silenced()).check(interp.probe("demo", model, **ONE).probes)


def test_a_family_that_the_library_lacks_is_refused_by_name():
    backend, shape = UNKNOWN
    with pytest.raises(InterpError, match="transformer-lens cannot wrap a model of type 'ministral'"):
        interp.load_model(tiny.network(**tiny.SHAPES[shape]), tiny.tokenizer(), backend=backend)


def test_transformer_lens_installs_nothing_for_a_model_that_takes_images(monkeypatch):
    commands = []
    monkeypatch.setitem(sys.modules, "torchvision", None)
    monkeypatch.setattr("subprocess.check_call", commands.append)
    interp.load_model(tiny.network(**tiny.SHAPES["gemma3, with vision"]), tiny.tokenizer(), backend="transformer-lens")
    assert commands == []


@pytest.mark.parametrize("backend", LIBRARIES)
def test_real_weights(backend):
    model = interp.load_model(tiny.SMOLLM, device="cpu", backend=backend)
    Oracle(model.network).check(interp.probe("demo", model, **ONE | {"target": "gold"}).probes)


@pytest.mark.parametrize("edited", [bridge_with_hook, envoy_with_edit])
def test_the_users_edits_apply_to_probes_and_responses_and_stay(edited):
    wrapped = edited()
    settings = ONE | {"max_new_tokens": 6, "probes": True}
    expected, unedited = (
        interp.evaluate("demo", network, tokenizer=tiny.tokenizer(), **settings).responses["text"].tolist()
        for network in (silenced(), tiny.network())
    )
    for _ in range(2):
        run = interp.evaluate("demo", wrapped, **settings)
        Oracle(silenced()).check(run.probes)
        assert run.responses["text"].tolist() == expected != unedited
        assert len(run.manifest["model"]["hooks"]) == 1


def test_a_bridge_with_folded_norms():
    bridge = bridge_with_hook()
    bridge.reset_hooks()
    bridge.enable_compatibility_mode(disable_warnings=True)
    Oracle(tiny.network()).check(interp.probe("demo", bridge, **ONE).probes)


def test_an_nnsight_model_that_has_not_loaded_its_weights_yet(model_folder):
    from nnsight import TransformersModel

    lazy = TransformersModel(model_folder, tokenizer=tiny.tokenizer(), task="text-generation")
    Oracle(tiny.network()).check(interp.probe("demo", lazy, **ONE).probes)


@pytest.mark.parametrize("backend", LIBRARIES)
def test_a_run_goes_on_through_another_back_end(backend, model_folder, cli):
    assert cli("pks", "--model", model_folder, "--limit", 1, "--out", "run").returncode == 0
    assert cli("pks", "--model", model_folder, "--limit", 2, "--out", "run", "--backend", backend).returncode == 0
    probes = interp.open_run("run").probes
    assert probes["example_id"].nunique() == 2
    Oracle(tiny.network()).check(probes)


@pytest.mark.parametrize("backend", LIBRARIES)
def test_torch_hooks_are_not_silently_dropped(backend):
    model = interp.load_model(tiny.network(), tiny.tokenizer(), backend=backend)
    model.network.model.layers[0].register_forward_hook(lambda *_: None)
    with pytest.raises(InterpError, match="would not run"):
        interp.probe("demo", model, **ONE)


def test_one_librarys_model_cannot_run_on_another():
    with pytest.raises(InterpError, match="belongs to nnsight"):
        interp.probe("demo", envoy_with_edit(), backend="transformer-lens", **ONE)
    with pytest.raises(InterpError, match="belongs to nnsight"):
        interp.probe("demo", interp.load_model(envoy_with_edit()), backend="transformers", **ONE)


def test_a_missing_library_names_its_extra(monkeypatch, model_folder):
    monkeypatch.setitem(sys.modules, "transformer_lens.model_bridge", None)
    monkeypatch.delitem(sys.modules, "interp.model.forward.backends.transformer_lens", raising=False)
    with pytest.raises(InterpError, match=r'pip install "interp\[lens\]"'):
        interp.load_model(model_folder, backend="transformer-lens")
