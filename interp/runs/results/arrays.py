"""Stored arrays with their axes: as one tidy table, and summed up against the baseline."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from interp.core.errors import InterpError, unknown_name
from interp.core.statistics import ANY_VALUE, Range
from interp.core.statistics.paired import CHANGE, CORRECTED, ESTIMATE, corrected, summary
from interp.runs.results.pairs import (
    BASELINE,
    KEYS,
    LABELS,
    groups,
    pairs_by_passage,
    test_for,
    with_baselines,
    with_passage_numbers,
)

_TOKEN_PLACES = ("position", "key")  # an edit moves the tokens after it, so these are not paired
_AVERAGED = ("token", *_TOKEN_PLACES, "d_model", "vocabulary")


@dataclass(frozen=True)
class Arrays:
    """One measure of a run. `rows` has the table's keys, each row's `array`, and its `sections` if that is an axis."""

    name: str
    axes: tuple[str, ...]
    rows: pd.DataFrame

    @classmethod
    def of_column(cls, name: str, axes: tuple[str, ...], rows: pd.DataFrame, column: str) -> "Arrays":
        """From a built-in table, whose arrays are nested lists."""
        rows = rows[rows[column].notna()]
        arrays = [dense(cell, len(axes)) for cell in rows[column]]
        return cls(name, axes, rows.drop(columns=column).assign(array=objects(arrays)))

    @classmethod
    def of_own_table(cls, name: str, rows: pd.DataFrame) -> "Arrays":
        """From the table of a user's measure."""
        axes = set(map(tuple, rows["axes"]))
        if len(axes) > 1:
            raise InterpError(f"The rows of the measure {name} differ in their axes. Run it again with axes=.")
        arrays = [values.reshape(shape) for values, shape in zip(rows["values"], rows["shape"], strict=True)]
        keys = rows.drop(columns=["axes", "shape", "values"])
        return cls(name, next(iter(axes), ()), keys.assign(array=objects(arrays)))

    @property
    def sizes(self) -> dict[str, int]:
        """The greatest length of each axis."""
        return dict(zip(self.axes, _common_shape(self.rows["array"], len(self.axes)), strict=True))

    def tidy(self) -> pd.DataFrame:
        """One row for each value: the table's keys, one column for each axis, and `value`."""
        arrays = [array for array in self.rows["array"] if array.size]
        counts = [array.size for array in self.rows["array"]]
        keys = self.rows.drop(columns=["array", "sections"], errors="ignore")
        table = keys.iloc[np.arange(len(keys)).repeat(counts)].reset_index(drop=True)
        for dimension, axis in enumerate(self.axes):
            indices = (np.indices(array.shape, sparse=True)[dimension] for array in arrays)
            places = [np.broadcast_to(index, array.shape).ravel() for index, array in zip(indices, arrays, strict=True)]
            table[axis] = np.concatenate(places or [np.zeros(0, int)])
        if "sections" in self.rows:
            names = self.rows["sections"].to_numpy().repeat(counts)
            table["section"] = [own[place] for own, place in zip(names, table["section"], strict=True)]
        if "passage" in table:
            table = with_passage_numbers(table)
        values = np.concatenate([array.ravel() for array in arrays] or [np.zeros(0)])
        return table.assign(value=values)

    def kept_axes(self, asked: str | Sequence[str] | None) -> tuple[str, ...]:
        """By default, those whose places mean the same in every example."""
        if asked is None:
            return tuple(axis for axis in self.axes if axis not in _AVERAGED)
        names = [asked] if isinstance(asked, str) else list(asked)
        for name in names:
            if name not in self.axes:
                raise unknown_name(f"axis of {self.name}:", name, self.axes)
        return tuple(axis for axis in self.axes if axis in names)

    def averaged_to(self, kept: tuple[str, ...]) -> "Arrays":
        """With each example's mean over the other axes."""
        others = tuple(place for place, axis in enumerate(self.axes) if axis not in kept)
        beside_layers = tuple(place for place in others if self.axes[place] != "layer")

        def mean(array: np.ndarray) -> np.ndarray:
            count = math.prod(array.shape[place] for place in beside_layers)
            total = np.asarray(array.sum(beside_layers, dtype=np.float64, keepdims=True) / (count or np.nan))
            if "layer" in self.axes and "layer" not in kept:
                total = np.expand_dims(over_layers(total, self.axes.index("layer")), self.axes.index("layer"))
            return total.squeeze(others)

        return replace(self, axes=kept, rows=self.rows.assign(array=objects(list(map(mean, self.rows["array"])))))

    def summarised(self, arrangements: pd.DataFrame, split_by: tuple[str, ...], limits: Range | None) -> pd.DataFrame:
        """For each place of its axes: the mean over the examples, and the paired change from the baseline.

        `limits` is None for a user's measure, whose range is not known.
        """
        defined = (
            self.rows[[not np.isnan(array).all() for array in self.rows["array"]]] if len(self.rows) else self.rows
        )
        rows = defined.merge(arrangements.drop(columns="roles"), on=["example_id", "condition"])
        # A measure that has no value at all in the baseline, as one of edits has not, stands on its own.
        rows["baseline"] = rows["baseline"].where(rows["baseline"].isin(rows["condition"]))
        paired = with_baselines(rows, ["method", "target"])
        is_share = limits is None and is_yes_or_no(value for array in rows["array"] for value in np.unique(array)[:3])
        found = []
        for label, group in groups(paired, [*KEYS, *split_by]):
            found += [label | row for row in self._by_place(group, label, limits or ANY_VALUE, is_share=is_share)]
        table = pd.DataFrame(found, columns=[*LABELS, *split_by, *self.axes, *ESTIMATE, *CHANGE, *CORRECTED])
        return with_passage_numbers(table) if "passage" in self.axes else table

    def _by_place(
        self, group: pd.DataFrame, label: dict[str, Any], limits: Range, *, is_share: bool
    ) -> list[dict[str, Any]]:
        """Holm's correction runs over all the places of one condition."""
        shape = _common_shape(group["array"], len(self.axes))
        own = _padded(group["array"], shape)
        baseline = _padded(group["array" + BASELINE], shape) if label["baseline"] and self._pairs(group) else None
        test = test_for(label["condition"])
        rows = []
        for column, place in enumerate(product(*map(range, shape))):
            row = dict(zip(self.axes, place, strict=True))
            if "section" in row and "sections" in group:
                row["section"] = group["sections"].iloc[0][row["section"]]
            partners = None if baseline is None else baseline[:, column]
            rows.append(row | summary(own[:, column], partners, test, is_share=is_share, limits=limits))
        return corrected(rows, test)

    def _pairs(self, group: pd.DataFrame) -> bool:
        """Whether a place of its axes is the same thing in the baseline."""
        kinds = {axis.rstrip("_0123456789") for axis in self.axes}  # a second axis of passages is `passage_1`
        return kinds.isdisjoint(_TOKEN_PLACES) and ("passage" not in kinds or pairs_by_passage(group))


