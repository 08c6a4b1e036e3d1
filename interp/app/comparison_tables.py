"""Several runs side by side, on the questions that all of them were shown alike."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import PurePath
from typing import Any, Generic, TypeVar

import pandas as pd

from interp.app.run_tables import RunTables
from interp.app.settings import OPTIONS
from interp.core.errors import InterpError
from interp.core.files import digest
from interp.core.options import Effect
from interp.core.settings import as_json
from interp.core.statistics.paired import CHANGE, ESTIMATE
from interp.detection import comparing
from interp.probes.summaries.quantities import columns_beside, compared
from interp.runs.answers.cells import against_the_first
from interp.runs.identity import all_but_scales, is_same_definition
from interp.runs.results.contrasts import OTHER
from interp.runs.results.judging import ENDINGS
from interp.runs.results.overview import decoder_of, steering_of

SomeRun = TypeVar("SomeRun", bound=RunTables)

_OF_ANSWERS = ("accuracy", "strict_accuracy", "follow_rate")
_OF_PROBES = ("css", "margin", "pks_change")


class ComparisonTables(Generic[SomeRun]):
    """Each table is that of a run, with the column `run`.

    Attributes:
        runs: The runs by name, each cut to the shared questions. Scored logs stay whole.
        example_ids: The ids of those questions.
    """

    def __init__(self, runs: Mapping[str, SomeRun]) -> None:
        self.example_ids = shared_examples(*runs.values())
        self._logs = {name: run.risks for name, run in runs.items()}
        if any(risks.empty for risks in self._logs.values()):
            self._logs = {}
        if not (self.example_ids or self._logs):
            raise InterpError(
                "These runs share no question with the same passages, so nothing can be paired. "
                "Give them the same --dataset, --seed, --top-k and --exclude."
            )
        self.runs = {name: run if self._logs else run.only(self.example_ids) for name, run in runs.items()}

    def __repr__(self) -> str:
        return f"Comparison({', '.join(map(repr, self.runs))}: {len(self.example_ids):,} questions)"

    @property
    def model_name(self) -> str:
        """The names of the runs' models."""
        return " and ".join(dict.fromkeys(run.model_name for run in self.runs.values()))

    def accuracy(self, by: str | None = None) -> pd.DataFrame:
        """Stack each run's `Run.accuracy`.

        Args:
            by: "known" splits the table by whether the model knows the answer without passages.

        Returns:
            Their rows, with the column `run`.
        """
        return self._stacked(lambda run: run.accuracy(by))

    def rates(self, by: str | None = None) -> pd.DataFrame:
        """Stack each run's `Run.rates`.

        Args:
            by: "known" splits the table by whether the model knows the answer without passages.

        Returns:
            Their rows, with the column `run`.
        """
        return self._stacked(lambda run: run.rates(by))

    def cells(self) -> pd.DataFrame:
        """Stack each run's `Run.cells`, and test every method against the first method of the first run.

        Each run sorts the questions by what its own model knows. A change is over the `pairs` that both sort alike.

        Returns:
            Their rows, with the column `run` and the paired change.
        """
        tables = against_the_first([run._outcomes for run in self.runs.values()])
        by_run = dict(zip(self.runs.values(), tables, strict=True))
        return self._stacked(by_run.__getitem__)

    def css(self, by: str | None = None) -> pd.DataFrame:
        """Stack each run's `Run.css`.

        Args:
            by: "answer" or "known", as for `Run.pks`.

        Returns:
            Their rows, with the column `run`.
        """
        return self._stacked(lambda run: run.css(by))

    def pks(self, by: str | None = None) -> pd.DataFrame:
        """Stack each run's `Run.pks`.

        Args:
            by: "answer", "known" or "token", as for `Run.pks`.

        Returns:
            Their rows, with the column `run`.
        """
        return self._stacked(lambda run: run.pks(by))

    def pks_controls(self, layers: Iterable[int] | None = None) -> pd.DataFrame:
        """Stack each run's `Run.pks_controls`.

        Args:
            layers: The layers to average over. By default they are the last quarter of each model's.

        Returns:
            Their rows, with the column `run`.
        """
        chosen = None if layers is None else list(layers)
        return self._stacked(lambda run: run.pks_controls(chosen))

    def account(self, by: str | None = None) -> pd.DataFrame:
        """Stack each run's `Run.account`.

        Args:
            by: "known" splits the table by whether the model knows the answer without passages.

        Returns:
            Their rows, with the column `run`.
        """
        return self._stacked(lambda run: run.account(by))

    def measure_summary(
        self, name: str, by: str | None = None, *, axes: str | Sequence[str] | None = None
    ) -> pd.DataFrame:
        """Stack each run's `Run.measure_summary`. A measure of your own must be the same function in all.

        Args:
            name: The measure's name.
            by: "answer" or "known", as for `Run.pks`.
            axes: The axes to keep.

        Returns:
            Their rows, with the column `run`.
        """
        if name not in self._shared_measures and any(name in run._own_tables for run in self.runs.values()):
            raise InterpError(f"These runs do not all have one definition of the measure {name}. Give it to each.")
        return self._stacked(lambda run: run.measure_summary(name, by, axes=axes))

    def differences(self) -> pd.DataFrame:
        """Test each later run against the first, with paired tests.

        A method is set against the same method of the first run. If that lacks it, it is set against each of them.

        Returns:
            One row per run, method, condition, target and score. Your own measures count by their mean over all axes.
        """
        rows = [
            *self._differences(RunTables.answers, _OF_ANSWERS, []),
            *self._differences(RunTables.scores, _OF_PROBES, ["target"]),
        ]
        for name in self._shared_measures:
            means = self._differences(lambda run, name=name: run._measure_means(name), ["value"], ["target"])
            rows += [row | {"score": name} for row in means]
        columns = ["run", "method", "condition", "target", "score", "versus", "versus_method", *ESTIMATE, *CHANGE]
        columns += [*columns_beside("accuracy"), *columns_beside("margin")]
        return pd.DataFrame(rows, columns=columns).rename(columns={"baseline_mean": "versus_mean"})

    def verdicts(self) -> pd.DataFrame:
        """Give each scored log's share of each verdict, and its `change` from the first log's.

        The intervals come from resampling questions. The logs may have other passages, or other questions.

        Returns:
            One row per run and verdict. It is empty unless `detect` wrote every run.
        """
        return comparing.rates(self._logs) if self._logs else pd.DataFrame(columns=comparing.RATE_COLUMNS)

    def changed_verdicts(self) -> pd.DataFrame:
        """List the responses whose verdict differs from that of the first log's response to the same question.

        Returns:
            One row for each, with the first log's as `versus_verdict` and `versus_response`.
        """
        pairs = self._paired_responses
        return pairs[pairs["verdict"] != pairs["versus_verdict"]].reset_index(drop=True)

    @cached_property
    def _paired_responses(self) -> pd.DataFrame:
        return comparing.paired_responses(self._logs) if self._logs else pd.DataFrame(columns=comparing.CHANGE_COLUMNS)

    def dial(self) -> pd.DataFrame:
        """Give accuracy and the follow rate by `factor`, from 0 to 1.

        Returns:
            One row per factor, method, condition and measure.
            It is empty unless the runs differ only in one factor on the same FFNs or heads.
        """
        table = pd.concat([self.accuracy(), self.rates().query("measure == 'follow_rate'")])
        table = table.assign(factor=table["run"].map(self._factors()))
        table = table[["factor", "method", "condition", "measure", *ESTIMATE, *ENDINGS]]
        return table.dropna(subset="factor").sort_values("factor", kind="stable", ignore_index=True)

    @property
    def _shared_measures(self) -> list[str]:
        """The user's measures that every run has, with one definition."""
        first, *others = (run.manifest.get("measures", {}) for run in self.runs.values())
        return [
            name
            for name, entry in first.items()
            if all(name in other and is_same_definition(entry, other[name]) for other in others)
        ]

    def _differences(
        self, per_example: Callable[..., pd.DataFrame], scores: Sequence[str], keys: list[str]
    ) -> Iterator[dict[str, Any]]:
        (first_name, first), *later = self.runs.items()
        versus = per_example(first).rename(columns={"method": "versus_method"})
        by = ["method", "versus_method", "condition", *keys]
        for name, run in later:
            pairs = per_example(run).merge(versus, on=["example_id", "condition", *keys], suffixes=("", OTHER))
            in_both = pairs["method"].isin(versus["versus_method"])
            pairs = pairs[(pairs["method"] == pairs["versus_method"]) | ~in_both]
            for values, group in pairs.groupby(by, sort=False):
                label = {"run": name, "versus": first_name, **dict(zip(by, values, strict=True))}
                for score in scores:
                    found = compared(group, score, run._pks_range)
                    if found["n"]:
                        yield label | {"score": score} | found

    def _factors(self) -> dict[str, float]:
        scales = {name: {**run.interventions.ffns, **run.interventions.heads} for name, run in self.runs.items()}
        factors = {name: {*by_part.values()} or {1.0} for name, by_part in scales.items()}
        otherwise = {all_but_scales(run.manifest) for run in self.runs.values()}
        parts = {frozenset(by_part) for by_part in scales.values() if by_part}
        if len(parts) != 1 or len(otherwise) > 1 or any(len(found) > 1 for found in factors.values()):
            return {}
        return {name: found.pop() for name, found in factors.items()}

    def _stacked(self, table: Callable[[SomeRun], pd.DataFrame]) -> pd.DataFrame:
        frames = [table(run).assign(run=name) for name, run in self.runs.items()]
        stacked = pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True)
        return stacked[["run", *stacked.columns.drop("run")]]


