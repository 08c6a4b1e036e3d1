"""`interp cite`, `interp cite fit` and `interp cite check`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from interp.citations.settings import CitationFitSettings, CiteSettings, FaithfulnessSettings
from interp.core.errors import InterpError
from interp.core.options import no_effect
from interp.display.flags import Details, Json, Out, resumable, with_settings
from interp.runs.own_question import Passages, Question, Response, with_own_question

app = typer.Typer()


@app.callback(invoke_without_command=True, epilog="Example: interp cite --dataset log.jsonl")
@with_settings(CiteSettings)
def cite(
    settings: CiteSettings,
    context: typer.Context,
    question: Question = None,
    passage: Passages = None,
    response: Response = None,
    statement: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Show one response's passages, lit by this statement's scores.", rich_help_panel="Output"
        ),
    ] = None,
    out: Out = None,
    json: Json = False,
    details: Details = False,
) -> None:
    """Find the source sentences that each statement of a response depends on. No gold answer is needed."""
    if context.invoked_subcommand:
        _require_no_flags(context)
        return
    from interp.citations import compute, views
    from interp.display.run_printer import RunPrinter
    from interp.runs.engine.workspace import Inputs

    run, rows = with_own_question(settings.for_the_run(), question=question, passages=passage, response=response)
    if statement is not None and not (rows or len(settings.example) == 1 or settings.limit == 1):
        raise InterpError("--statement is for one response. Give one --example, or a --question of your own.")
    if statement is not None and json:
        raise no_effect("statement", "--json gives every statement")
    work = partial(compute.cite, run, out and out.expanduser(), Inputs(rows))
    summary = partial(views.print_summary, statement=statement)
    RunPrinter(context.obj, json, details).run_and_print(
        work, summary, partial(views.print_results, statement=statement)
    )


def _require_no_flags(context: typer.Context) -> None:
    """Before a subcommand's name they would be passed over."""
    for name in context.params:
        source = context.get_parameter_source(name)
        if source and source.name == "COMMANDLINE":
            raise InterpError(f"Put the flags after `interp cite {context.invoked_subcommand}`, and none before it.")


@app.command(epilog="Example: interp cite fit --model llama-3-8b --dataset nq --out weights/8b")
@with_settings(CitationFitSettings)
def fit(
    settings: CitationFitSettings,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The weights' folder.", rich_help_panel="Output")],
    json: Json = False,
) -> None:
    """Learn which heads' attention predicts the effect of removing a source. It needs no labels, once for a model."""
    from interp.citations.fit import fit_weights
    from interp.citations.views import print_weights
    from interp.runs.engine.workspace import Inputs

    with resumable():
        weights = fit_weights(settings.for_the_run(), out.expanduser().absolute(), Inputs())
    print_weights(weights, json)


@app.command(epilog="Example: interp cite check --dataset log.jsonl --limit 20")
@with_settings(FaithfulnessSettings)
def check(settings: FaithfulnessSettings, context: typer.Context, out: Out = None, json: Json = False) -> None:
    """Measure how faithful each way of citing is on your model, by really removing the sources that it names."""
    from interp.citations import compute, views
    from interp.display.run_printer import RunPrinter
    from interp.runs.engine.workspace import Inputs

    work = partial(compute.check, settings.for_the_run(), out and out.expanduser(), Inputs())
    RunPrinter(context.obj, json).run_and_print(work, views.print_check, views.print_faithfulness)
