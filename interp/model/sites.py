"""`Site`: a part of the model, a layer and some positions."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from interp.core.errors import InterpError, unknown_name
from interp.data.prompts.places import ALL, At, PromptView, spelt, whole_numbers

PARTS = ("residual", "attention", "ffn", "head", "neuron")
_WITH_AN_INDEX = ("head", "neuron")


@dataclass(frozen=True, init=False, repr=False)
class Site:
    """A place in the model, to read with `capture(sites=...)` or to change with `Model.intervene`.

    Args:
        part: "residual" is the block's output. "attention" and "ffn" are what those add to the residual stream.
            "head" is one head's output before the output projection, and "neuron" one input of the FFN's last one.
        layer: The layer, counting from 0. A negative number counts from the end.
        at: The positions. A span's name is "instruction", "passages", "mentions", "question", "cue", "last", "answer"
            or "all". Numbers are indices into the prompt. A function takes a `PromptView` and returns such numbers.
        index: Which head or neuron, counting from 0. Several stand side by side in the width.
    """

    part: str
    layer: int
    at: At
    index: int | tuple[int, ...] | None

    def __init__(
        self,
        part: Literal["residual", "attention", "ffn", "head", "neuron"],
        layer: int,
        at: str | int | Iterable[int] | Callable[[PromptView], Any] = ALL,
        index: int | Iterable[int] | None = None,
    ) -> None:
        if part not in PARTS:
            raise unknown_name("part", str(part), PARTS)
        layers = whole_numbers(layer, "A site's layer must be")
        if len(layers) != 1:
            raise InterpError("A site is in one layer. Make a site for each.")
        fields = {"part": part, "layer": layers[0], "at": _checked_at(at), "index": _checked_index(part, index)}
        vars(self).update(fields)

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self._spelt_index}"
        return f"Site({self.part!r}, {self.layer}, at={spelt(self.at)}{index})"

    def __str__(self) -> str:
        index = "" if self.index is None else f".{self._spelt_index}"
        return f"{self.part} {self.layer}{index} at {self.at if isinstance(self.at, str) else spelt(self.at)}"

    @property
    def _indices(self) -> tuple[int, ...]:
        return (self.index,) if isinstance(self.index, int) else self.index or ()

    @property
    def _spelt_index(self) -> str:
        return str(self.index) if isinstance(self.index, int) else spelt(self._indices)


def _checked_at(at: Any) -> At:
    if isinstance(at, str) or callable(at):
        return at
    positions = whole_numbers(at, "at= must be the name of a span, a function,")
    if not positions:
        raise InterpError("at= names no position. Give at least one.")
    return positions


def _checked_index(part: str, index: Any) -> int | tuple[int, ...] | None:
    if part not in _WITH_AN_INDEX:
        if index is not None:
            raise InterpError(f"Only a head or a neuron has an index. Leave it out of the site of the {part}.")
        return None
    indices = () if index is None else whole_numbers(index, f"The index of a {part} must be")
    if not indices or len(set(indices)) < len(indices):
        raise InterpError(f"Say which {part} the site is, with index=. Name each once, counting from 0.")
    return indices[0] if len(indices) == 1 else indices


def as_sites(given: Any) -> list[Site]:
    """One or several."""
    sites = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for site in sites:
        if not isinstance(site, Site):
            raise InterpError(f"{site!r:.60} is no site. Make one with interp.Site(part, layer, at=...).")
    return sites
