"""What the editors of names, nouns, dates and quantities have in common."""

import random
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from interp.data.conditions.sound.texts import Change, Place, Texts


class Unsuitable(Exception):
    """This substitute would make an unsound edit, though another may not. Its message is one of the `reasons`."""


@dataclass(frozen=True)
class Draft:
    """The changes that one substitute takes, and what each accepted answer becomes."""

    changes: list[Change]
    counterparts: Mapping[str, str]
    substitute: str  # as the passages now spell it


class Editor(ABC):
    """Rewrites the passages for one sort of answer. Making one raises `Ineligible` if no substitute could do.

    Attributes:
        mentions: The places that really mean the answer. Any other that spells it is left alone.
    """

    mentions: list[Place]

    def __init__(self, texts: Texts, gold: Place) -> None:
        """`gold` is a mention of the answer that probes read."""
        self.texts = texts
        self.gold = gold

    @property
    def supporting(self) -> set[int]:
        return {mention.passage for mention in self.mentions}

    @abstractmethod
    def candidates(self, rng: random.Random) -> Iterator[str]:
        """Substitutes of the answer's kind, best first."""

    def fitted(self, substitute: str) -> str:
        """A file's substitute as it must be written here. Raises `Unsuitable` if it is not of the answer's kind."""
        return substitute

    @abstractmethod
    def draft(self, substitute: str, rng: random.Random) -> Draft:
        """Raises `Unsuitable` if this substitute does not fit."""


def keeps_order(old: float, new: float, others: list[float]) -> bool:
    """Whether `new` stands to each of the others as `old` did: below it, equal to it, or above it."""
    return all((old < other, old > other) == (new < other, new > other) for other in others)


def capitalised_like(model: str, text: str) -> str:
    return text[:1].upper() + text[1:] if model[:1].isupper() else text
