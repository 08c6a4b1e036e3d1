"""A steering acts from the prompt's last position on, and nowhere else, whichever way a pass is made."""

import numpy as np
import pytest
import torch

import interp
from interp.model.generation import Completion, Decoding
from interp.model.generation.local import LocalGenerator
from tests import tiny
from tests.account_oracle import AccountOracle, dense
from tests.eager import assert_equals_eager
from tests.model.generation.test_local import PROMPTS, generated, spelt
from tests.oracle import Oracle
from tests.simulated_gpus import simulated_gpus, spread
from tests.steered import FACTORS, GATED, greedy_ids, greedy_text, hooked, steering_for

pytestmark = pytest.mark.usefixtures("bare_pages")
SETTINGS = {"limit": 2, "top_k": 3, "condition": "counter-all", "max_new_tokens": 5, "progress": False}
WAYS = ["llama", "gemma2, soft caps", "gpt2", "falcon, as 7b", "mpt", "phi3, long rope"]


def loaded(shape, **options):
    return interp.load_model(tiny.network(**tiny.SHAPES[shape]), tiny.tokenizer(), **options)


def generation_ends(run):
    """The last position of the prompt from which each example's response is written in each condition."""
    rows = run.responses.query("stage == 'answer'")
    return {(row.example_id, row.condition): len(row.prompt_ids) - 1 for row in rows.itertuples()}


@pytest.mark.parametrize("has_own_loop", [True, False])
@pytest.mark.parametrize("shape", tiny.SHAPES)
def test_each_row_of_a_batch_is_steered_by_its_own_factors(shape, has_own_loop, monkeypatch):
    if not has_own_loop:
        monkeypatch.setattr(LocalGenerator, "_has_own_loop", lambda *_: False)
    model = loaded(shape)
    pairs = [(prompt, factors) for prompt in (PROMPTS[1], PROMPTS[7]) for factors in (FACTORS, (), GATED)]
    found = generated(model, Decoding(4, ()), [prompt.steered_by(factors) for prompt, factors in pairs])
    expected = [spelt(model, greedy_ids(model.network, prompt.ids, 4, factors)) for prompt, factors in pairs]
    assert [done.text for done in found] == expected
    if shape != "gemma4, as e4b":  # this random model repeats one word, whatever these heads do
        assert expected[0::3] != expected[1::3]


def test_only_the_last_stage_is_steered(model, tmp_path):
    settings = SETTINGS | {"method": "ideal-rag", "limit": 1}
    plain = interp.evaluate("demo", model, **settings)
    steered = interp.evaluate("demo", model, steer=steering_for(model, tmp_path), **settings)
    assert steered.banks["text"].equals(plain.banks["text"])
    for own, other in zip(steered.responses.itertuples(), plain.responses.itertuples(), strict=True):
        assert own.text == (greedy_text(model, own.prompt_ids, 5) if own.stage == "link" else other.text)
    assert not steered.responses["text"].equals(plain.responses["text"])


@pytest.mark.parametrize("shape", WAYS)
def test_probes_equal_the_oracle_and_the_models_own_words_are_steered_too(shape, tmp_path):
    model = loaded(shape)
    targets = "gold,substitute,response,after-rationale"
    run = interp.evaluate("demo", model, probes=True, target=targets, steer=steering_for(model, tmp_path), **SETTINGS)
    ends = generation_ends(run)
    for probe in run.probes.itertuples():
        first = ends[probe.example_id, probe.condition]
        assert (len(probe.prompt_ids) - 1 > first) == (probe.target == "after-rationale")
        expected = Oracle(hooked(model.network, first), in_place=True)(probe.prompt_ids, probe.target_ids, [(0, 1)])
        np.testing.assert_allclose(probe.logprobs, expected["logprobs"], atol=2e-4)
        np.testing.assert_allclose(np.stack(probe.pks), expected["pks"], atol=1e-4)
    assert len(run.probes) == 16


@pytest.mark.parametrize("backend", ["transformers", "transformer-lens", "nnsight"])
def test_a_capture_of_every_position_is_unchanged_before_the_last_of_the_prompt(backend, tmp_path):
    model = loaded("llama", backend=backend)
    settings = {"example": "demo-01", "top_k": 2, "positions": "all", "progress": False}
    steered = interp.capture("demo", model, steer=steering_for(model, tmp_path), **settings)
    plain = interp.capture("demo", model, **settings)
    first = len(steered.prompt_ids) - 1
    assert_equals_eager(steered, hooked(model.network, first))
    assert torch.equal(steered.post_ffn[:, :first], plain.post_ffn[:, :first])
    assert not torch.allclose(steered.post_ffn[:, first], plain.post_ffn[:, first], atol=1e-2)


