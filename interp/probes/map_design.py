"""Which patches a patching map is made of."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from interp.core.errors import InterpError
from interp.core.options import no_effect
from interp.data.prompts.places import ALL, ANSWER
from interp.probes.pairing import EDITS
from interp.probes.settings import MapOptions

COMPONENTS = ("ffn", "attention", "residual")
DENOISE = "denoise"
_USUAL_SPANS = ("instruction", "passages", "mentions", EDITS, "question", "cue", ANSWER)
_USUAL = {  # the parts and the spans, by --over
    "layers": (COMPONENTS, (ANSWER,)),
    "spans": (("residual",), _USUAL_SPANS),
    "heads": (("head",), (ALL,)),
}


class Cell(NamedTuple):
    """One patch."""

    part: str
    layer: int
    span: str = ANSWER
    head: int | None = None


@dataclass(frozen=True)
class MapDesign:
    over: str
    direction: str
    parts: tuple[str, ...]
    spans: tuple[str, ...]
    is_estimate: bool

    @classmethod
    def of(cls, options: MapOptions) -> "MapDesign":
        if options.over == "heads" and options.part:
            raise no_effect("part", "--over heads patches the heads")
        if options.over != "spans" and len(options.at) > 1:
            raise InterpError(f"--over {options.over} patches at one span. Give one --at, or --over spans.")
        if options.is_given("confirm") and not options.estimate:
            raise no_effect("confirm", "there is no --estimate")
        parts, spans = _USUAL[options.over]
        return cls(options.over, options.direction, options.part or parts, options.at or spans, options.estimate)

    @property
    def name(self) -> str:
        """It tells this map's rows from those of the folder's other maps."""
        estimated = ", estimated" if self.is_estimate else ""
        return f"{self.over}: {self.direction} {'+'.join(self.parts)} at {'+'.join(self.spans)}{estimated}"

    def cells(self, layer_count: int, head_count: int) -> list[Cell]:
        """Neighbours begin at the same token and at nearly the same layer, so they share a pass well."""
        heads = range(head_count) if self.over == "heads" else [None]
        return [
            Cell(part, layer, span, head)
            for span, layer, part, head in product(self.spans, range(layer_count), self.parts, heads)
        ]


BY_LAYER = MapDesign("layers", DENOISE, *_USUAL["layers"], is_estimate=False)  # it has the table `patches`
