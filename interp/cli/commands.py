"""The commands. Each imports what it needs only when it runs, so that --help is instant."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from interp.cli import causal, cite, detect, doctor, explain, steer, study
from interp.cli.flags import BUILD, LOOK, SWITCH, Json, Out, resumable, with_settings
from interp.cli.running import run_and_print
from interp.settings import (
    ACCOUNT_DEFAULTS,
    ACCOUNT_GROUPS,
    CONTEXT_GROUPS,
    PROBE_GROUPS,
    RESPONSE_GROUPS,
    TRAINING_DEFAULTS,
    TRAINING_GROUPS,
    Settings,
)
from interp.text import printable
from interp.version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_MEASURE = "Measure"
_RESPONSES = "Check responses"
_VIEWS = {
    "pks": "How far each layer's FFN moves the logit lens, and how false passages change that.",
    "css": "How far false passages move the answer's log-probability, and which answer wins.",
    "attention": "How much attention each passage gets, and how false passages change that.",
}


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"interp {__version__}")
        raise typer.Exit


@app.callback(epilog="Start with: interp account --dataset demo --limit 15")
def _interp(
    _version: Annotated[
        bool,
        typer.Option("--version", metavar=SWITCH, help="Show the version.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    """See whether a language model answers from its passages or its memory, and what false passages do inside it."""


def _add_probe_command(view: str) -> None:
    @app.command(
        view,
        help=_VIEWS[view],
        rich_help_panel=_MEASURE,
        epilog=f"Example: interp {view} --dataset nq --limit 100. One capture serves pks, css and attention.",
    )
    @with_settings(*PROBE_GROUPS)
    def command(settings: Settings, out: Out = None, json: Json = False) -> None:
        run_and_print(view, settings, out, json, probes=True)


for _view in _VIEWS:
    _add_probe_command(_view)


@app.command(rich_help_panel=_MEASURE, epilog="Example: interp account --dataset demo --limit 15 --known")
@with_settings(*ACCOUNT_GROUPS, **ACCOUNT_DEFAULTS)
def account(settings: Settings, out: Out = None, json: Json = False) -> None:
    """Say where each answer came from: which heads and FFNs chose it, and from which words they read it."""
    from interp.measures.accounts import Accounts

    run_and_print("account", settings, out, json, analysis=Accounts)


@app.command(
    "eval", rich_help_panel=_MEASURE, epilog="Example: interp eval --method ralm,instructrag,ideal-rag --limit 40"
)
@with_settings(*RESPONSE_GROUPS)
def evaluate(settings: Settings, out: Out = None, json: Json = False) -> None:
    """Generate each method's answers in each condition, and score them."""
    run_and_print("eval", settings, out, json, responses=True)


@app.command(
    rich_help_panel=BUILD,
    epilog="Example: interp train --dataset nq --limit 100 --method instructrag --out adapters/nq. "
    "On several GPUs: accelerate launch -m interp train ...",
)
@with_settings(*TRAINING_GROUPS, **TRAINING_DEFAULTS)
def train(
    settings: Settings,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The adapter's folder.", rich_help_panel="Output")],
    json: Json = False,
) -> None:
    """Train a LoRA adapter for the last stage of ralm, instructrag or ideal-rag."""
    from interp.engine.training import run_training
    from interp.views.run import Run
    from interp.views.terminal.results import ResultPrinter
    from interp.views.terminal.training import print_adapter

    def print_header(path: Path, selection: Any) -> None:
        ResultPrinter([], json).start(Run(path, selection))

    with resumable():
        adapter = run_training(settings, out.expanduser().absolute(), on_start=print_header)
    if adapter:
        print_adapter(adapter, json)
    elif settings.prepare_only:
        print(f"The examples are in {out}. Repeat the command without --prepare-only to train.", file=sys.stderr)


app.add_typer(explain.app)


@app.command(
    rich_help_panel=LOOK,
    epilog="Example: interp contexts --dataset nq --json > rows.jsonl, correct the rows, then interp pks "
    "--dataset rows.jsonl.",
)
@with_settings(*CONTEXT_GROUPS)
def contexts(settings: Settings, json: Json = False) -> None:
    """Show the passages of each condition, with the edits marked, or a log as it is read. Loads no language model."""
    from interp.engine.listing import listing_plan
    from interp.views.terminal.passages import print_contexts

    print_contexts(listing_plan(settings.dataset, settings), json)


@app.command(rich_help_panel=LOOK, epilog="Example: interp report runs/untrained runs/trained")
def report(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders.")],
    example: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Be sure that this example opens on a very large run's page. Repeatable."),
    ] = None,
    json: Json = False,
) -> None:
    """Rebuild the tables and the page of runs, finished or not, and set several side by side. Loads no model."""
    from interp.views.run import open_run
    from interp.views.terminal.results import ResultPrinter

    ResultPrinter(["eval", *_VIEWS, "heads", "patch", "attribute", "account", "cite", "faithfulness"], json).finish(
        *map(open_run, runs), examples=example or ()
    )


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
    """Write a folder's tables as LaTeX and CSV, and its figures at a paper's size. Loads no model."""
    from interp.views import exporting

    preview = exporting.export(*folders, out=out, formats=formats)
    print(printable(f"The tables and figures are in {preview.parent}. To see them, compile {preview.name} there."))


app.add_typer(causal.app)
app.add_typer(cite.app, name="cite", rich_help_panel=_RESPONSES)
app.add_typer(doctor.app)
app.add_typer(study.app)
app.add_typer(detect.app, name="detect", rich_help_panel=_RESPONSES)
app.add_typer(steer.app, name="steer", rich_help_panel=BUILD)


@app.command(rich_help_panel=LOOK, epilog="Example: interp datasets --json")
def datasets(json: Json = False) -> None:
    """List the named data sets: source, licence, and whether each is on this machine."""
    from interp.api import data
    from interp.views.terminal.printing import print_datasets

    print_datasets(data.datasets(), json)
