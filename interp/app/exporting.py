"""`export`: the tables and figures of any finished folder, ready for a paper. Nothing is generated again."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from interp.app import sections
from interp.app.comparison import compare
from interp.app.methods_text import write_methods
from interp.app.run import Run
from interp.app.studies.study import Study
from interp.citations.summaries import named_sources
from interp.citations.text_tables import correlation_table
from interp.citations.weights import WEIGHTS_FOLDER, CitationWeights
from interp.core.errors import InterpError, InterpWarning, unknown_name, warn
from interp.core.files import write_text
from interp.core.manifests import MANIFEST, kind_of
from interp.data.log_columns import with_log_columns
from interp.detection import text_tables as detection
from interp.detection.results import read_risks
from interp.display.figures.images import IMAGES, require_image_format, write_images
from interp.display.figures.paper import PaperFigure, fitted
from interp.display.figures.style import for_a_paper
from interp.display.paper_files import paper_images, write_preview, write_table
from interp.display.sections import TableNames
from interp.display.text_table import TextTable
from interp.display.typesetting import as_csv
from interp.model.adapter import Adapter
from interp.model.steering import Steering
from interp.probes.text_tables import scores as probes
from interp.runs.answers import text_tables as answers
from interp.steering.tables import trials_table
from interp.training.tables import loss_table

Folder = str | os.PathLike[str]

PAPER = "paper"
_NO_FIGURES = "none"
# What the terminal prints of each run, and a study's own tables leave out: the ADR and the paired tests.
_OF_EACH_RUN = (answers.accuracy_table, answers.method_table, probes.css_table, probes.margin_table)


@dataclass
class _Contents:
    tables: list[TextTable]
    figures: dict[str, PaperFigure] = field(default_factory=dict)
    named: dict[str, tuple[TextTable, pd.DataFrame]] = field(default_factory=dict)  # a study's, with their values
    runs: Sequence[Run] = ()  # those that the methods are about
    rows: dict[str, pd.DataFrame] = field(default_factory=dict)  # a log's, which are too many to typeset


def export(*folders: Folder | Run | Study, out: Folder | None = None, formats: str | Sequence[str] = "pdf") -> Path:
    """Write every table as LaTeX, CSV and Markdown, and every figure at a paper's size. No model is loaded.

    Runs also get methods.md and methods.tex, with a paragraph for a paper, and repeat.sh, with their commands.

    Args:
        *folders: The folder of a run, a study, a dial or anything that was fitted. Several runs are compared.
        out: Where to write. By default it is `paper` in the last folder.
        formats: Of the figures: any of pdf, svg and png, which need the `notebooks` extra and Chromium. Or "none".

    Returns:
        The path of all.tex, a document that shows every table and figure.
    """
    suffixes = [name.strip().lower() for name in (formats.split(",") if isinstance(formats, str) else formats)]
    suffixes = [] if suffixes == [_NO_FIGURES] else suffixes
    if not folders:
        raise InterpError("Give the folder to export.")
    opened = [one if isinstance(one, Run | Study) else _opened(Path(one).expanduser()) for one in folders]
    for suffix in suffixes:
        if suffix not in IMAGES:
            raise unknown_name("image format", suffix, (*IMAGES, _NO_FIGURES))
    contents = _contents(opened, with_figures=bool(suffixes))
    for suffix in suffixes if contents.figures else ():
        require_image_format(suffix)
    last = opened[-1] if isinstance(opened[-1], Path) else opened[-1].path
    place = last / PAPER if out is None else Path(out).expanduser()
    if kind := kind_of(place):
        raise InterpError(f"{place} is a folder of the kind {kind!r}. Give --out a folder of its own for the export.")
    name_of = TableNames(["methods", *contents.named, *contents.rows])
    tables = {name_of(table): (table, None) for table in contents.tables if table.rows}
    if not (tables or contents.named):
        raise InterpError(f"{last} has no summary to export. Its rows open with pandas.read_parquet.")
    for name, (table, values) in {**contents.named, **tables}.items():
        write_table(place, name, table, values)
    for name, rows in contents.rows.items():
        write_text(place / f"{name}.csv", as_csv(rows, float_format=None))
    if images := paper_images(place, contents.figures, suffixes):
        write_images(images)
    drawn = [f"{name}.figure.tex" for name in contents.figures if {"pdf", "png"} & set(suffixes)]
    if contents.runs:
        write_methods(place, contents.runs)
    methods = ["methods.tex"] if contents.runs else []
    return write_preview(place, [*methods, *(f"{name}.tex" for name in (*contents.named, *tables)), *drawn])


def _opened(path: Path) -> Run | Study | Path:
    """The folder of anything else stays a path."""
    kind = kind_of(path)
    if kind == "study":
        return Study(path)
    return Run(path) if kind == "run" or (kind is None and (path / MANIFEST).exists()) else path


def _contents(opened: Sequence[Run | Study | Path], *, with_figures: bool) -> _Contents:
    (first, *others) = opened
    if isinstance(first, Study) and not others:
        return _of_a_study(first, with_figures)
    if isinstance(first, Path) and not others:
        if kind_of(first):
            return _Contents(_of_a_fit(first))
        opened = [Run(manifest.parent) for manifest in sorted(first.glob(f"*/{MANIFEST}"))]  # as a dial's are
        if not opened:
            raise InterpError(f"{first} has no manifest.json. Give a folder that interp wrote.")
    runs = [one for one in opened if isinstance(one, Run)]
    if len(runs) < len(opened):
        raise InterpError("Only runs can be exported together. Give any other folder alone.")
    for run in runs:
        if missing := run.unfinished():
            warn(f"{run.path} is unfinished: it lacks {missing:,} results.", InterpWarning)
    found = sections.of_a_run(runs[0]) if len(runs) == 1 else sections.of_a_comparison(compare(*runs))
    subject = " and ".join(dict.fromkeys(f"{run.model_name} on {run.manifest['data']['name']}" for run in runs))
    tables = [replace(table, note=f"{subject}. {table.note}") for section in found for table in section.tables]
    with for_a_paper():
        drawings = (drawing for section in found for drawing in section.drawings if with_figures)
        figures = {drawing.name: fitted(drawing.draw()) for drawing in drawings}
    return _Contents(tables, figures, runs=runs, rows=_rows_of_a_log(runs[0]) if len(runs) == 1 else {})


def _rows_of_a_log(run: Run) -> dict[str, pd.DataFrame]:
    """A statement's question and response would stand in it many times, so they have a table of their own."""
    if run._cited_responses.empty:
        return {}
    statements = run._part_by_part(named_sources)
    responses = run.risks
    if responses.empty:
        cited = run._cited_responses.merge(run._least_reliance)
        responses = with_log_columns(cited.drop(columns="log_columns"), cited["log_columns"])
    else:
        verdicts = run.sentence_risks.drop(columns=["end", "text", "wrong_markers"])
        statements = statements.merge(verdicts.rename(columns={"start": "statement_start"}), how="left")
    return {"responses": responses, "statements": statements}


