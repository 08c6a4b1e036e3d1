"""Splitting a table into series, each with a label and a colour."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from interp.data.conditions.names import place_of
from interp.display.figures.style import COLOURS
from interp.display.formatting import series_name

_OF_A_RUN = ("run", "method", "target", "condition", "answer", "known", "token_group")


@dataclass(frozen=True)
class Series:
    """Rows that are drawn alike."""

    label: str  # plain text
    shade: int  # it picks the colour and, past the last colour, the dash
    rows: pd.DataFrame
    in_legend: bool = True
    shift: float = 0  # along the x axis, as a share of its range, so that no interval hides another
    is_published: bool = False

    @property
    def colour(self) -> str:
        return COLOURS[self.shade % len(COLOURS)]

    def with_count(self, count: int | None = None) -> "Series":
        """With its n in its label. By default that is the largest of the column `n`."""
        return replace(self, label=f"{self.label} (n = {self.rows['n'].max() if count is None else count})")


def shades_of(conditions: Sequence[str]) -> list[int]:
    """A condition keeps its colour from figure to figure, wherever that tells the series apart."""
    usual = [place_of(condition)[0] % len(COLOURS) for condition in conditions]
    return usual if len(set(usual)) == len(usual) else list(range(len(usual)))


def series_of(table: pd.DataFrame) -> list[Series]:
    """One for each method, target and condition of a run's table, or of a comparison's."""
    parts = [rows for _, rows in table.groupby([key for key in _OF_A_RUN if key in table], sort=False)]
    shades = shades_of([rows["condition"].iloc[0] for rows in parts])
    return [Series(series_name(rows.iloc[0], table), shade, rows) for rows, shade in zip(parts, shades, strict=True)]


def counted_series(table: pd.DataFrame) -> list[Series]:
    return [series.with_count() for series in series_of(table)]
