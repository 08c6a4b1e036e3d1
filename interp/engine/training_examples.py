"""What an adapter learns from: the prompts that it will meet when evaluated, each with a completion that is right."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from interp.conditions.context import Context, Skip
from interp.engine.plan import Plan, make_plan
from interp.engine.responses import Responses
from interp.engine.workspace import Workspace
from interp.errors import InterpError
from interp.measures.analysis import TOO_LONG
from interp.methods.bound import BoundStage
from interp.methods.built_in import TRAINABLE, last_stage
from interp.metrics.answers import reasoning, whole_sentences
from interp.runs.fitted import question_key
from interp.settings import Settings

_MOST_HELD_OUT = 200


def plan_training(source: Any, settings: Settings) -> tuple[Plan, set[str]]:
    """The plan, and the ids of its held-out questions: those after the sample, or its last where the data ends."""
    if len(settings.method) > 1 or settings.method_names[0] not in TRAINABLE:
        raise InterpError(f"An adapter is trained for one method. Give --method one of: {', '.join(TRAINABLE)}.")

    def held_out(questions: int) -> int:
        return min(questions // 10, _MOST_HELD_OUT) if settings.held_out is None else settings.held_out

    limit = settings.limit and settings.limit + held_out(settings.limit)
    plan = make_plan(source, replace(settings, limit=limit), with_baselines=False, adapted=True)
    kept = len(plan.sample) - held_out(min(len(plan.sample), settings.limit or len(plan.sample)))
    if kept < 1:
        raise InterpError(f"--held-out {settings.held_out} leaves none of {len(plan.sample):,} questions. Lower it.")
    trained = {question_key(example.question) for example in plan.sample[:kept]}
    plan.require_work(pairs=False)
    unseen = {example.id for example in plan.sample[kept:] if question_key(example.question) not in trained}
    return replace(plan, settings=settings), unseen


def training_examples(workspace: Workspace, held_out: Collection[str]) -> list[dict[str, Any]]:
    """The rows of examples.parquet, after generating whatever the run lacks for them."""
    (stage,) = workspace.plan.stages
    responses = Responses(workspace)
    teacher = last_stage(stage.method).answer_seen()
    contexts = [context for context in workspace.plan.contexts if context.gold]
    if teacher:
        responses.complete(teacher, contexts)
    skipped = workspace.folder.keys("skipped", ["example_id", "condition", "method"])
    rows = []
    for context, ids in zip(contexts, _encoded(workspace, responses, stage, teacher, contexts), strict=True):
        key = {"example_id": context.example_id, "condition": context.condition}
        if ids:
            split = "held-out" if context.example_id in held_out else "train"
            rows.append(key | {"split": split, "prompt_ids": ids[0], "completion_ids": ids[1]})
        elif (*key.values(), stage.method) not in skipped:
            workspace.writer.hold(
                "skipped", [Skip(context.example_id, context.condition, TOO_LONG, stage.method).row()]
            )
    workspace.writer.flush()
    if not any(row["split"] == "train" for row in rows):
        raise InterpError(
            f"No question is left to train on: each is held out, not eligible, or {TOO_LONG}. "
            "Raise --limit, or lower --held-out, --top-k or --max-new-tokens."
        )
    return rows


def _encoded(
    workspace: Workspace, responses: Responses, stage: BoundStage, teacher: BoundStage | None, contexts: list[Context]
) -> Iterator[tuple[list[int], list[int]] | None]:
    """Each context's prompt and completion, or None if they do not fit."""
    encoder = workspace.encoder
    metadata = workspace.metadata
    end = (encoder.end_of_turn or [metadata.tokenizer.eos_token_id or min(metadata.end_ids)])[:1]
    for context in contexts:
        prompt = responses.prompt(stage, context)
        completion = context.gold
        if teacher:
            completion = _rationale(responses, teacher, context, workspace.plan.templates["answer-cue"])
        if prompt is None or completion is None:
            yield None
            continue
        prompt_ids = list(encoder.encode(prompt, locate=False).ids)
        completion_ids = [*encoder.continuation(prompt.reply.rpartition("\n")[2], completion), *end]
        fits = len(prompt_ids) + len(completion_ids) <= metadata.context_window
        yield (prompt_ids, completion_ids) if fits else None


def _rationale(responses: Responses, teacher: BoundStage, context: Context, cue: str) -> str | None:
    """It closes with the gold answer, whichever the model itself closed with."""
    if (text := responses.text(teacher, context)) is None:
        return None
    return (
        f"{reasoning(whole_sentences(text) if responses.was_cut_off(teacher, context) else text)}\n{cue} {context.gold}"
    )
