"""The manifest's entries for conditions, methods, decoders and measures: what a reader needs, and no code."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from interp.core.errors import ChangedMeasureWarning, warn
from interp.core.extensions import Extension, name_of
from interp.core.fingerprints import fingerprint
from interp.core.manifests import Manifest
from interp.data.conditions.built_in import baseline_name, is_counterfactual, with_their_baselines
from interp.data.conditions.names import ConditionName
from interp.data.methods.built_in import last_stage
from interp.model.generation.decoders import DECODERS, decoder_of
from interp.runs.identity import is_same_definition
from interp.runs.schemas import measure_table
from interp.runs.settings import RunSettings

Entries = dict[str, dict[str, Any]]


class Definitions:
    """Those of one run. Make it before any of the user's functions is called, since they may change their own state."""

    def __init__(self, settings: RunSettings) -> None:
        self.entries: dict[str, Entries] = {key: {} for key in ("conditions", "methods", "decoders", "measures")}
        self._own: list[tuple[Extension, dict[str, Any]]] = []
        for condition in with_their_baselines(settings.condition):
            about = {"baseline": baseline_name(condition), "counterfactual": is_counterfactual(condition)}
            self._add("conditions", condition.name if ConditionName.parse(condition.name) else condition, about)
        for method in settings.method:
            self._add("methods", method, last_stage(method).outline())
        decoder = decoder_of(settings)
        is_built_in = settings.contrast is not None or decoder in DECODERS.values()
        self._add("decoders", decoder.name if is_built_in else decoder, {})
        for measure in settings.measure:
            if isinstance(measure, Extension):
                self._add("measures", measure, measure._entry())
        for name, entry in self.entries["measures"].items():
            entry["table"] = measure_table(name, entry["fingerprints"][0])

    @property
    def measure_tables(self) -> dict[str, str]:
        return {name: entry["table"] for name, entry in self.entries["measures"].items()}

    def take_up(self, stored: Manifest) -> None:
        """Go on with the tables that the folder has for these very measures, also if others have replaced them."""
        for name, entry in self.entries["measures"].items():
            if (current := stored.get("measures", {}).get(name)) is None:
                continue
            known = [_without_history(current), *current.get("replaced", ())]
            same = next((one for one in known if is_same_definition(one, entry)), None)
            if same:
                entry["table"] = same["table"]
                entry["fingerprints"] = _joined(same["fingerprints"], entry["fingerprints"])
            if same is not known[0]:
                warn(
                    f"The measure {name} has changed since this folder stored it, so those rows are not used. "
                    f"They stay in {current['table']}/.",
                    ChangedMeasureWarning,
                )
            if replaced := [one for one in known if one is not same]:
                entry["replaced"] = replaced

    def merged_into(self, stored: Manifest) -> dict[str, Entries]:
        """The folder's entries with these."""
        merged = {}
        for key, entries in self.entries.items():
            merged[key] = dict(stored.get(key, {}))
            for name, entry in entries.items():
                before = merged[key].get(name)
                earlier = before["fingerprints"] if before and is_same_definition(before, entry) else ()
                merged[key][name] = entry | {"fingerprints": _joined(earlier, entry["fingerprints"])}
        return merged

    def note_state(self) -> None:
        """A function that has filled a cache or a counter of its own during the run is still the same function."""
        for value, entry in self._own:
            entry["fingerprints"] = _joined(entry["fingerprints"], [fingerprint(value)])

    def _add(self, key: str, given: str | Extension, about: Mapping[str, Any]) -> None:
        entry = {**about, "fingerprints": [] if isinstance(given, str) else [fingerprint(given)]}
        self.entries[key][name_of(given)] = entry
        if not isinstance(given, str):
            self._own.append((given, entry))


def _without_history(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {"table": entry["table"], "fingerprints": entry["fingerprints"]}


def _joined(first: Iterable[str], second: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*first, *second]))
