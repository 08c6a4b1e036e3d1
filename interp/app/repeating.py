"""The commands that make a run again, from the jobs that its manifest lists."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

from interp.accounts.settings import AccountSettings
from interp.app.run_tables import RunTables
from interp.app.settings import ResponseSettings
from interp.citations.settings import CiteSettings, FaithfulnessSettings
from interp.core.options import Effect, Option, flag
from interp.core.settings import Settings, as_json
from interp.detection.settings import DetectSettings
from interp.model.families import FAMILIES
from interp.probes.settings import AttributeSettings, PatchSettings, ProbeSettings
from interp.runs.migrations import jobs_of

# By the table that each fills.
_COMMANDS: dict[str, tuple[str, type[Settings]]] = {
    "responses": ("eval", ResponseSettings),
    "probes": ("pks", ProbeSettings),
    "accounts": ("account", AccountSettings),
    "patches": ("patch", PatchSettings),
    "maps": ("patch", PatchSettings),
    "attributions": ("attribute", AttributeSettings),
    "citations": ("cite", CiteSettings),
    "removals": ("cite check", FaithfulnessSettings),
    "signals": ("detect score", DetectSettings),
}
_IN_MEMORY = "in-memory"


def commands_of(run: RunTables) -> list[str]:
    """Lines for a shell. Comments before them say what only Python can give."""
    manifest = run.manifest
    jobs = jobs_of(manifest, run._folder.filled_tables())
    lines = [line for job in jobs for line in _lines(job, manifest, f"{PurePath(run.path).name}-again")]
    return [*(f"# {note}" for note in _beyond_a_command(manifest, jobs)), *dict.fromkeys(lines)]


def _lines(job: Mapping[str, Any], manifest: Mapping[str, Any], out: str) -> Iterator[str]:
    tables = list(job["tables"])
    if {"patches", "maps"} & set(tables):  # patching probes too
        tables = [table for table in tables if table != "probes"]
    model = manifest["model"]
    pinned = {"model": model["id"], "revision": model["revision"], "dtype": model["dtype"] or "auto"}
    for table in filter(_COMMANDS.__contains__, tables):
        name, settings = _COMMANDS[table]
        words = ["interp", *name.split()]
        values = {**job["settings"], **pinned}
        if table == "signals" and (detector := manifest.get("detection", {}).get("detector")) not in (None, "bundled"):
            words.append(detector)
        for key, option in settings.options().items():
            is_usual = key not in values or values[key] == as_json(option.default)
            if key in ("dataset", "model") or not (is_usual or option.effect is Effect.SPEED):
                words += _flags(key, option, values[key], manifest)
        yield shlex.join([*words, "--out", out])


def _flags(name: str, option: Option, value: Any, manifest: Mapping[str, Any]) -> list[str]:
    if value is None:
        return [flag(name), option.none_is] if option.none_is else []
    if isinstance(value, bool):
        return [flag(name) if value else f"--no-{flag(name)[2:]}"]
    own = _own_names(manifest) if option.extension else ()
    items = [
        f"FILE.py:{item}" if item in own else str(item) for item in (value if isinstance(value, list) else [value])
    ]
    return [word for item in items for word in (flag(name), item)]


def _own_names(manifest: Mapping[str, Any]) -> list[str]:
    """Those of the user's measures, conditions, methods, decoder and family. A manifest has no path to their code."""
    kinds = ("measures", "conditions", "methods", "decoders")
    names = [name for kind in kinds for name, entry in manifest.get(kind, {}).items() if entry["fingerprints"]]
    family = manifest["model"].get("family", {}).get("name")
    return [*names, family] if family and family not in FAMILIES else names


def _beyond_a_command(manifest: Mapping[str, Any], jobs: list[dict[str, Any]]) -> Iterator[str]:
    settings = [job["settings"] for job in jobs]
    if any(own["dataset"] == _IN_MEMORY for own in settings):
        yield f"The questions came from no file. Put the path of one in place of {_IN_MEMORY}."
    if manifest["model"].get("in_memory"):
        yield "The model was passed as an object. It may differ from the one that --model loads."
    if manifest["model"]["hooks"] or any(own.get("intervene") for own in settings):
        yield "The run had hooks or interventions that only Python can give. These commands lack them."
    if _own_names(manifest):
        yield "Write FILE.py:name as the file and the variable that hold each value of your own."
    if "jobs" not in manifest:
        yield "This folder records only the settings of its last command."
