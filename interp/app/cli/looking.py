"""The commands that load no model: `contexts`, `report`, `export` and `datasets`."""

from pathlib import Path
from typing import Annotated

import typer

from interp.app.settings import ContextSettings
from interp.core.text import printable
from interp.display.flags import LOOK, Details, Json, with_settings

app = typer.Typer()


@app.command(
    rich_help_panel=LOOK,
    epilog="Example: interp contexts --dataset nq --json > rows.jsonl, correct the rows, then interp pks "
    "--dataset rows.jsonl.",
)
@with_settings(ContextSettings)
def contexts(settings: ContextSettings, json: Json = False) -> None:
    """Show the passages of each condition, with the edits marked, or a log as it is read. Loads no language model."""
    from interp.app.listing import listing_plan
    from interp.app.terminal.passages import print_contexts

    print_contexts(listing_plan(settings.dataset, settings.for_the_run()), json)


@app.command(rich_help_panel=LOOK, epilog="Example: interp report runs/untrained runs/trained")
def report(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders.")],
    example: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Be sure that this example opens on a very large run's page. Repeatable."),
    ] = None,
    json: Json = False,
    details: Details = False,
) -> None:
    """Rebuild the tables and the page of runs, finished or not, and set several side by side. Loads no model."""
    from interp.app.run import open_run
    from interp.app.terminal.results import print_report

    print_report(list(map(open_run, runs)), example or (), json, details)


@app.command(rich_help_panel=LOOK, epilog="Example: interp export runs/mine, then in runs/mine/paper: pdflatex all.tex")
def export(
    folders: Annotated[
        list[Path],
        typer.Argument(metavar="FOLDER...", help="Of a run, a study or anything fitted. Several runs are compared."),
    ],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default it is paper in the last folder.")] = None,
    formats: Annotated[
        str, typer.Option("--format", metavar="NAMES", help="Of the figures: pdf, svg or png, or else none.")
    ] = "pdf",
) -> None:
    """Write a folder's tables, its figures at a paper's size, and a paragraph of methods. Loads no model."""
    from interp.app import exporting

    preview = exporting.export(*folders, out=out, formats=formats)
    print(printable(f"The tables and figures are in {preview.parent}. To see them, compile {preview.name} there."))


@app.command(rich_help_panel=LOOK, epilog="Example: interp datasets --json")
def datasets(json: Json = False) -> None:
    """List the named data sets: source, licence, and whether each is on this machine."""
    from interp.app.api import data
    from interp.app.terminal.datasets import print_datasets

    print_datasets(data.datasets(), json)
