"""Running the probes that a folder lacks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from interp import progress
from interp.conditions.context import Context, Skip
from interp.experiment.responding import Responses
from interp.experiment.workspace import TOO_LONG, Workspace
from interp.methods.stages import Stage, last_stage
from interp.prompts.templates import PromptText

_KEY = ["example_id", "condition", "method", "target"]

Row = tuple[str, dict[str, Any]]  # a table's name, and a row for it


class _NoTarget(Exception):
    """Raised with the reason why a target cannot be read."""


def run_probes(workspace: Workspace) -> None:
    done = workspace.folder.keys("probes", _KEY) | workspace.folder.keys("skipped", _KEY)
    responses = Responses(workspace)
    work: list[tuple[Stage, Context, list[str]]] = []
    for method in workspace.settings.method:
        stage = last_stage(method)
        missing = [
            (context, targets)
            for context in workspace.plan.contexts
            if (
                targets := [
                    t
                    for t in workspace.settings.target
                    if (context.example_id, context.condition, method, t) not in done
                ]
            )
        ]
        if missing:
            workspace.load_model()  # before a server is put to work, in case the weights cannot be had
        responses.prepare(stage, [context for context, _ in missing])
        answering = [context for context, targets in missing if "after-rationale" in targets]
        answering += [_reference(workspace, c) for c, targets in missing if "response" in targets and not c.response]
        responses.complete(stage, answering)
        work += [(stage, context, targets) for context, targets in missing]
    if not work:
        return
    with progress.task("Probing", len(work)) as advance:
        for stage, context, targets in work:
            for table, row in _rows(workspace, responses, stage, context, targets):
                workspace.writer.add(table, [row])
            advance(1)


def _reference(workspace: Workspace, context: Context) -> Context:
    """The context whose response both sides of a pair are read on."""
    return workspace.plan.by_key.get((context.example_id, context.baseline), context)


def _rows(
    workspace: Workspace, responses: Responses, stage: Stage, context: Context, targets: Sequence[str]
) -> Iterator[Row]:
    prompt = responses.prompt(stage, context)
    # The gold answer and the substitute follow the same words, and share a pass.
    by_reply: dict[tuple[str, tuple[tuple[str, str], ...]], list[str]] = {}
    for target in targets:
        try:
            if prompt is None:
                raise _NoTarget(TOO_LONG)
            reply, texts = _reply_and_texts(workspace, responses, stage, context, target, prompt.reply)
        except _NoTarget as reason:
            yield "skipped", Skip(context.example_id, context.condition, str(reason), stage.method, target).row()
        else:
            by_reply.setdefault((reply, tuple(texts.items())), []).append(target)
    for (reply, items), wanted in by_reply.items():
        assert prompt is not None
        yield from _probe(workspace, stage, context, replace(prompt, reply=reply), dict(items), wanted)


def _reply_and_texts(
    workspace: Workspace, responses: Responses, stage: Stage, context: Context, target: str, opening: str
) -> tuple[str, dict[str, str]]:
    """The words of the reply before the target; and what to read after them, by target."""
    if target == "response":
        response = context.response or responses.text(stage, _reference(workspace, context))
        if not response:
            raise _NoTarget(TOO_LONG if response is None else "the response is empty")
        return opening, {target: response}
    if not (context.substitute if target == "substitute" else context.gold):
        raise _NoTarget("it has no substitute" if target == "substitute" else "it has no answer")
    cue, gold = workspace.templates["answer-cue"], "gold"
    if target == "after-rationale":
        rationale = responses.text(stage, context)
        if rationale is None:
            raise _NoTarget(TOO_LONG)
        cue, gold = f"{opening} {rationale}".strip() + f"\n{cue}", target
    # Both answers are always read, and in this order, since the margin needs both.
    answers = {gold: context.gold, "substitute": context.substitute}
    return cue, {name: answer for name, answer in answers.items() if answer}


def _probe(
    workspace: Workspace, stage: Stage, context: Context, text: PromptText, answers: dict[str, str], targets: list[str]
) -> Iterator[Row]:
    from interp.model.probe import probe

    encoder, window = workspace.encoder, workspace.model.context_window
    prompt = encoder.encode(text)
    ids = {name: encoder.continuation(text.reply.rpartition("\n")[2], answer) for name, answer in answers.items()}
    fitting = {name: target for name, target in ids.items() if len(prompt.ids) + len(target) <= window}
    for target in targets:
        if target not in fitting:
            detail = f"{len(prompt.ids) + len(ids[target]):,} tokens, where {window:,} fit"
            yield "skipped", Skip(context.example_id, context.condition, TOO_LONG, stage.method, target, detail).row()
    wanted = [target for target in targets if target in fitting]
    if not wanted:
        return
    scores = probe(workspace.model, prompt, fitting, wanted, workspace.settings.divergence, workspace.prefixes)
    totals = [float(found.logprobs.sum(dtype="float64")) for found in scores.values()]
    for target in wanted:
        found = scores[target]
        assert found.pks is not None
        row = {
            "example_id": context.example_id,
            "method": stage.method,
            "condition": context.condition,
            "target": target,
            "prompt_ids": prompt.ids,
            "target_ids": ids[target],
            "target_tokens": [encoder.decode([id_]) for id_ in ids[target]],
            "logprobs": found.logprobs.tolist(),
            "margin": totals[0] - totals[1] if len(totals) == 2 else None,
            "pks": found.pks.tolist(),
            "passage_spans": prompt.passage_spans,
            "attention": found.attention[:, : len(prompt.passage_spans)].tolist(),
            "attention_entropy": found.attention_entropy.tolist(),
            "sections": list(prompt.section_spans),
            "section_spans": list(prompt.section_spans.values()),
            "section_attention": found.attention[:, len(prompt.passage_spans) :].tolist(),
        }
        yield "probes", row
