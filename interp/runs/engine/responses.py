"""Generating the responses that a folder lacks, stage by stage."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from interp.core.errors import InterpError
from interp.core.scoring.running_on import before_running_on
from interp.core.scoring.thinking import without_thinking
from interp.data.conditions.blocking import blocked_passages
from interp.data.conditions.context import Context, Skip
from interp.data.methods.bound import BoundStage
from interp.data.methods.built_in import SELF_RAG, UNAIDED
from interp.data.methods.conversation import CONVERSATION, conversation_prompt
from interp.data.methods.prompting import AnsweredQuestion, answer_seen_prompt, stage_prompt
from interp.data.methods.raw import RAW, raw_prompt
from interp.data.prompts.templates import PromptText
from interp.model.gate import confidence_of
from interp.model.generation.decoder import GREEDY
from interp.runs.engine.analysis import TOO_LONG
from interp.runs.engine.banks import Banks
from interp.runs.engine.completing import Completer, Output
from interp.runs.engine.self_rag import reflect
from interp.runs.engine.workspace import Workspace
from interp.runs.identity import another_run
from interp.runs.schemas import SAMPLES

_KEY = ("example_id", "method", "condition", "stage")
Key = tuple[str, ...]


class Responses:
    """What each stage has written. Whatever is asked for and missing is generated and stored."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._completer = Completer(workspace)
        self._has_places = bool(workspace.settings.interventions.places)
        self._banks = Banks(workspace, self._completer)
        rows = workspace.folder.read("responses", [*_KEY, "text", "finish_reason", "confidence"]).to_pylist()
        self._outputs = {tuple(row[name] for name in _KEY): (row["text"], row["finish_reason"]) for row in rows}
        self._confidences = {row["example_id"]: row["confidence"] for row in rows if row["confidence"] is not None}
        self._too_long: dict[Key, str] = {}

    def text(self, stage: BoundStage, context: Context) -> str | None:
        """What later stages and probes read of it, which is no thinking block, and no more of the prompt."""
        output = self._outputs.get(stage.key(context.example_id, context.condition))
        if output is None:
            return None
        text = without_thinking(output[0])
        return before_running_on(text) if stage.is_short_answer else text

    def output(self, stage: BoundStage, context: Context) -> dict[str, str] | None:
        """Its `text` and its `finish_reason`, as they are stored."""
        output = self._outputs.get(stage.key(context.example_id, context.condition))
        return {"text": output[0], "finish_reason": output[1]} if output else None

    def was_cut_off(self, stage: BoundStage, context: Context) -> bool:
        return self._outputs[stage.key(context.example_id, context.condition)][1] == "length"

    def why_missing(self, stage: BoundStage, context: Context) -> str:
        return self._too_long.get(stage.key(context.example_id, context.condition), "in an earlier stage")

    def prompt(self, stage: BoundStage, context: Context) -> PromptText | None:
        """None if a stage that it reads has no output, since that one's prompt was too long."""
        if stage is RAW:
            return self._as_changed(raw_prompt(context.passages), stage, context)
        if stage is CONVERSATION:
            whole = self._workspace.plan.by_key[context.example_id, context.condition]
            text = conversation_prompt(whole.history, whole.question, whole.passages)
            return self._as_changed(text.showing(context.passages), stage, context)
        templates = self._workspace.plan.templates
        earlier = {read.name: said for read in stage.reads if (said := self.text(read, context)) is not None}
        if len(earlier) < len(stage.reads):
            return None
        if stage.sees_answer:
            return answer_seen_prompt(templates, stage, AnsweredQuestion.of(context), earlier)
        passages = context.passages if stage.sees_passages else ()
        demonstrations = self._banks.demonstrations(stage)
        prompt = stage_prompt(templates, stage, context.question, passages, earlier, demonstrations, context.history)
        blocked = blocked_passages(self._workspace.settings.block_passage, passages)
        return self._as_changed(replace(prompt, blocked=blocked), stage, context)

    def prepare(self, stage: BoundStage, contexts: Sequence[Context]) -> None:
        """Generate all that this stage's prompts are made of."""
        if contexts:
            self._banks.demonstrations(stage)
            self._require_same_demonstrations(stage)
        for read in stage.reads:
            self.complete(read, contexts)
        if stage.answers and self._workspace.settings.gate:
            self.complete(UNAIDED, contexts)

    def complete(self, stage: BoundStage, contexts: Sequence[Context]) -> None:
        """Generate this stage's text for each context, and before it all that its prompts are made of."""
        by_key = {stage.key(context.example_id, context.condition): context for context in contexts}
        missing: dict[Key, Context] = {
            key: context for key, context in by_key.items() if key not in self._outputs and key not in self._too_long
        }
        self.prepare(stage, list(missing.values()))
        for key, output in self._generated(stage, missing):
            if isinstance(output, str):
                self._too_long[key] = output
            else:
                self._store(stage, dict(zip(_KEY, key, strict=True)) | output)
                self._outputs[key] = output["text"], output["finish_reason"]

    def sample_further(self, stage: BoundStage, contexts: Sequence[Context]) -> None:
        """The samples after the first, which is the stage's response itself."""
        stored = self._workspace.folder.keys(SAMPLES, [*_KEY[:3], "sample"])
        by_key = {stage.key(context.example_id, context.condition): context for context in contexts}
        for sample in range(1, self._workspace.settings.samples):
            missing: dict[Key, Context] = {
                key: context
                for key, context in by_key.items()
                if key in self._outputs and (*key[:3], sample) not in stored
            }
            self.prepare(stage, list(missing.values()))
            for key, output in self._generated(stage, missing, sample):
                if isinstance(output, str):
                    raise InterpError(f"Example {key[0]} has a first sample, but no longer fits: {output}.")
                self._workspace.writer.hold(SAMPLES, [dict(zip(_KEY, key, strict=True)) | output | {"sample": sample}])

    def _require_same_demonstrations(self, stage: BoundStage) -> None:
        """Another release may cut a bank's texts otherwise. One stored prompt shows that, since all have them."""
        workspace = self._workspace
        answered = (one for one in workspace.plan.contexts if stage.key(one.example_id, one.condition) in self._outputs)
        context = next(answered, None) if stage.bank else None
        if not (context and (prompt := self.prompt(stage, context))):
            return
        key = stage.key(context.example_id, context.condition)
        for row in workspace.folder.read("responses", [*_KEY, "prompt_ids"], [context.example_id]).to_pylist():
            is_its_own = tuple(row[name] for name in _KEY) == key
            if is_its_own and tuple(row["prompt_ids"]) != workspace.encoder.encode(prompt, locate=False).ids:
                raise another_run(workspace.folder.path, f"other demonstrations for {stage.method}")

    def _store(self, stage: BoundStage, row: dict[str, Any]) -> None:
        writer = self._workspace.writer
        if stage is UNAIDED and self._workspace.settings.gate:
            row["confidence"] = self._confidences[row["example_id"]] = confidence_of(row["probabilities"])
        writer.hold("responses", [row])
        if row.get("seconds") is not None:
            writer.hold("costs", [row | {"prompt_tokens": len(row["prompt_ids"])}])

    def _as_changed(self, prompt: PromptText, stage: BoundStage, context: Context) -> PromptText:
        """A steering, and an intervention at some positions, act in a method's last stage."""
        plan = self._workspace.plan
        if plan.steering and stage.answers:
            prompt = replace(prompt, head_factors=plan.steering.factors_for(self._confidences.get(context.example_id)))
        if self._has_places and stage.answers:
            prompt = replace(prompt.mentioning(plan.mentioned(context)), takes_interventions=True)
        return prompt

    def _generated(
        self, stage: BoundStage, missing: dict[Key, Context], sample: int = 0
    ) -> Iterator[tuple[Key, Output]]:
        if stage.method == SELF_RAG.method:
            keys = list(missing)
            outputs = reflect(self._workspace, self._completer, stage, list(missing.values()))
        else:
            has_decoder = stage.answers and self._completer.decoder is not GREEDY
            prompts = {key: prompt for key, context in missing.items() if (prompt := self.prompt(stage, context))}
            for key in prompts if has_decoder else ():
                closed_book = self.prompt(stage, replace(missing[key], passages=()))
                assert closed_book
                prompts[key] = replace(prompts[key], closed_book=replace(closed_book, head_factors=()))
            keys = list(prompts)
            label = stage.method if stage.method == stage.name else f"{stage.method} {stage.name}"
            label += f", sample {sample + 1}" if sample else ""
            with_decoder = has_decoder or (stage.answers and self._workspace.settings.temperature > 0)
            texts = list(prompts.values())
            outputs = self._completer.generate(label, stage, texts, with_decoder=with_decoder, sample=sample)
        return ((keys[index], output) for index, output in outputs)


def run_responses(workspace: Workspace) -> None:
    """Answer every context with every method, and each question once without passages."""
    responses = Responses(workspace)
    skipped = workspace.folder.keys("skipped", ["example_id", "condition", "method", "target"])
    answered = []
    for stage in workspace.plan.stages:
        contexts = [
            context
            for context in workspace.plan.contexts
            if (context.example_id, context.condition, stage.method, None) not in skipped
        ]
        responses.complete(stage, contexts)
        responses.sample_further(stage, contexts)
        for context in contexts:
            if responses.text(stage, context) is None:
                detail = responses.why_missing(stage, context)
                skip = Skip(context.example_id, context.condition, TOO_LONG, stage.method, detail=detail)
                workspace.writer.hold("skipped", [skip.row()])
            elif context.gold:
                answered.append(context)
    if not workspace.plan.dataset.is_raw:  # a raw prompt has no form without passages
        responses.complete(UNAIDED, answered)


def answer_closed_book(workspace: Workspace) -> None:
    """Only the answers that tell known facts from unknown ones."""
    Responses(workspace).complete(UNAIDED, [context for context in workspace.plan.contexts if context.gold])
