"""Whether each prompt of a run will have the spans that it is to be changed or patched at."""

from collections.abc import Iterable, Sequence

from interp.core.errors import InterpError, unknown_name
from interp.core.matching import Matcher
from interp.data.conditions.context import Context
from interp.data.methods.bound import BoundStage
from interp.data.methods.conversation import CONVERSATION, conversation_prompt
from interp.data.methods.raw import RAW
from interp.data.prompts.places import SPAN_NAMES
from interp.runs.engine.plan import Plan


def require_spans(names: Iterable[str], plan: Plan, contexts: Sequence[Context]) -> None:
    """It needs no tokenizer and nothing that an earlier stage writes, so it comes before any work."""
    for name in names:
        for stage in plan.stages:
            known = [*SPAN_NAMES, *(read.name for read in stage.reads)]
            if name not in known:
                raise unknown_name(f"span of {stage.method}'s prompt:", name, known)
            lacking = [context for context in contexts if not _has_span(name, plan, stage, context)]
            if lacking:
                raise InterpError(
                    f"{len(lacking):,} of the {len(contexts):,} prompts of {stage.method} have no span {name!r}, "
                    f"such as that of example {lacking[0].example_id} under {lacking[0].condition}. Give another "
                    "span, or only the examples and the conditions that have it."
                )


def _has_span(name: str, plan: Plan, stage: BoundStage, context: Context) -> bool:
    passages = context.passages if stage.sees_passages else ()
    if name == "passages":
        return bool(passages)
    if name == "mentions":
        spellings = plan.mentioned(context).spellings
        return bool(spellings) and any(passage.holds(Matcher(spellings)) for passage in passages)
    if name == "instruction" and stage is CONVERSATION:
        return bool(conversation_prompt(context.history, context.question, context.passages).instruction_spans)
    if name in ("instruction", "question", "cue"):
        return stage is not RAW
    return True
