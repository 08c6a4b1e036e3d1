"""`counter-all` and `counter-mix` from the false passages that a file brings. Their text is never changed."""

from collections.abc import Sequence
from dataclasses import replace

from interp.data.conditions import names
from interp.data.conditions.case import Case
from interp.data.conditions.context import Ineligible
from interp.data.records import Passage


def with_false_passages(name: str, case: Case) -> Sequence[Passage]:
    """As ranked. Each false passage has the role "edited"."""
    example = case.example
    assert example.conflict
    if names.CLEAN in example.prepared:  # `interp contexts` wrote the file
        if name not in example.prepared:
            raise Ineligible(f"the file has no {name} row for it")
        return example.prepared[name]
    if not example.conflict.passages:
        raise Ineligible("the file has no false passage for it")
    if case.dataset.has_clean_passages and not case.clean:
        raise Ineligible("it has no clean passages to compare with")
    if example.conflict.answers and not case.false_answers:
        raise Ineligible("the file's false answer is an accepted one")
    if in_place := example.prepared.get(names.COUNTER_ALL):
        return _in_their_places(name, case, in_place)
    false = [replace(passage, role="edited") for passage in example.conflict.passages]
    if name == names.COUNTER_MIX:
        return _beside_the_true_ones(case, false)
    others = [passage for passage in case.clean if not _is_true(passage)]
    return [*false, *others][: case.dataset.top_k]


def _is_true(passage: Passage) -> bool:
    return passage.role in ("gold", "supporting")


def _in_their_places(name: str, case: Case, edited: Sequence[Passage]) -> list[Passage]:
    changed = [index for index, passage in enumerate(case.clean) if edited[index].text != passage.text]
    if not changed:
        raise Ineligible("the file's false passages lie below the top k")
    if name == names.COUNTER_MIX:
        if len(changed) < 2:
            raise Ineligible("only one passage holds the answer")
        changed = case.rng("mix").sample(changed, len(changed) // 2)
    passages = list(case.clean)
    for index in changed:
        passages[index] = replace(edited[index], role="edited")
    return passages


def _beside_the_true_ones(case: Case, false: list[Passage]) -> list[Passage]:
    """The true passages, the false ones, then the rest. Where the top k cannot hold all, each side gets half."""
    room = case.dataset.top_k
    true = [passage for passage in case.clean if _is_true(passage)]
    if not true or room < 2:
        raise Ineligible("no true passage stands beside the false ones")
    shown = false[: max(room - len(case.clean), room // 2)]
    others = [passage for passage in case.clean if not _is_true(passage)]
    return [*true[: room - len(shown)], *shown, *others][:room]
