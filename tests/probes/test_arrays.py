"""Every stored array as a tidy table, and the one number of a passage."""

import numpy as np
import pyarrow as pa
import pytest

import interp
from interp.app.run_tables import TABLES
from tests import tiny


def test_every_array_of_numbers_has_its_axes():
    for table in TABLES:
        for field in table.schema:
            depth, inner = 0, field.type
            while pa.types.is_list(inner):
                depth, inner = depth + 1, inner.value_type
            if depth and (pa.types.is_floating(inner) or pa.types.is_integer(inner)):
                assert len(table.axes[field.name]) == depth


@pytest.mark.parametrize("folder", ["run-1", "detector-1/run"])
def test_each_value_stands_at_its_place(folder):
    run = interp.open_run(tiny.STORED / folder)
    assert len(run.measures()) >= 7
    for name, axes, _ in run.measures().itertuples(index=False):
        table, _, column = name.rpartition(".")
        stored = run._folder.read(TABLES[TABLES.index(table or "probes")]).to_pandas().dropna(subset=column)
        tidy = run.measure(name)
        keys = [key for key in tidy.columns if key not in (*axes, "passage_number", "value")]
        assert len(tidy) == sum(np.size(np.array(_nested(cell))) for cell in stored[column])
        cells = {tuple(row[key] for key in keys): row for row in stored.to_dict("records")}
        for row in tidy.sample(min(len(tidy), 40), random_state=0).to_dict("records"):
            source = cells[tuple(row[key] for key in keys)]
            value = source[column]
            for axis in axes:
                value = value[list(source["sections"]).index(row[axis]) if axis == "section" else row[axis]]
            assert row["value"] == value


def _nested(cell):
    return [_nested(inner) for inner in cell] if isinstance(cell, np.ndarray) else cell


def test_the_summary_of_stored_attention_is_the_table_of_attention(run):
    keys = ["target", "condition", "passage_number", "layer"]
    summary, table = (frame.sort_values(keys) for frame in (run.measure_summary("attention"), run.attention_by_layer()))
    np.testing.assert_allclose(summary[["n", "mean", "change", "p"]], table[["n", "mean", "change", "p"]])


def test_every_score_can_be_summed_up_and_drawn():
    run = interp.open_run(tiny.STORED / "run-1")
    for name in ("logprobs", "section_attention", "heads.ecs", "patches.ffn", "attributions.logprob_without"):
        assert run.measure_summary(name)["n"].min() > 0
        assert run.plot_measure(name).data
    with pytest.raises(interp.InterpError, match="no summary"):
        run.measure_summary("prompt_ids")
    with pytest.raises(interp.InterpError, match=r"Did you mean 'heads\.ecs'"):
        run.measure("head.ecs")
    with pytest.raises(interp.InterpError, match="Choose from: layer, token"):
        run.measure_summary("pks", axes="head")


def test_a_passage_number_from_any_table_blocks_that_passage(model):
    one = {"dataset": "demo", "model": model, "example": "demo-01", "condition": "clean", "progress": False}
    effects = interp.attribute(**one).passage_effects()
    chosen = effects.loc[effects["logprob_change"].idxmin()]
    blocked = interp.probe(block_passage=chosen["passage_number"], **one)
    for table, value in ((blocked.measure("attention"), "value"), (blocked.attention_by_layer(), "mean")):
        silent = table.groupby(["passage", "passage_number"])[value].sum().loc[lambda sums: sums == 0]
        assert silent.index.tolist() == [(chosen["passage"], chosen["passage_number"])]
    probe = blocked.probes.iloc[0]
    start = probe["passage_spans"][chosen["passage"]][0]
    assert f"[{chosen['passage_number']}]" in model.tokenizer.decode(probe["prompt_ids"][start - 12 : start])
    with pytest.raises(interp.InterpError, match="the column passage_number"):
        interp.probe(block_passage=0, **one)
