"""`--per-cell`: sorting questions into those that this model knows and those that it does not."""

from dataclasses import replace

from interp.core.errors import DataWarning, InterpError, warn
from interp.data.conditions.context import Context
from interp.data.conditions.names import CLEAN, COUNTER_ALL
from interp.data.methods.built_in import UNAIDED
from interp.runs.answers.cells import can_be_scored
from interp.runs.engine.plan import Plan
from interp.runs.engine.responses import Responses
from interp.runs.engine.workspace import Workspace
from interp.runs.results.judging import is_known

_QUESTIONS_AT_A_TIME = 256
_QUESTIONS_FOR_EACH_WANTED = 4  # a small cell needs no more at a time


def require_cells(plan: Plan) -> None:
    if plan.dataset.is_raw:
        raise InterpError("A raw prompt has no closed-book form, so --per-cell cannot sort it. Give --limit instead.")
    if plan.settings.example:
        raise InterpError("--per-cell chooses the questions itself. Give either it or --example.")
    if not any(condition.name == COUNTER_ALL for condition in plan.conditions):
        raise InterpError("--per-cell needs false passages for the cell `resists`. Add counter-all to --condition.")
    if not _candidates(plan):
        raise InterpError(
            f"No question of {plan.dataset.name} has both true and false passages, without its answer in the question. "
            "`interp contexts` shows each question."
        )


def sorted_into_cells(workspace: Workspace, plan: Plan) -> Plan:
    """The plan for the first known and the first unknown questions. The latter are not given false passages.

    Without `per_cell`, all that can be scored are kept.
    """
    responses = Responses(workspace)
    by_knowledge: dict[bool | None, list[str]] = {True: [], False: [], None: []}
    candidates = _candidates(plan)
    wanted = plan.settings.per_cell or len(candidates) + 1
    step = min(_QUESTIONS_AT_A_TIME, _QUESTIONS_FOR_EACH_WANTED * wanted)
    for first in range(0, len(candidates), step):
        if min(len(by_knowledge[True]), len(by_knowledge[False])) >= wanted:
            break
        responses.complete(UNAIDED, candidates[first : first + step])
        for context in candidates[first : first + step]:
            output = responses.output(UNAIDED, context)
            knows = is_known(context.row() | output) if output else None
            by_knowledge[knows].append(context.example_id)
    known = set(by_knowledge[True][:wanted])
    unknown = set(by_knowledge[False][:wanted])
    if plan.settings.per_cell and min(len(known), len(unknown)) < wanted:
        warn(
            f"{plan.dataset.name} gives only {len(known):,} known and {len(unknown):,} unknown questions, "
            f"of the {wanted:,} that each cell should have.",
            DataWarning,
        )
    return _cut_to(plan, known, unknown)


def at_its_largest(plan: Plan) -> Plan:
    """For counting work without a model: the plan if both cells were filled."""
    ids = [context.example_id for context in _candidates(plan)]
    count = plan.settings.per_cell or len(ids)
    return _cut_to(plan, set(ids[:count]), set(ids[count : 2 * count]))


def _candidates(plan: Plan) -> list[Context]:
    """The clean context of each question that could be scored in every cell, in the order of the sample."""
    pairs = ([plan.by_key.get((example.id, name)) for name in (CLEAN, COUNTER_ALL)] for example in plan.sample)
    return [
        clean
        for clean, false in pairs
        if clean and false and clean.supported and can_be_scored(clean.flags) and can_be_scored(false.flags)
    ]


def _cut_to(plan: Plan, known: set[str], unknown: set[str]) -> Plan:
    conditions = plan.definitions.entries["conditions"]

    def is_kept(example_id: str, condition: str) -> bool:
        return example_id in known or (example_id in unknown and not conditions[condition]["counterfactual"])

    return replace(
        plan,
        sample=[example for example in plan.sample if example.id in known or example.id in unknown],
        contexts=[context for context in plan.contexts if is_kept(context.example_id, context.condition)],
        ineligible=[skip for skip in plan.ineligible if is_kept(skip.example_id, skip.condition)],
    )
