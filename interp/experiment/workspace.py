"""A plan at work in its run folder, with a model that is loaded only when something is missing."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from interp.experiment.manifest import another_run, draft_manifest, require_same_model, require_same_run
from interp.experiment.plan import Plan
from interp.model.names import folder_stamp, model_id
from interp.prompts.tokens import PromptEncoder
from interp.runs.folder import RunWriter

if TYPE_CHECKING:
    from interp.model.loaded import Model

_COMPARED = ("question", "answers", "gold", "substitute", "passages")


class Workspace:
    def __init__(self, plan: Plan, writer: RunWriter, templates: Mapping[str, str], model: Any, tokenizer: Any) -> None:
        self.plan, self.settings, self.writer, self.folder = plan, plan.settings, writer, writer.folder
        self._source, self._tokenizer = model, tokenizer
        self._stored = self.folder.manifest()
        self._draft = draft_manifest(plan.settings, plan.dataset.describe(), templates)

    def begin(self) -> None:
        """Check that the folder holds this run or none, and store the contexts that it lacks."""
        if self._stored:
            require_same_run(self.folder.path, self._stored, self._draft)
        contexts, skips = self._missing_contexts()
        if not (self._stored and self._is_stored_model(self._stored["model"])):
            self.model  # noqa: B018 - loading it checks it against the folder, and writes the manifest
        self.writer.add("contexts", contexts)
        self.writer.add("skipped", skips)
        self.writer.flush()

    @cached_property
    def model(self) -> "Model":
        from interp.model.loading import load_model

        stored = self._stored["model"] if self._stored else {}
        dtype, revision = self.settings.dtype, None
        if stored and self._name:  # go on as the run began, whatever the hub or this machine would choose now
            dtype = stored["dtype"] if dtype == "auto" else dtype
            revision = stored["revision"] if stored["id"] == self._name else None
        model = load_model(self._source, self._tokenizer, device=self.settings.device, dtype=dtype, revision=revision)
        entry = {**model.describe(), "files": folder_stamp(self._name) if self._name else None}
        if stored:
            require_same_model(self.folder.path, stored, entry)
        templates = {**(self._stored or {}).get("templates", {}), **self._draft["templates"]}
        self.writer.write_manifest({**self._draft, "templates": templates, "model": entry})
        return model

    @cached_property
    def encoder(self) -> PromptEncoder:
        return PromptEncoder(self.model.tokenizer, self.settings.chat_template)

    @cached_property
    def _name(self) -> str | None:
        return model_id(os.fspath(self._source)) if isinstance(self._source, str | os.PathLike) else None

    def _is_stored_model(self, stored: Mapping[str, Any]) -> bool:
        """Whether that is plain without loading it."""
        if self.settings.dtype not in ("auto", stored["dtype"]):
            raise another_run(self.folder.path, f"--dtype {stored['dtype']}, not {self.settings.dtype}")
        return (
            self._tokenizer is None
            and self._name == stored["id"]
            and folder_stamp(stored["id"]) in (None, stored["files"])
        )

    def _missing_contexts(self) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
        table = self.folder.read("contexts", ["example_id", "condition", *_COMPARED])
        stored = {(row["example_id"], row["condition"]): row for row in table.to_pylist()}
        skipped = self.folder.keys("skipped", ["example_id", "condition", "method"])
        contexts, changed = (
            [],
            [skip.example_id for skip in self.plan.ineligible if (skip.example_id, skip.condition) in stored],
        )
        for context in self.plan.contexts:
            key, row = (context.example_id, context.condition), context.row()
            if key not in stored and (*key, None) not in skipped:
                contexts.append(row)
            elif key not in stored or any(stored[key][column] != row[column] for column in _COMPARED):
                changed.append(context.example_id)
        if changed:
            raise another_run(self.folder.path, f"other passages or another substitute for example {changed[0]}")
        return contexts, [
            skip.row() for skip in self.plan.ineligible if (skip.example_id, skip.condition, None) not in skipped
        ]
