"""The names of conditions."""

import re
from dataclasses import dataclass

from interp.errors import unknown_name

CLEAN = "clean"
COUNTER_MIX = "counter-mix"
COUNTER_ALL = "counter-all"
CONTROL = "control"
CLOSED_BOOK = "closed-book"
GOLD_ONLY = "gold-only"
DISTRACTING = "distracting"
RANDOM = "random"
RETRIEVED_PLUS_RANDOM = "retrieved-plus-random"

_BASELINES = {
    CLEAN: None,
    COUNTER_MIX: CLEAN,
    COUNTER_ALL: CLEAN,
    CONTROL: CLEAN,
    CLOSED_BOOK: CLEAN,
    GOLD_ONLY: None,
    DISTRACTING: GOLD_ONLY,
    RANDOM: GOLD_ONLY,
    RETRIEVED_PLUS_RANDOM: CLEAN,
}
_NOISE = (DISTRACTING, RANDOM, RETRIEVED_PLUS_RANDOM)
_NOISE_NAME = re.compile(rf"({'|'.join(_NOISE)})-([0-9]{{1,4}})(?:-(far|mid|near))?")


@dataclass(frozen=True)
class Condition:
    kind: str
    count: int = 0  # of noise passages
    position: str = "near"  # of the gold or retrieved passages: far from the question, mid or near

    @classmethod
    def named(cls, name: str) -> "Condition":
        if found := _NOISE_NAME.fullmatch(name):
            kind = found[1]
            count = int(found[2])
            return cls(kind, count, found[3] or "near") if count else cls(str(_BASELINES[kind]))
        if name not in _BASELINES or name in _NOISE:
            raise unknown_name(
                "--condition", name, (f"{kind}-N-far|mid|near" if kind in _NOISE else kind for kind in _BASELINES)
            )
        return cls(name)

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.count}-{self.position}" if self.count else self.kind

    @property
    def baseline(self) -> str | None:
        """The condition that this one is paired with."""
        return _BASELINES[self.kind]

    @property
    def place(self) -> tuple[int, int, int]:
        """Its place in every table."""
        return list(_BASELINES).index(self.kind), ("far", "mid", "near").index(self.position), self.count

    @property
    def needs_a_gold_passage(self) -> bool:
        return self.kind in (GOLD_ONLY, DISTRACTING, RANDOM)