def _of_a_study(study: Study, with_figures: bool) -> _Contents:
    if missing := study.manifest["planned"] - len(study.manifest["cells"]):
        warn(f"{study.path} is unfinished: {missing} of its runs are missing.", InterpWarning)
    runs = dict(zip(study._run_names, (run for _, run in study.runs()), strict=True))
    stacked = []
    for table_of in _OF_EACH_RUN:
        tables = {name: table_of(run) for name, run in runs.items()}
        rows = [[name, *row] for name, table in tables.items() for row in table.rows]
        for first in [table for table in tables.values() if table.rows][:1]:
            stacked.append(TextTable(f"Each run: {first.title}", first.note, ["run", *first.headings], rows))
    named = {name: (one.text_table(), one.table) for name, one in study.exhibits().items()}
    return _Contents(stacked, study._paper_figures() if with_figures else {}, named, list(runs.values()))


def _of_a_fit(path: Path) -> list[TextTable]:
    kind = kind_of(path)
    if kind == "steering":
        return [trials_table(Steering(path))]
    if kind == WEIGHTS_FOLDER.name:
        return [correlation_table(CitationWeights(path))]
    if kind == "adapter":
        return [loss_table(Adapter(path))]
    return detection.all_tables(*read_risks(path), cross_validated=True)
