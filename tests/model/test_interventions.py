"""Each intervention against another way to the same end: changed weights, or changed text."""

import copy

import numpy as np
import pytest
import torch

import interp
from interp import InterpError
from interp.model.interventions import Interventions
from tests import tiny
from tests.oracle import NORMS_ADD_ONE, NORMS_ITS_ATTENTION, Oracle, body_of, child
from tests.rows import assert_same_rows

SMALL = {"limit": 1, "top_k": 3, "condition": "counter-all", "max_new_tokens": 5, "progress": False}


def with_scaled_weights(network, ffn, head):
    """Layer 1's FFN, and head 2 of layer 0."""
    network = copy.deepcopy(network)
    first, second, _ = child(body_of(network), "layers", "h", "blocks")
    mixer = child(
        child(first, "self_attn", "attn", "attention", "self_attention"), "o_proj", "c_proj", "dense", "out_proj"
    )
    width = getattr(network.config, "v_head_dim", 8)
    with torch.no_grad():
        (mixer.weight if network.config.model_type == "gpt2" else mixer.weight.T)[2 * width : 3 * width] *= head
        if network.config.model_type in NORMS_ITS_ATTENTION:
            offset = int(network.config.model_type in NORMS_ADD_ONE)
            child(second, "post_mlp_layernorm", "post_feedforward_layernorm").weight.add_(offset).mul_(ffn).sub_(offset)
            if hasattr(second, "post_per_layer_input_norm"):
                second.post_per_layer_input_norm.weight.mul_(ffn)
        else:
            for name, parameter in child(second, "mlp", "ffn", "feed_forward").named_parameters():
                if any(last in name for last in ("down_proj", "c_proj", "dense_4h_to_h", "fc2", "fc_out")):
                    parameter.mul_(ffn)
    return network


def texts(run):
    return run.responses["text"].tolist()


@pytest.mark.parametrize("shape", tiny.SHAPES)
def test_scaling_is_scaling_the_weights(shape):
    network, same = tiny.network(**tiny.SHAPES[shape]), {"tokenizer": tiny.tokenizer(), **SMALL}
    run = interp.evaluate("demo", network, scale_ffn={1: 0.5}, scale_head="0.2=-2", probes=True, **same)
    changed = with_scaled_weights(network, 0.5, -2)
    Oracle(changed).check(run.probes, 2e-4)
    assert texts(run) == texts(interp.evaluate("demo", changed, **same))
    with pytest.raises(AssertionError):
        Oracle(network).check(run.probes, 1e-2)


@pytest.mark.parametrize("shape", tiny.SHAPES)
def test_a_blocked_passage_is_a_masked_key_that_keeps_its_place(shape):
    network, tokenizer = tiny.network(**tiny.SHAPES[shape]), tiny.tokenizer()
    run = interp.evaluate("demo", network, tokenizer=tokenizer, block_passage=3, probes=True, **SMALL | {"limit": 2})

    def logits(ids, span):
        mask = torch.ones(1, len(ids), dtype=torch.long)
        mask[0, slice(*span)] = 0
        placed = {} if shape == "mpt" else {"position_ids": torch.arange(len(ids))[None]}
        return network(torch.tensor([list(map(int, ids))]), attention_mask=mask, **placed).logits[0].detach()

    answers = run.responses.query("stage == 'answer'")
    for row, answer in zip(run.probes.itertuples(), answers.itertuples(), strict=True):
        span, count = row.passage_spans[2], len(row.target_ids)
        expected = logits([*row.prompt_ids, *row.target_ids], span)[-count - 1 : -1].log_softmax(-1)
        np.testing.assert_allclose(row.logprobs, expected[range(count), row.target_ids.tolist()], atol=2e-4)
        assert not np.stack(row.attention)[:, 2].any()
        ids = []
        while len(ids) < 5 and not {1, 3} & set(ids):
            ids.append(int(logits([*answer.prompt_ids, *ids], span)[-1].argmax()))
        assert (
            answer.text == tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False).strip()
        )


def test_what_a_blocked_passage_says_has_no_effect(model):
    """Demonstrations and the text before an edit are shared between prompts, and must not carry it along."""
    passages = ["Bern is a city of some size.", "It is 4 or so.", "And that is all."]
    rows = [{"question": "Which?", "answers": ["4"], "substitute": "7", "passages": passages}]
    settings = {"method": "instructrag", "probes": True, **SMALL}
    blocked, edited, plain = (
        interp.evaluate(rows, model, block_passage=name, **settings) for name in (2, "edited", None)
    )
    assert blocked.css()["mean"].item() < 1e-5 < 1e-2 < plain.css()["mean"].item()
    assert len(set(blocked.answers()["response"])) == 1
    np.testing.assert_allclose(edited.probes["logprobs"][0], plain.probes["logprobs"][0], atol=1e-5)
    np.testing.assert_allclose(edited.probes["logprobs"][1], blocked.probes["logprobs"][1], atol=1e-5)


