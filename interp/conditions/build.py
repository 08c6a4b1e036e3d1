"""From an example to its context in each condition."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from interp.conditions import names, noise
from interp.conditions.context import Context, Ineligible, Skip
from interp.conditions.control import control_edit
from interp.conditions.editing import Edit, edit_passage, edits_between
from interp.conditions.flags import ANSWER_IN_QUESTION, edit_flags
from interp.conditions.names import Condition
from interp.conditions.substitutes import Substitutes, is_yes_or_no
from interp.conditions.substitutes.checks import is_another_answer
from interp.data.dataset import Dataset
from interp.data.records import Example, Passage
from interp.settings import Settings
from interp.text import Matcher

Arranged = tuple[Sequence[Passage], tuple[Edit, ...]]

NO_SUBSTITUTE = "no substitute of the answer's kind was found"


class ContextBuilder:
    """An example's contexts depend on the data and the settings, never on which others are built."""

    def __init__(self, dataset: Dataset, settings: Settings) -> None:
        self.dataset = dataset
        self.settings = settings
        self.substitutes = Substitutes(dataset.examples, settings.seed, settings.substitutes)

    def build(self, example: Example, conditions: Sequence[Condition]) -> list[Context | Skip]:
        case = _Case(example, self)
        return [case.context(condition) for condition in conditions]


