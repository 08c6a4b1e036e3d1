"""`interp pks`, `css`, `attention`, `patch` and `attribute`."""

from functools import partial
from pathlib import Path

import typer

from interp.display.flags import CAUSE, MEASURE, Details, Json, Out, with_settings
from interp.probes.settings import AttributeSettings, PatchSettings, ProbeSettings

app = typer.Typer()

_VIEWS = {
    "pks": "How far each layer's FFN moves the logit lens, and how false passages change that.",
    "css": "How far false passages move the answer's log-probability, and which answer wins.",
    "attention": "How much attention each passage gets, and how false passages change that.",
}


def _add_probe_command(view: str) -> None:
    @app.command(
        view,
        help=_VIEWS[view],
        rich_help_panel=MEASURE,
        epilog=f"Example: interp {view} --dataset nq --limit 100. One capture serves pks, css and attention.",
    )
    @with_settings(ProbeSettings)
    def command(
        settings: ProbeSettings, context: typer.Context, out: Out = None, json: Json = False, details: Details = False
    ) -> None:
        _run_and_print(view, settings, context, out, json, details)


for _view in _VIEWS:
    _add_probe_command(_view)


@app.command(rich_help_panel=CAUSE, epilog="Example: interp patch --over spans --limit 20")
@with_settings(PatchSettings)
def patch(
    settings: PatchSettings, context: typer.Context, out: Out = None, json: Json = False, details: Details = False
) -> None:
    """Put the clean run's outputs into the edited run, by layer, span or head, and see how much comes back."""
    _run_and_print("patch", settings, context, out, json, details)


@app.command(rich_help_panel=CAUSE, epilog="Example: interp attribute --dataset nq")
@with_settings(AttributeSettings)
def attribute(
    settings: AttributeSettings, context: typer.Context, out: Out = None, json: Json = False, details: Details = False
) -> None:
    """Leave each passage out, and set the change in the target's log-probability beside its attention."""
    _run_and_print("attribute", settings, context, out, json, details)


def _run_and_print(
    view: str, settings: ProbeSettings, context: typer.Context, out: Path | None, json: bool, details: bool
) -> None:
    from interp.display.run_printer import RunPrinter
    from interp.probes import compute, one_screen, views
    from interp.runs.engine.workspace import Inputs

    job = {"patch": compute.patch, "attribute": compute.attribute}.get(view, compute.probe)
    work = partial(job, settings.for_the_run(), out and out.expanduser(), Inputs())
    shown = [view, "heads"] if settings.heads else [view]
    summary = partial(one_screen.print_summary, view)
    RunPrinter(context.obj, json, details).run_and_print(work, summary, partial(views.print_results, shown))
