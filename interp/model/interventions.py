"""What is done to the model in a run, as the flags spell it."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby, product
from typing import Any

from interp.core.errors import InterpError
from interp.core.options import spell

NAMES = ("scale_ffn", "scale_head", "block_passage")
Scales = Mapping[tuple[int, ...], float]  # by (layer,) or by (layer, head)

_RANGE = re.compile(r"([0-9]{1,3})(?:-([0-9]{1,3}))?")
_FORMS = {
    "--scale-ffn": (1, "LAYERS=FACTOR, such as 20=0 or 24-29=0.5"),
    "--scale-head": (2, "LAYERS.HEADS=FACTOR, such as 20.3=0 or 20-21.0-3=0.5"),
    "--scale-attention-to-substitute": (2, "LAYERS.HEADS=FACTOR, such as 10.7=5"),
}


@dataclass(frozen=True)
class Interventions:
    ffns: Scales = field(default_factory=dict)
    heads: Scales = field(default_factory=dict)
    blocked: tuple[str, ...] = ()  # passages, by number from 1 or by role

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Interventions":
        ffns, heads, blocked = (settings.get(name) or () for name in NAMES)
        return cls(_scales("--scale-ffn", ffns), _scales("--scale-head", heads), tuple(sorted(set(blocked))))

    def __bool__(self) -> bool:
        return bool(self.ffns or self.heads or self.blocked)

    def __str__(self) -> str:
        parts = zip(("FFN", "head", "blocked passage"), self.as_settings().values(), strict=True)
        return "; ".join(f"{label} {', '.join(values)}" for label, values in parts if values)

    def as_settings(self) -> dict[str, Any]:
        """One spelling, however they were given."""
        return dict(zip(NAMES, (format_scales(self.ffns), format_scales(self.heads), self.blocked), strict=True))

    def then(self, more: "Interventions") -> "Interventions":
        """Both at once. Two factors on one part multiply."""
        ffns, heads = (
            {part: own.get(part, 1.0) * other.get(part, 1.0) for part in {*own, *other}}
            for own, other in ((self.ffns, more.ffns), (self.heads, more.heads))
        )
        return Interventions(ffns, heads, tuple(sorted({*self.blocked, *more.blocked})))


def normal_scales(flag: str, assignments: Iterable[str]) -> tuple[str, ...]:
    """One spelling of a flag's factors, however they were given."""
    return format_scales(_scales(flag, assignments))


def attention_scales(assignments: Iterable[str]) -> Scales:
    """The factors of `--scale-attention-to-substitute`, which act in an account alone."""
    return _scales("--scale-attention-to-substitute", assignments)


def _scales(flag: str, assignments: Iterable[str]) -> Scales:
    axes, form = _FORMS[flag]
    scales: dict[tuple[int, ...], float] = {}
    for assignment in assignments:
        parts, _, text = assignment.replace(" ", "").partition("=")
        found = [_RANGE.fullmatch(part) for part in parts.split(".")]
        ranges = [range(int(ends[1]), int(ends[2] or ends[1]) + 1) for ends in found if ends]
        try:
            factor = float(text)
        except ValueError:
            factor = math.nan
        if not (len(found) == len(ranges) == axes and all(ranges) and math.isfinite(factor)):
            raise InterpError(f"{flag} takes {form}, counting from 0; not {assignment!r}.")
        for part in product(*ranges):
            if scales.setdefault(part, factor) != factor:
                raise InterpError(f"{flag} gives {spell(part)} two factors. Keep one.")
    return scales


def format_scales(scales: Scales) -> tuple[str, ...]:
    """Neighbours with one factor become a range."""
    spelt = []
    ordered = enumerate(sorted(scales))
    for _, run in groupby(ordered, key=lambda item: (item[1][:-1], item[1][-1] - item[0], scales[item[1]])):
        first, *others = (part for _, part in run)
        last = f"-{others[-1][-1]}" if others else ""
        spelt.append(f"{spell(first)}{last}={repr(scales[first]).removesuffix('.0')}")
    return tuple(spelt)
