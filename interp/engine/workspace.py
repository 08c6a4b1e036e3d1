"""A plan at work in its run folder, with a model that is loaded only when something is missing."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

from interp import progress
from interp.conditions.context import Context
from interp.engine.contexts import missing_context_rows
from interp.engine.manifest import another_run, draft_manifest, merged_model, require_same_run
from interp.engine.plan import Plan
from interp.engine.workers import Workers, started
from interp.files import digest
from interp.generation import Completion, Decoding, Generator
from interp.generation.served import ServedGenerator
from interp.methods.self_rag import reflection_ids
from interp.methods.stages import SELF_RAG, Stage
from interp.model.names import folder_stamp, model_id
from interp.prompts.templates import PromptText
from interp.prompts.tokens import NEXT_TURN, Prompt, PromptEncoder
from interp.runs.fitted import Fitted
from interp.runs.folder import RunWriter

if TYPE_CHECKING:
    from interp.model.metadata import ModelMetadata

TOO_LONG = "longer than the model's context window"
KEY = ["example_id", "condition", "method", "target"]
_PROMPTS_IN_MEMORY = 2000
_completions = ContextVar[dict[str, Completion] | None]("completions", default=None)


@contextmanager
def sharing_completions() -> Iterator[None]:
    """Within this, no run generates from a prompt that an earlier one has given to the same model."""
    token = _completions.set({})
    try:
        yield
    finally:
        _completions.reset(token)


class Workspace:
    def __init__(
        self, plan: Plan, writer: RunWriter, model: Any, tokenizer: Any, detector: Fitted | None = None
    ) -> None:
        self._fitted = detector or plan.adapter
        self.plan = plan
        self.settings = plan.settings
        self.templates = plan.templates
        self.writer = writer
        self.folder = writer.folder
        self._source = model
        self._tokenizer = tokenizer
        self._name = model_id(os.fspath(model)) if isinstance(model, str | os.PathLike) else None
        self._stored = self.folder.manifest() or {}
        self._draft = draft_manifest(plan)
        self.closing = ExitStack()

    def begin(self, *, probes: bool) -> None:
        """Check that the folder holds this run or none, and store the contexts that it lacks."""
        if self._stored:
            require_same_run(self.folder.path, self._stored, self._draft)
        missing = missing_context_rows(self.plan, self.folder)
        if probes and not self._is_stored_model():
            _ = self.workers
        elif not self._is_stored_model():
            _ = self.metadata
        elif self._fitted:
            self._fitted.require_base(self._stored["model"]["id"], self._stored["model"])
        for table, rows in missing.items():
            self.writer.hold(table, rows)
        self.writer.flush()

    def missing(self, table: str, contexts: Iterable[Context]) -> set[tuple[str, str, str, str]]:
        """The keys of the rows that a table of targets lacks for these contexts, and has not skipped."""
        analysis = None if table == "probes" else table
        skipped = {key[:-1] for key in self.folder.keys("skipped", [*KEY, "analysis"]) if key[-1] == analysis}
        asked = product(contexts, self.plan.probed_stages, self.settings.target)
        wanted = {(context.example_id, context.condition, stage.method, target) for context, stage, target in asked}
        return wanted - self.folder.keys(table, KEY) - skipped

    @cached_property
    def workers(self) -> Workers:
        settings = self.settings
        if self._name and settings.dtype == "auto":  # go on as the run began, whatever this machine would choose now
            settings = replace(settings, dtype=self._stored.get("model", {}).get("dtype") or "auto")
        reflects = SELF_RAG.method in settings.method
        if self._name and self._fitted:  # these two spare a wait for the wrong weights
            self._fitted.require_base(self._name)
        if self._name and reflects:
            reflection_ids(self._name, self._load_metadata().tokenizer)
        workers = self.closing.enter_context(
            started(self._name or self._source, self._tokenizer, settings, self._revision, self.plan.adapter)
        )
        if reflects:
            reflection_ids(workers.metadata.id, workers.metadata.tokenizer)
        if self._fitted:
            self._fitted.require_base(workers.metadata.id, workers.describe())
        self._record_model(workers.describe())
        return workers

    @cached_property
    def encoder(self) -> PromptEncoder:
        return PromptEncoder(self.metadata.tokenizer, self.settings.chat_template)

    def generate(
        self, label: str, stage: Stage, texts: Sequence[PromptText]
    ) -> Iterator[tuple[int, dict[str, Any] | str]]:
        """Each text's index with its row's fields, or with why it is too long. Held rows are flushed."""
        if not texts:
            return
        decoding = self.decoding(stage)
        with progress.task(label, len(texts)) as advance:
            for arrived in self.complete(texts, decoding, self.encoder):
                yield from arrived.items()
                self.writer.flush()
                advance(len(arrived))

    def decoding(self, stage: Stage) -> Decoding:
        return Decoding(
            max_new_tokens=self.plan.new_tokens(stage),
            end_ids=tuple(sorted({*self.metadata.end_ids, *self.encoder.end_of_turn})),
            stop_strings=(NEXT_TURN,) if stage.bank else (),
            repetition_penalty=self.settings.repetition_penalty,
            with_adapter=stage.uses_adapter,
        )

    def complete(
        self, texts: Sequence[PromptText], decoding: Decoding, encoder: PromptEncoder
    ) -> Iterator[dict[int, dict[str, Any] | str]]:
        """What `generate` yields, a batch at a time."""
        window = self.metadata.context_window
        for first in range(0, len(texts), _PROMPTS_IN_MEMORY):
            prompts = {}
            too_long = dict[int, dict[str, Any] | str]()
            for index, text in enumerate(texts[first : first + _PROMPTS_IN_MEMORY], first):
                prompt = encoder.encode(text, locate=False)
                if (needed := len(prompt.ids) + decoding.max_new_tokens) > window:
                    too_long[index] = f"{needed:,} tokens with the response, where {window:,} fit"
                else:
                    prompts[index] = prompt
            if too_long:
                yield too_long
            for arrived in self._generated(prompts, decoding):
                yield {index: {"prompt_ids": prompts[index].ids, **vars(done)} for index, done in arrived.items()}

    def _generated(self, prompts: dict[int, Prompt], decoding: Decoding) -> Iterator[dict[int, Completion]]:
        generator = self._generator
        known = _completions.get()
        adapter = self.plan.adapter.sha256 if self.plan.adapter and decoding.with_adapter else None
        weights = [self._stored["model"][key] for key in ("id", "fingerprint")] + [self._stored["generation"], adapter]
        setup = digest([weights, str(self.settings.interventions), vars(decoding)])
        keys = {
            index: digest([setup, prompt.ids, prompt.blocked]) for index, prompt in prompts.items() if known is not None
        }
        if known and (found := {index: known[key] for index, key in keys.items() if key in known}):
            yield found
            prompts = {index: prompt for index, prompt in prompts.items() if index not in found}
        indices = list(prompts)
        for arrived in generator.generate(list(prompts.values()), decoding):
            if known is not None and not decoding.watched:
                known.update({keys[indices[place]]: completion for place, completion in arrived.items()})
            yield {indices[place]: completion for place, completion in arrived.items()}

    @property
    def local_model(self) -> Any:
        """The `Model`, if this process has loaded it."""
        metadata = self.workers.metadata if "workers" in vars(self) else None
        return metadata if hasattr(metadata, "network") else None

    @cached_property
    def metadata(self) -> "ModelMetadata":
        """A server has the weights, so for it the tokenizer and the config are enough."""
        if not (self.settings.server and self._name) or "workers" in vars(self):
            return self.workers.metadata
        metadata = self._load_metadata()
        self._record_model(metadata.describe())
        return metadata

    def _load_metadata(self) -> "ModelMetadata":
        from interp.model.loading import load_metadata

        return load_metadata(str(self._name), self._tokenizer, self._revision)

    @cached_property
    def _generator(self) -> Generator:
        settings = self.settings
        metadata = self.metadata
        before = self._stored.get("generation", {}).get("served_model")
        generator: Generator
        if settings.server:
            generator = ServedGenerator(
                settings.server, before or metadata.id, settings.server_model, settings.concurrency, settings.timeout
            )
            served_model = generator.model_name
        else:
            generator = self.workers
            served_model = None
        if before != served_model and self.folder.read("responses", ["stage"]).num_rows:
            raise another_run(self.folder.path, f"the served model {before}" if before else "local generation")
        self._record(generation={"decoding": "greedy", "served_model": served_model})
        return generator

    @property
    def _revision(self) -> str | None:
        stored = self._stored.get("model", {})
        return stored.get("revision") if stored.get("id") == self._name else None

    def _record_model(self, entry: Mapping[str, Any]) -> None:
        loaded = {**entry, "files": folder_stamp(self._name) if self._name else None}
        self._record(model=merged_model(self.folder.path, self._stored.get("model"), loaded))

    def _record(self, **entries: Any) -> None:
        templates = self._stored.get("templates", {}) | self._draft["templates"]
        if (adapter := self._draft.get("adapter")) and (before := self._stored.get("adapter", {}).get("trained_on")):
            entries["adapter"] = adapter | {"trained_on": sorted({*before, *(adapter["trained_on"] or ())})}
        self._stored = self._stored | self._draft | {"templates": templates} | entries
        self.writer.write_manifest(self._stored)

    def _is_stored_model(self) -> bool:
        """Whether that is plain without loading it."""
        if not (stored := self._stored.get("model")):
            return False
        if stored["dtype"] and self.settings.dtype not in ("auto", stored["dtype"]):
            raise another_run(self.folder.path, f"--dtype {stored['dtype']}, not {self.settings.dtype}")
        return (
            self._tokenizer is None
            and not stored["hooks"]
            and self._name == stored["id"]
            and folder_stamp(stored["id"]) in (None, stored["files"])
        )
