"""One run from start to end, for Python, the command line and studies alike."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from interp.core.errors import InterpError, InterpWarning, StorageError, warn
from interp.model.names import model_id
from interp.runs.answers.tables import AnswerTables
from interp.runs.engine.analysis import TOO_LONG, Analysis
from interp.runs.engine.compatibility import require_compatible
from interp.runs.engine.effects import Work, require_effect
from interp.runs.engine.loop import fill
from interp.runs.engine.manifest import RUNS, default_folder
from interp.runs.engine.plan import Plan, make_plan
from interp.runs.engine.responses import answer_closed_book, run_responses
from interp.runs.engine.sorting import require_cells, sorted_into_cells
from interp.runs.engine.workspace import Inputs, Workspace
from interp.runs.folder import RunFolder
from interp.runs.schemas import OF_A_TARGET, RESPONSES, schema_of
from interp.runs.settings import RunSettings


class RunPlace(NamedTuple):
    """A run folder, and the values that pick the rows that were asked for out of all that it holds."""

    path: Path
    selection: Mapping[str, Sequence[str]]


OnStart = Callable[[RunPlace], None]


def run_experiment(
    settings: RunSettings,
    out: Path | None,
    inputs: Inputs,
    analyses: Sequence[Analysis] = (),
    *,
    responses: bool = False,
    purpose: str | None = None,
    extras: Mapping[str, Analysis] | None = None,
    parent: Path = RUNS,
    is_alone: bool = True,
    on_start: OnStart | None = None,
) -> RunPlace:
    """Do whatever a run folder lacks.

    Args:
        settings: What to run.
        out: The folder. Without one, it is named from the settings, in `parent`.
        inputs: Objects that stand in for the settings' names of the data and the model.
        analyses: What to compute inside the model, in its order.
        responses: Whether to generate each method's answers.
        purpose: The table without whose rows the run has failed. By default it is that of any responses, or else the
            first analysis's.
        extras: Further analyses that the run stands without, each under what a warning would call its result.
        parent: Where a folder that is named from the settings goes.
        is_alone: Whether the settings are for this run alone, so that each must have an effect on it.
        on_start: Is shown the run before its work.

    Returns:
        Where the rows that were asked for are.
    """
    extras = extras or {}
    require_compatible(settings, responses=responses)
    computes_pks = any(analysis.computes_pks for analysis in analyses)
    plan = _plan_for(analyses, settings, inputs)
    plan.require_work(pairs=computes_pks and not responses)
    for analysis in analyses:
        analysis.require_suitable(plan)
    if settings.per_cell:
        require_cells(plan)
    path = out or default_folder(plan, model_id(settings.model), parent)
    if is_alone:
        read = plan.settings.target if analyses else ()
        require_effect(plan, Work(answers=responses, targets=read, pks=computes_pks), RunFolder(path).manifest())
    targets = list(dict.fromkeys(target for one in (*analyses, *extras.values()) for target in one.targets))

    with RunFolder(path).writing() as writer:
        # Only the questions that the sorting chooses get their contexts stored.
        workspace = Workspace(replace(plan, contexts=[], ineligible=[]) if settings.per_cell else plan, writer, inputs)
        fills = [RESPONSES] * responses + [analysis.tables[0] for analysis in (*analyses, *extras.values())]
        with workspace.working(needs_weights=bool(analyses), fills=fills):
            if settings.per_cell:
                workspace.adopt(sorted_into_cells(workspace, plan))
            selection = workspace.plan.selection() | ({"target": targets} if analyses else {})
            for analysis in analyses:
                selection |= analysis.selection
            place = RunPlace(path, selection)
            if on_start:
                on_start(place)
            if responses:
                run_responses(workspace)
            if settings.known:
                answer_closed_book(workspace)
            for analysis in analyses:
                fill(workspace, analysis)
            _fill_if_possible(workspace, extras)

    _require_results(AnswerTables(*place), purpose or (None if responses else analyses[0].tables[0]))
    return place


def _plan_for(analyses: Sequence[Analysis], settings: RunSettings, inputs: Inputs) -> Plan:
    source = inputs.source_for(settings)
    if any(analysis.reads_logs for analysis in analyses):
        return make_plan(source, settings.replaced(target=("response",)), with_baselines=False, as_log=True)
    return make_plan(source, settings, with_baselines=True)


def _fill_if_possible(workspace: Workspace, extras: Mapping[str, Analysis]) -> None:
    for result, analysis in extras.items():
        try:
            fill(workspace, analysis)
        except StorageError:
            raise
        except InterpError as reason:
            warn(f"There is no {result}. {reason}", InterpWarning)


def _require_results(run: AnswerTables, table: str | None) -> None:
    """In that table, or else among the judged responses."""
    keys = [key for key in OF_A_TARGET if table and key in schema_of(table).names]
    if (run._distinct(table, keys) if table else run.answers()).empty:
        raise _nothing_ran(run)


def _nothing_ran(run: AnswerTables) -> InterpError:
    reasons = run.skipped[run.skipped["method"].notna()].fillna({"detail": ""}).to_dict("records")
    first = next(iter(reasons), {"reason": "it has no answer"})
    if first["reason"] == TOO_LONG:
        size = f" ({first['detail']})" if first["detail"] else ""
        return InterpError(
            f"Every prompt is {TOO_LONG}{size}, and none is ever cut. "
            "Lower --top-k or --max-new-tokens, or use a model with a longer window."
        )
    return InterpError(
        f"No question could be scored: {first['reason']}. Add that to the data, or use another --target or --method."
    )
