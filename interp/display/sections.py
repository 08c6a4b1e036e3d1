"""A section of a page or of an export: some figures and tables under a title."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import TYPE_CHECKING

from interp.display.text_table import TextTable

if TYPE_CHECKING:
    import plotly.graph_objects as go

_LONGEST_NAME = 60


@dataclass(frozen=True)
class Drawing:
    """A figure that is yet to be drawn, for a screen or for a paper."""

    name: str
    draw: Callable[[], "go.Figure"]


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    introduction: str
    parts: Sequence[Drawing | TextTable]

    @property
    def drawings(self) -> list[Drawing]:
        return [part for part in self.parts if isinstance(part, Drawing)]

    @property
    def tables(self) -> list[TextTable]:
        return [part for part in self.parts if isinstance(part, TextTable) and part.rows]


class TableNames:
    """Names tables after their titles, for files and labels. No two get the same name."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {"all", *taken}  # all.tex is the document that shows them

    def __call__(self, table: TextTable) -> str:
        words = re.findall("[a-z0-9_]+", re.sub(r"\(.*?\)|: the first .*", "", table.title).lower())
        stem = "-".join(words)[:_LONGEST_NAME].strip("-") or "table"
        candidates = chain([stem], (f"{stem}-{number}" for number in count(2)))
        name = next(name for name in candidates if name not in self._taken)
        self._taken.add(name)
        return name
