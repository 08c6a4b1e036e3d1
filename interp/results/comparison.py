"""Several runs side by side, on the questions that all of them were shown alike."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

import pandas as pd

from interp.errors import InterpError
from interp.files import digest, write_text
from interp.results.pairs import CHANGE, ESTIMATE, summary
from interp.results.run import Run, open_run
from interp.settings import OPTIONS

if TYPE_CHECKING:
    import plotly.graph_objects as go

_OF_ANSWERS = ("accuracy", "strict_accuracy", "follow_rate")
_OF_PROBES = ("css", "margin", "pks_change")


def compare(*runs: Any) -> "Comparison":
    """Set runs, or their folders, side by side. One dict of them names each by its key."""
    named = runs[0] if len(runs) == 1 and isinstance(runs[0], Mapping) else None
    opened = [run if isinstance(run, Run) else open_run(run) for run in (named.values() if named else runs)]
    if len(opened) < 2:
        raise InterpError("A comparison takes two runs or more.")
    return Comparison(dict(zip(map(str, named) if named else _labels(opened), opened, strict=True)))


class Comparison:
    """Each table is that of a `Run`, with the column `run`. `runs` holds them by name, cut to the shared questions."""

    def __init__(self, runs: Mapping[str, Run]) -> None:
        self.example_ids = shared_examples(*runs.values())
        if not self.example_ids:
            raise InterpError(
                "These runs share no question with the same passages, so nothing can be paired. "
                "Give them the same --dataset, --seed, --top-k and --exclude."
            )
        self.runs = {name: run.only(self.example_ids) for name, run in runs.items()}

    def __repr__(self) -> str:
        return f"Comparison({', '.join(map(repr, self.runs))}: {len(self.example_ids):,} questions)"

    def _repr_html_(self) -> str:
        from interp.views.page.rendering import comparison_summary

        return comparison_summary(self)

    def accuracy(self, by: str | None = None) -> pd.DataFrame:
        return self._stacked(lambda run: run.accuracy(by))

    def rates(self, by: str | None = None) -> pd.DataFrame:
        return self._stacked(lambda run: run.rates(by))

    def css(self, by: str | None = None) -> pd.DataFrame:
        return self._stacked(lambda run: run.css(by))

    def pks(self, by: str | None = None) -> pd.DataFrame:
        return self._stacked(lambda run: run.pks(by))

    def differences(self) -> pd.DataFrame:
        """Paired t-tests of each later run against the first: against the same method there, or else against each."""
        (first_name, first), *later = self.runs.items()
        rows = []
        for table, scores, keys in ((Run.answers, _OF_ANSWERS, []), (Run.scores, _OF_PROBES, ["target"])):
            base = table(first).rename(columns={"method": "versus_method"})
            for name, run in later:
                pairs = table(run).merge(base, on=["example_id", "condition", *keys], suffixes=("", "_versus"))
                pairs = pairs[
                    (pairs["method"] == pairs["versus_method"]) | ~pairs["method"].isin(base["versus_method"])
                ]
                by = ["method", "versus_method", "condition", *keys]
                for values, group in pairs.groupby(by, sort=False):
                    label = {"run": name, "versus": first_name, **dict(zip(by, values, strict=True))}
                    for score in scores:
                        found = summary(group[score], group[f"{score}_versus"], "t", is_share=score in _OF_ANSWERS)
                        rows += [label | {"score": score} | found] * bool(found["n"])
        columns = ["run", "method", "condition", "target", "score", "versus", "versus_method", *ESTIMATE, *CHANGE]
        return pd.DataFrame(rows, columns=columns).rename(columns={"baseline_mean": "versus_mean"})

    def dial(self) -> pd.DataFrame:
        """Accuracy and follow rate by `factor`, if the runs differ only in one factor on the same FFNs or heads."""
        table = pd.concat([self.accuracy(), self.rates().query("measure == 'follow_rate'")])
        factors = self._factors()
        table = table.assign(factor=table["run"].map(factors))[["factor", "method", "condition", "measure", *ESTIMATE]]
        return table.dropna(subset="factor").sort_values("factor", kind="stable", ignore_index=True)

    def plot_dial(self, strict: bool = True) -> "go.Figure":
        from interp.views.figures.causes import dial_figure

        scaled = re.sub(r"=[^,;]+", "", max((str(run.interventions) for run in self.runs.values()), key=len))
        return dial_figure(self.dial(), strict, scaled, self.model_name)

    def plot_accuracy(self, strict: bool = True) -> "go.Figure":
        from interp.views.figures.scores import accuracy_figure

        return accuracy_figure(self.accuracy(), strict, self.model_name)

    def plot_pks(self, change: bool = True) -> "go.Figure":
        from interp.views.figures.scores import pks_figure

        return pks_figure(self.pks(), change, next(iter(self.runs.values())).pks_unit, self.model_name)

    @property
    def model_name(self) -> str:
        return " and ".join(dict.fromkeys(run.model_name for run in self.runs.values()))

    def write_report(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Write the self-contained page, by default as comparison.html in the last run's folder."""
        from interp.views.page.rendering import comparison_page

        destination = [*self.runs.values()][-1].path / "comparison.html" if path is None else Path(path).expanduser()
        write_text(destination, comparison_page(self))
        return destination

    def _factors(self) -> dict[str, float]:
        scales = {name: {**run.interventions.ffns, **run.interventions.heads} for name, run in self.runs.items()}
        factors = {name: {*by_part.values()} or {1.0} for name, by_part in scales.items()}
        otherwise = {digest(_all_but_scales(run.manifest)) for run in self.runs.values()}
        parts = {frozenset(by_part) for by_part in scales.values() if by_part}
        if len(parts) != 1 or len(otherwise) > 1 or any(len(found) > 1 for found in factors.values()):
            return {}
        return {name: found.pop() for name, found in factors.items()}

    def _stacked(self, table: Callable[[Run], pd.DataFrame]) -> pd.DataFrame:
        frames = [table(run).assign(run=name) for name, run in self.runs.items()]
        stacked = pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True)
        return stacked[["run", *stacked.columns[:-1]]]


