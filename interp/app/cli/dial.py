"""`interp dial`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from interp.app.settings import DIAL_FACTORS, DialSettings
from interp.display.flags import CAUSE, Json, resumable, with_settings

app = typer.Typer()


@app.command(rich_help_panel=CAUSE, epilog="Example: interp dial --ffn 24-29 --factors 0,0.5,1,1.5 --limit 40")
@with_settings(DialSettings)
def dial(
    settings: DialSettings,
    ffn: Annotated[list[str] | None, typer.Option(metavar="LAYERS", help="The FFNs to scale. Repeatable.")] = None,
    head: Annotated[list[str] | None, typer.Option(metavar="LAYERS.HEADS", help="The heads to scale.")] = None,
    factors: Annotated[str, typer.Option(metavar="NUMBERS", help="Comma-separated.")] = DIAL_FACTORS,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Gets a run folder for each factor.", rich_help_panel="Output")
    ] = None,
    json: Json = False,
) -> None:
    """Evaluate while FFNs or heads are scaled, and plot accuracy and follow rate against the factor."""
    from interp.app.studies.dial import dial_settings, run_dial, write_dial_page
    from interp.app.terminal.results import print_dial

    with resumable():
        runs = run_dial(
            dial_settings(settings.for_the_run(), ffn or None, head or None, factors), out and out.expanduser()
        )
    print_dial(runs, partial(write_dial_page, out.expanduser()) if out else None, json)
