"""The commands. Each imports what it needs only when it runs, so that --help is instant."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from interp import __version__
from interp.cli.flags import with_settings
from interp.settings import Settings

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Json = Annotated[bool, typer.Option("--json", help="Only JSON on standard output.", rich_help_panel="Output")]
Out = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="The run folder; by default under runs/, named from the settings.", rich_help_panel="Output"
    ),
]

_DATA = ("Data", "Retrieval", "Conditions")
_VIEWS = {
    "pks": "How far each layer's FFN moves the logit lens, and how false passages change that.",
    "css": "How far false passages move the answer's log-probability, and which answer wins.",
    "attention": "How much attention each passage gets, and how false passages change that.",
}


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"interp {__version__}")
        raise typer.Exit


@app.callback(epilog="Start with: interp pks --dataset demo")
def _interp(
    _version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """See whether a language model answers from its passages or its memory, and what false passages do inside it."""


def _add_probe_command(view: str) -> None:
    @app.command(
        view,
        help=_VIEWS[view],
        epilog=f"Example: interp {view} --dataset nq --limit 100. One capture serves pks, css and attention.",
    )
    @with_settings(*_DATA, "Model", "Prompts", "Probe")
    def command(settings: Settings, out: Out = None, json: Json = False) -> None:
        from interp.cli.results import ResultPrinter
        from interp.experiment.runner import run_experiment

        printer = ResultPrinter([view], json)
        try:
            run = run_experiment(settings, out and out.expanduser(), on_start=printer.start)
        except KeyboardInterrupt:
            print("Interrupted. Finished work is kept, and the same command goes on from there.", file=sys.stderr)
            raise typer.Exit(1) from None
        printer.finish(run)


for _view in _VIEWS:
    _add_probe_command(_view)


@app.command(
    epilog="Example: interp contexts --dataset nq --json > rows.jsonl, correct the rows, then interp pks "
    "--dataset rows.jsonl."
)
@with_settings(*_DATA)
def contexts(settings: Settings, json: Json = False) -> None:
    """Show the passages of each condition, with the edits marked. Loads no language model."""
    from interp.cli.passages import print_contexts
    from interp.experiment.plan import make_plan

    print_contexts(make_plan(settings.dataset, settings, with_baselines=False), json)


@app.command()
def report(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders.")], json: Json = False
) -> None:
    """Rebuild the tables and the page of finished or unfinished runs. Loads no model."""
    from interp.cli.results import ResultPrinter
    from interp.report.run import open_run

    ResultPrinter(list(_VIEWS), json).finish(*map(open_run, runs))


@app.command()
def datasets(json: Json = False) -> None:
    """List the named data sets: source, licence, and whether each is on this machine."""
    from interp.cli.terminal import print_datasets
    from interp.experiment import api

    print_datasets(api.datasets(), json)
