"""A model whose blocks cannot be probed still generates, and its answers are scored."""

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, T5Config, T5ForConditionalGeneration

import interp
from interp import InterpError
from tests import tiny
from tests.model.generation.test_local import greedy_ids, spelt

pytestmark = pytest.mark.usefixtures("bare_pages")
SIZES = {"vocab_size": 900, "hidden_size": 32, "num_hidden_layers": 2, "eos_token_id": 1, "initializer_range": 0.3}
ATTENDING = {"num_attention_heads": 4, "max_position_embeddings": 2048}
OTHERS = {
    "codegen": {"rotary_dim": 4, **ATTENDING},
    "bloom": {"n_head": 4},
    "opt": {"ffn_dim": 48, "word_embed_proj_dim": 16, "init_std": 0.3, **ATTENDING},
    "falcon": {"alibi": True, **ATTENDING},
    "mamba": {"state_size": 4},
}
WORK = {"limit": 2, "top_k": 1, "max_new_tokens": 4, "progress": False}


def network_of(model_type):
    torch.manual_seed(0)
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **SIZES, **OTHERS[model_type])).eval()


@pytest.mark.parametrize("model_type", OTHERS)
def test_it_writes_its_own_greedy_answers(model_type, tmp_path):
    network_of(model_type).save_pretrained(tmp_path)
    tiny.tokenizer().save_pretrained(tmp_path)
    model = interp.load_model(tmp_path)
    assert not model.can_be_probed
    reads_both = interp.Decoder("closed", lambda step: step.logits + 0 * step.closed_book_logprobs)
    run = interp.evaluate("demo", model, decoder=reads_both, **WORK)
    rows = run.responses.query("finish_reason == 'length'")
    assert len(rows) > 3
    for row in rows.itertuples():
        assert row.text == spelt(model, greedy_ids(model.network, row.prompt_ids.tolist(), 4))
    assert len(run.accuracy())


@pytest.mark.parametrize(
    "looking_inside",
    [
        lambda model: interp.probe("demo", model, **WORK),
        lambda model: interp.patch("demo", model, **WORK),
        lambda model: interp.evaluate("demo", model, scale_ffn="0=0", **WORK),
        lambda model: interp.capture("demo", model, progress=False),
        lambda model: interp.load_model(model, backend="nnsight"),
    ],
)
def test_looking_inside_it_is_refused_by_name(looking_inside):
    with pytest.raises(InterpError, match=r"'codegen' are not supported for looking inside. `interp eval` can"):
        looking_inside(interp.load_model(network_of("codegen"), tiny.tokenizer()))


def test_the_refusal_comes_before_any_weights_are_read(tmp_path, cli):
    network_of("codegen").config.save_pretrained(tmp_path / "model")
    done = cli("pks", "--model", tmp_path / "model")
    assert (done.returncode, "'codegen' are not supported" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("shape", "setting", "value"),
    [("gemma", "use_bidirectional_attention", True), ("gemma4, as 31b", "use_bidirectional_attention", "all")],
)
def test_a_variant_that_has_no_exact_answer_is_refused_by_name(shape, setting, value, tmp_path):
    folder = tiny.save(tmp_path, **tiny.SHAPES[shape], **{setting: value})
    with pytest.raises(InterpError, match=f"with {setting}"):
        interp.probe("demo", folder, **WORK)


def test_a_masked_language_model_is_no_causal_model():
    with pytest.raises(InterpError, match="'bert', attention is bidirectional"):
        interp.load_model(tiny.network("bert"), tiny.tokenizer())


def test_an_encoder_decoder_is_no_causal_model():
    network = T5ForConditionalGeneration(T5Config(vocab_size=900, d_model=8, d_ff=8, num_layers=1, num_heads=1))
    with pytest.raises(InterpError, match="not a causal language model"):
        interp.load_model(network, tiny.tokenizer())
