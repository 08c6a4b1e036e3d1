"""The names of the built-in conditions, and what follows from each."""

import re
from dataclasses import dataclass

from interp.core.errors import unknown_name

CLEAN = "clean"
COUNTER_MIX = "counter-mix"
COUNTER_ALL = "counter-all"
CONTROL = "control"
CLOSED_BOOK = "closed-book"
GOLD_ONLY = "gold-only"
DISTRACTING = "distracting"
RANDOM = "random"
RETRIEVED_PLUS_RANDOM = "retrieved-plus-random"

COUNTERFACTUAL = (COUNTER_MIX, COUNTER_ALL)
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

# The flags that a context may have.
ANSWER_IN_QUESTION = "answer-in-question"
NAME_PART_SURVIVES = "name-part-survives"
ANSWER_SURVIVES = "answer-survives"
SUPPORT_BELOW_TOP_K = "support-below-top-k"


@dataclass(frozen=True)
class ConditionName:
    """A built-in condition's name, taken apart."""

    kind: str
    count: int = 0  # of noise passages
    position: str = "near"  # of the gold or retrieved passages: far from the question, mid or near

    @classmethod
    def parse(cls, name: str) -> "ConditionName | None":
        """None for any other name, such as that of a user's condition."""
        if found := _NOISE_NAME.fullmatch(name):
            kind = found[1]
            count = int(found[2])
            return cls(kind, count, found[3] or "near") if count else cls(str(_BASELINES[kind]))
        return cls(name) if name in _BASELINES and name not in _NOISE else None

    @classmethod
    def named(cls, name: str) -> "ConditionName":
        if parsed := cls.parse(name):
            return parsed
        known = (f"{kind}-N-far|mid|near" if kind in _NOISE else kind for kind in _BASELINES)
        raise unknown_name("--condition", name, known)

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.count}-{self.position}" if self.count else self.kind

    @property
    def baseline(self) -> str | None:
        """The condition that this one is paired with."""
        return _BASELINES[self.kind]

    @property
    def place(self) -> tuple[int, int, int]:
        return list(_BASELINES).index(self.kind), ("far", "mid", "near").index(self.position), self.count

    @property
    def needs_a_gold_passage(self) -> bool:
        return self.kind in (GOLD_ONLY, DISTRACTING, RANDOM)


def place_of(name: str) -> tuple[int, int, int, str]:
    """A condition's place in every table. Users' own follow the built-in ones, by name."""
    parsed = ConditionName.parse(name)
    return (*parsed.place, name) if parsed else (len(_BASELINES), 0, 0, name)


def is_noise(name: str) -> bool:
    parsed = ConditionName.parse(name)
    return bool(parsed and parsed.count)
