"""Per-layer tables with a bar for each value."""

import math

import pandas as pd
from rich.console import Console
from rich.text import Text

from interp.views.formatting import number, series_name
from interp.views.terminal.printing import plain_table, print_table

_BAR_WIDTH = 14
_WIDTH_OF_A_SERIES = _BAR_WIDTH + 21
_WIDTH_OF_PATCHING = 116
_SHADES = " ░▒▓█"


def print_pks(out: Console, table: pd.DataFrame, unit: str) -> None:
    for _, rows in table.groupby(["method", "target"], sort=False):
        stands_alone_or_is_a_baseline = rows["baseline"].isna() | rows["condition"].isin(rows["baseline"])
        for baseline, level in rows[stands_alone_or_is_a_baseline].groupby("condition", sort=False):
            changes = [series for _, series in rows[rows["baseline"] == baseline].groupby("condition", sort=False)]
            abreast = max(1, (out.width - 14) // _WIDTH_OF_A_SERIES)
            for start in range(0, max(1, len(changes)), abreast):
                _print_layers(out, level, changes[start : start + abreast], table, unit)


def _print_layers(
    out: Console, level: pd.DataFrame, changes: list[pd.DataFrame], whole: pd.DataFrame, unit: str
) -> None:
    first = level.iloc[0]
    digits = 4 if whole["mean"].max() < 1 else 2
    columns: dict[str, list[Text]] = {
        "\nlayer": [Text(str(layer)) for layer in level["layer"]],
        f"PKS\nn={first['n']}": [Text(number(value, digits)) for value in level["mean"]],
    }
    table = plain_table()
    cells = list(columns.values())
    for heading in columns:
        table.add_column(heading, justify="right")
    value, high = ("change", "change_high") if changes else ("mean", "high")
    extent = whole[value].min(), whole[value].max()
    for series in changes or [level]:
        table.add_column(f"{series.iloc[0]['condition']}\nn={series.iloc[0]['n']}", no_wrap=True)
        table.add_column(no_wrap=True)
        rows = series.to_dict("records")
        cells.append(
            [_value(row[value], row[high] - row[value], row["significant"], digits, bool(changes)) for row in rows]
        )
        cells.append([_bar(row[value], *extent, strong=row["significant"] or not changes) for row in rows])
    for row in zip(*cells, strict=True):
        table.add_row(*row)
    title = f"PKS by layer ({unit}) in {series_name(first, whole)}"
    note = "± is the 95% interval."
    if changes:
        title += ", and its paired change"
        note += " * is significant after Holm's correction across layers."
    print_table(out, title, note, table)


def print_patching(out: Console, patching: pd.DataFrame, pks: pd.DataFrame) -> None:
    for _, rows in patching.groupby(["method", "target", "condition"], sort=False):
        first = rows.iloc[0]
        table = plain_table()
        same = pks.merge(rows[["method", "target", "condition"]].head(1))
        columns = {"change in PKS": (same["change"], same["significant"], 4)}
        as_share = rows["recovery"].notna().any()
        for component, own in rows.groupby("component", sort=False):
            values, digits = (own["recovery"] * 100, 0) if as_share else (own["change"], 2)
            columns[f"{component} %" if as_share else component] = values, own["significant"], digits
        table.add_column("layer", justify="right")
        cells = [[Text(str(layer)) for layer in range(rows["layer"].max() + 1)]]
        for heading, (values, significant, digits) in columns.items():
            table.add_column(heading, justify="right", no_wrap=True)
            pairs = list(zip(values, significant, strict=True))
            cells.append([_value(value, math.nan, strong, digits, True) for value, strong in pairs])
            if out.width >= _WIDTH_OF_PATCHING and values.notna().all():
                table.add_column(no_wrap=True)
                cells.append([_bar(value, values.min(), values.max(), strong) for value, strong in pairs])
        for row in zip(*cells, strict=False):
            table.add_row(*row)
        title = f"The margin that comes back in {series_name(first, patching)}, n={first['n']}"
        unit = "As a share of what was lost" if as_share else "In nats"
        note = f"{unit}. * is significant after Holm's correction; the page has the intervals."
        print_table(out, title, note, table)


def _value(centre: float, half_width: float, significant: bool, digits: int, signed: bool) -> Text:
    shown = Text(number(centre, digits, signed=signed), "bold" if significant else "")
    if not math.isnan(half_width):
        shown.append(f" ±{half_width:.{digits}f}", "dim")
    return shown.append("*" if significant else " ")


def _bar(value: float, lowest: float, highest: float, strong: bool) -> Text:
    """A bar from an axis at 0, in half cells."""
    lowest = min(lowest, 0)
    highest = max(highest, 0)
    scale = (_BAR_WIDTH - 2) / ((highest - lowest) or 1)
    left = math.ceil(-lowest * scale)
    whole, half = divmod(round(abs(value) * scale * 2), 2)
    style = ("red" if value > 0 else "blue") + ("" if strong else " dim")
    if value < 0:
        return Text.assemble((("▐" * half + "█" * whole).rjust(left), style), ("│", "dim"))
    return Text.assemble(" " * left, ("│", "dim"), ("█" * whole + "▌" * half, style))


def print_attention_map(out: Console, table: pd.DataFrame) -> None:
    """Layers run left to right, so that a map takes one line for each passage."""
    if table.empty:
        return
    strongest = table["mean"].max()
    grid = plain_table()
    for heading in ("", "passage", "mean", f"layers 0 to {table['layer'].max()}"):
        grid.add_column(heading, overflow="fold")
    for (*_, passage), rows in table.groupby(["method", "target", "condition", "passage_number"], sort=False):
        shades = "".join(_SHADES[round(value / strongest * (len(_SHADES) - 1))] for value in rows["mean"].fillna(0))
        name = series_name(rows.iloc[0], table) if passage == 1 else ""
        grid.add_row(Text(name), str(passage), number(rows["mean"].mean(), 3), shades)
    print_table(out, "Attention by passage and layer", f"The darkest shade is {strongest:.3f}.", grid)
