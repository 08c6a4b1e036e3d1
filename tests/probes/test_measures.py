"""A user's measure gets all that PKS gets."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

import interp
from interp import InterpError, Measure
from interp.model import hardware
from interp.model.prober import Prober
from tests import tiny
from tests.browser import HOSTILE, column, opened
from tests.eager import eager_pass

SIZE = Measure("ffn_size", lambda c: (c.post_ffn - c.pre_ffn).norm(dim=-1).mean(-1))
KEYS = ["example_id", "method", "condition", "target"]


def probed(model, *measures, **settings):
    return interp.probe("demo", model, measure=measures, **{"limit": 2, "progress": False} | settings)


def eager_rows(model, run):
    """Each probe with its eager pass, and the positions that predict its target."""
    for row in run.probes.itertuples():
        eager = eager_pass(model.network, [*map(int, row.prompt_ids), *map(int, row.target_ids)])
        yield row, eager, slice(len(row.prompt_ids) - 1, -1)


def values_of(table, row):
    return table.query("example_id == @row.example_id and condition == @row.condition and target == @row.target")[
        "value"
    ]


def test_its_values_and_its_paired_test(model):
    run = probed(model, SIZE, limit=6, condition="counter-all")
    table = run.measure("ffn_size")
    assert list(table.columns) == [*KEYS, "layer", "value"]
    by_condition = {"clean": [], "counter-all": []}
    for row, eager, at in eager_rows(model, run):
        expected = (eager.post_ffn - eager.pre_ffn)[:, at].norm(dim=-1).mean(-1)
        np.testing.assert_allclose(values_of(table, row), expected, rtol=1e-4)
        by_condition[row.condition].append(expected.tolist())
    test = stats.ttest_rel(by_condition["counter-all"], by_condition["clean"])
    summary = run.measure_summary("ffn_size").query("condition == 'counter-all'")
    np.testing.assert_allclose(summary["p"], test.pvalue, atol=1e-3)
    np.testing.assert_allclose(summary[["change_low", "change_high"]].T, test.confidence_interval(), atol=1e-3)
    assert summary["p_holm"].min() == pytest.approx(min(1, 3 * summary["p"].min()))
    (line,) = [trace for trace in run.plot_measure("ffn_size").data if trace.name]
    assert list(line.y) == summary["change"].tolist()
    assert run.compare("ffn_size")["change"].item() == pytest.approx(summary["change"].mean())


@pytest.mark.parametrize("by", [None, "answer"])
def test_pks_as_a_users_measure_has_the_statistics_of_pks(model, by):
    mine = Measure("mine", lambda c: c.pks())
    settings = {"limit": 5, "condition": "counter-mix,random-2-far", "max_new_tokens": 2, "progress": False}
    run = interp.evaluate("demo", model, measure=mine, **settings)
    for name in ("mine", "pks"):
        pd.testing.assert_frame_equal(run.measure_summary(name, by), run.pks(by), check_dtype=False)


@pytest.mark.parametrize("shape", ["llama", "mistral, a window", "mpt"])
def test_attention_is_built_only_for_a_measure_that_reads_it(shape, monkeypatch):
    model = interp.load_model(tiny.network(**tiny.SHAPES[shape]), tiny.tokenizer())
    passes, real = [], Prober._capture

    def watched(prober, batch):
        passes.extend(bool(prober._attention_layers) for planned in batch if planned.serves)
        return real(prober, batch)

    monkeypatch.setattr(Prober, "_capture", watched)
    settings = {"condition": "counter-all", "target": "gold,substitute"}
    plain = probed(model, SIZE, **settings)
    assert passes == [False] * 4
    passes.clear()
    run = probed(model, Measure("rows", lambda c: c.attention), **settings)
    assert passes == [False, True, True, True, True]
    assert plain.scores().equals(run.scores())
    table = run.measure("rows")
    assert list(table.columns[4:]) == ["layer", "head", "token", "key", "value"]
    for row, eager, at in eager_rows(model, run):
        np.testing.assert_allclose(values_of(table, row), eager.attention[:, :, at].flatten(), atol=1e-4)


def test_it_can_read_every_position(model):
    run = probed(model, Measure("norms", lambda c: c.post_ffn.norm(dim=-1), positions="all"), limit=1)
    table = run.measure("norms")
    assert list(table.columns[4:]) == ["layer", "position", "value"]
    for row, eager, _ in eager_rows(model, run):
        np.testing.assert_allclose(values_of(table, row), eager.post_ffn.norm(dim=-1).flatten(), rtol=1e-4)
    assert run.measure_summary("norms", axes="position")["change"].isna().all()  # an edit moves the positions


def test_whole_matrices_take_memory_only_for_a_measure_that_reads_them(model, monkeypatch):
    diagonal = Measure("diagonal", lambda c: c.attention.diagonal(dim1=2, dim2=3), positions="all")
    run = probed(model, diagonal, limit=1)
    for row, eager, _ in eager_rows(model, run):
        expected = eager.attention.diagonal(dim1=2, dim2=3).flatten()
        np.testing.assert_allclose(values_of(run.measure("diagonal"), row), expected, atol=1e-4)
    monkeypatch.setattr(hardware, "_WORTH_CHECKING", 0)
    monkeypatch.setattr(hardware, "free_bytes", lambda _: 10**6)
    assert len(probed(model, Measure("norm", lambda c: c.post_ffn.norm(), positions="all")).measure("norm"))
    with pytest.raises(InterpError, match="would take"):
        probed(model, diagonal)


def test_axes_are_found_where_all_have_one_length():
    """Four layers, heads, passages and target tokens."""
    model = interp.load_model(tiny.network(num_hidden_layers=4), tiny.tokenizer())
    functions = {
        ("layer",): lambda c: c.pre_ffn.mean((1, 2)),
        ("token",): lambda c: c.logprobs,
        ("head", "layer"): lambda c: c.attention.amax((2, 3)).T,
        ("passage", "token"): lambda c: c.passage_attention.mean((0, 1)).T,
        ("axis_0",): lambda c: c.lens(c.post_ffn[-1, 0]).topk(4).values,
        ("layer", "layer_1"): lambda c: c.post_ffn[:, 0] @ c.post_ffn[:, 0].T,
        ("d_model",): lambda c: c.pre_ffn[0, 0],
        (): lambda c: len(c.prompt_ids),
    }
    measures = [Measure(f"m{number}", function) for number, function in enumerate(functions.values())]
    one = {"question": "Which?", "answers": ["~~~"], "passages": ["~~~", "b", "c", "d"], "substitute": "x"}
    run = interp.probe(model=model, measure=measures, condition="clean", progress=False, **one)
    assert len(run.probes["target_ids"][0]) == 4
    assert run.measures().query("own")["axis_names"].tolist() == list(functions)
    weighted = Measure("weighted", lambda c: c.attention.amax((2, 3)) * torch.ones(4, 4))
    with pytest.raises(InterpError, match=r"may be layer or head\. Name its axes"):
        interp.probe(model=model, measure=weighted, condition="clean", progress=False, **one)


def test_a_measure_cannot_change_what_another_sees(model):
    def destructive(capture):
        capture.post_ffn.zero_()
        capture.attention.zero_()
        capture.passage_spans.clear()
        return 0

    total = Measure("total", lambda c: c.passage_attention.sum())
    alone, after = probed(model, SIZE, total), probed(model, Measure("destructive", destructive), SIZE, total)
    assert all(alone.measure(name).equals(after.measure(name)) for name in ("ffn_size", "total", "pks"))


@pytest.mark.parametrize(
    ("function", "axes", "message"),
    [
        (
            lambda c: 1 / 0,
            None,
            r"On example demo-\d+ in clean, the measure m raised ZeroDivisionError.*test_measures.py",
        ),
        (lambda c: None, None, "returned None"),
        (lambda c: "1.5", None, "Return a number"),
        (lambda c: {"a": 1}, None, "Return a number"),
        (lambda c: [[1], [1, 2]], None, "Return a number"),
        (lambda c: torch.inf, None, "infinite"),
        (lambda c: np.zeros(10**7 + 1, bool), None, "10,000,000 is the most"),
        (lambda c: torch.zeros(7), "layer", r"shape \[7\], where its axes are \[layer=3\]"),
        (lambda c: [1] if c.context.edits else 1, None, "same axes for every example"),
    ],
)
def test_a_faulty_measure_gets_one_clear_error(model, function, axes, message):
    with pytest.raises(InterpError, match=message):
        probed(model, Measure("m", function, axes=axes))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Measure("../x", len), "no such name"),
        (lambda: Measure(len, "x"), "takes its name first"),
        (lambda: Measure("x", 3), "needs a function"),
        (lambda: Measure("x", len, axes=["value"]), "cannot name an axis"),
        (lambda: Measure("x", len, axes="pos token"), "cannot name an axis"),
        (lambda: len, r'interp.Measure\("name", function\)'),
        (lambda: Measure("pks", len), "built-in measure"),
        (lambda: [Measure("x", len), Measure("x", abs)], "both called x"),
        (lambda: interp.Condition("x", len), "cannot take a Condition"),
        (lambda: "size", "file.py:name"),
    ],
)
def test_what_is_no_measure_is_refused_before_any_model_is_loaded(make, message):
    with pytest.raises(InterpError, match=message):
        interp.probe("demo", "no such model", measure=make(), progress=False)


def test_examples_can_be_left_out(model):
    def of_edits(capture):
        if not capture.context.edits:
            raise interp.Ineligible("nothing is edited")
        return len(capture.context.edits)

    first = probed(model, limit=1).contexts["example_id"][0]
    partly = Measure(
        "partly", lambda c: np.nan if (c.context.example_id, c.context.condition) == (first, "clean") else 1
    )
    run = probed(model, Measure("edits", of_edits), partly, limit=3, condition="counter-all")
    assert run.skipped["reason"].tolist() == ["measure edits: nothing is edited"] * 3
    assert not run.unfinished()
    (row,) = run.measure_summary("edits").to_dict("records")
    assert (row["n"], row["mean"]) == (3, run.contexts.query("condition != 'clean'")["edits"].map(len).mean())
    assert run.measure_summary("partly")["n"].tolist() == [2, 2]


@pytest.mark.usefixtures("bare_pages")
def test_resuming_computes_only_what_is_missing(model, tmp_path):
    calls = []  # it changes as the measure runs, which makes no new measure
    counted = Measure("counted", lambda c: calls.append(1) or c.pre_ffn.mean((1, 2)))
    probed(model, out=tmp_path)
    stored = {part: part.read_bytes() for part in tmp_path.glob("probes/*")}
    small = probed(model, counted, out=tmp_path)
    finding_axes = len(calls) - len(small.probes)
    assert 1 <= finding_axes <= 2
    assert stored == {part: part.read_bytes() for part in tmp_path.glob("probes/*")}
    large = probed(model, counted, limit=4, out=tmp_path)
    assert len(calls) - finding_axes == len(large.probes) > len(small.probes)
    assert large.measure("counted").equals(probed(model, counted, limit=4).measure("counted"))
    assert probed(model, limit=5, out=tmp_path).unfinished() == len(interp.open_run(tmp_path).probes) - len(
        large.probes
    )


@pytest.mark.usefixtures("bare_pages")
def test_a_changed_function_never_reuses_old_rows_and_none_is_lost(model_folder, tmp_path, monkeypatch):
    def scaled(factor):
        return Measure("scaled", lambda c: factor * c.logprobs.sum())

    first = probed(model_folder, scaled(1), limit=3, out=tmp_path)
    with pytest.warns(interp.ChangedMeasureWarning, match="scaled has changed"):
        second = probed(model_folder, scaled(2), out=tmp_path)
    np.testing.assert_allclose(second.measure("scaled")["value"], 2 * second.scores()["logprob"], rtol=1e-6)
    np.testing.assert_allclose(first.measure("scaled")["value"], first.scores()["logprob"], rtol=1e-6)
    assert interp.open_run(tmp_path).measure("scaled").equals(second.measure("scaled"))
    with pytest.raises(InterpError, match="one definition"):
        interp.compare(first, second).measure_summary("scaled")
    monkeypatch.setattr("interp.model.loading._load", None)
    with pytest.warns(interp.ChangedMeasureWarning):
        probed(model_folder, scaled(1), limit=3, out=tmp_path)
    assert interp.open_run(tmp_path).measure("scaled").equals(first.measure("scaled"))


@pytest.mark.parametrize("positions", ["target", "all"])
def test_a_capture_that_is_kept_does_not_give_attention_later(model, positions):
    kept = []
    probed(model, Measure("keeping", lambda c: kept.append(c) or 0, positions=positions), limit=1)
    with pytest.raises(InterpError, match="only during the measure's call"):
        _ = kept[0].attention


def test_runs_are_compared_by_it(model):
    usual, silenced = probed(model, SIZE, limit=3), probed(model, SIZE, limit=3, scale_ffn={"0-2": 0})
    comparison = interp.compare(usual, silenced)
    row = comparison.differences().query("score == 'ffn_size' and condition == 'clean'")
    assert row["change"].item() == pytest.approx(
        -usual.measure("ffn_size").query("condition == 'clean'")["value"].mean()
    )
    assert [max(trace.y) > 0 for trace in comparison.plot_measure("ffn_size", False).data if trace.name][2:4] == [1, 0]
    assert "ffn_size" in comparison.write_report().read_text()


@pytest.mark.parametrize("name", ["method", "value", "rates"])
def test_its_name_may_be_that_of_a_column_or_a_table(model, name):
    run = probed(model, Measure(name, lambda c: c.logprobs.sum()), condition="counter-all")
    assert run.compare(name)["change"].item() == pytest.approx(run.css()["logprob_change"].item(), abs=1e-4)


def test_a_manifest_cannot_point_a_measure_outside_its_folder(model, tmp_path):
    probed(model, SIZE, limit=1, out=tmp_path)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    manifest["measures"]["ffn_size"]["table"] = "../other"
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(InterpError, match="damaged"):
        interp.open_run(tmp_path)


@pytest.mark.slow
def test_each_shape_has_its_figure_and_its_table_in_the_page(model, tmp_path):
    def never(capture):
        raise interp.Ineligible

    measures = [
        Measure("number", lambda c: c.logprobs.sum(), unit=HOSTILE, description=HOSTILE),
        SIZE,
        Measure("map", lambda c: c.passage_attention, axes="layer head pos passage"),
        Measure("never", never),
    ]
    run = probed(model, *measures, limit=3, out=tmp_path)
    with opened(tmp_path / "report.html") as page:
        for drawn in ("#figure-change-number .bars", "#figure-mean-ffn_size .point", "#figure-change-map .hm image"):
            page.wait_for_selector(drawn, state="attached")
        drawn = page.evaluate("document.getElementById('figure-mean-map').data[0].z")
        clean = run.measure("map").query("condition == 'clean'")
        expected = clean.groupby(["example_id", "head", "layer"])["value"].mean().groupby(["head", "layer"]).mean()
        np.testing.assert_allclose(np.ravel(drawn), expected)
        mean = run.scores().query("condition == 'clean'")["logprob"].mean()
        assert f"clean\t3\t{mean:.2f} [" in page.inner_text("#measure-number table")
        page.click("#list th >> text=number")
        listed = list(map(float, column(page, "number")))
        assert listed == pytest.approx(sorted(run.scores()["logprob"], reverse=True), abs=0.06)
        assert HOSTILE in page.inner_text("#measure-number")
        assert "no value" in page.inner_text("#measure-never")
        assert "The mean of ffn_size is" in page.inner_text("#summary")
    assert interp.save_figure(run.plot_measure("ffn_size"), tmp_path / "size.pdf").read_bytes().startswith(b"%PDF")
