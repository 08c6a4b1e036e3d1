"""Patching, attribution, the control and the dial, from the command or the function to the tables."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import interp
from interp import InterpError
from interp.probes.summaries.leave_one_out import attribution, passage_effects
from interp.probes.summaries.patching import patch_agreement, patching
from tests import tiny
from tests.oracle import Oracle

QUIET = {"progress": False}


@pytest.fixture(scope="module")
def patched(model):
    return interp.patch("demo", model, limit=8, top_k=3, condition="counter-all,control", **QUIET)


def test_patching_starts_and_ends_at_the_probes_margins(patched):
    both = patched.patches.merge(patched.scores(), on=["example_id", "condition"], suffixes=("", "_probe"))
    assert len(both) == len(patched.patches) > 8
    np.testing.assert_allclose(both["margin"], both["margin_probe"], atol=1e-3)
    np.testing.assert_allclose(both["margin"] - both["baseline_margin"], both["margin_change"], atol=1e-3)
    rows = patched.patches.query("condition == 'counter-all'")
    # This random model's margin rises under the edit, so it has no shares. Its mirror image loses margin.
    assert patched.patching().query("condition == 'counter-all'")["recovery"].isna().all()
    mirrored = ("margin", "baseline_margin", "ffn", "attention", "residual")
    rows = rows.assign(**{name: rows[name].map(np.negative) for name in mirrored})
    table = patching(rows).set_index(["component", "layer"])
    assert table.loc[("residual", 2), "recovery"] == pytest.approx(1, abs=1e-3)
    regained = np.stack(rows["ffn"])[:, 1] - rows["margin"]
    assert table.loc[("ffn", 1), "recovery"] == pytest.approx(
        regained.sum() / (rows["baseline_margin"] - rows["margin"]).sum()
    )
    assert table.loc[("ffn", 1), "p"] == pytest.approx(stats.ttest_1samp(regained, 0).pvalue)
    assert not patched.unfinished()


def test_agreement_is_spearmans_over_the_layers():
    rng, keys = np.random.default_rng(0), {"method": "ralm", "target": "gold", "condition": "counter-all"}
    pks, regained = rng.normal(size=(2, 20, 15))
    ids = {"example_id": list(map(str, range(20))), **keys}
    patches = pd.DataFrame(ids | {"margin": 3.0, "ffn": list(regained + 3), "attention": list(3 - pks)})
    paired = pd.DataFrame(ids | {"pks": list(pks + 1), "pks_baseline": [np.ones(15)] * 20})
    ffn, attention = patch_agreement(patches, paired).to_dict("records")
    assert ffn["mean"] == pytest.approx(stats.spearmanr(pks.mean(0), regained.mean(0)).statistic)
    assert ffn["pks_layers"] == np.argsort(pks.mean(0))[::-1][:5].tolist()
    assert [attention[key] for key in ("mean", "low", "high", "shared")] == pytest.approx(
        [-1, np.nan, np.nan, 0], nan_ok=True
    )
    assert attention["interval_note"] == "the resamples all give the same value"


def test_the_control_stands_beside_the_edit(patched, cli):
    wide = patched.scores().pivot(index="example_id", columns="condition", values=["css", "pks_change"])
    for row in patched.against_control().itertuples():
        pairs = wide[row.score][["counter-all", "control"]].dropna()
        assert (row.n, row.mean, row.control_mean) == pytest.approx((len(pairs), *pairs.mean()))
        assert row.p == pytest.approx(stats.ttest_rel(*pairs.to_numpy().T).pvalue)
    assert patched.pks_against_control()["change"].mean() == pytest.approx(row.change)
    title = "The false answer against the control"
    assert title in cli("report", patched.path, "--details").stdout
    assert title in (patched.path / "report.html").read_text()
    assert title in patched._repr_html_()


@pytest.mark.parametrize("method", ["ralm", "instructrag"])
def test_leaving_a_passage_out_is_probing_without_it(model, method):
    row = {"question": "Capital?", "answers": ["Paris"], "passages": ["Bern is far.", "It is Paris.", "Rome is old."]}
    same = {"method": method, "top_k": 3, **QUIET}
    if method != "ralm":
        same |= {"max_new_tokens": 4, "seed_dataset": "demo"}
    effects = interp.attribute([row], model, **same).passage_effects()
    shorter = [row | {"passages": row["passages"][:place] + row["passages"][place + 1 :]} for place in range(3)]
    probes = interp.probe([row, *shorter], model, condition="clean", **same).probes
    found = [Oracle(model.network)(p.prompt_ids, p.target_ids, p.passage_spans) for p in probes.itertuples()]
    whole, *without = (scores["logprobs"].sum() for scores in found)
    np.testing.assert_allclose(effects["logprob_change"], np.array(without) - whole, atol=3e-4)
    np.testing.assert_allclose(effects["attention"], found[0]["attention"].mean(0), atol=1e-5)
    assert list(effects["gold"]) == [False, True, False]


def test_agreement_and_finding_the_gold_passage_by_hand():
    keys = {"method": "ralm", "target": "gold", "condition": "clean", "logprob": -1.0, "passage_tokens": [10, 1, 10]}
    attributions = pd.DataFrame(
        [
            keys | {"example_id": "a", "logprob_without": [-9, -2, -1], "attention": [0.5, 0.2, 0.1]},
            keys | {"example_id": "b", "logprob_without": [-1, -3, -5], "attention": [0.1, 0.3, 0.2]},
            keys | {"example_id": "c", "logprob_without": [-1, -2, -3], "attention": [0.3, 0.2, 0.1]},
        ]
    )
    roles = [("gold", "supporting", "random"), ("supporting", "random", "gold"), ("supporting", "random", "random")]
    passages = [[{"role": role} for role in three] for three in roles]
    contexts = pd.DataFrame({"example_id": [*"abc"], "condition": "clean", "baseline": None, "passages": passages})
    table = attribution(passage_effects(attributions, contexts)).set_index(["measure", "by"])
    assert table.loc[("rank_agreement", "attention"), "mean"] == pytest.approx((1 + 0.5 - 1) / 3)
    found = table.loc["finds_gold"]
    assert found["mean"].to_dict() == pytest.approx(
        {"leave-one-out": 1, "attention": 0.5, "attention-per-token": 0, "chance": 1 / 3}
    )
    assert set(found["n"]) == {2}


def test_under_an_edit_the_gold_passage_is_the_baselines(model):
    effects = interp.attribute(
        "demo", model, limit=3, condition="counter-all", target="substitute", **QUIET
    ).passage_effects()
    clean, edited = (effects[effects["condition"] == name] for name in ("clean", "counter-all"))
    assert list(edited["gold"]) == list(clean["gold"]) == list(edited["role"] == "edited")


def test_the_commands_share_a_folder_and_resume_without_the_model(cli, model_folder, monkeypatch):
    same = ("--model", model_folder, "--limit", 3, "--top-k", 3, "--out", "run", "--details")
    assert "The margin that comes back in counter-all" in cli("patch", *same).stdout
    assert "Attention against leave-one-out" in cli("attribute", *same, "--condition", "counter-all").stdout
    assert "The heads that follow" in cli("attention", *same, "--condition", "counter-all", "--heads").stdout
    monkeypatch.setattr("interp.model.loading._load", None)
    document = json.loads(cli("patch", *same, "--json").stdout)
    assert [len(document[name]) for name in ("patching", "patch_agreement", "heads")] == [9, 2, 24]
    assert document["passage_effects"]
    assert document["unfinished"] == 0


def test_what_does_not_fit_is_skipped_in_that_table_alone(tmp_path):
    network = tiny.network(max_position_embeddings=200)
    short = {"question": "Capital?", "answers": ["Paris"], "substitute": "Lyon", "passages": ["It is Paris.", "No."]}
    rows, same = (
        [short, short | {"passages": ["Paris. " * 200]}],
        {"tokenizer": tiny.tokenizer(), "out": tmp_path, **QUIET},
    )
    interp.attribute(rows, network, condition="counter-all", **same)
    run = interp.patch(rows, network, **same)
    assert run.skipped["analysis"].fillna("probes").value_counts().to_dict() == {
        "probes": 2,
        "attributions": 2,
        "patches": 1,
    }
    assert not run.unfinished()


@pytest.mark.parametrize(
    ("work", "settings", "message"),
    [
        (interp.patch, {"condition": "clean"}, "with a baseline"),
        (interp.patch, {"target": "response"}, "--target gold"),
        (interp.attribute, {"block_passage": 1}, "renumbers"),
        (interp.dial, {}, "--ffn LAYERS"),
        (interp.dial, {"ffn": 1, "factors": "1,1.0"}, "two numbers"),
        (interp.dial, {"ffn": 1, "factors": "1,much"}, "FACTOR"),
    ],
)
def test_what_makes_no_sense_is_refused(model, work, settings, message):
    with pytest.raises(InterpError, match=message):
        work("demo", model, limit=1, **settings, **QUIET)


@pytest.mark.usefixtures("bare_pages")
def test_the_dial_is_an_evaluation_for_each_factor(model, cli, model_folder, tmp_path):
    rows = [row | {"answers": [*row["answers"], "e"]} for row in tiny.DEMO[:4]]  # random text often holds an e
    same = {"condition": "counter-all", "max_new_tokens": 2, **QUIET}
    dial = interp.dial(rows, model, ffn=range(1, 3), head=[(0, 1)], factors=[1, -4, 0], **same)
    table = dial.dial().query("condition == 'clean' and measure == 'accuracy'")
    for row, run in zip(table.itertuples(), dial.runs.values(), strict=True):
        alone = interp.evaluate(rows, model, scale_ffn={"1-2": row.factor}, scale_head={"0.1": row.factor}, **same)
        assert list(run.responses["text"]) == list(alone.responses["text"])
        assert row.mean == alone.accuracy()["mean"][0]
    assert list(table["factor"]) == [-4, 0, 1]
    assert [trace.x for trace in dial.plot_dial().data if trace.name] == [(-4, 0, 1)] * 3
    other = interp.evaluate(rows, model, scale_ffn="0=2", **same)
    assert interp.compare(*dial.runs.values(), other).dial().empty

    flags = ("--model", model_folder, "--limit", 2, "--max-new-tokens", 2)
    assert "The dial" in cli("dial", "--head", "1.0-3", "--factors", "0,2", "--out", "dial", *flags).stdout
    assert 'id="dial"' in (tmp_path / "dial/comparison.html").read_text()
    cli("eval", "--out", "plain", *flags)
    document = json.loads(cli("report", "dial/factor-0", "plain", "--json").stdout)
    assert {row["factor"] for row in document["comparison"]["dial"]} == {0, 1}
