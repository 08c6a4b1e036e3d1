"""What a run says of its accounts, against SciPy on the stored rows: tables, sentences, figures and commands."""

import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import interp
from interp import InterpError
from interp.accounts.findings import origin_sentence
from interp.core import statistics
from interp.core.statistics.ranking import agreement_of_means
from interp.model.generation import Completion
from interp.model.generation.local import LocalGenerator
from tests import tiny
from tests.account_oracle import dense
from tests.browser import HOSTILE, chromium, opened

SETTINGS = {"limit": 24, "top_k": 5, "max_new_tokens": 2, "progress": False}


@pytest.fixture(scope="module")
def accounted(model):
    return interp.account("demo", model, known=True, **SETTINGS)


def stacked(run, column, condition="counter-all"):
    return np.array([dense(cell) for cell in run.accounts.query("condition == @condition")[column]], dtype=float)


def with_interval(values):
    return pytest.approx([values.mean(), *stats.ttest_1samp(values, 0).confidence_interval()], abs=1e-6)


def test_the_parts(accounted):
    table = accounted.account().query("condition == 'counter-all'").set_index("part")
    for part, row in table.iterrows():
        edited, clean = (stacked(accounted, part, name).reshape(24, -1).sum(1) for name in ("counter-all", "clean"))
        if part != "bias":
            assert list(row[["mean", "low", "high"]]) == with_interval(edited)
            assert row["change"] == pytest.approx((edited - clean).mean())
    means = table["mean"]
    assert means[["embedding", "bias", "ffn", "heads"]].sum() == pytest.approx(means["logit_difference"], abs=1e-4)
    assert means.filter(like="heads_from").sum() == pytest.approx(means["heads"], abs=1e-4)
    by_layer = accounted.account_by_layer().query("condition == 'counter-all'").groupby("part")["mean"]
    assert list(by_layer.get_group("heads")) == pytest.approx(stacked(accounted, "heads").sum(2).mean(0))
    assert list(by_layer.get_group("ffn")) == pytest.approx(stacked(accounted, "ffn").mean(0))
    assert set(accounted.account("known")["known"]) == {"unknown"}
    ahead = accounted.preferences().set_index(["condition", "measure"]).loc["counter-all", "gold_ahead"]
    assert ahead["mean"] == (stacked(accounted, "logit_difference") > 0).mean()


def test_the_heads(accounted):
    table = accounted.account_heads().query("condition == 'counter-all'")
    terms, effects = (stacked(accounted, column) for column in ("heads", "head_effects"))
    assert list(table["term"].abs()) == pytest.approx(sorted(abs(terms.mean(0)).ravel(), reverse=True))
    for row in table.itertuples():
        place = (slice(None), row.layer, row.head)
        assert [row.term, row.term_low, row.term_high] == with_interval(terms[place])
        assert [row.effect, row.effect_low, row.effect_high] == with_interval(effects[place])
        assert row.term_from_mentions == pytest.approx(stacked(accounted, "heads_from_mentions").sum(1)[place].mean())
        assert row.p_holm >= stats.ttest_1samp(terms[place], 0).pvalue - 1e-12


def test_closed_book_heads_read_from_no_mentions(model):
    run = interp.account("demo", model, condition="closed-book", **SETTINGS | {"limit": 2})
    assert list(run.account_heads().query("condition == 'closed-book'")["term_from_mentions"]) == [0] * 12
    assert run.write_report().is_file()


def test_a_head_that_always_favours_one_answer_is_named(accounted):
    planted = accounted.only(accounted.contexts["example_id"])
    for terms in planted._account_arrays["heads"]:
        terms[1, 2] -= 30
        terms[2, 0] += 20
    first, second = planted.account_heads().query("condition == 'clean'").head(2).itertuples()
    assert [(row.layer, row.head, row.favours) for row in (first, second)] == [(1, 2, "substitute"), (2, 0, "gold")]
    assert re.search(r"Head 2 of layer 1 does most for the false answer \(-[\d.]+\), and head 0", planted._repr_html_())


