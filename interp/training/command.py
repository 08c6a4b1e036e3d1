"""`interp train`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from interp.display.flags import BUILD, Json, resumable, with_settings
from interp.training.settings import TrainSettings

app = typer.Typer()


@app.command(
    rich_help_panel=BUILD,
    epilog="Example: interp train --dataset nq --limit 100 --method instructrag --out adapters/nq. "
    "On several GPUs: accelerate launch -m interp train ...",
)
@with_settings(TrainSettings)
def train(
    settings: TrainSettings,
    context: typer.Context,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The adapter's folder.", rich_help_panel="Output")],
    json: Json = False,
) -> None:
    """Train a LoRA adapter for the last stage of ralm, instructrag or ideal-rag."""
    from interp.display.run_printer import RunPrinter
    from interp.training.compute import run_training
    from interp.training.views import print_adapter

    printer = RunPrinter(context.obj, json)
    with resumable():
        adapter = run_training(settings.for_the_run(), out.expanduser().absolute(), on_start=printer.print_header)
    if adapter:
        print_adapter(adapter, json)
    elif settings.prepare_only:
        print(f"The examples are in {out}. Repeat the command without --prepare-only to train.", file=sys.stderr)
