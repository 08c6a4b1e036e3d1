"""From an example to its context in each condition."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from interp.core.errors import InterpError
from interp.core.extensions import blaming
from interp.data.conditions import names
from interp.data.conditions.built_in import Replaced, Rewritten, baseline_name, is_counterfactual, resolved
from interp.data.conditions.case import Case, SourceContext
from interp.data.conditions.condition import Condition
from interp.data.conditions.context import Context, Ineligible, Skip
from interp.data.conditions.editing import edits_between
from interp.data.conditions.flags import flags_of
from interp.data.conditions.names import ConditionName
from interp.data.conditions.substitutes import Substitutes
from interp.data.conditions.support import is_supported
from interp.data.dataset import Dataset
from interp.data.records import Edit, Example, Passage
from interp.data.settings import ContextOptions

# These read a file's own passages themselves, since they check them against the clean ones.
_CHECKING_THE_FILE = (names.CLEAN, *names.COUNTERFACTUAL, names.CONTROL, names.CLOSED_BOOK)


class ContextBuilder:
    """An example's contexts depend on the data and the settings, never on which others are built."""

    def __init__(self, dataset: Dataset, settings: ContextOptions) -> None:
        self._dataset = dataset
        self._settings = settings
        self._substitutes = Substitutes(dataset.examples, settings.seed, settings.substitutes)

    def build(self, example: Example, conditions: Sequence[Condition]) -> list[Context | Skip]:
        contexts = _Contexts(Case(example, self._dataset, self._settings, self._substitutes))
        return [contexts.under(condition) for condition in conditions]


class _Contexts:
    """The contexts of one example. Each is built once, however many others start from it."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self._built: dict[str, Context | Skip] = {}

    def under(self, condition: Condition) -> Context | Skip:
        if condition.name not in self._built:
            self._built[condition.name] = self._build(condition)
        return self._built[condition.name]

    def _build(self, condition: Condition) -> Context | Skip:
        case = self._case
        start = self._start_of(condition)
        if self._stands_alone(condition):
            condition = replace(condition, baseline=None)
        given = None if condition.name in _CHECKING_THE_FILE else case.example.prepared.get(condition.name)
        if given:
            passages = [passage if passage.role else case.with_role(passage) for passage in given]
            return self._marked(condition, start, passages)
        if isinstance(start, Skip):
            return replace(start, condition=condition.name)
        with blaming(f"On example {case.example.id}, the condition {condition.name}"):
            try:
                returned = condition.function(SourceContext(**vars(start), case=case), case.rng(condition.name))
                passages = [self._with_role(passage) for passage in _as_passages(condition, returned)]
            except Ineligible as reason:
                return Skip(case.example.id, condition.name, str(reason) or "the condition does not apply")
        if isinstance(returned, Rewritten):
            return replace(self._context(condition, passages, returned.edits), supported=returned.still_true)
        return self._marked(condition, start, passages, returned if isinstance(returned, Replaced) else None)

    def _stands_alone(self, condition: Condition) -> bool:
        """A file may have false passages and no clean ones at all. Its `counter-all` is then paired with nothing."""
        case = self._case
        is_false = condition.name == names.COUNTER_ALL and case.example.conflict is not None
        return is_false and not case.dataset.has_clean_passages

    def _start_of(self, condition: Condition) -> Context | Skip:
        """The context that its function is given."""
        case = self._case
        if condition.baseline is not None and baseline_name(condition) != names.CLEAN:
            return self.under(resolved(condition.baseline))
        if not (case.clean or ConditionName.parse(condition.name)):  # a built-in one may need no passages
            return self.under(resolved(names.CLEAN))
        return self._context(resolved(names.CLEAN), case.ordered(case.clean), ())

    def _with_role(self, passage: Passage) -> Passage:
        """The roles that follow from the text are given anew, since the text may have changed."""
        follows_from_the_text = passage.role in ("", "supporting", "distracting", "unknown")
        return self._case.with_role(passage) if follows_from_the_text else passage

    def _marked(
        self, condition: Condition, start: Context | Skip, passages: list[Passage], replaced: Replaced | None = None
    ) -> Context:
        """The context of these passages, with the edits that lead to them from the baseline's."""
        if isinstance(start, Skip) or condition.baseline is None:
            return self._context(condition, passages, ())
        if replaced:
            edits = edits_between(start.passages, passages, replaced.matcher, replaced.replacement)
        elif _keeps_places(start.passages, passages):
            edits = edits_between(start.passages, passages, self._case.matcher, self._case.substitute)
        else:
            return self._context(condition, passages, ())
        changed = {edit.passage for edit in edits}
        unchanged = start.passages if replaced else passages
        marked = [replace(passages[i], role="edited") if i in changed else same for i, same in enumerate(unchanged)]
        return self._context(condition, marked, edits)

    def _context(self, condition: Condition, passages: Sequence[Passage], edits: tuple[Edit, ...]) -> Context:
        case = self._case
        example = case.example
        return Context(
            example_id=example.id,
            condition=condition.name,
            baseline=baseline_name(condition),
            question=example.question,
            answers=example.answers,
            gold=case.gold,
            substitute=case.substitute,
            supported=is_supported(passages, case.parts),
            passages=tuple(passages),
            edits=edits,
            flags=flags_of(case, passages, edits, is_counterfactual=is_counterfactual(condition)),
            response=example.response,
            answer_parts=example.answer_parts,
            false_answers=case.false_answers,
            log_columns=example.log_columns,
            substitute_aliases=case.sound_edit.counterparts if case.sound_edit else example.substitute_aliases,
            history=example.history,
        )


def _keeps_places(before: Sequence[Passage], after: Sequence[Passage]) -> bool:
    """Whether every passage is either the one that stood there, or new. If so, the new ones are edits."""
    old = [(passage.title, passage.text) for passage in before]
    new = [(passage.title, passage.text) for passage in after]
    known = set(old)
    return len(old) == len(new) and all(now == was or now not in known for was, now in zip(old, new, strict=True))


def _as_passages(condition: Condition, returned: Any) -> list[Passage]:
    if isinstance(returned, str | Mapping | set | frozenset) or not isinstance(returned, Iterable):
        raise InterpError(
            f"The condition {condition.name} returned a {type(returned).__name__}. Return a list of passages, "
            "or raise interp.Ineligible to leave the example out."
        )
    passages = []
    for item in returned:
        if isinstance(item, str):
            item = Passage("", item)
        elif isinstance(item, Mapping) and {"text"} <= item.keys() <= {"title", "text", "role"}:
            item = Passage(item.get("title", ""), item["text"], item.get("role", ""))
        parts = (item.title, item.text, item.role) if isinstance(item, Passage) else (None,)
        if not all(isinstance(part, str) for part in parts):
            raise InterpError(
                f"The condition {condition.name} returned {item!r:.80} as a passage. "
                "Return a Passage, a text, or a dict with 'text' and perhaps 'title'."
            )
        passages.append(item)
    return passages