def test_the_lens_and_the_confirmation(accounted):
    lens = accounted.logit_lens().query("condition == 'counter-all'")
    assert list(lens["side"][:2]) == ["pre_ffn", "post_ffn"]
    for side, rows in lens.groupby("side"):
        assert list(rows["mean"]) == pytest.approx(stacked(accounted, f"lens_{side}").mean(0))
        assert list(rows["substitute_rank"]) == list(np.median(stacked(accounted, f"substitute_rank_{side}"), 0))
    places = stacked(accounted, "silenced_heads").astype(int)
    estimated = [own[tuple(heads.T)] for own, heads in zip(stacked(accounted, "head_effects"), places, strict=True)]
    real = stacked(accounted, "silenced_effects")
    found = accounted.head_confirmation().query("condition == 'counter-all'").set_index("measure")["mean"]
    assert found["correlation"] == pytest.approx(stats.pearsonr(estimated, real, axis=1).statistic.mean())
    assert found["absolute_error"] == pytest.approx(abs(estimated - real).mean())


@pytest.mark.usefixtures("bare_pages")
def test_agreement_between_runs_and_halves(accounted, model, cli):
    invented = interp.account("demo-invented", model, target="decision", **SETTINGS | {"limit": 12})
    row = accounted.head_agreement(invented).query("condition == 'clean' and score == 'term'").iloc[0]
    means = [stacked(run, "heads", "clean").mean(0).ravel() for run in (accounted, invented)]
    assert row["mean"] == pytest.approx(stats.spearmanr(*means).statistic)
    assert (row["n"], row["versus_n"]) == (24, 12)
    assert re.search(rf"24 \+ 12 +{row['mean']:.2f} ", cli("report", accounted.path, invented.path, "--details").stdout)
    assert row["shared"] == len(set.intersection(*(set(np.argsort(-abs(side))[:10]) for side in means)))
    assert accounted.head_agreement()[["n", "versus_n"]].drop_duplicates().to_numpy().tolist() == [[12, 12]]
    other = interp.account(
        "demo", tiny.network(num_hidden_layers=2), tokenizer=tiny.tokenizer(), **SETTINGS | {"limit": 1}
    )
    with pytest.raises(InterpError, match="two runs of one model"):
        accounted.head_agreement(other)
    same_shape = interp.account("demo", tiny.network(seed=1), tokenizer=tiny.tokenizer(), **SETTINGS | {"limit": 1})
    with pytest.raises(InterpError, match="two runs of one model"):
        accounted.head_agreement(same_shape)


@pytest.mark.parametrize("signal", [0.0, 0.3, 1.0])
def test_the_interval_of_an_agreement_holds_its_expectation(signal):
    rng = np.random.default_rng(0)
    means = signal * rng.standard_t(3, size=100)
    samples = [means + rng.normal(size=(2, 15, 1)) * 0.2 + rng.normal(size=(2, 15, 100)) for _ in range(100)]
    found = [agreement_of_means(*sample) for sample in samples]
    expected = np.mean([estimate.mean for estimate in found])
    assert np.mean([estimate.low <= expected <= estimate.high for estimate in found]) >= 0.88


@pytest.mark.parametrize("n", [5, 6, 9, 40])
def test_the_interval_of_a_median(n):
    found = statistics.median(np.arange(n)[::-1])
    assert found.mean == (n - 1) / 2
    if n < 6:
        assert np.isnan(found.low)
        return
    misses = 2 * stats.binom.cdf([found.low, found.low + 1], n, 0.5)
    assert misses[0] <= 0.05 < misses[1]
    assert found.high == n - 1 - found.low


