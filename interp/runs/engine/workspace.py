"""A plan in its run folder, with a model that is loaded only when something is missing."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from interp.core.errors import StorageError
from interp.core.fitted import Fitted
from interp.data.methods.bound import BoundStage
from interp.data.methods.built_in import SELF_RAG, UNAIDED
from interp.data.methods.self_rag import reflection_ids
from interp.data.prompts.tokens import PromptEncoder
from interp.model.families import family_of, given_family
from interp.model.names import folder_stamp, model_id
from interp.runs.engine.contexts import missing_context_rows
from interp.runs.engine.growth import follow_the_log
from interp.runs.engine.manifest import RunManifest
from interp.runs.engine.plan import Plan
from interp.runs.engine.raw_prompts import require_plain_text
from interp.runs.engine.spans import require_spans
from interp.runs.engine.workers import Workers, started
from interp.runs.folder import Row, RunWriter
from interp.runs.identity import require_same_dtype, require_same_opening
from interp.runs.settings import RunSettings

if TYPE_CHECKING:
    from interp.model.loaded import Model
    from interp.model.metadata import ModelMetadata


def name_in_settings(given: Any) -> str:
    """Of a data set or a model, which may be an object."""
    return os.fspath(given) if isinstance(given, str | os.PathLike) else "in-memory"


@dataclass(frozen=True)
class Inputs:
    """Objects that stand in for the settings' names of the data and the model."""

    source: Any = None
    model: Any = None
    tokenizer: Any = None

    def source_for(self, settings: RunSettings) -> Any:
        return settings.dataset if self.source is None else self.source

    def model_for(self, settings: RunSettings) -> Any:
        return settings.model if self.model is None else self.model