def shared_examples(*runs: RunTables) -> list[str]:
    """An id is not enough: another file or seed may give it another question, or other edits."""
    shown: dict[tuple[str, str], set[str]] = {}
    for run in runs:
        for row in run.contexts.itertuples():
            passages = [(passage["title"], passage["text"]) for passage in row.passages]
            history = [] if row.history is None else list(row.history)
            content = digest([row.question, list(row.answers), passages, history])
            shown.setdefault((row.example_id, row.condition), set()).add(content)
    unlike = {example_id for (example_id, _), versions in shown.items() if len(versions) > 1}
    keys = [set(zip(run.contexts["example_id"], run.contexts["condition"], strict=True)) for run in runs]
    common = set.intersection(*keys)
    units = {run.pks_unit for run in runs if len(run.scores())}
    if common and len(units) > 1:
        raise InterpError("These runs measure PKS with different --divergence settings. Compare runs that agree.")
    return sorted({example_id for example_id, _ in common} - unlike)


def labels_of(runs: Sequence[RunTables]) -> list[str]:
    """All that tells the runs apart: what was done to the model, and their other settings. Or else their folders."""
    several_models = len({run.model_name for run in runs}) > 1
    settings = [_shown_settings(run) for run in runs]
    varied = [name for name in settings[0] if len({own[name] for own in settings}) > 1]
    if several_models and "revision" in varied:
        varied.remove("revision")

    def changes(run: RunTables) -> list[str]:
        parts = [run.model_name] if several_models else []
        if adapter := run.manifest.get("adapter"):
            parts.append(f"adapter {PurePath(adapter['path']).name}")
        if run.interventions:
            parts.append(str(run.interventions))
        if steering := steering_of(run.manifest):
            parts.append(f"steering {PurePath(run.manifest['steering']['path']).name}: {steering}")
        if decoder := decoder_of(run.manifest):
            parts.append(f"decoder {decoder}")
        return parts

    def with_settings(run: RunTables, own: Mapping[str, str]) -> str:
        return ", ".join([*changes(run), *(f"{name.replace('_', ' ')} {own[name]}" for name in varied)])

    namings = [
        [with_settings(run, own) or "unchanged" for run, own in zip(runs, settings, strict=True)],
        [run.path.name for run in runs],
        [str(run.path) for run in runs],
    ]
    numbered = [f"run {number}" for number in range(1, len(runs) + 1)]
    return next((labels for labels in namings if len(set(labels)) == len(runs)), numbered)