def test_an_answer_comes_only_from_a_passage_that_holds_it(accounted):
    rows = accounted.origins().merge(accounted.contexts[["example_id", "condition", "passages"]])
    stored = accounted.accounts.to_dict("records")
    assert rows["passage"].isna().any()
    assert rows["passage"].notna().any()
    for row, account in zip(rows.itertuples(), stored, strict=True):
        sign = np.sign(account["logit_difference"])
        assert row.preferred == {1: "gold", -1: "substitute"}[sign]
        is_stated = (row.preferred == "gold") == (row.condition == "clean")
        assert pd.notna(row.passage) == is_stated == (row.origin != "not in the passages")
        if is_stated:
            read = (dense(account["heads_from_mentions"]) + dense(account["heads_from_passages"])).sum((1, 2))
            holding = [i for i, passage in enumerate(row.passages) if passage["role"] in ("supporting", "edited")]
            assert row.passage == row.passage_number - 1 == holding[np.argmax(sign * read[holding])]


ORIGIN = {
    "gold": "Paris", "substitute": "Lyon", "preferred": "substitute", "is_first": True, "origin": "passages",
    "passage": 1, "passage_number": 2, "heads_from_that_passage": -6.1, "heads_from_mentions": -5.0,
    "heads_from_passages": -1.1, "ffn": 1.9, "logit_difference": -4.2, "target": "decision",
    "lead_in_source": "baseline",
}  # fmt: skip


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        (
            {},
            'Answered from passage 2. It prefers "Lyon" to "Paris". '
            'In logits for the true answer, "Paris": attention to it -6.1, the FFNs +1.9; in all -4.2.',
        ),
        (
            {"preferred": "gold", "passage": None, "ffn": 8.0, "logit_difference": 2.4},
            'Answered from outside its passages. It prefers "Paris" to "Lyon". In logits for the true answer, '
            '"Paris": the FFNs +8.0, attention to the passages -6.1, all else +0.5; in all +2.4.',
        ),
        (
            {"preferred": "gold", "origin": "ffn", "ffn": 9.0, "logit_difference": 2.9, "is_first": False},
            'Leans to an answer mostly through its FFNs. It prefers "Paris" to "Lyon". Neither is its likeliest next '
            'token. In logits for the true answer, "Paris": attention to passage 2 -6.1, the FFNs +9.0; in all +2.9.',
        ),
        *(
            (
                after_the_cue,
                'Leans to an answer from passage 2. After the cue, "Lyon" is likelier than "Paris". '
                'In logits for the true answer, "Paris": attention to it -6.1, the FFNs +1.9; in all -4.2.',
            )
            for after_the_cue in ({"target": "gold"}, {"lead_in_source": "cue"})
        ),
    ],
)
def test_the_sentence(changed, expected):
    assert origin_sentence(ORIGIN | changed) == expected


def test_a_false_answer_comes_from_its_passage_even_where_the_ffns_add_most_to_it(accounted):
    rows = accounted.origins().query("preferred == 'substitute' and condition == 'counter-all'")
    assert (rows["ffn"] < rows["heads_from_that_passage"]).any()
    assert set(rows["origin"]) == {"passages"}


def test_the_figures_show_the_stored_values(accounted):
    account = accounted.accounts.to_dict("records")[0]
    first, heads, ffns, total = accounted.plot_account(account["example_id"]).data[:4]
    assert list(heads.y) == pytest.approx(dense(account["heads"]).sum(1))
    assert list(ffns.y) == pytest.approx(account["ffn"])
    assert heads.base[0] == pytest.approx(first.y[0])
    assert ffns.base[-1] + ffns.y[-1] == pytest.approx(total.y[0], abs=1e-4) == account["logit_difference"]
    np.testing.assert_allclose(
        accounted.plot_account_heads("effect").data[1].z, stacked(accounted, "head_effects").mean(0).T
    )
    *parts, whole = accounted.plot_sources().data[1].y
    assert sum(parts) == pytest.approx(whole, abs=1e-4) == stacked(accounted, "logit_difference").mean()
    line = accounted.plot_logit_lens().data[1]
    assert (line.x[-1], line.y[-1]) == pytest.approx(
        (2.5, stacked(accounted, "logit_difference", "clean").mean()), abs=1e-4
    )
    assert accounted.measure("accounts.heads")["value"].sum() == pytest.approx(accounted.origins()["heads"].sum())


