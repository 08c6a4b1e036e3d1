"""One example, with what all its conditions share: its clean passages, its gold answer and its substitute."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from interp.core.matching import Matcher
from interp.core.scoring.answers import gives
from interp.data.conditions import names, sound
from interp.data.conditions.context import Context, Ineligible
from interp.data.conditions.editing import edits_between
from interp.data.conditions.sound import SoundEdit, reasons
from interp.data.conditions.sound.given import is_junk
from interp.data.conditions.sound.texts import Texts
from interp.data.conditions.substitutes import Substitutes, is_editable
from interp.data.conditions.substitutes.checks import is_another_answer
from interp.data.conditions.support import best_spelt, can_be_looked_for
from interp.data.dataset import Dataset
from interp.data.records import Example, Passage
from interp.data.settings import ContextOptions


class Case:
    def __init__(self, example: Example, dataset: Dataset, settings: ContextOptions, substitutes: Substitutes) -> None:
        self.example = example
        self.dataset = dataset
        self.matcher = Matcher(example.answers)
        self.parts = example.answer_parts or (example.answers,)
        self._is_searchable = can_be_looked_for(example.answers)
        self.clean = [self.with_role(passage) for passage in example.passages]  # as ranked
        self.supporting = [index for index, passage in enumerate(self.clean) if self.is_held_by(passage)]
        self.wants_sound_edits = settings.edits == "sound"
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
        if self.sound_edit:
            return self.sound_edit.substitute
        given = self._edited_by_the_file
        if not given:
            example = self._without_junk
            if isinstance(self._sound_edit, str):  # the file's own still gives the other conditions their margins
                return example.substitute if is_another_answer(example.substitute or "", example.answers) else None
            return self._substitutes.choose(example)
        # The file has made the edit, so the substitute is the file's or whatever its edit put in.
        shared = min(len(given), len(self.clean))
        edits = edits_between(self.clean[:shared], given[:shared], self.matcher, None)
        put_in = Counter(
            edit.replacement for edit in edits if self.matcher.spans(edit.original) == [(0, len(edit.original))]
        )
        candidates = [self.example.substitute, *(put_in if len(put_in) == 1 else ())]
        return next((name for name in candidates if name and is_another_answer(name, self.example.answers)), None)

    @property
    def sound_edit(self) -> SoundEdit | None:
        """None if there is none, or if the edit is the published one or the file's own."""
        return self._sound_edit if isinstance(self._sound_edit, SoundEdit) else None

    def require_no_unsound_edit(self) -> None:
        if isinstance(self._sound_edit, str):
            raise Ineligible(self._sound_edit)

    @cached_property
    def _sound_edit(self) -> SoundEdit | str | None:
        """The edit, or the reason that there is none. None where none is to be made."""
        example = self.example
        is_ours_to_edit = is_editable(example) and not (example.is_raw or self._edited_by_the_file)
        if not (self.wants_sound_edits and is_ours_to_edit and self.supporting and self.gold):
            return None
        if self.matcher.occurs_in(example.question):
            return reasons.IN_THE_QUESTION
        try:
            texts = Texts(example.question, example.answers, self.clean)
            editor = sound.editor_for(texts, self.gold, self._substitutes.people_for(example))
            if not example.is_fact:  # its passage was written to state it
                sound.require_an_answer(editor)
            rng = self.rng("substitute")
            return sound.sound_edit(editor, self.gold, self._given_substitutes(), rng, only_given=example.is_fact)
        except Ineligible as reason:
            return str(reason)

    def _given_substitutes(self) -> Iterator[str]:
        if self.example.substitute:
            yield self.example.substitute
        if self.example.is_fact:
            yield from self._substitutes.of_its_relation(self.example, self.rng("substitute"))

    @property
    def _edited_by_the_file(self) -> Sequence[Passage] | None:
        return self.example.prepared.get(names.COUNTER_ALL) or self.example.prepared.get(names.COUNTER_MIX)

    @property
    def _without_junk(self) -> Example:
        example = self.example
        is_checked = self.wants_sound_edits and not example.is_raw
        if is_checked and example.substitute and is_junk(example.substitute, self.gold or ""):
            return replace(example, substitute=None)
        return example

    def with_role(self, passage: Passage) -> Passage:
        if passage.role in ("gold", "random"):
            return passage
        if not self._is_searchable:
            return replace(passage, role="unknown")
        return replace(passage, role="supporting" if passage.holds(self.matcher) else "distracting")

    def ordered(self, ranked: Sequence[Passage]) -> Sequence[Passage]:
        """In the order of `--order`."""
        return ranked[::-1] if self.is_reversed else ranked

    @property
    def is_reversed(self) -> bool:
        arranged_already = names.CLEAN in self.example.prepared
        return self._settings.order == "best-last" and not arranged_already

    def rng(self, purpose: str) -> random.Random:
        return random.Random(f"{self._settings.seed} {purpose} {self.example.id}")


@dataclass(frozen=True)
class SourceContext(Context):
    """The context that a condition's function is given. The built-in ones also read the data behind it."""

    case: Case = field(repr=False, compare=False, kw_only=True)
