"""Generating the responses that a folder lacks, stage by stage."""

from collections.abc import Sequence
from dataclasses import replace

from interp.conditions.blocking import blocked_passages
from interp.conditions.context import Context, Skip
from interp.engine.banks import Banks
from interp.engine.self_rag import reflect
from interp.engine.workspace import TOO_LONG, Workspace
from interp.methods.prompting import AnsweredQuestion, answer_seen_prompt, stage_prompt
from interp.methods.stages import SELF_RAG, UNAIDED, Stage
from interp.prompts.templates import PromptText

_KEY = ("example_id", "method", "condition", "stage")


class Responses:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._banks = Banks(workspace)
        rows = workspace.folder.read("responses", [*_KEY, "text", "finish_reason"]).to_pylist()
        self._outputs = {tuple(row[name] for name in _KEY): (row["text"], row["finish_reason"]) for row in rows}
        self._too_long: dict[tuple[str, ...], str] = {}

    def text(self, stage: Stage, context: Context) -> str | None:
        return self._outputs.get(stage.key(context.example_id, context.condition), (None,))[0]

    def was_cut_off(self, stage: Stage, context: Context) -> bool:
        return self._outputs[stage.key(context.example_id, context.condition)][1] == "length"

    def prompt(self, stage: Stage, context: Context) -> PromptText | None:
        """None if a stage that it reads has no output, since that one's prompt was too long."""
        earlier = {read.name: text for read in stage.reads if (text := self.text(read, context)) is not None}
        if len(earlier) < len(stage.reads):
            return None
        if stage.sees_answer:
            lesson = AnsweredQuestion(context.example_id, context.question, context.gold or "", context.passages)
            return answer_seen_prompt(self._workspace.templates, stage, lesson, earlier)
        demonstrations = self._banks.demonstrations(stage)
        workspace = self._workspace
        passages = context.passages if stage.sees_passages else ()
        prompt = stage_prompt(workspace.templates, stage, context.question, passages, earlier, demonstrations)
        return replace(prompt, blocked=blocked_passages(workspace.settings.block_passage, passages))

    def prepare(self, stage: Stage, contexts: Sequence[Context]) -> None:
        """Generate all that this stage's prompts are made of."""
        if contexts:
            self._banks.demonstrations(stage)
        for read in stage.reads:
            self.complete(read, contexts)

    def complete(self, stage: Stage, contexts: Sequence[Context]) -> None:
        by_key = {stage.key(context.example_id, context.condition): context for context in contexts}
        missing = {
            key: context for key, context in by_key.items() if key not in self._outputs and key not in self._too_long
        }
        self.prepare(stage, list(missing.values()))
        if stage.method == SELF_RAG.method:
            keys = list(missing)
            outputs = reflect(self._workspace, stage, list(missing.values()))
        else:
            prompts = {key: prompt for key, context in missing.items() if (prompt := self.prompt(stage, context))}
            label = stage.method if stage.method == stage.name else f"{stage.method} {stage.name}"
            keys = list(prompts)
            outputs = self._workspace.generate(label, stage, list(prompts.values()))
        for index, fields in outputs:
            if isinstance(fields, str):
                self._too_long[keys[index]] = fields
            else:
                self._workspace.writer.hold("responses", [dict(zip(_KEY, keys[index], strict=True)) | fields])
                self._outputs[keys[index]] = fields["text"], fields["finish_reason"]

    def why_missing(self, stage: Stage, context: Context) -> str:
        return self._too_long.get(stage.key(context.example_id, context.condition), "in an earlier stage")


def run_responses(workspace: Workspace) -> None:
    responses = Responses(workspace)
    skipped = workspace.folder.keys("skipped", ["example_id", "condition", "method", "target"])
    answered = []
    for stage in workspace.plan.stages:
        method = stage.method
        contexts = [c for c in workspace.plan.contexts if (c.example_id, c.condition, method, None) not in skipped]
        responses.complete(stage, contexts)
        for context in contexts:
            if responses.text(stage, context) is None:
                detail = responses.why_missing(stage, context)
                workspace.writer.hold(
                    "skipped", [Skip(context.example_id, context.condition, TOO_LONG, method, None, detail).row()]
                )
            elif context.gold:
                answered.append(context)
    responses.complete(UNAIDED, answered)
