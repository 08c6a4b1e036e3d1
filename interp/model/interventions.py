"""All that is done to the model in a run, and how the flags spell it."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count, groupby, product
from typing import Any

from interp.core.errors import InterpError
from interp.core.extensions import name_of
from interp.core.options import spell
from interp.data.prompts.places import Place
from interp.model.intervention import SCALE, Intervention, Mean
from interp.model.sites import Site

NAMES = ("scale_ffn", "scale_head", "block_passage", "intervene")
Scales = Mapping[tuple[int, ...], float]  # by (layer,) or by (layer, head)

_RANGE = re.compile(r"([0-9]{1,3})(?:-([0-9]{1,3}))?")
_FORMS = {
    "--scale-ffn": (1, "LAYERS=FACTOR, such as 20=0 or 24-29=0.5"),
    "--scale-head": (2, "LAYERS.HEADS=FACTOR, such as 20.3=0 or 20-21.0-3=0.5"),
    "--scale-attention-to-substitute": (2, "LAYERS.HEADS=FACTOR, such as 10.7=5"),
}


@dataclass(frozen=True)
class Interventions:
    """The factors on FFNs and heads act first, and then the other interventions in their order.

    Attributes:
        ffns: The factors on whole FFNs.
        heads: The factors on heads.
        blocked: Passages, by number from 1 or by role.
        at_sites: All other interventions. A stored run has only their names.
    """

    ffns: Scales = field(default_factory=dict)
    heads: Scales = field(default_factory=dict)
    blocked: tuple[str, ...] = ()
    at_sites: tuple[Any, ...] = ()

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Interventions":
        ffns, heads, blocked, at_sites = (settings.get(name) or () for name in NAMES)
        scales = _scales("--scale-ffn", ffns), _scales("--scale-head", heads)
        return cls(*scales, tuple(sorted(set(blocked))), tuple(at_sites))

    @classmethod
    def of_one(cls, intervention: Intervention) -> "Interventions":
        """A factor on a whole FFN or on heads is the same run as `--scale-ffn` or `--scale-head` gives."""
        site = intervention.site
        if intervention.operation != SCALE or intervention.place or site.part not in ("ffn", "head"):
            return cls(at_sites=(intervention,))
        assert not isinstance(intervention.value, Mean)
        factor = float(intervention.value)
        if site.part == "ffn":
            return cls(ffns={(site.layer,): factor})
        return cls(heads={(site.layer, head): factor for head in site._indices})

    def __bool__(self) -> bool:
        return bool(self.ffns or self.heads or self.blocked or self.at_sites)

    def __str__(self) -> str:
        parts = zip(("FFN", "head", "blocked passage"), self.as_settings().values(), strict=False)
        by_flag = [f"{label} {', '.join(values)}" for label, values in parts if values]
        return "; ".join([*by_flag, *map(name_of, self.at_sites)])

    @property
    def places(self) -> list[Place]:
        """Those of the interventions that act at some positions only."""
        return [one.place for one in self.at_sites if one.place]

    @property
    def span_names(self) -> list[str]:
        return [place.at for place in self.places if isinstance(place.at, str)]

    def as_settings(self) -> dict[str, Any]:
        """One spelling, however they were given."""
        values = format_scales(self.ffns), format_scales(self.heads), self.blocked, self.at_sites
        return dict(zip(NAMES, values, strict=True))

    def in_order(self) -> Iterator[tuple[Intervention, int | None]]:
        """Each as it acts, with its index in `places` if it has a place."""
        numbers = count()
        for intervention in (*self._scaling(), *self.at_sites):
            yield intervention, next(numbers) if intervention.place else None

    def then(self, more: "Interventions") -> "Interventions":
        """Both at once, and these first. Two factors on one part multiply."""
        blocked = tuple(sorted({*self.blocked, *more.blocked}))
        if self.at_sites:
            return replace(self, blocked=blocked, at_sites=(*self.at_sites, *more._scaling(), *more.at_sites))
        ffns, heads = (
            {part: own.get(part, 1.0) * other.get(part, 1.0) for part in {*own, *other}}
            for own, other in ((self.ffns, more.ffns), (self.heads, more.heads))
        )
        return Interventions(ffns, heads, blocked, more.at_sites)

    def _scaling(self) -> Iterator[Intervention]:
        for (layer,), factor in sorted(self.ffns.items()):
            yield Intervention.of(Site("ffn", layer), {SCALE: factor}, None)
        heads_by_factor = defaultdict(list)
        for (layer, head), factor in sorted(self.heads.items()):
            heads_by_factor[layer, factor].append(head)
        for (layer, factor), heads in heads_by_factor.items():
            yield Intervention.of(Site("head", layer, index=heads), {SCALE: factor}, None)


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
