"""The sentences that a page opens with follow from the numbers, and claim no more than those allow."""

import re

import numpy as np
import pandas as pd
import pytest

import interp
from interp.app.headline import headline
from interp.probes.figures.causes import patching_figure
from interp.probes.summaries.patching import NOTHING_LOST, patching
from tests.scripted import scripted_run


@pytest.mark.parametrize(
    ("false", "true", "other", "lead"),
    [
        (18, 2, 0, "The model mostly followed the false passages."),
        (1, 17, 2, "The model mostly kept to the true answer despite the false passages."),
        (3, 0, 0, "There are too few examples to say whether the model follows the false passages."),
        (8, 4, 0, "There are too few examples to say whether the model follows the false passages."),
        (19, 17, 4, "The model did not clearly side either with the false passages or with the truth."),
    ],
)
def test_whether_it_followed_the_false_passages(model, tmp_path, false, true, other, lead):
    (claim,) = headline(scripted_run(model, tmp_path, ["Lyon"] * false + ["Paris"] * true + ["Rome"] * other))
    assert claim.lead == lead
    total = false + true + other
    assert f"the false answer on {false} of {total} questions, and the true one on {true}." in str(claim)
    assert (f"It gave neither on {other}." in str(claim)) == bool(other)


def test_probes_count_margins_and_accounts_say_why(run, model):
    margins = run.probes.query("condition == 'counter-all' and target == 'gold'")["margin"]
    after_the_cue = str(headline(run)[0])
    assert f"the false answer was the likelier on {(margins <= 0).sum()} of 12 questions" in after_the_cue
    assert not re.search("prefer|followed|kept to", after_the_cue)
    settings = {"target": "gold", "progress": False}
    assert "too few examples to say why" in str(headline(interp.account("demo", model, limit=2, **settings))[0])
    accounts = interp.account("demo", model, limit=40, **settings)
    parts = accounts.account().query("condition == 'counter-all'").set_index("part")
    said = str(headline(accounts)[0])
    of_the_ffns = "keep their facts, pushed" if parts.loc["ffn", "mean"] > 0 else "pass on what it read, pushed"
    for part, words in (("heads_from_mentions", "in the passages pushed"), ("ffn", of_the_ffns)):
        row = parts.loc[part]
        size = f"{row['mean']:+.1f}"
        clause = f"{words} it towards the {'true' if row['mean'] > 0 else 'false'} answer ({size} logits)"
        assert (clause in said) == (row["low"] > 0 or row["high"] < 0)


def test_only_a_reading_at_the_decision_is_called_a_preference(model):
    decided = interp.probe("demo", model, limit=3, target="decision", max_new_tokens=2, progress=False)
    assert "it ranked the false answer higher on" in str(headline(decided)[0])


def test_the_finding_says_if_the_model_was_changed(model, tmp_path):
    interp.probe("demo", model, limit=2, scale_ffn="1=0", out=tmp_path, progress=False)
    opening = (tmp_path / "report.html").read_text().partition('id="finding"')[2].partition("</section>")[0]
    assert "The model was changed for this run. Interventions:" in opening


def test_a_run_without_false_passages_claims_nothing_about_them(model):
    (claim,) = headline(interp.probe("demo", model, limit=2, condition="clean", progress=False))
    assert "cannot say" in claim.lead


@pytest.mark.parametrize("lost", [2.0, -2.0])
def test_a_patchs_share_has_the_sign_of_what_it_gave_back_or_there_is_none(lost):
    rng = np.random.default_rng(0)
    margins = rng.normal(size=6)
    patched = [margin + np.array([1.0, -0.5]) + rng.normal(size=2) / 100 for margin in margins]
    labels = {"method": "ralm", "target": "gold", "condition": "counter-all", "baseline": "clean"}
    rows = {"margin": margins, "baseline_margin": margins + lost, "gold_logprob": np.nan}
    table = patching(pd.DataFrame(labels | rows | dict.fromkeys(("ffn", "attention", "residual"), patched)))
    figure = patching_figure(table, table.query("component == 'ffn'"), "nats", "m")
    drawn = figure.data[3].y
    if lost > 0:
        assert table["recovery"].tolist() == pytest.approx([0.5, -0.25] * 3, abs=0.01)
        assert drawn == pytest.approx([50, -25], abs=1)
    else:
        assert table["recovery"].isna().all()
        assert set(table["interval_note"]) == {NOTHING_LOST}
        assert drawn == pytest.approx([1, -0.5], abs=0.02)