def test_scale_0_silences_a_layer_and_scale_1_changes_nothing(model):
    plain = interp.evaluate("demo", model, probes=True, **SMALL)
    assert_same_rows(interp.evaluate("demo", model, scale_ffn="0-2=1", probes=True, **SMALL), plain)
    silenced = interp.probe("demo", model, scale_ffn="1=0", **SMALL)
    assert [not row.any() for row in silenced.probes["pks"][0]] == [False, True, False]


def test_a_with_block_is_recorded_like_the_flags_and_leaves_nothing(model, tmp_path):
    ids = torch.tensor([[5, 6, 7]])
    before = model.network(ids).logits
    with pytest.raises(ZeroDivisionError), model.scale_ffn(range(2), 2), model.scale_head(0, 2, -2):  # noqa: PT012
        with model.scale_ffn(0, 0.5), model.scale_ffn("1", 0.25), model.block_passage(1):
            inside = interp.probe("demo", model, out=tmp_path, **SMALL)
            unwrapped = interp.probe("demo", model.network, tokenizer=model.tokenizer, **SMALL)
            torch.testing.assert_close(
                model.network(ids).logits, with_scaled_weights(tiny.network(), 0.5, -2)(ids).logits
            )
            torch.testing.assert_close(copy.deepcopy(model.network)(ids).logits, before)
            with pytest.raises(InterpError, match="outside the `with` block"):
                interp.train("demo", model, out=tmp_path / "adapter")
        raise ZeroDivisionError
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in model.network.modules())
    flags = {"scale_ffn": "1=0.5,0=1", "scale_head": {(0, 2): -2}, "block_passage": "1"}
    assert_same_rows(inside, interp.probe("demo", model, **flags, **SMALL))
    assert_same_rows(inside, unwrapped)
    interp.probe("demo", model, out=tmp_path, **flags, **SMALL)
    assert inside.manifest["settings"]["scale_ffn"] == ["0=1", "1=0.5"]
    assert dict(inside.header())["Interventions"] == "FFN 0=1, 1=0.5; head 0.2=-2; blocked passage 1"
    with pytest.raises(InterpError, match="--scale-ffn"):
        interp.probe("demo", model, out=tmp_path, **SMALL)


def test_they_apply_to_an_adapter_once(model, tmp_path):
    import peft

    adapter = interp.train("demo", model, out=tmp_path, limit=2, top_k=1, learning_rate=0.02, progress=False)
    with model.scale_ffn(1, 0.5):
        run = interp.probe("demo", model, adapter=adapter, exclude=adapter, scale_head="0.2=3", **SMALL)
    merged = peft.PeftModel.from_pretrained(tiny.network(), tmp_path).merge_and_unload()
    Oracle(with_scaled_weights(merged, 0.5, 3)).check(run.probes, 2e-4)


def test_every_spelling_is_one():
    given = Interventions.of({"scale_ffn": ["26-29=.50", "24=0.5", "25 = 5e-1", "3=0"], "scale_head": ["1-2.0-1=2"]})
    assert str(given) == "FFN 3=0, 24-29=0.5; head 1.0-1=2, 2.0-1=2"
    assert Interventions.of(given.as_settings()) == given


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--scale-ffn", "3=0"], "no layer 3: its layers are 0 to 2"),
        (["--scale-head", "0.4=0"], "no head 4"),
        *((["--scale-ffn", bad], "LAYERS=FACTOR") for bad in ("1", "-1=0", "2-1=0", "1=nan", "1=inf", "1.2=0", "a=1")),
        (["--scale-head", "1=0"], "LAYERS.HEADS=FACTOR"),
        (["--scale-ffn", "0-2=0,1=2"], "two factors"),
        (["--block-passage", "0"], "a number from 1"),
        (["--block-passage", "random"], "names no passage"),
        (["--scale-ffn", "1=0", "--server", "http://127.0.0.1:9"], "local weights"),
    ],
)
def test_bad_ones_are_refused(cli, model_folder, tmp_path, flags, message):
    done = cli("eval", "--model", model_folder, "--limit", 1, "--out", "out", *flags)
    assert done.returncode == 2
    assert message in done.stderr
    assert not (tmp_path / "out").exists()
