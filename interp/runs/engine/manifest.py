"""A run's manifest: its draft, the folder's name that follows from it, and keeping the stored one up to date."""

import math
import re
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path, PurePath
from typing import Any

from interp.core.errors import InterpError
from interp.core.manifests import Manifest, kind_of
from interp.core.version import __version__
from interp.data.methods.built_in import ANSWER_TOKENS, UNAIDED, last_stage, templates_of
from interp.data.prompts.templates import Templates
from interp.runs.engine.contexts import missing_context_rows
from interp.runs.engine.growth import LogChanges, can_grow, changes_in, require_the_same_log
from interp.runs.engine.overlap import adapter_entry, trained_on
from interp.runs.engine.plan import Plan
from interp.runs.folder import RunFolder, RunWriter
from interp.runs.identity import folder_key, merged_model, require_same_run
from interp.runs.migrations import SCORING_RULES, has_earlier_contexts, jobs_of

RUNS = Path("runs")
_PACKAGES = ("torch", "transformers", "tokenizers", "numpy", "scipy", "pyarrow", "bm25s")


def draft_manifest(plan: Plan) -> Manifest:
    """All but the entries that take the loaded model."""
    settings = plan.settings
    templates = {"answer-cue", UNAIDED.template}
    for method in settings.method:
        templates |= templates_of(last_stage(method))
    draft: Manifest = {
        "settings": settings.as_json(),
        "data": plan.dataset.describe(),
        "templates": plan.templates.hashes(templates),
        "packages": {"interp": __version__, **{name: version(name) for name in _PACKAGES}},
        "rules": {"contexts": SCORING_RULES, "scores": SCORING_RULES},
        "only_for": plan.only_for,
        **plan.definitions.entries,
    }
    if not plan.has_answers_to_edit:  # so a log's folder is the same one whatever --edits says
        del draft["settings"]["edits"]
    if plan.seeds:
        draft["seeds"] = plan.seeds.describe()
    if plan.adapter:
        draft["adapter"] = adapter_entry(plan.adapter, settings, plan.sample, plan.templates)
    if plan.steering:
        seen = trained_on(plan.steering.steering, settings, plan.sample)
        draft["steering"] = plan.steering.describe() | {"trained_on": seen}
    return draft


def default_folder(plan: Plan, model_id: str, parent: Path = RUNS, **more: str) -> Path:
    """Named by the data, the model and all else that changes results."""
    path = _named_folder(plan, model_id, parent, **more)
    if plan.dataset.is_log:
        return _folder_of_a_log(plan, model_id, path, more)
    if _was_read_otherwise(plan, RunFolder(path)):
        return _named_folder(plan, model_id, parent, **more, rules=str(SCORING_RULES))
    return path


def _folder_of_a_log(plan: Plan, model_id: str, named: Path, more: Mapping[str, str]) -> Path:
    """A folder keeps the name that the log's first content gave it, so the same file is looked for there."""
    for path in [named] if named.exists() else sorted(named.parent.glob(f"{named.name.rpartition('-')[0]}-*")):
        folder = RunFolder(path)
        stored = folder.manifest() if kind_of(path) == "run" else None
        if not stored or not can_grow(plan, folder):
            continue
        first = next(iter(stored["data"].get("earlier", ())), stored["data"])
        is_its_own = stored["data"]["source"] == plan.dataset.source and path in (
            _named_folder(plan, model_id, named.parent, first, **more),
            _named_folder(plan, model_id, named.parent, first, **more, rules=str(SCORING_RULES)),
        )
        if path == named or is_its_own:
            changes = changes_in(plan, folder)
            if changes.is_the_same_log and (path == named or not changes.absent):
                return path
            if path == named:  # an earlier release read the same file otherwise
                return _named_folder(plan, model_id, named.parent, **more, rules=str(SCORING_RULES))
    return named


def _was_read_otherwise(plan: Plan, folder: RunFolder) -> bool:
    """An earlier release may have made other passages or prompts of the same file. Its run stays as it is."""
    stored = folder.manifest()
    if not stored:
        return False
    try:
        require_same_run(folder.path, stored, draft_manifest(plan), plan.settings.all_options)
        missing_context_rows(plan, folder)
    except InterpError:
        return has_earlier_contexts(stored)
    return False


def _named_folder(
    plan: Plan, model_id: str, parent: Path, version: Mapping[str, Any] | None = None, /, **more: str
) -> Path:
    """`version` is an earlier one of the plan's log."""
    draft = draft_manifest(plan)
    if version:
        draft["data"] |= {key: version[key] for key in ("sha256", "top_k")}
    key = folder_key(draft, plan.settings.all_options, model_id, plan.templates.hashes(Templates().names), **more)
    names = (draft["data"]["name"].split(".")[0], PurePath(model_id).name)
    slug = "-".join(re.sub(r"[^\w.]+", "-", name.lower())[:40].strip("-.") for name in names)
    return parent / f"{slug}-{key}"


