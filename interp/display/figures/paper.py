"""Figures at the size at which a paper prints them, with their captions apart."""

import math
import re
import textwrap
from dataclasses import dataclass

import plotly.graph_objects as go

from interp.display.figures.style import plain_text, wrapped

_PIXELS_TO_THE_INCH = 96
COLUMN = round(3.3 * _PIXELS_TO_THE_INCH)  # of ACL's, ACM's and ICML's papers, to a tenth of an inch or two
BOTH_COLUMNS = round(6.75 * _PIXELS_TO_THE_INCH)
TYPE_SIZE = 10.7  # pixels, which are 8 points
_CHARACTER = 0.56 * TYPE_SIZE  # its usual width
_LINE = 14
_MOST_IN_A_COLUMN = 4  # panels
_LONGEST_UPRIGHT = 24  # characters of a label
_PANEL_HEIGHT = 125
_HIGHEST = 700  # of all panels, so that a page has room for them and a caption


@dataclass(frozen=True)
class PaperFigure:
    figure: go.Figure
    caption: str

    @property
    def spans_both_columns(self) -> bool:
        return bool(self.figure.layout.width > COLUMN)


def columns_for(panels: int, on_a_screen: int) -> int:
    """A few panels stand above each other in one column of a paper. More span both."""
    return 1 if panels <= _MOST_IN_A_COLUMN else max(min(on_a_screen, 3), min(3, math.ceil(panels / _MOST_IN_A_COLUMN)))


def grid_size(rows: int, columns: int, shared_x: bool) -> tuple[int, int, int]:
    """The panels' height, the gap between their rows, and the characters on a line of a panel's title."""
    gap = 40 if shared_x else 88
    panel = 165 if rows == 1 else max(70, min(_PANEL_HEIGHT, (_HIGHEST + gap) // rows - gap))
    width = COLUMN if columns == 1 else BOTH_COLUMNS
    return rows * (panel + gap) - gap, gap, int((width - 70) / columns / _CHARACTER)


def fitted(figure: go.Figure) -> PaperFigure:
    """`figure` was drawn within `for_a_paper`. Its title and its subtitle become the caption."""
    layout = figure.layout
    caption = f"{plain_text(layout.title.text or '')}. {plain_text(layout.title.subtitle.text or '')}".strip()
    grid = layout.meta or {"rows": 1, "columns": 1, "shared_x": False}
    height, gap, characters = grid_size(grid["rows"], grid["columns"], grid["shared_x"])
    panel_height = (height + gap) / grid["rows"] - gap
    width = COLUMN if grid["columns"] == 1 else BOTH_COLUMNS
    if grid.get("is_wide"):
        width = BOTH_COLUMNS
        height = panel_height = 260 * grid["rows"]
    height += round(_fit_long_labels(figure, characters))
    for axis in figure.select_yaxes():
        axis.title.text = wrapped(plain_text(axis.title.text or ""), max(14, int(panel_height / _CHARACTER) + 2))
    for axis in figure.select_xaxes():
        axis.title.text = wrapped(plain_text(axis.title.text or ""), characters)
    font = {"family": "Helvetica, Arial, sans-serif", "size": TYPE_SIZE}
    legend = _legend_height(figure, width)
    title_lines = max((note.text.count("<br>") + 1 for note in layout.annotations if note.yref == "paper"), default=0)
    margin = {"t": 8 + _LINE * title_lines, "b": 40 + legend, "l": 10, "r": 10}
    layout.title = None
    figure.update_layout(font=font, width=width, height=height + margin["t"] + margin["b"], margin=margin)
    figure.update_layout(legend={"font": font, "x": 0, "xref": "container", "y": 0, "tracegroupgap": 0})
    figure.update_layout(coloraxis={"colorbar": {"thickness": 8, "title": {"side": "right", "font": font}}})
    figure.update_annotations(font=font)
    for update in (figure.update_xaxes, figure.update_yaxes):
        update(title={"font": font, "standoff": 4}, tickfont=font, ticklen=3, automargin=True)
    figure.update_traces(marker={"size": 4}, selector={"type": "scatter"})
    return PaperFigure(figure, caption)


def _fit_long_labels(figure: go.Figure, characters: int) -> float:
    """Labels of bars are broken to their room, or else turned upright. Returns the height that this takes."""
    labels = {label for trace in figure.data if trace.type in ("bar", "violin") for label in trace.x}
    texts = {label: plain_text(label) for label in labels if isinstance(label, str)}
    if not texts:
        return 0
    room = characters // len(texts) - 1
    if max(len(word) for text in texts.values() for word in re.split("[ -]", text)) < room:
        spelt = {label: wrapped(text, room) for label, text in texts.items()}
        figure.update_xaxes(labelalias=spelt, tickangle=0)
        return _LINE * max(label.count("<br>") for label in spelt.values())
    spelt = {label: wrapped(text, _LONGEST_UPRIGHT) for label, text in texts.items()}
    figure.update_xaxes(labelalias=spelt, tickangle=-90)
    return _CHARACTER * min(_LONGEST_UPRIGHT, max(map(len, texts.values())))


def _legend_height(figure: go.Figure, width: int) -> float:
    """Names that are too long for a line are broken. Plotly gives each entry the width of the longest."""
    most = int((width - 20) / _CHARACTER)
    named = [trace for trace in figure.data if trace.name and trace.showlegend]
    names = [textwrap.wrap(plain_text(trace.name), most) or [""] for trace in named]
    for trace in named:
        trace.name = wrapped(plain_text(trace.name), most)
    if not names:
        return 0
    in_a_row = max(1, int(width // (max(len(line) for name in names for line in name) * _CHARACTER + 50)))
    return math.ceil(len(names) / in_a_row) * (5 + _LINE * max(map(len, names))) + 10
