"""`interp explain`: one answer in full, or one logged response with its citations and its risk."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

import typer

from interp.app.settings import ExplainSettings
from interp.citations.settings import CiteSettings
from interp.core.errors import InterpError
from interp.core.options import flag
from interp.detection.settings import DetectSettings
from interp.display.flags import LOOK, Json, Out, resumable, with_settings
from interp.runs.own_question import Answers, Passages, Question, Response, Substitute, with_own_question
from interp.runs.settings import RunSettings

app = typer.Typer()


@app.command(rich_help_panel=LOOK, epilog="Example: interp explain --dataset demo --example demo-01 --method ideal-rag")
@with_settings(ExplainSettings)
def explain(
    job: ExplainSettings,
    question: Question = None,
    answer: Answers = None,
    passage: Passages = None,
    substitute: Substitute = None,
    response: Response = None,
    out: Out = None,
    json: Json = False,
) -> None:
    """Say where one answer came from: your own, --example ID, or the sample's first. A logged response is cited."""
    from interp.accounts.compute import Accounts
    from interp.app.run import Run
    from interp.app.terminal.explanation import print_explanation
    from interp.probes.compute import analyses_for
    from interp.runs.engine.experiment import run_experiment
    from interp.runs.engine.workspace import Inputs

    own = {"question": question, "answers": answer, "passages": passage, "substitute": substitute, "response": response}
    settings, rows = with_own_question(job.for_the_run(), **own)
    if len(settings.example) > 1:
        raise InterpError("explain shows one question. Give --example once.")
    if settings.limit != 1 and job.is_given("limit"):
        raise InterpError("--limit has no effect here, since explain shows one question. Choose it with --example.")
    settings = settings.replaced(limit=1)
    out = out and out.expanduser()
    with resumable():
        if logged := _logged_example(settings, rows):
            _explain_logged(settings.replaced(example=(logged.id,)), rows, bool(logged.response), out, json)
            return
        analyses = analyses_for(settings, probes=True)
        extras = {"account of the answer": Accounts(settings.replaced(target=("decision",)))}
        place = run_experiment(settings, out, Inputs(rows), analyses, responses=True, extras=extras)
    print_explanation(Run(*place), json)


def _logged_example(settings: RunSettings, rows: Any) -> Any:
    """The example, if it has no gold answer, or a response that was given on the command line. Else None."""
    from interp.data.dataset import load_dataset
    from interp.data.finding import Purpose
    from interp.data.named import DATASETS

    if settings.dataset in DATASETS:
        return None
    with warnings.catch_warnings(action="ignore"):  # the run reads the data again, and warns then
        examples = load_dataset(rows or settings.dataset, settings, purpose=Purpose.LOG).shuffled(settings.seed)
    example = next((one for one in examples if one.id in (settings.example or [one.id])), None)
    if example is None and not any(one.answers for one in examples):
        raise InterpError(f"There is no example {settings.example[0]!r}. The ids are like {examples[0].id!r}.")
    return example if example and (not example.answers or (rows and example.response)) else None


def _explain_logged(settings: RunSettings, rows: Any, has_response: bool, out: Path | None, json: bool) -> None:
    """A risk needs a supplied response, which the unchanged model reads. Anything else gets citations alone."""
    from interp.app.run import Run
    from interp.citations import compute, views
    from interp.detection.compute import run_score
    from interp.detection.views import print_detection
    from interp.display.run_printer import RunPrinter
    from interp.runs.engine.workspace import Inputs

    usual = RunSettings(top_k=len(rows[0]["passages"]) or None if rows else None)
    changed = {name for name in settings.options() if getattr(settings, name) != getattr(usual, name)}
    changed |= {name for name, option, value in settings.own if value != option.default}
    if settings.target == ("response",):  # which is what a logged example is read at
        changed.remove("target")
    for name in sorted(changed - CiteSettings.options().keys()):
        raise InterpError(f"{flag(name)} needs a gold answer, and this example has none. Leave it out.")
    if has_response and changed <= DetectSettings.options().keys():
        detection, folder = run_score(None, settings.replaced(target=usual.target, top_k=None), out, Inputs(rows))
        print_detection(
            detection, folder, json, Run(folder, detection._selection), with_citations=True, with_details=True
        )
        return
    if "condition" not in changed:
        settings = settings.replaced(condition=("clean",))
    work = partial(compute.cite, settings, out, Inputs(rows))
    RunPrinter(Run, json, with_details=True).run_and_print(work, views.print_summary, views.print_results)
