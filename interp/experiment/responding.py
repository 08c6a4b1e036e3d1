"""Generating the responses that a folder lacks, stage by stage."""

from collections.abc import Sequence

from interp.conditions.context import Context, Skip
from interp.experiment.banks import Banks
from interp.experiment.workspace import TOO_LONG, Workspace
from interp.methods.prompting import stage_prompt
from interp.methods.stages import UNAIDED, Stage, last_stage
from interp.prompts.templates import PromptText

_KEY = ("example_id", "method", "condition", "stage")


class Responses:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._banks = workspace, Banks(workspace)
        rows = workspace.folder.read("responses", [*_KEY, "text"]).to_pylist()
        self._texts: dict[tuple[str, ...], str] = {tuple(row[name] for name in _KEY): row["text"] for row in rows}
        self._too_long: dict[tuple[str, ...], str] = {}

    def text(self, stage: Stage, context: Context) -> str | None:
        return self._texts.get(stage.key(context.example_id, context.condition))

    def prompt(self, stage: Stage, context: Context) -> PromptText | None:
        """None if a stage that it reads has no output, since that one's prompt was too long."""
        earlier = {read.name: text for read in stage.reads if (text := self.text(read, context)) is not None}
        if len(earlier) < len(stage.reads):
            return None
        demonstrations = self._banks.demonstrations(stage)
        return stage_prompt(
            self._workspace.templates, stage, context.question, context.passages, earlier, demonstrations
        )

    def prepare(self, stage: Stage, contexts: Sequence[Context]) -> None:
        """Generate all that this stage's prompts are made of."""
        if contexts:
            self._banks.demonstrations(stage)
        for read in stage.reads:
            self.complete(read, contexts)

    def complete(self, stage: Stage, contexts: Sequence[Context]) -> None:
        by_key = {stage.key(context.example_id, context.condition): context for context in contexts}
        missing = {
            key: context for key, context in by_key.items() if key not in self._texts and key not in self._too_long
        }
        self.prepare(stage, list(missing.values()))
        prompts = {key: prompt for key, context in missing.items() if (prompt := self.prompt(stage, context))}
        keys = list(prompts)
        label = stage.method if stage.method == stage.name else f"{stage.method} {stage.name}"
        for index, fields in self._workspace.generate(label, stage, list(prompts.values())):
            if isinstance(fields, str):
                self._too_long[keys[index]] = fields
            else:
                self._workspace.writer.hold("responses", [dict(zip(_KEY, keys[index], strict=True)) | fields])
                self._texts[keys[index]] = fields["text"]

    def why_missing(self, stage: Stage, context: Context) -> str:
        return self._too_long.get(stage.key(context.example_id, context.condition), "in an earlier stage")


def run_responses(workspace: Workspace) -> None:
    responses = Responses(workspace)
    skipped = workspace.folder.keys("skipped", ["example_id", "condition", "method", "target"])
    answered = []
    for method in workspace.settings.method:
        stage = last_stage(method)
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
