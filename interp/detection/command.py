"""`interp detect fit` and `interp detect score`."""

from pathlib import Path
from typing import Annotated

import typer

from interp.detection.settings import DetectorFitSettings, DetectSettings
from interp.display.flags import Details, Json, Out, resumable, with_settings

app = typer.Typer(
    no_args_is_help=True, help="Flag the responses that their passages do not support, or fit a detector."
)


@app.command(epilog="Example: interp detect fit --dataset labelled.jsonl --model smollm2-135m --out detectors/qa")
@with_settings(DetectorFitSettings)
def fit(
    settings: DetectorFitSettings,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The detector's folder.", rich_help_panel="Output")],
    json: Json = False,
    details: Details = False,
) -> None:
    """Fit a detector to rows of question, passages, response and label, and cross-validate it by question."""
    from interp.detection.compute import run_fit
    from interp.detection.views import print_detection
    from interp.runs.engine.workspace import Inputs

    out = out.expanduser().absolute()
    with resumable():
        print_detection(run_fit(settings.for_the_run(), out, Inputs()), out, json, with_details=details)


@app.command(epilog="Example: interp detect score --dataset log.jsonl")
@with_settings(DetectSettings)
def score(
    settings: DetectSettings,
    context: typer.Context,
    detector: Annotated[
        Path | None,
        typer.Argument(
            metavar="[DIR]",
            help="The --out of `interp detect fit`. By default it is the bundled detector, which serves any model.",
        ),
    ] = None,
    out: Out = None,
    json: Json = False,
    details: Details = False,
) -> None:
    """Give each response a risk, a verdict and its citations, and write a page of them, the riskiest first."""
    from interp.detection.compute import run_score
    from interp.detection.stored import Detector
    from interp.detection.views import print_detection
    from interp.runs.engine.workspace import Inputs

    opened = Detector(detector) if detector else None
    with resumable():
        detection, folder = run_score(opened, settings.for_the_run(), out and out.expanduser(), Inputs())
    print_detection(detection, folder, json, context.obj(folder, detection._selection), with_details=details)
