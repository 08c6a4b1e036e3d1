"""One run from start to end, for the command line and for Python alike."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from interp.errors import InterpError
from interp.experiment.manifest import default_folder
from interp.experiment.plan import make_plan
from interp.experiment.probing import TOO_LONG, run_probes
from interp.experiment.workspace import Workspace
from interp.methods import templates_of
from interp.model.names import model_id
from interp.prompts.templates import template_hashes
from interp.report.run import Run
from interp.runs.folder import RunFolder
from interp.settings import Settings


def run_experiment(
    settings: Settings,
    out: Path | None,
    *,
    source: Any = None,
    model: Any = None,
    tokenizer: Any = None,
    on_start: Callable[[Run], None] | None = None,
) -> Run:
    """`source` and `model` are objects in place of the settings' names. `on_start` sees the run before its work."""
    templates = template_hashes(name for method in settings.method for name in templates_of(method))
    plan = make_plan(settings.dataset if source is None else source, settings, with_baselines=True)
    plan.require_work()
    path = out or default_folder(settings, plan.dataset.describe(), model_id(settings.model))
    selection = {
        "example_id": [example.id for example in plan.sample],
        "condition": [condition.name for condition in plan.conditions],
        "method": settings.method,
        "target": settings.target,
    }
    with RunFolder(path).writing() as writer:
        workspace = Workspace(plan, writer, templates, settings.model if model is None else model, tokenizer)
        workspace.begin()
        if on_start:
            on_start(Run(path, selection))
        run_probes(workspace)
    run = Run(path, selection)
    _require_results(run)
    return run


def _require_results(run: Run) -> None:
    if len(run.scores()):
        return
    first = run.skipped[run.skipped["method"].notna()].iloc[0]
    if first["reason"] == TOO_LONG:
        raise InterpError(
            f"Every prompt is {TOO_LONG} (the first has {first['detail']}), and none is ever cut. "
            "Lower --top-k, or use a model with a longer window."
        )
    raise InterpError(f"No question could be probed: {first['reason']}. Add that to the data, or use another --target.")