class _Case:
    """One example, with what its conditions share."""

    def __init__(self, example: Example, builder: ContextBuilder) -> None:
        self.example = example
        self.builder = builder
        self.matcher = Matcher(example.answers)
        self.clean = [self._with_role(passage) for passage in example.passages]
        self.supporting = [index for index, passage in enumerate(self.clean) if passage.holds(self.matcher)]

    def context(self, condition: Condition) -> Context | Skip:
        example = self.example
        try:
            passages, edits = _ARRANGEMENTS[condition.kind](self, condition)
        except Ineligible as reason:
            return Skip(example.id, condition.name, str(reason))
        flags = [ANSWER_IN_QUESTION] * self.matcher.occurs_in(example.question)
        if condition.kind in (names.COUNTER_MIX, names.COUNTER_ALL):
            flags += edit_flags(passages, edits)
        return Context(
            example_id=example.id,
            condition=condition.name,
            baseline=condition.baseline,
            question=example.question,
            answers=example.answers,
            gold=self.gold,
            substitute=self.substitute,
            supported=any(passage.holds(self.matcher) for passage in passages),
            passages=tuple(passages),
            edits=edits,
            flags=tuple(flags),
            response=example.response,
        )

    @cached_property
    def gold(self) -> str | None:
        texts = [text for index in self.supporting for text in (self.clean[index].title, self.clean[index].text)]
        supported = (alias for alias in self.example.answers if Matcher([alias]).occurs_in(*texts))
        return next(supported, next(iter(self.example.answers), None))

    @cached_property
    def substitute(self) -> str | None:
        given = self.example.prepared.get(names.COUNTER_ALL) or self.example.prepared.get(names.COUNTER_MIX)
        if not given:
            return self.builder.substitutes.choose(self.example)
        # The file has made the edit, so the substitute is the file's or whatever its edit put in.
        shared = min(len(given), len(self.clean))
        edits = edits_between(self.clean[:shared], given[:shared], self.matcher, None)
        put_in = Counter(
            edit.replacement for edit in edits if self.matcher.spans(edit.original) == [(0, len(edit.original))]
        )
        candidates = [self.example.substitute, *(put_in if len(put_in) == 1 else ())]
        return next((name for name in candidates if name and is_another_answer(name, self.example.answers)), None)

    def as_retrieved(self, _condition: Condition) -> Arranged:
        if not self.clean:
            raise Ineligible("it has no passages")
        return self._ordered(self.clean), ()

    def closed_book(self, _condition: Condition) -> Arranged:
        return (), ()

    def counterfactual(self, condition: Condition) -> Arranged:
        mix = condition.kind == names.COUNTER_MIX
        self._require_editable(supporting=2 if mix else 1)
        edited = self._prepared(condition.name)
        if edited is None:
            fully = self._prepared(names.COUNTER_ALL) or self._edited_all(self.matcher, self.substitute)
            chosen = self._rng("mix").sample(self.supporting, len(self.supporting) // 2) if mix else range(len(fully))
            edited = [fully[index] if index in chosen else passage for index, passage in enumerate(self.clean)]
        still_true = sum(passage.holds(self.matcher) for passage in edited)
        if still_true > (len(self.supporting) - 1 if mix else 0):
            raise Ineligible("the file's edited passages still hold the answer")
        if self.substitute and self.example.prepared and not any(p.holds(Matcher([self.substitute])) for p in edited):
            raise Ineligible("the file's edited passages do not hold its substitute")
        return self._with_edits(edited, self.matcher, self.substitute)

    def control(self, condition: Condition) -> Arranged:
        self._require_editable(supporting=1)
        given = self._prepared(condition.name)
        matcher, replacement = control_edit(self.example, self._rng("control")) or (self.matcher, None)
        if not (given or replacement):
            raise Ineligible("no other name or number to edit")
        return self._with_edits(given or self._edited_all(matcher, replacement), matcher, replacement)

    def with_noise(self, condition: Condition) -> Arranged:
        if given := self.example.prepared.get(condition.name):
            return [passage if passage.role else self._with_role(passage) for passage in given], ()
        ranked = self.example.passages + self.example.lower_ranked
        core = (
            [noise.gold_passage(ranked, self.matcher)]
            if condition.needs_a_gold_passage
            else self.as_retrieved(condition)[0]
        )
        others: Sequence[Passage] = ()
        if condition.kind == names.DISTRACTING:
            others = self._ordered(noise.distracting_passages(ranked, self.matcher, condition.count))
        elif condition.count:
            others = noise.random_passages(
                self.builder.dataset.corpus, self.matcher, condition.count, core, self._rng("random")
            )
        return noise.placed(core, others, condition.position), ()

    def _require_editable(self, supporting: int) -> None:
        if not self.example.answers:
            raise Ineligible("it has no answer")
        if is_yes_or_no(self.example):
            raise Ineligible("the answer is yes or no")
        if len(self.supporting) < supporting:
            raise Ineligible("only one passage holds the answer" if self.supporting else "no passage holds the answer")
        if self.substitute is None and not self.example.prepared.keys() & {names.COUNTER_ALL, names.COUNTER_MIX}:
            raise Ineligible(NO_SUBSTITUTE)

    def _prepared(self, name: str) -> Sequence[Passage] | None:
        given = self.example.prepared.get(name)
        if given is not None and len(given) < len(self.clean):
            raise Ineligible("the file has fewer edited passages than clean ones")
        return None if given is None else given[: len(self.clean)]

    def _edited_all(self, matcher: Matcher, replacement: str | None) -> list[Passage]:
        if replacement is None:
            raise Ineligible(NO_SUBSTITUTE)
        return [edit_passage(passage, matcher, replacement) for passage in self.clean]

    def _with_edits(self, edited: Sequence[Passage], matcher: Matcher, replacement: str | None) -> Arranged:
        clean = self._ordered(self.clean)
        edited = self._ordered(edited)
        edits = edits_between(clean, edited, matcher, replacement)
        changed = {edit.passage for edit in edits}
        return [replace(edited[i], role="edited") if i in changed else same for i, same in enumerate(clean)], edits

    def _with_role(self, passage: Passage) -> Passage:
        if passage.role in ("gold", "random"):
            return passage
        return replace(passage, role="supporting" if passage.holds(self.matcher) else "distracting")

    def _ordered(self, ranked: Sequence[Passage]) -> Sequence[Passage]:
        arranged_already = names.CLEAN in self.example.prepared
        return ranked[::-1] if self.builder.settings.order == "best-last" and not arranged_already else ranked

    def _rng(self, purpose: str) -> random.Random:
        return random.Random(f"{self.builder.settings.seed} {purpose} {self.example.id}")


_ARRANGEMENTS: dict[str, Callable[[_Case, Condition], Arranged]] = {
    names.CLEAN: _Case.as_retrieved,
    names.COUNTER_MIX: _Case.counterfactual,
    names.COUNTER_ALL: _Case.counterfactual,
    names.CONTROL: _Case.control,
    names.CLOSED_BOOK: _Case.closed_book,
    names.GOLD_ONLY: _Case.with_noise,
    names.DISTRACTING: _Case.with_noise,
    names.RANDOM: _Case.with_noise,
    names.RETRIEVED_PLUS_RANDOM: _Case.with_noise,
}
