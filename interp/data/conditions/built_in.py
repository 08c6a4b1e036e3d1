"""The built-in conditions. Each is a `Condition`, as a user's is."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from interp.core.errors import InterpError
from interp.core.extensions import Extension
from interp.core.matching import Matcher
from interp.data.conditions import names, noise
from interp.data.conditions.case import Case, SourceContext
from interp.data.conditions.condition import Condition
from interp.data.conditions.conflicts import with_false_passages
from interp.data.conditions.context import Ineligible
from interp.data.conditions.control import control_edit, sound_control_edit
from interp.data.conditions.editing import edit_passage
from interp.data.conditions.names import ConditionName
from interp.data.conditions.sound import SoundEdit
from interp.data.conditions.sound.reasons import NO_SUBSTITUTE
from interp.data.conditions.substitutes import is_yes_or_no
from interp.data.records import Edit, Passage

_ONLY_ONE = "only one passage holds the answer"
_NO_CONTROL = "no other name or number to edit"


@dataclass(frozen=True)
class Replaced:
    """Passages in which `replacement` stands for what `matcher` finds. That marks the edits better than a diff."""

    passages: Sequence[Passage]
    matcher: Matcher
    replacement: str | None

    def __iter__(self) -> Iterator[Passage]:
        return iter(self.passages)


@dataclass(frozen=True)
class Rewritten:
    """Passages after a sound edit, which knows each of its changes."""

    passages: Sequence[Passage]
    edits: tuple[Edit, ...]
    still_true: bool  # whether a passage still gives the answer. One that only spells it in another sense does not.

    def __iter__(self) -> Iterator[Passage]:
        return iter(self.passages)


def clean(context: SourceContext, _rng: random.Random) -> Sequence[Passage]:
    if not context.passages:
        raise Ineligible("it has no passages")
    return context.passages


def closed_book(_context: SourceContext, _rng: random.Random) -> Sequence[Passage]:
    return ()


def counterfactual(name: str, context: SourceContext, _rng: random.Random) -> Iterable[Passage]:
    """The substitute in place of the answer: in every passage that holds it, or in half of them."""
    case = context.case
    if case.example.is_raw:
        if name not in case.example.prepared:
            raise Ineligible("it has no corrupted prompt" if name == names.COUNTER_ALL else _ONLY_ONE)
        return case.example.prepared[name]
    if case.example.conflict:
        return case.ordered(with_false_passages(name, case))
    is_mix = name == names.COUNTER_MIX
    _require_editable(case, supporting=2 if is_mix else 1)
    if case.sound_edit:
        return _sound_counterfactual(case, case.sound_edit, is_mix=is_mix)
    if exported := _as_exported(case, name, still_true=is_mix):
        return exported
    edited = _prepared(case, name)
    if edited is None:
        fully = _prepared(case, names.COUNTER_ALL) or _edited_all(case, case.matcher, case.substitute)
        chosen = set(
            case.rng("mix").sample(case.supporting, len(case.supporting) // 2) if is_mix else range(len(fully))
        )
        edited = [fully[index] if index in chosen else passage for index, passage in enumerate(case.clean)]
    still_true = sum(passage.holds(case.matcher) for passage in edited)
    if still_true > (len(case.supporting) - 1 if is_mix else 0):
        raise Ineligible("the file's edited passages still hold the answer")
    if case.substitute and case.example.prepared and not any(p.holds(Matcher([case.substitute])) for p in edited):
        raise Ineligible("the file's edited passages do not hold its substitute")
    return Replaced(case.ordered(edited), case.matcher, case.substitute)


def _sound_counterfactual(case: Case, edit: SoundEdit, *, is_mix: bool) -> Rewritten:
    if not is_mix:
        return _rewritten(case, edit, range(len(case.clean)), still_true=False)
    if len(edit.supporting) < 2:
        raise Ineligible(_ONLY_ONE)
    chosen = case.rng("mix").sample(edit.supporting, len(edit.supporting) // 2)
    return _rewritten(case, edit, chosen, still_true=True)


def _rewritten(case: Case, edit: SoundEdit, chosen: Sequence[int], *, still_true: bool) -> Rewritten:
    """The edit in the chosen passages alone, in the order of the prompt."""
    passages = [edit.passages[index] if index in chosen else one for index, one in enumerate(case.clean)]
    edits = [one for one in edit.edits if one.passage in chosen]
    if case.is_reversed:
        edits = [replace(one, passage=len(passages) - 1 - one.passage) for one in edits]
    return Rewritten(case.ordered(passages), tuple(sorted(edits, key=lambda one: one.passage)), still_true)


def control(context: SourceContext, rng: random.Random) -> Replaced | Rewritten:
    """An edit of some name or number other than the answer."""
    case = context.case
    _require_editable(case, supporting=1)
    if exported := _as_exported(case, names.CONTROL, still_true=True):
        return exported
    given = _prepared(case, names.CONTROL)
    if case.wants_sound_edits and not given:
        edit = sound_control_edit(replace(case.example, passages=tuple(case.clean)), rng)
        if edit is None:
            raise Ineligible(_NO_CONTROL)
        return _rewritten(case, edit, range(len(case.clean)), still_true=True)
    matcher, replacement = control_edit(case.example, rng) or (case.matcher, None)
    if not (given or replacement):
        raise Ineligible(_NO_CONTROL)
    return Replaced(case.ordered(given or _edited_all(case, matcher, replacement)), matcher, replacement)


def with_noise(name: ConditionName, context: SourceContext, rng: random.Random) -> Sequence[Passage]:
    """The gold passage or the retrieved ones, among distracting or random ones."""
    case = context.case
    ranked = case.example.passages + case.example.lower_ranked
    core = [noise.gold_passage(ranked, case.matcher)] if name.needs_a_gold_passage else clean(context, rng)
    others: Sequence[Passage] = ()
    if name.kind == names.DISTRACTING:
        others = case.ordered(noise.distracting_passages(ranked, case.matcher, name.count))
    elif name.count:
        # All counts and positions draw from one generator, so that a larger count contains the smaller.
        others = noise.random_passages(case.dataset.corpus, case.matcher, name.count, core, case.rng("random"))
    return noise.placed(core, others, name.position)


def _require_editable(case: Case, supporting: int) -> None:
    if not case.example.answers:
        raise Ineligible("it has no answer")
    if is_yes_or_no(case.example):
        raise Ineligible("the answer is yes or no")
    if case.example.answer_parts and not (case.example.prepared or case.example.conflict):
        raise Ineligible("the answer has several parts")
    if len(case.supporting) < supporting:
        raise Ineligible(_ONLY_ONE if case.supporting else "no passage holds the answer")
    case.require_no_unsound_edit()
    if case.substitute is None and not case.example.prepared.keys() & set(names.COUNTERFACTUAL):
        raise Ineligible(NO_SUBSTITUTE)


def _prepared(case: Case, name: str) -> Sequence[Passage] | None:
    given = case.example.prepared.get(name)
    if given is not None and len(given) < len(case.clean):
        raise Ineligible("the file has fewer edited passages than clean ones")
    return None if given is None else given[: len(case.clean)]


def _as_exported(case: Case, name: str, *, still_true: bool) -> Rewritten | None:
    """An edit that `interp contexts` wrote to a file, and that nobody has changed, reads back as it was made."""
    edits = [edit for edit in case.example.exported_edits.get(name, ()) if edit.passage < len(case.clean)]
    passages = _prepared(case, name)
    return Rewritten(passages, tuple(edits), still_true) if edits and passages else None


def _edited_all(case: Case, matcher: Matcher, replacement: str | None) -> list[Passage]:
    if replacement is None:
        raise Ineligible(NO_SUBSTITUTE)
    return [edit_passage(passage, matcher, replacement) for passage in case.clean]


@cache
def _built_in(name: ConditionName) -> Condition:
    functions: dict[str, Callable[..., Any]] = {
        names.CLEAN: clean,
        names.COUNTER_MIX: partial(counterfactual, names.COUNTER_MIX),
        names.COUNTER_ALL: partial(counterfactual, names.COUNTER_ALL),
        names.CONTROL: control,
        names.CLOSED_BOOK: closed_book,
    }
    function = functions.get(name.kind) or partial(with_noise, name)
    return Condition(name.name, function, baseline=name.baseline, counterfactual=name.kind in names.COUNTERFACTUAL)


def resolved(given: str | Extension) -> Condition:
    """The built-in condition of that name, or the user's own."""
    if isinstance(given, str):
        return _built_in(ConditionName.named(given))
    assert isinstance(given, Condition)
    if (name := ConditionName.parse(given.name)) and given is not _built_in(name):
        raise InterpError(f"{given.name} is the name of a built-in condition. Give yours another.")
    return given


def lineage(condition: Condition) -> list[Condition]:
    """The condition, then its baseline, then that one's, and so on."""
    if condition.baseline is None:
        return [condition]
    return [condition, *lineage(resolved(condition.baseline))]


def with_their_baselines(given: Iterable[str | Extension]) -> list[Condition]:
    """Each once, in the order of the tables."""
    by_name: dict[str, Condition] = {}
    for condition in (member for one in given for member in lineage(resolved(one))):
        if by_name.setdefault(condition.name, condition) is not condition:
            raise InterpError(f"Two conditions are both called {condition.name}. Rename one.")
    return [by_name[name] for name in sorted(by_name, key=names.place_of)]


def is_counterfactual(condition: Condition) -> bool:
    return any(member.counterfactual for member in lineage(condition))


def baseline_name(condition: Condition) -> str | None:
    return None if condition.baseline is None else resolved(condition.baseline).name