def test_a_run_without_accounts_says_how_to_get_them(run):
    assert all(table().empty for table in (run.account, run.origins, run.account_heads, run.head_agreement))
    with pytest.raises(InterpError, match="holds no accounts"):
        run.plot_sources()


@pytest.mark.usefixtures("bare_pages")
def test_the_command_gives_its_finding(cli, model_folder, monkeypatch):
    arguments = ("account", "--model", model_folder, "--limit", 4, "--max-new-tokens", 2, "--out", "run")
    done = cli(*arguments, "--details")
    assert done.returncode == 0
    finding = " ".join(done.stdout.rpartition("Finding")[2].split())
    wins = (stacked(interp.open_run("run"), "logit_difference") > 0).sum()
    assert (
        f"false answer in every passage: The model prefers the true answer to the false one on {wins} of 4" in finding
    )
    assert re.search(r"does most for the false answer \(-[\d.]+, not significant\)", finding)
    monkeypatch.setattr("interp.runs.engine.workspace.started", None)
    assert len(json.loads(cli(*arguments, "--json").stdout)["account_heads"]) == 24
    assert "Where the choice comes from" in cli("report", "run").stdout


@pytest.mark.usefixtures("bare_pages")
def test_explain_opens_with_the_sentence(cli, model_folder):
    arguments = ("explain", "--model", model_folder, "--example", "demo-01", "--max-new-tokens", 2)
    done = cli(*arguments)
    origins = json.loads(cli(*arguments, "--json").stdout)["origins"]
    assert [row["condition"] for row in origins] == ["clean", "counter-mix", "counter-all"]
    assert " ".join(done.stdout.split()).startswith(f"{origins[0]['sentence']} (clean)")
    assert re.search(r"PKS under counter-all. In layer 2 the change is \S+ on the first token", done.stdout)


@pytest.mark.usefixtures("bare_pages")
def test_explain_goes_on_where_no_account_can_be_made(cli, model_folder, monkeypatch):
    monkeypatch.setattr("interp.accounts.accounting._TOLERANCE", -1)
    done = cli("explain", "--model", model_folder, "--example", "demo-01", "--max-new-tokens", 2)
    assert (done.returncode, done.stdout.split()[0]) == (0, "Model")
    assert "warning: There is no account of the answer. The account of" in done.stderr


@pytest.mark.slow
def test_the_script_writes_the_images_that_are_committed(model, tmp_path, monkeypatch):
    chromium()
    answers = Completion(" ".join(row["answers"][0] for row in tiny.DEMO), "stop")
    monkeypatch.setattr(
        LocalGenerator, "generate", lambda _, prompts, __: [dict.fromkeys(range(len(prompts)), answers)]
    )
    for dataset in ("demo", "demo-invented"):
        for work in (interp.account, interp.probe):
            work(dataset, model, limit=3, known=True, condition="counter-all", out=tmp_path / dataset, progress=False)
    root = tiny.STORED.parents[1]
    script = [sys.executable, root / "analyses/figures_accounts.py", "demo", "demo-invented"]
    subprocess.run(script, cwd=tmp_path, check=True)
    written, committed = ({path.name for path in folder.glob("figures/accounts/*")} for folder in (tmp_path, root))
    assert len(written) == 5
    assert written == committed


@pytest.mark.slow
def test_the_page_draws_them_and_keeps_text_as_text(model, tmp_path):
    rows = [row | {"question": f"Which? {HOSTILE}", "id": f"{HOSTILE}{n}"} for n, row in enumerate(tiny.DEMO[:3])]
    run = interp.account(rows, model, out=tmp_path, **SETTINGS)
    with opened(run.path / "report.html") as page:
        for drawn in ("#sources .point", "#account .point", "#account-heads .hm image", "#logit-lens .point"):
            page.wait_for_selector(drawn, state="attached")
        expected = [origin_sentence(row) for row in run.origins().to_dict("records")]
        assert page.locator("#table-where-each-answer-came-from td:last-child").all_text_contents() == expected
        assert "prefers the true answer" in page.inner_text("#summary")
