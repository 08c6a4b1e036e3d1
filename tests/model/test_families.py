"""An architecture that the user describes."""

from dataclasses import replace

import pytest

import interp
from interp import Family, InterpError
from interp.model.families import FAMILIES
from tests import tiny
from tests.eager import assert_equals_eager
from tests.oracle import Oracle

pytestmark = pytest.mark.usefixtures("bare_pages")


def unknown_network():
    return tiny.network("arcee")


@pytest.mark.parametrize("family", [Family("arcee"), "llama", Family("fast", fast_attention=True)])
def test_an_unknown_type_passes_the_oracle_with_its_family(family):
    network = unknown_network()
    with pytest.raises(InterpError, match="--family"):
        interp.probe("demo", network, tokenizer=tiny.tokenizer(), limit=1, progress=False)
    model = interp.load_model(network, tiny.tokenizer(), family=family)
    Oracle(network).check(interp.probe("demo", model, limit=1, target="gold,substitute", progress=False).probes)
    silenced = unknown_network()
    silenced.model.layers[1].mlp.down_proj.weight.data.zero_()
    assert_equals_eager(interp.capture("demo", model, scale_ffn={1: 0}, progress=False), silenced)


@pytest.mark.parametrize("shape", tiny.SHAPES)
def test_each_built_in_family_passes_the_check_of_a_users(shape):
    network = tiny.network(**tiny.SHAPES[shape])
    own = replace(FAMILIES[network.config.model_type], name="own")
    assert interp.load_model(network, tiny.tokenizer(), family=own).describe()["family"]["name"] == "own"


@pytest.mark.parametrize(
    ("network", "family", "message"),
    [
        ("llama", Family("f", blocks="model.h"), "blocks='model.h' names no module"),
        ("llama", Family("f", blocks="model"), "not a list of blocks"),
        ("llama", Family("f", ffn_added="feed"), "names no module of LlamaDecoderLayer, which has self_attn, mlp"),
        ("llama", Family("f", before_ffn="input_layernorm"), "input of before_ffn is not"),
        ("llama", Family("f", ffn_added="post_attention_layernorm"), "output of ffn_added"),
        ("llama", Family("f", head_mixer="self_attn.q_proj"), "head_mixer"),
        ("llama", Family("f", logit_cap="cap"), "config has no cap"),
        ("llama", Family("f", final_norm="model.layers.0.input_layernorm"), "lens does not reproduce"),
        ("stablelm", Family("f", fast_attention=True), "a pass through its modules fails"),
        ("olmo2", "llama", "input of before_ffn is not"),
        ("llama", "lama", "Did you mean 'llama'"),
    ],
)
def test_a_family_that_does_not_fit_is_refused(network, family, message):
    with pytest.raises(InterpError, match=message):
        interp.load_model(tiny.network(network), tiny.tokenizer(), family=family)


def test_a_family_from_a_file_is_recorded_and_never_mixed(cli, tmp_path):
    folder = tiny.save(tmp_path / "model", family="arcee")
    (tmp_path / "mine.py").write_text(
        "import interp\nf = interp.Family('f')\ng = interp.Family('f', fast_attention=True)"
    )
    command = ["pks", "--model", folder, "--limit", 1, "--out", "run", "--family"]
    assert cli(*command, "mine.py:f").returncode == 0
    assert interp.open_run("run").manifest["model"]["family"]["blocks"] == "model.layers"
    assert "another --family" in cli(*command, "mine.py:g").stderr


@pytest.mark.parametrize("shape", ["granite", "gemma4, as e4b", "gpt_oss, sinks", "qwen2_moe, a window on some layers"])
def test_the_newer_layouts_pass_the_check_of_a_given_family(shape):
    network = tiny.network(**tiny.SHAPES[shape])
    assert interp.load_model(network, tiny.tokenizer(), family=network.config.model_type).can_be_probed


@pytest.mark.parametrize(
    ("shape", "left_out"),
    [("granite", "added_factor"), ("gemma4, as e4b", "ffn_also_added"), ("gemma4, as e4b", "output_factor")],
)
def test_a_factor_or_a_module_that_is_left_out_is_noticed(shape, left_out):
    network = tiny.network(**tiny.SHAPES[shape])
    family = replace(FAMILIES[network.config.model_type], **{left_out: None})
    with pytest.raises(InterpError, match="does not describe"):
        interp.load_model(network, tiny.tokenizer(), family=family)
