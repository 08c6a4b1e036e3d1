"""One example, with what all its conditions share: its clean passages, its gold answer and its substitute."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from interp.conditions import names
from interp.conditions.context import Context
from interp.conditions.editing import edits_between
from interp.conditions.substitutes import Substitutes
from interp.conditions.substitutes.checks import is_another_answer
from interp.conditions.support import best_spelt, can_be_looked_for
from interp.data.dataset import Dataset
from interp.data.records import Example, Passage
from interp.matching import Matcher
from interp.metrics.answers import gives
from interp.settings import Settings


class Case:
    def __init__(self, example: Example, dataset: Dataset, settings: Settings, substitutes: Substitutes) -> None:
        self.example = example
        self.dataset = dataset
        self.matcher = Matcher(example.answers)
        self.parts = example.answer_parts or (example.answers,)
        self._is_searchable = can_be_looked_for(example.answers)
        self.clean = [self.with_role(passage) for passage in example.passages]  # as ranked
        self.supporting = [index for index, passage in enumerate(self.clean) if self.is_held_by(passage)]
        self._settings = settings
        self._substitutes = substitutes

    def is_held_by(self, passage: Passage) -> bool:
        return self._is_searchable and passage.holds(self.matcher)

    @cached_property
    def gold(self) -> str | None:
        if not self.example.answers:
            return None
        supporting = [self.clean[index] for index in self.supporting]
        return " and ".join(best_spelt(aliases, supporting) or aliases[0] for aliases in self.parts)

    @cached_property
    def false_answers(self) -> tuple[str, ...] | None:
        """Those of a file with its own false passages, without any that would be scored as right."""
        if not self.example.conflict:
            return None
        given = self.example.conflict.answers
        return tuple(answer for answer in given if not all(gives(answer, aliases) for aliases in self.parts))

    @cached_property
    def substitute(self) -> str | None:
        if self.example.conflict:
            false = self.false_answers or ()
            return best_spelt(false, self.example.conflict.passages) or next(iter(false), None)
        given = self.example.prepared.get(names.COUNTER_ALL) or self.example.prepared.get(names.COUNTER_MIX)
        if not given:
            return self._substitutes.choose(self.example)
        # The file has made the edit, so the substitute is the file's or whatever its edit put in.
        shared = min(len(given), len(self.clean))
        edits = edits_between(self.clean[:shared], given[:shared], self.matcher, None)
        put_in = Counter(
            edit.replacement for edit in edits if self.matcher.spans(edit.original) == [(0, len(edit.original))]
        )
        candidates = [self.example.substitute, *(put_in if len(put_in) == 1 else ())]
        return next((name for name in candidates if name and is_another_answer(name, self.example.answers)), None)

    def with_role(self, passage: Passage) -> Passage:
        if passage.role in ("gold", "random"):
            return passage
        if not self._is_searchable:
            return replace(passage, role="unknown")
        return replace(passage, role="supporting" if passage.holds(self.matcher) else "distracting")

    def ordered(self, ranked: Sequence[Passage]) -> Sequence[Passage]:
        """In the order of `--order`."""
        arranged_already = names.CLEAN in self.example.prepared
        return ranked[::-1] if self._settings.order == "best-last" and not arranged_already else ranked

    def rng(self, purpose: str) -> random.Random:
        return random.Random(f"{self._settings.seed} {purpose} {self.example.id}")


@dataclass(frozen=True)
class SourceContext(Context):
    """The context that a condition's function is given. The built-in ones also read the data behind it."""

    case: Case = field(repr=False, compare=False, kw_only=True)
