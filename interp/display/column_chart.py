"""A chart of a few lines for a terminal: one column for each layer."""

import math
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from interp.display.formatting import digits_for, number
from interp.display.terminal import text

_HALF_LINES = 10  # from the lowest value to the highest
_LAYERS_BETWEEN_TICKS = 5


def print_column_chart(out: Console, title: str, values: Sequence[float], marked: Sequence[bool]) -> None:
    """Columns rise or fall from 0, to the nearest half line. Below the axis, `*` stands for those that are marked."""
    known = [0.0, *(value for value in values if not math.isnan(value))]
    step = (max(known) - min(known)) / _HALF_LINES or 1
    heights = [0 if math.isnan(value) else round(value / step) for value in values]
    width = 2 if 2 * len(values) + 12 <= out.width else 1
    digits = digits_for(known)
    above = math.ceil(max([0, *heights]) / 2)
    below = math.ceil(-min([0, *heights]) / 2)
    lines = [
        (max(known) if line == above else None, [" ▄█"[_filled(height, line)] for height in heights], "red")
        for line in range(above, 0, -1)
    ]
    axis = [
        " " if math.isnan(value) else "*" if is_marked else "─" for value, is_marked in zip(values, marked, strict=True)
    ]
    lines.append((0.0, axis, ""))
    lines += [
        (min(known) if line == below else None, [" ▀█"[_filled(-height, line)] for height in heights], "blue")
        for line in range(1, below + 1)
    ]
    out.print(text(f"\n{title}", "bold"))
    for tick, cells, style in lines:
        label = "" if tick is None else number(tick, digits, signed=True) if tick else "0"
        out.print(Text.assemble(f"{label:>9} ", ("".join(cell.ljust(width) for cell in cells).rstrip(), style)))
    ticks = (str(layer).ljust(width * _LAYERS_BETWEEN_TICKS) for layer in range(0, len(values), _LAYERS_BETWEEN_TICKS))
    out.print(text(f"{'layer':>9} {''.join(ticks).rstrip()}", "dim"))


def _filled(height: int, line: int) -> int:
    """How many halves of that line a column fills. Lines count from 1 at the axis."""
    return min(2, max(0, height - 2 * (line - 1)))