class Workspace:
    def __init__(self, plan: Plan, writer: RunWriter, inputs: Inputs, fitted: Fitted | None = None) -> None:
        self.plan = plan
        self.settings = plan.settings
        self.writer = writer
        self.folder = writer.folder
        self.manifest = RunManifest(plan, writer)
        self._fitted = fitted or plan.adapter or (plan.steering.steering if plan.steering else None)
        self._model = inputs.model_for(plan.settings)
        self._tokenizer = inputs.tokenizer
        self._name = model_id(os.fspath(self._model)) if isinstance(self._model, str | os.PathLike) else None
        self._family = given_family(plan.settings.family)
        self._workers: Workers | None = None
        self._looks_inside = False
        self._closing = ExitStack()

    @contextmanager
    def working(self, *, needs_weights: bool, fills: Sequence[str] = ()) -> Iterator[None]:
        """Check the model against the folder's, and store the contexts that it lacks. Workers stop at the end.

        `needs_weights` says that the work looks inside the model, which a server cannot do for it.
        `fills` names the tables that it is for, under which the manifest lists it.
        """
        self._looks_inside = needs_weights
        require_spans(self.settings.interventions.span_names, self.plan, self.plan.contexts)
        with self._closing:
            changes = self.manifest.log_changes
            missing = {} if changes else missing_context_rows(self.plan, self.folder)
            self._check_model(needs_weights)
            self.manifest.record_definitions()
            if changes:
                missing = follow_the_log(changes, self.plan, self.writer)
                self.manifest.record_data()
            self._store(missing)
            try:
                yield
            except StorageError:
                raise
            except BaseException:
                self._note_state(fills)
                raise
            self._note_state(fills)

    def adopt(self, plan: Plan) -> None:
        """Go on with other examples of the same settings, and store their contexts."""
        require_spans(self.settings.interventions.span_names, plan, plan.contexts)
        self._store(missing_context_rows(plan, self.folder))
        self.plan = plan

    @property
    def workers(self) -> Workers:
        """They are started, and the weights loaded, when they are first asked for."""
        if self._workers is None:
            self._workers = self._start_workers()
        return self._workers

    @property
    def local_model(self) -> "Model | None":
        """The model without any adapter, if this process has loaded it."""
        return self._workers.local_model if self._workers else None

    @cached_property
    def metadata(self) -> "ModelMetadata":
        """A server has the weights, so for it the tokenizer and the config are enough."""
        if self._workers or not (self.settings.server and self._name):
            return self.workers.metadata
        metadata = self._load_metadata()
        self._record_model(metadata.describe())
        return metadata

    @cached_property
    def encoder(self) -> PromptEncoder:
        encoder = PromptEncoder(
            self.metadata.tokenizer, self.settings.chat_template, self.settings.interventions.places
        )
        if self.plan.dataset.is_raw and not self.plan.dataset.is_a_conversation:
            require_plain_text(self.plan.contexts, encoder)
        if encoder.reply_opening:
            if self.folder.filled_tables():
                require_same_opening(self.folder.path, self.manifest.stored, encoder.reply_opening)
            self.manifest.record(reply_opening=encoder.reply_opening)
        return encoder

    def new_tokens(self, stage: BoundStage) -> int:
        """A stage's token limit. A folder's answers all have the one that its manifest records."""
        if stage.template in ("ralm", UNAIDED.template) and not self.settings.max_new_tokens:
            return self.manifest.answer_tokens
        return self.plan.new_tokens(stage)

    def _store(self, rows_by_table: Mapping[str, list[Row]]) -> None:
        for table, rows in rows_by_table.items():
            self.writer.hold(table, rows)
        self.writer.flush()

    def _note_state(self, fills: Sequence[str]) -> None:
        if fills and self.writer.has_added:
            self.manifest.record_job(fills)
        self.plan.definitions.note_state()
        self.manifest.record_definitions()
        if self.local_model and self._stored_model.get("hooks"):
            self.manifest.record_hook_state(self.local_model._hook_fingerprint())

    def _check_model(self, needs_weights: bool) -> None:
        if not self._is_stored_model():
            _ = self.workers if needs_weights else self.metadata  # loading it compares it
        elif self._fitted:
            self._fitted.require_base(self._stored_model["id"], self._stored_model)

    def _start_workers(self) -> Workers:
        settings = self.settings
        if self._name and settings.dtype == "auto":  # go on as the run began, whatever this machine would choose now
            settings = settings.replaced(dtype=self._stored_model.get("dtype") or "auto")
        reflects = SELF_RAG.method in settings.method
        needs_family = self._looks_inside or bool(settings.interventions or settings.steer)
        if self._name and self._fitted:  # these three checks spare a wait for the wrong weights
            self._fitted.require_base(self._name)
        if self._name and needs_family:
            family_of(self._load_config(), self._family)
        if self._name and reflects:
            reflection_ids(self._name, self._load_metadata().tokenizer)
        workers = self._closing.enter_context(
            started(self._name or self._model, self._tokenizer, settings, self._revision, self.plan.adapter)
        )
        if needs_family:
            family_of(workers.metadata.config, workers.metadata.given_family)
        if reflects:
            reflection_ids(workers.metadata.id, workers.metadata.tokenizer)
        if self._fitted:
            self._fitted.require_base(workers.metadata.id, workers.describe())
        self._record_model(workers.describe())
        return workers

    def _load_config(self) -> Any:
        from interp.model.checkpoint import load_config

        return load_config(str(self._name), self._revision)[0]

    def _load_metadata(self) -> "ModelMetadata":
        from interp.model.checkpoint import load_metadata

        return load_metadata(str(self._name), self._tokenizer, self._revision, self._family)

    @property
    def _stored_model(self) -> Mapping[str, Any]:
        return self.manifest.stored.get("model", {})

    @property
    def _revision(self) -> str | None:
        if self.settings.revision:
            return self.settings.revision
        return self._stored_model.get("revision") if self._stored_model.get("id") == self._name else None

    def _record_model(self, entry: Mapping[str, Any]) -> None:
        source = {"files": folder_stamp(self._name)} if self._name else {"files": None, "in_memory": True}
        self.manifest.record_model({**entry, **source})

    def _is_stored_model(self) -> bool:
        """Whether that is plain without loading it."""
        if not (stored := self._stored_model):
            return False
        require_same_dtype(self.folder.path, stored, self.settings.dtype)
        return (
            self._tokenizer is None
            and not stored["hooks"]
            and not stored.get("in_memory")  # an object keeps its name when it is given an adapter or other weights
            and self._name == stored["id"]
            and self.settings.revision in (None, stored["revision"])
            and stored.get("family") == (self._family and self._family.describe())
            and folder_stamp(stored["id"]) in (None, stored["files"])
        )