@pytest.mark.parametrize("shape", WAYS)
def test_an_account_is_of_the_steered_model_with_its_lead_in_steered(shape, tmp_path, monkeypatch):
    model = loaded(shape)
    monkeypatch.setattr(LocalGenerator, "generate", lambda *_: [{0: Completion("It lies in Oslo.", "stop")}])
    question = {"question": "Where?", "answers": ["Oslo"], "substitute": "Lyon", "passages": ["It is here."]}
    run = interp.account(
        model=model, condition="clean", steer=steering_for(model, tmp_path), progress=False, **question
    )
    (response,), (row,) = run.responses.itertuples(), run.accounts.itertuples()
    assert row.lead_in == "It lies in"
    oracle = AccountOracle(hooked(model.network, len(response.prompt_ids) - 1), in_place=True)
    ids = [int(id_) for id_ in row.prompt_ids]
    expected = oracle.difference(ids, row.gold_id, row.substitute_id)
    assert row.logit_difference == pytest.approx(expected, abs=1e-3)
    for (layer, head), effect in zip(row.silenced_heads, row.silenced_effects, strict=True):
        silenced = oracle.difference(ids, row.gold_id, row.substitute_id, {(layer, head): 0})
        assert effect == pytest.approx(silenced - expected, abs=2e-3)
    assert [dense(row.heads)[layer, head] for layer, head, factor in FACTORS if not factor] == [0, 0]


@pytest.mark.parametrize("shape", ["llama", "mpt"])
def test_patching_heads_and_leaving_out_see_the_steered_model(shape, tmp_path):
    model = loaded(shape)
    settings = SETTINGS | {"steer": steering_for(model, tmp_path / "steering"), "out": tmp_path / "run"}
    interp.attribute("demo", model, **settings)
    run = interp.patch("demo", model, heads=True, **settings)
    probes = run.probes.set_index(["condition", "example_id"])
    np.testing.assert_allclose(run.patches["margin"], probes.loc["counter-all", "margin"], atol=1e-3)
    np.testing.assert_allclose(run.patches["baseline_margin"], probes.loc["clean", "margin"], atol=1e-3)
    np.testing.assert_allclose(run.attributions["logprob"], probes["logprobs"].map(sum), atol=1e-3)
    for heads, attention in zip(run.heads["attention"], probes["attention"], strict=True):
        np.testing.assert_allclose(np.stack(heads).mean(1), np.stack(attention).sum(1), atol=1e-4)
    unsteered = interp.probe("demo", model, **SETTINGS).probes["margin"]
    assert np.abs(unsteered - run.probes["margin"]).min() > 0.01


def test_a_contrast_leaves_its_closed_book_side_unsteered(model, tmp_path, monkeypatch):
    for has_own_loop in (True, False):
        monkeypatch.setattr(LocalGenerator, "_has_own_loop", lambda *_, chosen=has_own_loop: chosen)
        run = interp.evaluate("demo", model, steer=steering_for(model, tmp_path), contrast=0, **SETTINGS)
        texts = run.responses.groupby("condition")["text"].apply(list)
        assert texts["counter-all"] == texts["closed-book"]


def _on_a_gpu(model, folder):
    settings = SETTINGS | {"steer": steering_for(model, folder), "contrast": 1.5}
    run = interp.evaluate("demo", model, probes=True, **settings)
    return run.responses["text"].tolist(), [
        *run.probes["margin"],
        *interp.account("demo", model, **settings).accounts["logit_difference"],
    ]


def test_two_simulated_gpus_give_what_a_cpu_gives(model, tmp_path):
    texts, margins = _on_a_gpu(model, tmp_path / "cpu")
    with simulated_gpus():
        network = tiny.network()
        spread(network, "model.layers")
        found = _on_a_gpu(interp.load_model(network, model.tokenizer), tmp_path / "gpus")
    assert found == (texts, pytest.approx(margins, abs=1e-3))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_cuda(model, tmp_path):
    texts, margins = _on_a_gpu(model, tmp_path / "cpu")
    found = _on_a_gpu(interp.load_model(tiny.network().cuda(), model.tokenizer), tmp_path / "gpu")
    assert found == (texts, pytest.approx(margins, abs=1e-3))
