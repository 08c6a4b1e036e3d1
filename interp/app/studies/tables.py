"""A study's results: its runs' tables, stacked under their labels."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from inspect import getmembers, isfunction
from pathlib import Path
from typing import Any, Generic

import pandas as pd

from interp.accounts.tables import AccountTables
from interp.app.comparison_tables import SomeRun
from interp.app.run_tables import RunTables
from interp.app.study_manifest import STUDY_FOLDER
from interp.core.errors import InterpError, unknown_name
from interp.core.manifests import read_manifest
from interp.probes.tables import ProbeTables

UNTRAINED = "nothing"
WORK = ("eval", "probe", "account")
# The tables that such work gives a run.
_TABLES = [
    name
    for tables in (ProbeTables, AccountTables)
    for name, member in getmembers(tables, isfunction)
    if not name.startswith("_") and member.__annotations__["return"] is pd.DataFrame
]


def summary_of(measure: str, **arguments: Any) -> Callable[[RunTables], pd.DataFrame]:
    """A table for `StudyTables.table`. It is empty for a run that lacks the measure."""
    return lambda run: run.measure_summary(measure, **arguments) if measure in run._own_tables else pd.DataFrame()


class StudyTables(Generic[SomeRun]):
    """A study's folder: its runs, and the tables across them."""

    _run_class: type[SomeRun]

    def __init__(self, path: Path) -> None:
        manifest = read_manifest(path, STUDY_FOLDER)
        if manifest is None:
            raise InterpError(
                f"{path} is not a study's folder: it has no manifest.json. Give the --out of `interp run`."
            )
        self.path = path
        self.manifest = manifest

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r}: {len(self.manifest['cells'])} of {self.manifest['planned']} runs)"

    def runs(self, work: str | None = None) -> Iterator[tuple[dict[str, Any], SomeRun]]:
        """Go through the finished runs.

        Args:
            work: "eval", "probe" or "account", for the runs that were to do that. By default all are given.

        Returns:
            Each run's labels, and the run.
        """
        if work is not None and work not in WORK:
            raise unknown_name("work", str(work), WORK)
        for cell, run in zip(self.manifest["cells"].values(), self._runs, strict=True):
            if work is None or work in cell["work"]:
                defaults = {"top_k": run.manifest["data"]["top_k"], "form": "default", "trained_on": UNTRAINED}
                yield defaults | cell["labels"], run

    def table(
        self,
        name: str | Callable[[SomeRun], pd.DataFrame],
        work: str | None = None,
        *,
        grid: str | Sequence[str] | None = None,
        **arguments: Any,
    ) -> pd.DataFrame:
        """Stack one table of every run.

        Args:
            name: A table of `Run`, such as "accuracy". Or a measure of your own, for its `measure_summary`.
                Or a function from a run to a DataFrame.
            work: "eval", "probe" or "account", for the runs that were to do that.
            grid: The names of the grids to take. By default all are taken.
            **arguments: Those of the table, such as `by="known"`.

        Returns:
            The rows of all, with each run's labels as further columns.
        """
        table_of = name if callable(name) else self._table_function(name, arguments)
        grids = [grid] if isinstance(grid, str) else grid
        frames = []
        for labels, run in self.runs(work):
            if grids is None or labels["grid"] in grids:
                table = table_of(run)
                added = {key: value for key, value in labels.items() if key not in table}
                frames.append(table.assign(**added)[[*added, *table.columns]])
        filled = [frame for frame in frames if len(frame)] or frames[:1]
        return pd.concat(filled, ignore_index=True) if filled else pd.DataFrame()

    def _table_function(self, name: str, arguments: dict[str, Any]) -> Callable[[SomeRun], pd.DataFrame]:
        if name in _TABLES:
            return lambda run: getattr(run, name)(**arguments)
        if name not in self._own_measures:
            raise unknown_name("table", name, [*_TABLES, *self._own_measures])
        return summary_of(name, **arguments)

    @property
    def _own_measures(self) -> dict[str, SomeRun]:
        """Each of the user's measures, with a run that has it."""
        return {name: run for run in self._runs for name in run._own_tables}

    @cached_property
    def _runs(self) -> list[SomeRun]:
        cells = self.manifest["cells"].values()
        return [self._run_class(self.path / cell["folder"], cell["selection"]) for cell in cells]
