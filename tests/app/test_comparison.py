import gc

import pytest

import interp
from interp import InterpError
from tests import tiny


def probed(model, rows, **settings):
    return interp.probe(rows, model, top_k=2, progress=False, **settings)


def test_only_questions_shown_alike_are_compared(model):
    changed = [tiny.DEMO[0] | {"question": "Another?"}, *tiny.DEMO[1:6]]
    comparison = interp.compare({"<b>a": probed(model, tiny.DEMO[:4]), "b": probed(model, changed, method="concise")})
    gc.collect()  # the runs have no `out`
    assert comparison.example_ids == [row["id"] for row in tiny.DEMO[1:4]]
    assert set(comparison.pks().query("condition == 'clean'")["n"]) == {3}
    assert set(comparison.differences()["versus_method"]) == {"ralm"}
    assert "<b>" not in comparison._repr_html_() + "".join(trace.name or "" for trace in comparison.plot_pks().data)


def test_a_run_does_not_differ_from_itself(run):
    table = interp.compare(run, run.path).differences()
    assert set(table["score"]) == {"css", "margin", "pks_change"}
    assert set(table["change"]) == {0}


def test_runs_that_cannot_be_paired_are_refused(model, run, cli):
    other = probed(model, [tiny.DEMO[0] | {"id": "elsewhere"}])
    with pytest.raises(InterpError, match="share no question"):
        interp.compare(run, other)
    with pytest.raises(InterpError, match="--divergence"):
        interp.compare(other, probed(model, [tiny.DEMO[0] | {"id": "elsewhere"}], divergence="redeep"))
    done = cli("report", run.path, other.path)
    assert done.returncode == 0
    assert "share no question" in done.stdout
