"""Each way of citing against the oracle."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn.linear_model import Lasso
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import interp
from interp.citations import scores
from interp.citations.sources import Sources
from interp.citations.weights import write_weights
from interp.model.forward.packed import Packed
from tests import tiny
from tests.citation_oracle import ROW, SOURCES, STATEMENTS, CitationOracle
from tests.simulated_gpus import simulated_gpus

ONE = ROW | {"progress": False}
ALL = np.ones(len(SOURCES), dtype=bool)


@pytest.fixture(scope="module")
def oracle(model):
    return CitationOracle(model.network, model.tokenizer)


def matrix(run):
    return run.citations["score"].to_numpy().reshape(len(STATEMENTS), -1)


def masks_for(purpose, count, seed=0):
    return scores.random_masks(count, len(SOURCES), scores.generator_for(seed, "1", purpose))


def weights_for(model, folder, values):
    stored = interp.cite(model=model, **ONE).manifest
    write_weights(folder, values, stored, {"questions": []})
    return folder


@pytest.mark.parametrize("shape", tiny.SHAPES)
def test_leave_one_out_attention_and_reliance_in_every_family(shape):
    network = tiny.network(**tiny.SHAPES[shape])
    oracle = CitationOracle(network, tiny.tokenizer())
    model = interp.load_model(network, tiny.tokenizer())
    reliance = oracle.logprobs(ALL) - oracle.logprobs(~ALL)
    for way, expected, tolerance in (
        ("leave-one-out", oracle.leave_one_out(), 1e-3),
        ("attention", oracle.attention().mean((2, 3)), 1e-5),
    ):
        run = interp.cite(model=model, cite_by=way, **ONE)
        np.testing.assert_allclose(matrix(run), expected, atol=tolerance)
        np.testing.assert_allclose(run.statements()["reliance"], reliance, atol=1e-3)


def test_the_table_names_each_statement_and_source(model, oracle):
    run = interp.cite(model=model, cite_by="attention", **ONE)
    rows = run.citations
    assert list(zip(rows["statement"], rows["passage"], rows["source"], strict=True)) == [
        (statement, *source) for statement in STATEMENTS for source in SOURCES
    ]
    for row in rows.itertuples():
        assert ROW["passages"][row.passage_number - 1]["text"][row.source_start : row.source_end] == row.source
        assert ROW["response"][row.statement_start : row.statement_end] == row.statement
    assert set(rows["cited_by"]) == {"attention"}
    np.testing.assert_allclose(run.statements()["logprob"], oracle.logprobs(ALL), atol=1e-3)
    order = np.argsort(-oracle.attention().mean((2, 3)))
    assert run.best_sources(2)["source"].tolist() == [SOURCES[index][1] for index in order[:, :2].ravel()]
    assert run.statements()["source"].fillna("").tolist() == [STATEMENTS[0], ""]  # nothing says where bears live


@pytest.mark.parametrize("settings", [{}, {"batch_size": 1}, {"batch_size": 5}, {"backend": "nnsight"}])
def test_ablations_are_a_lasso_on_the_logits(model, oracle, settings):
    masks = masks_for("to fit on", 24, seed=3)
    logits = special.logit(np.exp([oracle.logprobs(mask) for mask in masks]))
    expected = []
    for own, tokens in zip(logits.T, oracle.token_counts(), strict=True):
        fitted = make_pipeline(StandardScaler(), Lasso(0.01, tol=1e-10)).fit(masks, own / tokens)
        expected.append(fitted[1].coef_ / fitted[0].scale_ * tokens)
    run = interp.cite(
        model=model.network, tokenizer=model.tokenizer, cite_by="ablation", ablations=24, seed=3, **ONE, **settings
    )
    np.testing.assert_allclose(matrix(run), expected, atol=2e-3)


def test_the_lasso_finds_the_source_that_was_planted():
    masks = scores.random_masks(64, 20, np.random.default_rng(0))
    logprobs = special.log_expit(-3.0 + 7 * masks[:, [4]])
    (found,) = scores.lasso_scores(masks, logprobs, [1])
    assert (found[4], np.count_nonzero(found)) == (pytest.approx(7, abs=0.05), 1)
    assert np.isfinite(scores.lasso_scores(masks, np.zeros((64, 1)), [1])).all()  # a certain statement


def test_ablations_compute_no_start_twice(model, oracle, monkeypatch):
    fed, real = [], Packed.inputs

    def counted(layout, **keywords):
        fed.append(sum(len(tree.prompt.ids) - tree.prefix.length for tree in layout.trees))
        return real(layout, **keywords)

    monkeypatch.setattr(Packed, "inputs", counted)
    interp.cite(model=model, cite_by="ablation", **ONE)
    masks = [ALL, *masks_for("to fit on", 64)]
    prompts = {tuple(model.tokenizer.encode(oracle.prompt(mask), add_special_tokens=False)) for mask in masks}
    nodes_of_their_tree = {prompt[:end] for prompt in prompts for end in range(1, len(prompt) + 1)}
    assert sum(fed[:-1]) == len(nodes_of_their_tree)  # the last pass is the closed-book one
    assert len(fed) < len(prompts) / 4


def test_learned_attention_weighs_each_head(model, oracle, tmp_path):
    values = np.random.default_rng(0).normal(size=(3, 4)).round(3)
    run = interp.cite(model=model, citation_weights=weights_for(model, tmp_path, values), **ONE)
    assert set(run.citations["cited_by"]) == {"learned-attention"}
    np.testing.assert_allclose(matrix(run), (oracle.attention() * values).sum((2, 3)), atol=1e-5)
    other = interp.load_model(tiny.network(seed=1), tiny.tokenizer())
    with pytest.raises(interp.InterpError, match="was trained on"):
        interp.cite(model=other, citation_weights=tmp_path, **ONE)


def test_whole_passages_give_what_attribute_gives(model):
    one = ONE | {"response": STATEMENTS[0]}
    effects = interp.attribute(model=model, answers=["Sea"], target="response", **one).passage_effects()
    for way, expected in (("leave-one-out", -effects["logprob_change"]), ("attention", effects["attention"])):
        cited = interp.cite(model=model, cite_by=way, source_unit="passage", **one).citations
        np.testing.assert_allclose(cited["score"], expected, atol=1e-4)
        assert cited["source"].tolist() == [passage["text"] for passage in ROW["passages"]]


def test_a_users_hook_acts_in_every_pass(model):
    network = tiny.network()
    network.model.layers[1].mlp.register_forward_hook(lambda _, __, output: output * 3)
    run = interp.cite(model=network, tokenizer=model.tokenizer, cite_by="leave-one-out", **ONE)
    np.testing.assert_allclose(matrix(run), CitationOracle(network, model.tokenizer).leave_one_out(), atol=1e-3)


def test_faithfulness_is_what_removing_the_sources_really_does(model, oracle):
    run = interp.check_citations(model=model, ablations=8, fresh_ablations=12, **ONE)
    assert set(run.removals["cited_by"]) == {"leave-one-out", "ablation", "attention", "retrieval-heads", "random"}
    whole, fresh = oracle.logprobs(ALL), masks_for("to test on", 12)
    assert not np.array_equal(fresh[:8], masks_for("to fit on", 8))
    real = np.array([oracle.logprobs(mask) for mask in fresh])
    for way, found in (("attention", oracle.attention().mean((2, 3))), ("leave-one-out", oracle.leave_one_out())):
        rows = run.removals[run.removals["cited_by"] == way]
        for index, (own, row) in enumerate(zip(found, rows.itertuples(), strict=True)):
            for count, drop in ((1, row.top_1_drop), (3, row.top_3_drop)):
                kept = stats.rankdata(-own) > count
                assert drop == pytest.approx(whole[index] - oracle.logprobs(kept)[index], abs=1e-3)
            assert row.lds == pytest.approx(stats.spearmanr(fresh @ own, real[:, index]).statistic)
    table = run.faithfulness().set_index(["cited_by", "measure"])
    drops = run.removals.groupby("cited_by")["top_3_drop"].mean()
    assert table.loc[("attention", "top_3_drop"), "share"] == pytest.approx(drops["attention"] / drops["ablation"])
    assert set(table["n"]) == {1}  # a response counts once


@pytest.mark.parametrize("way", ["leave-one-out", "attention"])
def test_on_a_simulated_gpu_that_runs_out_of_memory(model, way):
    expected = matrix(interp.cite(model=model, cite_by=way, **ONE))
    with simulated_gpus() as gpus:
        on_a_gpu = interp.load_model(tiny.network().to("cuda:0"), tiny.tokenizer())
        gpus.fits = lambda ids: ids.numel() < 260
        found = matrix(interp.cite(model=on_a_gpu, cite_by=way, **ONE))
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_cuda(oracle):
    model = interp.load_model(tiny.network().cuda(), tiny.tokenizer())
    for way, expected in (("leave-one-out", oracle.leave_one_out()), ("attention", oracle.attention().mean((2, 3)))):
        np.testing.assert_allclose(matrix(interp.cite(model=model, cite_by=way, **ONE)), expected, atol=1e-3)


@given(
    st.lists(st.text('ab A.1。\n"(😀 ', min_size=1, max_size=30).filter(str.strip), min_size=1, max_size=3),
    st.randoms(),
)
def test_removing_sources_loses_those_and_nothing_else(texts, random):
    passages = [interp.Passage(f"title {number}", text) for number, text in enumerate(texts)]
    sources = Sources.of(passages, "sentence")
    assert [one.text for one in sources.kept([True] * len(sources))] == [text.strip() for text in texts]
    mask = [random.random() < 0.5 for _ in sources.parts]
    wanted = [part for part, is_kept in zip(sources.parts, mask, strict=True) if is_kept]
    kept = sources.kept(mask)
    assert "".join("".join(one.text for one in kept).split()) == "".join("".join(map(sources.text_of, wanted)).split())
    assert [one.title for one in kept] == [f"title {number}" for number in sorted({part.passage for part in wanted})]