def _shown_settings(run: RunTables) -> dict[str, str]:
    """Those that change results, and that `labels_of` has no better words for."""
    manifest = run.manifest
    values = {name: as_json(option.usual) for name, option in OPTIONS.items()} | manifest["settings"]
    for options in manifest.get("table_options", {}).values():  # a later command of another kind lacks these
        values |= options
    values |= {
        "dtype": manifest["model"]["dtype"],
        "revision": (manifest["model"]["revision"] or "none")[:8],
        "top_k": manifest["data"]["top_k"],
        "dataset": manifest["data"]["name"],
    }
    values["method"] = run.selection.get("method", values["method"])
    pinned = [name for name, option in OPTIONS.items() if option.effect is Effect.PINNED]
    names = [name for name in pinned if OPTIONS[name].group not in ("Interventions", "Steering", "Decoding")]
    if len(run.risks):  # a log's follows from its rows
        values["top_k"] = manifest["settings"].get("top_k")
    names += [
        "dataset",
        "revision",
        "dtype",
        "top_k",
        "method",
        "templates",
        "retriever",
        "seed_dataset",
        "server_model",
    ]
    return {name: _spelt(values[name]) for name in names}


def _spelt(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "+".join(map(str, value)) or "none"
    return {None: "default", True: "on", False: "off"}[value] if isinstance(value, bool | None) else str(value)
