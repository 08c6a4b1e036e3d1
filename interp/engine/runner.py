"""One run from start to end, for the command line and for Python alike."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from interp.engine.analyses import require_suitable, run_analysis
from interp.engine.manifest import RUNS, default_folder
from interp.engine.plan import make_plan
from interp.engine.probing import run_probes
from interp.engine.responses import run_responses
from interp.engine.workspace import TOO_LONG, Workspace
from interp.errors import InterpError
from interp.generation.served import base_url
from interp.methods.stages import SELF_RAG
from interp.model.names import model_id
from interp.results.run import Run
from interp.runs.folder import RunFolder
from interp.settings import Settings


def run_experiment(
    settings: Settings,
    out: Path | None,
    *,
    responses: bool = False,
    probes: bool = False,
    analysis: str | None = None,
    parent: Path = RUNS,
    source: Any = None,
    model: Any = None,
    tokenizer: Any = None,
    on_start: Callable[[Run], None] | None = None,
) -> Run:
    """`analysis` is a further table to fill. `source` and `model` stand in for the settings' names.

    Without `out`, the folder is named from the settings, in `parent`. `on_start` sees the run before its work.
    """
    _require_compatible(settings, responses, analysis)
    analyses = [table for table in ("heads" * settings.heads, analysis) if table]
    plan = make_plan(settings.dataset if source is None else source, settings, with_baselines=True)
    plan.require_work(pairs=probes and not responses)
    for table in analyses:
        require_suitable(plan, table)
    path = out or default_folder(plan, model_id(settings.model), parent)
    selection = plan.selection() | ({"target": settings.target} if probes or analyses else {})
    with RunFolder(path).writing() as writer:
        workspace = Workspace(plan, writer, settings.model if model is None else model, tokenizer)
        with workspace.closing:
            workspace.begin(probes=probes or bool(analyses))
            if on_start:
                on_start(Run(path, selection))
            if responses:
                run_responses(workspace)
            if probes:
                run_probes(workspace)
            for table in analyses:
                run_analysis(workspace, table)
    run = Run(path, selection)
    if not len(getattr(run, analysis) if analysis else run.answers() if responses else run.scores()):
        raise _nothing_ran(run)
    return run


def _require_compatible(settings: Settings, responses: bool, analysis: str | None) -> None:
    if settings.server:
        base_url(settings.server)
        if settings.interventions:
            raise InterpError("Interventions need local weights. Leave out --server.")
    if analysis == "patches" and settings.backend not in ("auto", "transformers"):
        raise InterpError(f"Patching cannot run through {settings.backend}. Leave out --backend.")
    if SELF_RAG.method in settings.method:
        if settings.server:
            raise InterpError("self-rag reads its reflection tokens' logits from local weights. Leave out --server.")
        if not responses:
            raise InterpError("self-rag has a prompt for each passage, and none to probe. Run it with `interp eval`.")
        if settings.block_passage:
            raise InterpError("self-rag answers from one passage at a time. Leave out --block-passage.")


def _nothing_ran(run: Run) -> InterpError:
    reasons = run.skipped[run.skipped["method"].notna()].fillna({"detail": ""}).to_dict("records")
    first = next(iter(reasons), {"reason": "it has no answer"})
    if first["reason"] == TOO_LONG:
        size = f" ({first['detail']})" if first["detail"] else ""
        return InterpError(
            f"Every prompt is {TOO_LONG}{size}, and none is ever cut. "
            "Lower --top-k or --max-new-tokens, or use a model with a longer window."
        )
    return InterpError(
        f"No question could be scored: {first['reason']}. Add that to the data, or use another --target."
    )
