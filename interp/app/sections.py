"""Which figures and tables a run or a comparison has. Its page and its export both show these."""

from typing import Any

from interp.accounts.views import account_sections
from interp.app import comparison_text
from interp.citations.views import citation_sections
from interp.detection.views import response_sections
from interp.display.sections import Drawing, Section
from interp.display.text_table import TextTable
from interp.probes.views import probe_sections
from interp.runs.answers.views import answer_sections, cell_drawings
from interp.runs.left_out import left_out_sections


def of_a_run(run: Any) -> list[Section]:
    """`run` is a `Run`, whose module imports this one."""
    return [
        *response_sections(run),
        *citation_sections(run),
        *answer_sections(run),
        *account_sections(run),
        *probe_sections(run),
        *left_out_sections(run),
    ]


def of_a_comparison(comparison: Any) -> list[Section]:
    parts: list[Drawing | TextTable] = []
    if len(comparison.dial()):
        parts.append(Drawing("dial", comparison.plot_dial))
    elif len(comparison.accuracy()):
        parts.append(Drawing("accuracy", comparison.plot_accuracy))
    parts += cell_drawings(comparison)
    if len(comparison.css()):
        parts.append(Drawing("pks-change", comparison.plot_pks))
    for name in comparison._shared_measures:
        parts.append(Drawing(f"measure-{name}", lambda name=name: comparison.plot_measure(name)))  # type: ignore[misc]
    shared = f"Everything is on the {len(comparison.example_ids):,} questions that all runs were shown alike."
    tables = [table for table in comparison_text.all_tables(comparison, prefixed=False) if table.rows]
    if comparison._logs:
        shared = "These are the detector's verdicts, and no labels."
    elif not (parts or tables):
        shared = "These runs have no score in common. To compare logs, score each with “interp detect score”."
    return [Section("comparison", "Side by side", shared, [*parts, *tables])]
