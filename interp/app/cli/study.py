"""`interp run`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from interp.app.settings import StudySettings
from interp.core.errors import InterpError
from interp.display.flags import BUILD, SWITCH, Json, resumable, with_overrides

app = typer.Typer()


def _output(help: str, *names: str, metavar: str) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="Output")


@app.command(
    rich_help_panel=BUILD,
    epilog="Example: interp run noise-small --dry-run. Flags replace the settings that no grid varies.",
)
@with_overrides(StudySettings)
def run(
    overrides: dict[str, Any],
    file: Annotated[
        Path,
        typer.Argument(
            metavar="STUDY",
            help="A TOML file, or families, robustness, instruct, noise or steering. The last four have a -small form.",
        ),
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", metavar=SWITCH, help="Count the prompts and tokens, and run nothing.")
    ] = False,
    grid: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Run this grid alone. Repeatable.")] = None,
    base_model: Annotated[
        str | None, typer.Option(metavar="ID_OR_FOLDER", help="The base of --model.", rich_help_panel="Model")
    ] = None,
    out: Annotated[Path | None, _output("The study's folder; by default runs/STUDY.", metavar="DIR")] = None,
    formats: Annotated[
        str, _output("Of the figures: html, png, svg or pdf. Comma-separated.", "--format", metavar="NAMES")
    ] = "html",
    json: Json = False,
) -> None:
    """Run a study over models, data sets, methods, conditions and settings, and write its tables and figures."""
    from interp.app.api.studies import run_study
    from interp.app.studies.study import Study
    from interp.app.studies.study_files import checked_formats
    from interp.display.terminal import console, print_json, print_text_table, text

    wanted = checked_formats(formats)
    with resumable():
        overrides |= {"base_model": base_model} if base_model else {}
        study = run_study(file, out=out, grid=grid or (), dry_run=dry_run, **overrides)
    if not isinstance(study, Study):
        _print_counts(study, json)
        return
    index = study.write_figures(formats=wanted)
    figures = study.exhibits().values()
    if json:
        print_json({"study": str(study.path), "tables": {one.name: one.table for one in figures}})
        return
    for one in list(figures)[:1]:
        print_text_table(console(), one.text_table())
    console().print(text(f"\nAll {len(figures)} tables, and their figures: {index}", "bold"), soft_wrap=True)


def _print_counts(table: Any, as_json: bool) -> None:
    from interp.app.studies.counting import COUNTS
    from interp.display.terminal import console, print_json, print_text_table
    from interp.display.text_table import TextTable

    problems = table["problem"].dropna()
    if as_json:
        print_json({"runs": table, **{name: int(table[name].sum()) for name in COUNTS}})
    else:
        parts = [*table.groupby("grid", sort=False), ("all", table)]
        rows = [[name, str(len(part)), *(f"{part[count].sum():,}" for count in COUNTS)] for name, part in parts]
        note = "From an empty folder, with every generated text at its limit, and without the seed prompts or the "
        note += "fit of a steering."
        if table["estimated"].any():
            note += " A tokenizer could not be loaded, so its tokens are 4 characters each."
        print_text_table(
            console(), TextTable("The work", note, ["grid", "runs", *(n.replace("_", " ") for n in COUNTS)], rows)
        )
    if len(problems):
        raise InterpError(f"{len(problems)} of {len(table)} runs could not be counted. {problems.iloc[0]}")
