"""`interp steer fit`."""

from pathlib import Path
from typing import Annotated

import typer

from interp.display.flags import Json, resumable, with_settings
from interp.steering.settings import SteeringFitSettings

app = typer.Typer(no_args_is_help=True, help="Choose the heads that steer a model towards its memory or its passages.")


@app.command(
    epilog="Example: interp steer fit --toward memory --out steerings/memory. Then give --steer steerings/memory to "
    "eval, pks, account or explain."
)
@with_settings(SteeringFitSettings)
def fit(
    settings: SteeringFitSettings,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The steering's folder.", rich_help_panel="Output")],
    toward: Annotated[
        str, typer.Option(metavar="memory|passages", help="What the model should trust where the two disagree.")
    ] = "memory",
    dataset: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME_OR_FILE",
            help="Questions to fit on; by default demo-facts, demo and demo-invented. --limit is for each. Repeatable.",
            rich_help_panel="Data",
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Rank heads by their effects on half of the questions, and choose the factors and the gate on the other half."""
    from interp.steering.compute import fit_steering
    from interp.steering.views import print_steering

    with resumable():
        steering = fit_steering(settings.for_the_run(), dataset or (), toward, out.expanduser().absolute())
    print_steering(steering, json)