def _require_same_job(plan: Plan, stored: Manifest, folder: RunFolder) -> None:
    command = stored.get("only_for")
    if command == plan.only_for or not folder.filled_tables():
        return
    whose = f"`{command}`" if command else f"another command than `{plan.only_for}`"
    raise InterpError(f"{folder.path} holds the results of {whose}. Give another --out.")


def _with_earlier_versions(stored: Mapping[str, Any], now: Mapping[str, Any], changes: LogChanges) -> dict[str, Any]:
    """The manifest's entry for a log. A file that holds only some of the folder's rows does not replace the whole."""
    is_a_part = changes.absent and not changes.changed and now["questions"] == len(changes.unchanged)
    if is_a_part or stored["sha256"] == now["sha256"]:
        return dict(stored)
    version = {key: stored[key] for key in ("source", "sha256", "questions", "top_k")}
    return {**now, "earlier": [*stored.get("earlier", ()), version]}


def _covers(job: Mapping[str, Any], earlier: Mapping[str, Any]) -> bool:
    limit, earlier_limit = (one["settings"].get("limit") or math.inf for one in (job, earlier))
    is_alike = {**job["settings"], "limit": None} == {**earlier["settings"], "limit": None}
    return is_alike and set(earlier["tables"]) <= set(job["tables"]) and earlier_limit <= limit


class RunManifest:
    """The manifest of the folder that is being written. It is first stored once the model is known."""

    def __init__(self, plan: Plan, writer: RunWriter) -> None:
        self.stored: Manifest = writer.folder.manifest() or {}
        self._definitions = plan.definitions
        self._writer = writer
        self._draft = draft_manifest(plan)
        self.log_changes = changes_in(plan, writer.folder) if can_grow(plan, writer.folder) else None
        if self.stored:
            _require_same_job(plan, self.stored, writer.folder)
            is_log = self.log_changes is not None
            require_same_run(writer.folder.path, self.stored, self._draft, plan.settings.all_options, is_log=is_log)
            if self.log_changes:
                require_the_same_log(self.log_changes, plan, writer.folder)
                self._draft["data"] = _with_earlier_versions(self.stored["data"], self._draft["data"], self.log_changes)
            self._definitions.take_up(self.stored)
            self._draft["rules"] = self._draft["rules"] | {"contexts": self.stored["rules"]["contexts"]}
        filled = writer.folder.filled_tables() if self.stored else []
        self._earlier_jobs = jobs_of(self.stored, filled) if filled else []
        has_responses = writer.folder.has_rows("responses")
        self.answer_tokens: int = self.stored["answer_tokens"] if has_responses else ANSWER_TOKENS
        self._draft["answer_tokens"] = self.answer_tokens

    def record_definitions(self) -> None:
        if self.stored:
            self._write(self.stored)

    def record_data(self) -> None:
        """A log may have grown, though no model is needed for it."""
        if self.stored["data"]["sha256"] != self._draft["data"]["sha256"]:
            self._write(self.stored | {"data": self._draft["data"]})

    def record_job(self, tables: Sequence[str]) -> None:
        """List a job that has added rows, so that it can be repeated. It stands for the same with a lower limit."""
        job = {"tables": list(tables), "settings": self._draft["settings"]}
        jobs = [earlier for earlier in self._earlier_jobs if not _covers(job, earlier)]
        self._write(self.stored | {"jobs": [*jobs, job]})

    def record_hook_state(self, fingerprint: str) -> None:
        """A hook that has filled a list or a counter of its own during the run is still the same hook."""
        model = self.stored["model"]
        states = list(dict.fromkeys([*model["hook_fingerprints"], fingerprint]))
        self._write(self.stored | {"model": model | {"hook_fingerprints": states}})

    def record_model(self, entry: Mapping[str, Any]) -> None:
        self.record(model=merged_model(self._writer.folder.path, self.stored.get("model"), dict(entry)))

    def record(self, **entries: Any) -> None:
        """Store these entries, and the settings of this run."""
        entries["templates"] = self.stored.get("templates", {}) | self._draft["templates"]
        for kind in ("adapter", "steering"):
            fitted = self._draft.get(kind)
            if fitted and (seen_before := self.stored.get(kind, {}).get("trained_on")):
                entries[kind] = fitted | {"trained_on": sorted({*seen_before, *(fitted["trained_on"] or ())})}
        self._write(self.stored | self._draft | entries)

    def _write(self, manifest: Manifest) -> None:
        self.stored = manifest | self._definitions.merged_into(self.stored)
        self._writer.write_manifest(self.stored)