def shared_examples(*runs: Run) -> list[str]:
    """An id is not enough: another file or seed may give it another question, or other edits."""
    shown: dict[tuple[str, str], set[str]] = {}
    for run in runs:
        for row in run.contexts.itertuples():
            content = [row.question, list(row.answers), [(p["title"], p["text"]) for p in row.passages]]
            shown.setdefault((row.example_id, row.condition), set()).add(digest(content))
    unlike = {example_id for (example_id, _), versions in shown.items() if len(versions) > 1}
    common = set.intersection(*(set(zip(r.contexts["example_id"], r.contexts["condition"], strict=True)) for r in runs))
    probed = {run.pks_unit for run in runs if len(run.scores())}
    if common and len(probed) > 1:
        raise InterpError("These runs measure PKS with different --divergence settings. Compare runs that agree.")
    return sorted({example_id for example_id, _ in common} - unlike)


def _all_but_scales(manifest: Mapping[str, Any]) -> list[Any]:
    pinned = [name for name, option in OPTIONS.items() if option.pinned and not name.startswith("scale_")]
    model = manifest["model"]["fingerprint"]
    adapter = manifest.get("adapter", {}).get("sha256")
    return [model, adapter, [manifest["settings"].get(name) for name in pinned]]


def _labels(runs: list[Run]) -> list[str]:
    """What tells the runs apart; else their folders."""
    several_models = len({run.model_name for run in runs}) > 1

    def described(run: Run) -> str:
        adapter = run.manifest.get("adapter")
        parts = [run.model_name] * several_models + ([f"adapter {PurePath(adapter['path']).name}"] if adapter else [])
        return ", ".join(filter(None, [*parts, str(run.interventions)])) or "unchanged"

    namings: list[Callable[[Run], str]] = [described, lambda run: run.path.name, lambda run: str(run.path)]
    unique = (labels for name in namings if len(set(labels := list(map(name, runs)))) == len(runs))
    return next(unique, [f"run {number}" for number in range(1, len(runs) + 1)])
