"""The commands, with those of the features. Each imports what it needs only when it runs, so that --help is instant."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from interp.accounts import command as accounts
from interp.app.cli import dial, doctor, evaluate, explain, looking, study
from interp.citations import command as citations
from interp.core.version import __version__
from interp.detection import command as detection
from interp.display.flags import BUILD, RESPONSES, SWITCH
from interp.probes import command as probes
from interp.steering import command as steering
from interp.training import command as training

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _open_run(path: Path, selection: Mapping[str, Sequence[str]]) -> Any:
    from interp.app.run import Run

    return Run(path, selection)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"interp {__version__}")
        raise typer.Exit


@app.callback(epilog="Start with: interp account --dataset demo --limit 15")
def _interp(
    context: typer.Context,
    _version: Annotated[
        bool,
        typer.Option("--version", metavar=SWITCH, help="Show the version.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    """See whether a language model answers from its passages or its memory, and what false passages do inside it."""
    context.obj = _open_run


# In the order of --help.
for _commands in (probes, accounts, evaluate, doctor, dial, training, study, explain, looking):
    app.add_typer(_commands.app)
app.add_typer(citations.app, name="cite", rich_help_panel=RESPONSES)
app.add_typer(detection.app, name="detect", rich_help_panel=RESPONSES)
app.add_typer(steering.app, name="steer", rich_help_panel=BUILD)
