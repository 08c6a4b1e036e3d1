"""The summary tables against the stored rows, summed up by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import interp
from interp.probes.figures.scores import pks_figure


def pairs(run, condition, baseline="clean"):
    gold = pd.read_parquet(run.path / "probes").query("target == 'gold'").set_index("example_id")
    edited = gold[gold["condition"] == condition]
    return gold[gold["condition"] == baseline].loc[edited.index], edited


def row_of(table, condition, **others):
    for column, value in {"condition": condition, "target": "gold", **others}.items():
        table = table[table[column] == value]
    (row,) = table.to_dict("records")
    return row


def assert_paired(row, before, after, prefix=""):
    test = stats.ttest_rel(after, before)
    found = [row[f"{prefix}{name}"] for name in ("baseline_mean", "change", "change_low", "change_high")]
    assert row["n"] == len(before)
    assert found == pytest.approx(
        [np.mean(before), np.mean(after) - np.mean(before), *test.confidence_interval()], abs=1e-5
    )
    assert row["p"] == pytest.approx(test.pvalue, abs=1e-4)


@pytest.mark.parametrize("condition", ["counter-mix", "counter-all"])
def test_pks_is_paired_on_the_eligible_examples(run, condition):
    clean, edited = pairs(run, condition)
    assert (len(edited) < 12) == (condition == "counter-mix")
    rows = [row_of(run.pks(), condition, layer=layer) for layer in range(3)]
    for layer, row in enumerate(rows):
        assert_paired(row, *([pks[layer].mean() for pks in side["pks"]] for side in (clean, edited)))
    smallest = min(rows, key=lambda row: row["p"])
    assert smallest["p_holm"] == pytest.approx(min(1, 3 * smallest["p"]))


def test_css(run):
    clean, edited = pairs(run, "counter-mix")
    row = row_of(run.css(), "counter-mix")
    css = [np.abs(a - b).sum() for a, b in zip(clean["logprobs"], edited["logprobs"], strict=True)]
    assert [row["mean"], row["low"], row["high"]] == pytest.approx(
        [np.mean(css), *stats.ttest_1samp(css, 0).confidence_interval()], abs=1e-5
    )
    assert_paired(row, clean["logprobs"].map(np.sum), edited["logprobs"].map(np.sum), "logprob_")


def test_css_between_conditions(run):
    css = run.scores().query("target == 'gold'").pivot(index="example_id", columns="condition", values="css")
    both = css[["counter-mix", "counter-all"]].dropna()
    row = row_of(run.compare("css"), "counter-all", versus="counter-mix")
    assert_paired(row | {"baseline_mean": row["versus_mean"]}, both["counter-mix"], both["counter-all"])


def test_margin(run):
    clean, edited = pairs(run, "counter-mix")
    assert_paired(row_of(run.margin(), "counter-mix"), clean["margin"], edited["margin"])


@pytest.mark.parametrize("measure", ["edited", "edited-share", "edited-per-token"])
def test_attention_on_edited_passages_is_compared_with_the_same_passages(run, measure):
    contexts = run.contexts.query("condition == 'counter-mix'").set_index("example_id")

    def values(side):
        for id_, row in side.iterrows():
            edited = [
                index for index, passage in enumerate(contexts.loc[id_, "passages"]) if passage["role"] == "edited"
            ]
            tokens = sum(row["passage_spans"][index][1] - row["passage_spans"][index][0] for index in edited)
            yield np.mean(
                [
                    layer[edited].sum() / {"edited": 1, "edited-share": layer.sum()}.get(measure, tokens)
                    for layer in row["attention"]
                ]
            )

    assert_paired(
        row_of(run.attention(), "counter-mix", measure=measure),
        *(list(values(side)) for side in pairs(run, "counter-mix")),
    )


def test_attention_by_layer(run):
    sides = ([layers[2][3] for layers in side["attention"]] for side in pairs(run, "counter-all"))
    assert_paired(row_of(run.attention_by_layer(), "counter-all", layer=2, passage=3), *sides)
    shares = run.attention_by_layer("share").groupby(["target", "condition", "layer"])["mean"].sum()
    np.testing.assert_allclose(shares, 1)


def test_noise_is_tested_against_the_gold_passage_alone(model):
    run = interp.probe("demo", model, limit=8, condition="random-2-far,closed-book", progress=False)
    alone, noisy = pairs(run, "random-2-far", "gold-only")
    row = row_of(run.margin(), "random-2-far")
    assert (row["baseline"], row["test"]) == ("gold-only", "wilcoxon")
    assert row["p"] == pytest.approx(stats.wilcoxon(noisy["margin"], alone["margin"]).pvalue)
    assert row_of(run.attention(), "closed-book", measure="passages")["mean"] == 0
    assert run.write_report().stat().st_size > 1e6


def test_figures_show_the_tables_values(run):
    table = run.pks().query("target == 'gold' and condition == 'counter-mix'")
    line = next(
        trace for trace in run.plot_pks().data if trace.name and trace.name.startswith("counter-mix, target gold")
    )
    assert list(line.y) == table["change"].tolist()
    assert sum(len(violin.y) for violin in run.plot_css().data) == run.scores()["css"].count()
    assert run.plot_attention().data[0].z[2][3] == row_of(run.attention_by_layer(), "clean", layer=2, passage=3)["mean"]


def test_no_two_series_look_alike_when_the_colours_run_out(run):
    layers = run.pks().query("condition == 'counter-all' and target == 'gold'")
    many = pd.concat([layers.assign(method=f"method {number}") for number in range(20)])
    lines = [trace.line for trace in pks_figure(many, True, "nats", "tiny").data if trace.name]
    assert len({(line.color, line.dash) for line in lines}) == len(lines) == 20
