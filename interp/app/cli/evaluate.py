"""`interp eval`."""

from functools import partial

import typer

from interp.app.settings import ResponseSettings
from interp.display.flags import MEASURE, Details, Json, Out, with_settings

app = typer.Typer()


@app.command(
    "eval", rich_help_panel=MEASURE, epilog="Example: interp eval --method ralm,instructrag,ideal-rag --limit 40"
)
@with_settings(ResponseSettings)
def evaluate(
    settings: ResponseSettings, context: typer.Context, out: Out = None, json: Json = False, details: Details = False
) -> None:
    """Generate each method's answers in each condition, and score them."""
    from interp.app.terminal.results import print_answers
    from interp.display.run_printer import RunPrinter
    from interp.runs.answers import views as answer_views
    from interp.runs.engine.experiment import run_experiment
    from interp.runs.engine.workspace import Inputs

    work = partial(run_experiment, settings.for_the_run(), out and out.expanduser(), Inputs(), responses=True)
    RunPrinter(context.obj, json, details).run_and_print(work, answer_views.print_summary, print_answers)