def over_layers(values: np.ndarray, axis: int = 0) -> Any:
    """The mean over the layers that have a value. A hybrid has none where it lacks attention, or an FFN."""
    is_present = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return values.sum(axis, dtype=np.float64, where=is_present) / is_present.sum(axis)


def objects(arrays: Sequence[np.ndarray | None]) -> np.ndarray:
    """pandas would stack arrays of one shape, and unwrap those without an axis."""
    column = np.empty(len(arrays), dtype=object)
    for index, array in enumerate(arrays):
        column[index] = array
    return column


def dense(cell: np.ndarray, dimensions: int) -> np.ndarray:
    if dimensions == 1:
        return cell.astype(np.float64) if cell.dtype.kind == "f" else cell
    if not len(cell):
        return np.zeros((0,) * dimensions)
    return np.stack([dense(inner, dimensions - 1) for inner in cell])


def _common_shape(arrays: "pd.Series[Any]", dimensions: int) -> tuple[int, ...]:
    return tuple(max((array.shape[place] for array in arrays), default=0) for place in range(dimensions))


def _padded(arrays: "pd.Series[Any]", shape: tuple[int, ...]) -> np.ndarray:
    """`[example, place]`, with NaN at the places that an example lacks."""
    padded = np.full((len(arrays), *shape), np.nan)
    for index, array in enumerate(arrays):
        shared = tuple(slice(min(own, most)) for own, most in zip(array.shape, shape, strict=True))
        padded[index, ...][shared] = array[shared]
    return padded.reshape(len(arrays), math.prod(shape))


def is_yes_or_no(values: Any) -> bool:
    """A user's measure does not say what it is. One that gives 0 and 1 and nothing else is taken for a share."""
    return {value for value in values if not math.isnan(value)} == {0, 1}
