"""The exemplar banks: each stage's answer-seen output on the seed questions."""

from collections.abc import Mapping
from typing import Any

from interp.core.errors import InterpError
from interp.core.scoring.sentences import whole_sentences
from interp.core.scoring.thinking import without_thinking
from interp.data.methods.bound import BoundStage
from interp.data.methods.built_in import BANKS
from interp.data.methods.prompting import AnsweredQuestion, demonstration, seed_prompt
from interp.data.prompts.templates import PromptText
from interp.runs.engine.completing import Completer
from interp.runs.engine.workspace import Workspace
from interp.runs.identity import another_run


class Banks:
    """The demonstrations of a run. Those that its folder lacks are generated when they are first asked for."""

    def __init__(self, workspace: Workspace, completer: Completer) -> None:
        self._completer = completer
        self._templates = workspace.plan.templates
        self._workspace = workspace
        seeds = workspace.plan.seeds
        self._seeds = seeds.questions if seeds else []
        self._texts: dict[tuple[str, str], str] = {}
        for row in workspace.folder.read("banks").to_pylist():
            self._remember(row)
        for row in seeds.earlier_banks if seeds else ():
            if (key := (row["bank"], row["example_id"])) not in self._texts:
                self._store(row)
            elif self._texts[key] != self._usable_text(row):
                raise another_run(workspace.folder.path, "other --banks")

    def demonstrations(self, stage: BoundStage) -> list[PromptText]:
        if not stage.bank:
            return []
        source = BANKS[stage.bank]
        self._fill(source)
        return [
            demonstration(
                self._templates,
                source,
                seed,
                self._earlier(source, seed),
                self._texts[source.template, seed.id],
            )
            for seed in self._seeds
        ]

    def _earlier(self, stage: BoundStage, seed: AnsweredQuestion) -> dict[str, str]:
        return {read.name: self._texts[read.template, seed.id] for read in stage.reads}

    def _fill(self, stage: BoundStage) -> None:
        for read in stage.reads:
            self._fill(read)
        missing = [seed for seed in self._seeds if (stage.template, seed.id) not in self._texts]
        texts = [seed_prompt(self._templates, stage, seed, self._earlier(stage, seed)) for seed in missing]
        for index, fields in self._completer.generate(f"Seed {stage.template}", stage, texts):
            seed = missing[index]
            if isinstance(fields, str):
                raise InterpError(
                    f"The seed question {seed.id} does not fit the model's context window ({fields}). "
                    "Lower --top-k or --max-new-tokens, or give a --seed-dataset with shorter passages."
                )
            passages = [{"title": p.title, "text": p.text, "role": p.role} for p in seed.passages]
            self._store(
                {
                    "bank": stage.template,
                    "example_id": seed.id,
                    "question": seed.question,
                    "answer": seed.answer,
                    "passages": passages,
                    **fields,
                }
            )

    def _store(self, row: Mapping[str, Any]) -> None:
        self._workspace.writer.hold("banks", [row])
        self._remember(row)

    def _remember(self, row: Mapping[str, Any]) -> None:
        self._texts[row["bank"], row["example_id"]] = self._usable_text(row)

    def _usable_text(self, row: Mapping[str, Any]) -> str:
        """A text that was cut off is shortened. Whole, it would teach the model to run past the limit."""
        text = without_thinking(row["text"])
        if row["finish_reason"] != "length":
            return text
        return whole_sentences(text[: len(text) * 2 // 3])
