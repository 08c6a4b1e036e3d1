"""One colour-blind-safe style for every figure."""

import html
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import plotly.graph_objects as go
import plotly.io as pio

from interp.core.text import printable

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")  # Okabe and Ito's
WIDTH = 1000  # of an image, in pixels
_LINE = WIDTH // 7  # the characters of a caption that fit on one
_TRACES = ("bar", "heatmap", "scatter", "violin")


_FOR_A_PAPER = ContextVar("for_a_paper", default=False)


@contextmanager
def for_a_paper() -> Iterator[None]:
    """Within this, charts lay their panels out for a paper's column. `paper.fitted` then finishes each."""
    token = _FOR_A_PAPER.set(True)
    try:
        yield
    finally:
        _FOR_A_PAPER.reset(token)


def is_for_a_paper() -> bool:
    return _FOR_A_PAPER.get()


def plain_text(label: str) -> str:
    """What `as_text` or `wrapped` was given."""
    return html.unescape(label.replace("<br>", " "))


def as_text(label: str) -> str:
    """Plotly reads tags in a label, and in a notebook MathJax reads what stands between dollar signs."""
    return html.escape(printable(label), quote=False).replace("$", "&#36;")


def wrapped(label: str, width: int, **options: bool) -> str:
    """As text, on lines of at most that many characters."""
    return "<br>".join(map(as_text, textwrap.TextWrapper(width, **options).wrap(label)))  # type: ignore[arg-type]


def titled(figure: go.Figure, title: str, subtitle: str, *, height: int = 460) -> go.Figure:
    """The finished figure, with a title and some words below it."""
    if not figure.data:
        figure.add_annotation(text="This run has no paired examples to show.", showarrow=False)
    figure.layout.template = _template()  # `update_layout` would copy it twice
    has_panel_titles = any(note.yref == "paper" for note in figure.layout.annotations)
    first_line, *more = textwrap.wrap(subtitle, _LINE) or [""]
    figure.update_layout(
        title={"text": as_text(title), "subtitle": {"text": as_text(first_line)}, "x": 0.02},
        font={"family": "system-ui, sans-serif", "size": 13},
        # Anchored to the image, the legend widens the margin as it grows, and never covers the axis's title.
        legend={"orientation": "h", "y": 0.01, "yref": "container", "yanchor": "bottom"},
        margin={"t": 120 if has_panel_titles else 100, "r": 30},
        height=height,
    )
    return with_line(figure, " ".join(more)) if more else figure


def with_line(figure: go.Figure, line: str) -> go.Figure:
    """A `titled` figure with more words below its subtitle."""
    text = wrapped(line, _LINE)
    room = 17 * (text.count("<br>") + 1)
    layout = figure.layout
    subtitle = {"text": f"{layout.title.subtitle.text}<br>{text}"}
    title = {"subtitle": subtitle, "y": 1 - 30 / (layout.height + room), "yanchor": "bottom"}
    return figure.update_layout(title=title, margin={"t": layout.margin.t + room}, height=layout.height + room)


def captioned(figure: go.Figure, title: str, caption: str) -> go.Figure:
    """`titled`, with a caption of any length above the panels. The figure's height so far is theirs."""
    text = wrapped(caption, _LINE)
    lines = text.count("<br>") + 1
    margin = {"t": 95 + 17 * lines, "b": 110}
    height = figure.layout.height + sum(margin.values())
    return titled(figure, title, "", height=height).update_layout(
        title={"subtitle": {"text": text}, "y": 1 - 30 / height, "yanchor": "bottom"}, margin=margin
    )


@cache
def _template() -> go.layout.Template:
    """Plotly's `simple_white` for the kinds of trace that are drawn here. Every figure checks and copies all of it."""
    whole = pio.templates["simple_white"]
    return go.layout.Template(layout=whole.layout, data={kind: whole.data[kind] for kind in _TRACES})
