"""What an adapter learns from: the prompts that it will meet when evaluated, each with a completion that is right."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from interp.core.errors import InterpError
from interp.core.fitted import question_key
from interp.core.scoring.answers import reasoning
from interp.core.scoring.sentences import whole_sentences
from interp.data.conditions.context import Context, Skip
from interp.data.methods.bound import BoundStage
from interp.data.methods.built_in import TRAINABLE, last_stage
from interp.runs.engine.analysis import TOO_LONG
from interp.runs.engine.plan import Plan, make_plan
from interp.runs.engine.responses import Responses
from interp.runs.engine.workspace import Workspace
from interp.runs.settings import RunSettings
from interp.training.settings import TrainingOptions

_MOST_HELD_OUT = 200


def plan_training(source: Any, settings: RunSettings) -> tuple[Plan, set[str]]:
    """Plan the examples, and return the plan with the ids of the held-out questions.

    Those follow the sample in the seeded order. Where the data ends first, they are the sample's last.
    """
    if len(settings.method) > 1 or settings.method_names[0] not in TRAINABLE:
        raise InterpError(f"An adapter is trained for one method. Give --method one of: {', '.join(TRAINABLE)}.")

    given = settings.group(TrainingOptions).held_out

    def held_out(questions: int) -> int:
        return min(questions // 10, _MOST_HELD_OUT) if given is None else given

    limit = None if settings.limit is None else settings.limit + held_out(settings.limit)
    plan = make_plan(source, settings.replaced(limit=limit), with_baselines=False, adapted=True)
    asked = min(len(plan.sample), settings.limit or len(plan.sample))
    kept = len(plan.sample) - held_out(asked)
    if kept < 1:
        raise InterpError(f"--held-out {given} leaves none of {len(plan.sample):,} questions. Lower it.")
    trained = {question_key(example.asked) for example in plan.sample[:kept]}
    plan.require_work(pairs=False)
    unseen = {example.id for example in plan.sample[kept:] if question_key(example.asked) not in trained}
    return replace(plan, settings=settings), unseen


def training_examples(workspace: Workspace, held_out: Collection[str]) -> list[dict[str, Any]]:
    """The rows of examples.parquet, after generating whatever the run lacks for them."""
    (stage,) = workspace.plan.stages
    responses = Responses(workspace)
    answer_seen = last_stage(stage.method).answer_seen()
    contexts = [context for context in workspace.plan.contexts if context.gold]
    if answer_seen:
        responses.complete(answer_seen, contexts)
    skipped = workspace.folder.keys("skipped", ["example_id", "condition", "method"])
    rows = []
    for context, ids in zip(contexts, _encoded(workspace, responses, stage, answer_seen, contexts), strict=True):
        key = {"example_id": context.example_id, "condition": context.condition}
        if ids:
            split = "held-out" if context.example_id in held_out else "train"
            prompt_ids, completion_ids = ids
            rows.append(key | {"split": split, "prompt_ids": prompt_ids, "completion_ids": completion_ids})
        elif (context.example_id, context.condition, stage.method) not in skipped:
            skip = Skip(context.example_id, context.condition, TOO_LONG, stage.method)
            workspace.writer.hold("skipped", [skip.row()])
    workspace.writer.flush()
    if not any(row["split"] == "train" for row in rows):
        raise InterpError(
            f"No question is left to train on: each is held out, not eligible, or {TOO_LONG}. "
            "Raise --limit, or lower --held-out, --top-k or --max-new-tokens."
        )
    return rows


def _encoded(
    workspace: Workspace,
    responses: Responses,
    stage: BoundStage,
    answer_seen: BoundStage | None,
    contexts: list[Context],
) -> Iterator[tuple[list[int], list[int]] | None]:
    """Each context's prompt and completion, or None if they do not fit."""
    encoder = workspace.encoder
    metadata = workspace.metadata
    end = encoder.end_of_turn[0] if encoder.end_of_turn else metadata.tokenizer.eos_token_id or min(metadata.end_ids)
    for context in contexts:
        prompt = responses.prompt(stage, context)
        completion = context.gold
        if answer_seen:
            completion = _rationale(responses, answer_seen, context, workspace.plan.templates["answer-cue"])
        if prompt is None or completion is None:
            yield None
            continue
        prompt_ids = list(encoder.encode(prompt, locate=False).ids)
        completion_ids = [*encoder.continuation(prompt.cue, completion), end]
        fits = len(prompt_ids) + len(completion_ids) <= metadata.context_window
        yield (prompt_ids, completion_ids) if fits else None


def _rationale(responses: Responses, answer_seen: BoundStage, context: Context, cue: str) -> str | None:
    """The answer-seen rationale, ending in the gold answer whichever answer the model gave."""
    if (text := responses.text(answer_seen, context)) is None:
        return None
    if responses.was_cut_off(answer_seen, context):
        text = whole_sentences(text)
    return f"{reasoning(text)}\n{cue} {context.gold}"
