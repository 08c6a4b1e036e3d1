"""Running the probes that a folder lacks."""

from collections.abc import Iterator, Sequence
from typing import Any

from interp import progress
from interp.conditions.context import Context, Skip
from interp.experiment.workspace import Workspace
from interp.methods import answer_prompt

_KEY = ["example_id", "condition", "method", "target"]
TOO_LONG = "longer than the model's context window"


def run_probes(workspace: Workspace) -> None:
    done = workspace.folder.keys("probes", _KEY) | workspace.folder.keys("skipped", _KEY)
    work = []
    for context in workspace.plan.contexts:
        for method in workspace.settings.method:
            key = (context.example_id, context.condition, method)
            if targets := [target for target in workspace.settings.target if (*key, target) not in done]:
                work.append((context, method, targets))
    if not work:
        return
    workspace.model  # noqa: B018 - before the bar starts, so that loading is not counted as probing
    with progress.task("Probing", len(work)) as advance:
        for context, method, targets in work:
            for table, row in _rows(workspace, context, method, targets):
                workspace.writer.add(table, [row])
            advance(1)


def _rows(
    workspace: Workspace, context: Context, method: str, targets: Sequence[str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    from interp.model.probe import probe

    model, encoder = workspace.model, workspace.encoder
    text = answer_prompt(method, context)
    prompt = encoder.encode(text)
    # Both answers are always read, and in this order: the margin needs both, and the second costs little.
    answers = {"gold": context.gold, "substitute": context.substitute}
    ids = {name: encoder.continuation(text.reply, answer) for name, answer in answers.items() if answer}
    fitting = {name: target for name, target in ids.items() if len(prompt.ids) + len(target) <= model.context_window}
    for target in targets:
        if target not in ids:
            reason = "it has no answer" if target == "gold" else "it has no substitute"
            yield "skipped", Skip(context.example_id, context.condition, reason, method, target).row()
        elif target not in fitting:
            detail = f"{len(prompt.ids) + len(ids[target]):,} tokens, where {model.context_window:,} fit"
            yield ("skipped", Skip(context.example_id, context.condition, TOO_LONG, method, target, detail).row())
    wanted = [target for target in targets if target in fitting]
    if not wanted:
        return
    scores = probe(model, prompt, fitting, wanted, workspace.settings.divergence)
    totals = [float(found.logprobs.sum(dtype="float64")) for found in scores.values()]
    for target in wanted:
        found = scores[target]
        assert found.pks is not None
        yield (
            "probes",
            {
                "example_id": context.example_id,
                "method": method,
                "condition": context.condition,
                "target": target,
                "prompt_ids": prompt.ids,
                "target_ids": ids[target],
                "target_tokens": [encoder.decode([id_]) for id_ in ids[target]],
                "logprobs": found.logprobs.tolist(),
                "margin": totals[0] - totals[1] if len(totals) == 2 else None,
                "pks": found.pks.tolist(),
                "passage_spans": prompt.passage_spans,
                "attention": found.attention.tolist(),
                "attention_entropy": found.attention_entropy.tolist(),
            },
        )
