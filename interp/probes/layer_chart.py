"""Per-layer tables with a bar for each value."""

import math
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

import pandas as pd
from rich.console import Console
from rich.table import Table
from rich.text import Text

from interp.display.formatting import number, series_name
from interp.display.terminal import plain_table, print_table
from interp.display.text_table import why_no_interval

_BAR_WIDTH = 14
_WIDTH_OF_A_SERIES = _BAR_WIDTH + 21
_WIDTH_OF_THE_LEVEL = 14
_WIDTH_OF_PATCHING = 116
_SHADES = " ░▒▓█"


@dataclass(frozen=True)
class _Column:
    heading: str
    cells: list[Text]
    justify: Literal["left", "right"] = "right"


def print_pks(out: Console, table: pd.DataFrame, unit: str) -> None:
    """One table for each baseline: its PKS, and beside that the change of each condition that is paired with it."""
    abreast = max(1, (out.width - _WIDTH_OF_THE_LEVEL) // _WIDTH_OF_A_SERIES)
    for _, rows in table.groupby(["method", "target"], sort=False):
        stands_alone_or_is_a_baseline = rows["baseline"].isna() | rows["condition"].isin(rows["baseline"])
        for baseline, level in rows[stands_alone_or_is_a_baseline].groupby("condition", sort=False):
            changes = [series for _, series in rows[rows["baseline"] == baseline].groupby("condition", sort=False)]
            for start in range(0, max(1, len(changes)), abreast):
                _print_layers(out, level, changes[start : start + abreast], table, unit)


def _print_layers(
    out: Console, level: pd.DataFrame, changes: list[pd.DataFrame], whole: pd.DataFrame, unit: str
) -> None:
    """All bars have the scale of the `whole` table. Without any changes, they show the level itself."""
    first = level.iloc[0]
    digits = 4 if whole["mean"].max() < 1 else 2
    columns = [
        _Column("\nlayer", [Text(str(layer)) for layer in level["layer"]]),
        _Column(f"PKS\nn={first['n']}", [Text(number(value, digits)) for value in level["mean"]]),
    ]
    value = "change" if changes else "mean"
    high = "change_high" if changes else "high"
    lowest = whole[value].min()
    highest = whole[value].max()
    for series in changes or [level]:
        rows = series.to_dict("records")
        values = [
            _value(row[value], digits, row["significant"], half_width=row[high] - row[value], signed=bool(changes))
            for row in rows
        ]
        bars = [_bar(row[value], lowest, highest, strong=row["significant"] or not changes) for row in rows]
        columns.append(_Column(f"{rows[0]['condition']}\nn={rows[0]['n']}", values, "left"))
        columns.append(_Column("", bars, "left"))
    title = f"PKS by layer ({unit}) in {series_name(first, whole)}"
    note = "± is the 95% interval."
    if changes:
        title += ", and its paired change"
        note += " * is significant after Holm's correction across layers."
    print_table(out, title, note + why_no_interval(pd.concat(changes or [level])), _table_of(columns))


def print_patching(out: Console, patching: pd.DataFrame, pks: pd.DataFrame) -> None:
    """One table for each condition: the change in PKS, and beside it the margin that each patch brings back."""
    keys = ["method", "target", "condition"]
    with_bars = out.width >= _WIDTH_OF_PATCHING
    for _, rows in patching.groupby(keys, sort=False):
        first = rows.iloc[0]
        same = pks.merge(rows[keys].head(1))
        as_share = rows["recovery"].notna().any()
        columns = [_Column("layer", [Text(str(layer)) for layer in range(rows["layer"].max() + 1)])]
        columns += _change_columns("change in PKS", same["change"], same["significant"], 4, with_bars)
        for component, present in rows.groupby("component", sort=False):
            # A hybrid's layer may lack the part.
            own = present.set_index("layer").reindex(range(rows["layer"].max() + 1))
            own["significant"] = own["significant"].eq(True)
            if as_share:
                columns += _change_columns(f"{component} %", own["recovery"] * 100, own["significant"], 0, with_bars)
            else:
                columns += _change_columns(component, own["change"], own["significant"], 2, with_bars)
        title = f"The margin that comes back in {series_name(first, patching)}, n={first['n']}"
        unit = "As a share of what was lost" if as_share else "In nats"
        note = f"{unit}. * is significant after Holm's correction; the page has the intervals."
        print_table(out, title, note + _sides_at_the_peaks(rows), _table_of(columns))


def _sides_at_the_peaks(rows: pd.DataFrame) -> str:
    """A margin also comes back where both answers lose, if the substitute loses more."""
    stored = rows.dropna(subset="gold_logprob_change")
    peaks = stored.loc[stored.groupby("component", sort=False)["change"].idxmax()]
    return "".join(
        f" At its best layer, {peak.layer}, {peak.component} moves log p(gold) by {peak.gold_logprob_change:+.2f} "
        f"and log p(substitute) by {peak.substitute_logprob_change:+.2f}."
        for peak in peaks.itertuples()
    )


def _change_columns(
    heading: str, values: "pd.Series[float]", significant: "pd.Series[bool]", digits: int, with_bars: bool
) -> list[_Column]:
    pairs = list(zip(values, significant, strict=True))
    columns = [_Column(heading, [_value(value, digits, strong) for value, strong in pairs])]
    if with_bars and values.notna().any():
        bars = [_bar(value, values.min(), values.max(), strong=strong) for value, strong in pairs]
        columns.append(_Column("", bars, "left"))
    return columns


def _table_of(columns: list[_Column]) -> Table:
    table = plain_table()
    for column in columns:
        table.add_column(column.heading, justify=column.justify, no_wrap=True)
    for row in zip_longest(*(column.cells for column in columns), fillvalue=Text()):
        table.add_row(*row)
    return table


def _value(centre: float, digits: int, significant: bool, *, half_width: float = math.nan, signed: bool = True) -> Text:
    shown = Text(number(centre, digits, signed=signed), "bold" if significant else "")
    if not math.isnan(half_width):
        shown.append(f" ±{half_width:.{digits}f}", "dim")
    return shown.append("*" if significant else " ")


def _bar(value: float, lowest: float, highest: float, *, strong: bool) -> Text:
    """A bar from an axis at 0, to the nearest half cell."""
    if math.isnan(value):
        return Text()
    lowest = min(lowest, 0)
    highest = max(highest, 0)
    cells_per_unit = (_BAR_WIDTH - 2) / ((highest - lowest) or 1)
    left_of_axis = math.ceil(-lowest * cells_per_unit)
    whole_cells, half_cells = divmod(round(abs(value) * cells_per_unit * 2), 2)
    colour = "red" if value > 0 else "blue"
    style = colour if strong else f"{colour} dim"
    axis = ("│", "dim")
    if value < 0:
        bar = "▐" * half_cells + "█" * whole_cells
        return Text.assemble((bar.rjust(left_of_axis), style), axis)
    bar = "█" * whole_cells + "▌" * half_cells
    return Text.assemble(" " * left_of_axis, axis, (bar, style))


def print_attention_map(out: Console, table: pd.DataFrame) -> None:
    """Layers run left to right, so that a map takes one line for each passage."""
    if table.empty:
        return
    strongest = table["mean"].max()
    grid = plain_table()
    for heading in ("", "passage", "mean", f"layers 0 to {table['layer'].max()}"):
        grid.add_column(heading, overflow="fold")
    for (*_, passage), rows in table.groupby(["method", "target", "condition", "passage_number"], sort=False):
        shades = "".join(
            "-" if math.isnan(value) else _SHADES[round(value / strongest * (len(_SHADES) - 1))]
            for value in rows["mean"]
        )
        name = series_name(rows.iloc[0], table) if passage == 1 else ""
        grid.add_row(Text(name), str(passage), number(rows["mean"].mean(), 3), shades)
    absent = " A layer without attention has a dash." if table["mean"].isna().any() else ""
    print_table(out, "Attention by passage and layer", f"The darkest shade is {strongest:.3f}.{absent}", grid)
