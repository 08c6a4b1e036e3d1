"""What was read about one statement, and what follows from it. docs/evidence.md gives the reasons for the numbers."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

ENTAILED = "entailed"
CONTRADICTED = "contradicted"
ABSENT = "absent"  # the passages plainly lack it
UNCERTAIN = "uncertain"

LIKELY = 0.5
_SURE = 0.9
_VERY_SURE = 0.98
_NO_ENTAILMENT = 0.02
_SAME_SUBJECT = 0.3  # the least similarity
_NEAR_COPY = 0.8
_FEW_TERMS = 6
_MOSTLY_NEW = 0.5
_MUCH_COVERAGE = 0.4
_MANY_SHARED_TERMS = 4
_FEW_NEW_TERMS = 3


NOT_FOUND = "not-found"  # the other reason is CONTRADICTED


def needs_a_second_reading(entailment: float, contradiction: float, similarity: float) -> bool:
    """Whether its evidence seems to contradict a claim, or fails to confirm one that is almost a copy."""
    return contradiction >= LIKELY or (entailment < _SURE and similarity >= _NEAR_COPY)


@dataclass(frozen=True, slots=True)
class Check:
    claim: str = ""  # it is empty if the statement makes none
    declines: bool = False
    entailment: float = 0.0
    contradiction: float = 0.0  # by all of its evidence
    nearest_contradiction: float = 0.0  # by the nearest source alone, which is read only in doubt
    similarity: float = 0.0  # of the nearest source
    coverage: float = 0.0  # the share of its words' weight that the evidence has
    terms: int = 0
    new_terms: int = 0  # those that neither the passages nor the question have
    new_numbers: int = 0
    denied_fields: int = 0
    unknown_fields: int = 0
    is_of_a_record: bool = False
    evidence: str = ""
    sources: tuple[tuple[int, int, int], ...] = ()  # that carry it: the passage, and the span in its text
    wrong_markers: tuple[str, ...] = ()

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "Check":
        values = {field.name: row[field.name] for field in fields(cls)}
        values["sources"] = tuple(map(tuple, row["sources"]))
        values["wrong_markers"] = tuple(row["wrong_markers"])
        return cls(**values)

    def as_row(self) -> dict[str, Any]:
        return asdict(self) | {"finding": self.finding}

    @property
    def finding(self) -> str | None:
        if not self.claim:
            return None
        if self.entailment >= _SURE:
            return ENTAILED
        if self._is_contradicted:
            return CONTRADICTED
        if self.entailment < _NO_ENTAILMENT and self.new_terms >= _MOSTLY_NEW * self.terms:
            return ABSENT
        return UNCERTAIN

    @property
    def is_carried(self) -> bool:
        """A statement that sums up several sources is seldom entailed by a few, but has many of their words."""
        if self.finding != UNCERTAIN:
            return self.finding == ENTAILED
        # Two or three shared words may only be its topic.
        shares_enough = self.entailment >= _NO_ENTAILMENT or self.terms - self.new_terms >= _MANY_SHARED_TERMS
        has_its_words = self.coverage >= _MUCH_COVERAGE and shares_enough and not self.denied_fields
        return self.entailment >= LIKELY or has_its_words

    @property
    def _is_contradicted(self) -> bool:
        """The model takes any other subject for a contradiction, and a further step of a recipe too."""
        is_short = self.terms <= _FEW_TERMS
        if self.entailment >= LIKELY:
            return False
        if is_short and self.denied_fields:
            return True
        if self.similarity < _SAME_SUBJECT:
            return False
        if self.is_of_a_record and not is_short:  # its evidence is only some of the fields that it sums up
            return self.new_numbers > 0 and self.new_terms <= self.new_numbers + 1 and self.contradiction >= _SURE
        has_another_number = self.new_numbers > 0 and (
            self.new_terms <= _FEW_NEW_TERMS or self.nearest_contradiction >= LIKELY
        )
        return (
            min(self.contradiction, self.nearest_contradiction) >= _SURE
            or (is_short and self.contradiction >= _VERY_SURE)
            or (has_another_number and self.contradiction >= LIKELY)
        )
