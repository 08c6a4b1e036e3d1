"""The methods of a run that read any stored array, such as those of a user's measures."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

import pandas as pd

from interp.core.errors import InterpError, unknown_name
from interp.core.statistics import Range
from interp.probes.summaries.quantities import range_of, range_of_pks
from interp.runs.answers.tables import AnswerTables
from interp.runs.results.arrays import Arrays
from interp.runs.results.pairs import KEYS, arrangements, checked_split
from interp.runs.results.stored import ROW_KEYS
from interp.runs.schemas import PROBES, Table


class MeasureTables(AnswerTables):
    _tables_with_arrays: ClassVar[tuple[Table, ...]] = (PROBES,)
    _latest_arrays: Arrays | None = None

    def measures(self) -> pd.DataFrame:
        """List what `measure` can give for this run.

        Returns:
            One row for each stored array: its `name`, its `axis_names`, and whether it is one of your `own`.
        """
        rows = [(name, self._arrays(name).axes, True) for name in self._own_tables]
        filled = set(filter(self._folder.has_rows, self._tables_with_arrays))
        rows += [
            (name, table.axes[column], False) for name, (table, column) in self._built_in.items() if table in filled
        ]
        return pd.DataFrame(rows, columns=["name", "axis_names", "own"])

    def measure(self, name: str) -> pd.DataFrame:
        """Give a stored array as a tidy table.

        Args:
            name: A measure of your own, a column of `probes` such as "pks", or one of another table such as
                "heads.ecs". `measures` lists them.

        Returns:
            One row per value, with `example_id`, `method`, `condition`, `target`, a column for each axis, and `value`.
            Axes count from 0. Beside `passage` stands `passage_number`, which counts from 1.
        """
        return self._arrays(name).tidy()

    def measure_summary(
        self, name: str, by: str | None = None, *, axes: str | Sequence[str] | None = None
    ) -> pd.DataFrame:
        """Sum a measure up as `pks` sums up PKS: its mean over the examples, and its paired change from the baseline.

        Args:
            name: As for `measure`.
            by: "answer" splits the table into right and wrong answers, and "known" into known and unknown ones.
            axes: The axes to keep. Each example's values are first averaged over the others.
                By default all are kept but `token`, `position`, `key`, `d_model` and `vocabulary`.

        Returns:
            One row per method, target, condition and place of the kept axes. `p_holm` is corrected across the places.
        """
        arrays = self._scores_of(name)
        arrays = arrays.averaged_to(arrays.kept_axes(axes))
        split_by = checked_split(by, ("answer", "known"))
        if by:
            arrays = replace(arrays, rows=self._labelled(arrays.rows, by, "left"))
        return arrays.summarised(
            self._arrangements, split_by, None if name in self._own_tables else range_of(name, self._pks_range)
        )

    @cached_property
    def _built_in(self) -> dict[str, tuple[Table, str]]:
        """Each stored array by its name, with its table and its column."""
        return {
            column if table == PROBES else f"{table}.{column}": (table, column)
            for table in self._tables_with_arrays
            for column in table.axes
        }

    def _arrays(self, name: str) -> Arrays:
        """The latest is kept, since a figure and its tables each ask for it. Several could be too large to hold."""
        if self._latest_arrays is None or self._latest_arrays.name != name:
            self._latest_arrays = self._read_arrays(name)
        return self._latest_arrays

    def _read_arrays(self, name: str) -> Arrays:
        if name in self._own_tables:
            return Arrays.of_own_table(name, self._read(self._own_tables[name]))
        if name not in self._built_in:
            raise unknown_name("measure", name, [*self._own_tables, *self._built_in])
        table, column = self._built_in[name]
        axes = table.axes[column]
        keys = [key for key in table.schema.names if key in (*ROW_KEYS, "bank")]
        if table in ("banks", "critiques"):  # these are not cut to the selection as the others are
            rows = getattr(self, table)[[*keys, column]]
        else:
            rows = self._read(table, [*keys, column, *(["sections"] if "section" in axes else [])])
        return Arrays.of_column(name, axes, rows, column)

    def _scores_of(self, name: str) -> Arrays:
        arrays = self._arrays(name)
        is_numeric = all(array.dtype.kind == "f" for array in arrays.rows["array"] if array.size)
        if not (is_numeric and set(KEYS) <= set(arrays.rows)):
            raise InterpError(f"{name} is no score of a probe, so it has no summary. Use measure({name!r}).")
        return arrays

    def _measure_means(self, name: str) -> pd.DataFrame:
        """One `value` for each probe."""
        return self._scores_of(name).averaged_to(()).tidy()

    @cached_property
    def _arrangements(self) -> pd.DataFrame:
        return arrangements(self.contexts)

    @property
    def _pks_range(self) -> Range:
        return range_of_pks(self.manifest["settings"]["divergence"])
