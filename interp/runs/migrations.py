"""The migrations: what an earlier release stored is brought up to date as it is read, and no table is rewritten."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from interp.core.errors import InterpError
from interp.data.conditions.names import COUNTER_ALL
from interp.data.conditions.support import is_supported, parts_of
from interp.data.methods.built_in import METHODS
from interp.data.records import Passage

SCORING_RULES = 2  # the number of today's. The first release had others, which also decided what an edit replaced

_ADDED_COLUMNS = {
    "contexts": ("answer_parts", "false_answers", "log_columns", "substitute_aliases", "history", "passage_names"),
    "probes": ("lead_in_source",),
    "accounts": ("recurrent",),
    "responses": ("confidence",),
    "patches": ("gold_logprob", "ffn_gold_logprob", "attention_gold_logprob", "residual_gold_logprob"),
}


def migrated_manifest(folder: Path, manifest: Mapping[str, Any]) -> dict[str, Any]:
    """A run's manifest, with the entries that an earlier release did not record."""
    only_for = "interp detect" if (folder / "signals").is_dir() else None
    migrated = {"rules": {"contexts": 1, "scores": 1}, "answer_tokens": 50, "only_for": only_for, **manifest}
    if (number := max(migrated["rules"].values())) > SCORING_RULES:
        raise InterpError(f"{folder} has scoring rules {number}, which this interp lacks. Upgrade interp to open it.")
    return migrated


def method_outlines(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """The stages of each method of a run. The first release described none, and had only built-in ones."""
    return {name: stage.outline() for name, stage in METHODS.items()} | manifest.get("methods", {})


def edits_of(manifest: Mapping[str, Any]) -> str:
    """How a run's passages were edited. A manifest that does not say is from when there was only the published way."""
    return manifest["settings"].get("edits", "published")


def jobs_of(manifest: Mapping[str, Any], tables: Sequence[str]) -> list[dict[str, Any]]:
    """What filled a run's tables. A manifest that does not list its jobs has the settings of the last alone."""
    if "jobs" in manifest:
        return manifest["jobs"]
    own = {name: value for options in manifest.get("table_options", {}).values() for name, value in options.items()}
    filled = ["signals"] if "signals" in tables else sorted(tables, key=lambda table: table != "responses")
    return [{"tables": filled, "settings": {**own, **manifest["settings"], "edits": edits_of(manifest)}}]


def added_columns(table: str, stored: list[str], wanted: pa.Schema) -> list[str]:
    """Those of the wanted columns that are newer than a part. They read as null there."""
    return [name for name in _ADDED_COLUMNS.get(table, ()) if name in wanted.names and name not in stored]


def has_earlier_contexts(manifest: Mapping[str, Any]) -> bool:
    """Whether its passages were read and edited by the first release's matcher."""
    return manifest["rules"]["contexts"] < SCORING_RULES


def contexts_to_score(manifest: Mapping[str, Any], contexts: pd.DataFrame) -> pd.DataFrame:
    """With `supported` as today's matcher has it."""
    if not has_earlier_contexts(manifest):
        return contexts
    supported = [
        is_supported([Passage(**passage) for passage in row["passages"]], parts_of(row))
        for row in contexts.to_dict("records")
    ]
    return contexts.assign(supported=pd.Series(supported, contexts.index, dtype=object))


def leaking_examples(manifest: Mapping[str, Any], contexts: pd.DataFrame) -> list[str]:
    """Those whose `counter-all` still spells the true answer in a way that the earlier matcher did not know."""
    if not has_earlier_contexts(manifest):
        return []
    edited = contexts_to_score(manifest, contexts[contexts["condition"] == COUNTER_ALL])
    return edited.loc[edited["supported"].eq(True), "example_id"].tolist()
