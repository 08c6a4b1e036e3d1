"""Reading back the rows that `interp contexts --json` wrote, with a person's corrections."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from interp.core.errors import InterpError
from interp.core.matching import Matcher
from interp.data.records import Edit, Example, Passage

_COUNTERFACTUAL = ("counter-mix", "counter-all")


@dataclass(frozen=True)
class ContextRow:
    where: str
    condition: str
    example: Example
    edits: Any  # as written: a person who changes the text does not update them


def merge_context_rows(rows: list[ContextRow]) -> Iterator[Example]:
    by_example: dict[str, dict[str, ContextRow]] = {}
    for row in rows:
        if by_example.setdefault(row.example.id, {}).setdefault(row.condition, row) is not row:
            raise InterpError(f"{row.where}: a second {row.condition} row for example {row.example.id}. Keep one.")
    return map(_merged, by_example.values())


def _merged(rows: dict[str, ContextRow]) -> Example:
    first = next(iter(rows.values()))
    for row in rows.values():
        if (row.example.question, row.example.answers) != (first.example.question, first.example.answers):
            raise InterpError(
                f"{row.where}: the question or its answers differ from those in {first.where}. "
                "Make the same correction in every row of the example."
            )
    substitute = _corrected_substitute(rows)
    prepared = {name: row.example.passages for name, row in rows.items()}
    exported = {} if first.example.conflict else _exported_edits(rows)
    counterfactual = [name for name in _COUNTERFACTUAL if name in rows]
    aliases = next((rows[name].example.substitute_aliases for name in counterfactual), ())
    is_ours = not first.example.conflict and _only_put_in_a_substitute(rows, Matcher(first.example.answers))
    if substitute and substitute not in _written_substitutes(rows):
        is_only_correction = bool(aliases) and all(name in exported for name in counterfactual)
        aliases = ()
        for name in counterfactual:
            exported.pop(name, None)
            if is_only_correction:  # of a sound edit, so the clean passages are edited anew, with every check
                del prepared[name]
            elif is_ours:
                prepared[name] = _rewritten(rows[name], substitute) or prepared[name]
    undone = (_rewritten(row, None) for row in rows.values() if row.edits)
    clean = prepared.get("clean") or next(filter(None, undone), None)
    if clean is None and "clean" not in prepared and not first.example.conflict:
        raise InterpError(
            f"{first.where}: example {first.example.id} has no clean row to compare with. "
            "Write the file again with clean among the conditions."
        )
    prepared["clean"] = clean or ()
    return replace(
        first.example,
        passages=clean or (),
        substitute=substitute,
        prepared=prepared,
        exported_edits=exported,
        substitute_aliases=aliases,
    )


def _exported_edits(rows: dict[str, ContextRow]) -> dict[str, tuple[Edit, ...]]:
    """The edits of each row whose passages are still just what those edits make of the clean ones."""
    clean = rows["clean"].example.passages if "clean" in rows else None
    exported = {}
    for name, row in rows.items():
        undone = _rewritten(row, None) if row.edits else None
        if undone and _texts(undone) == _texts(clean or undone):
            exported[name] = tuple(map(_edit, row.edits))
    return exported


def _texts(passages: tuple[Passage, ...]) -> list[tuple[str, str]]:
    return [(passage.title, passage.text) for passage in passages]


def _edit(cell: Any) -> Edit:
    start = int(cell["start"])
    return Edit(int(cell["passage"]), cell["field"], start, int(cell["end"]), cell["original"], cell["replacement"])


def _written_substitutes(rows: dict[str, ContextRow]) -> set[str]:
    """What the edits put in. A sound edit may put in only a part of its substitute: the number of `630 metres`."""
    written = _in_edits(rows, "replacement")
    for row in rows.values():
        written.update(row.example.substitute_aliases)
    return written


def _only_put_in_a_substitute(rows: dict[str, ContextRow], answer: Matcher) -> bool:
    """Passages that a person had edited may differ in more than that, and stay as they are."""
    were_mentions = all(answer.spans(text) == [(0, len(text))] for text in _in_edits(rows, "original"))
    return were_mentions and len(_in_edits(rows, "replacement")) == 1


def _in_edits(rows: dict[str, ContextRow], key: str) -> set[str]:
    return {
        str(edit.get(key))
        for name in _COUNTERFACTUAL
        if name in rows and isinstance(rows[name].edits, list)
        for edit in rows[name].edits
        if isinstance(edit, dict)
    }


def _corrected_substitute(rows: dict[str, ContextRow]) -> str | None:
    """The substitute that differs from the one that was written, in whichever row it was corrected."""
    written = _written_substitutes(rows)
    given = {row.example.substitute: row.where for row in rows.values() if row.example.substitute}
    corrected = [substitute for substitute in given if substitute not in written] or list(given)
    if len(corrected) > 1:
        raise InterpError(
            f"{given[corrected[1]]}: the substitute {corrected[1]!r} differs from {corrected[0]!r} in "
            f"{given[corrected[0]]}. Give the example one substitute."
        )
    return corrected[0] if corrected else None


def _rewritten(row: ContextRow, substitute: str | None) -> tuple[Passage, ...] | None:
    """The passages with `substitute` at each edit, or else the original words. None if they were retyped."""
    passages = [{"title": p.title, "text": p.text, "role": p.role} for p in row.example.passages]
    by_place: dict[tuple[int, str], list[Any]] = defaultdict(list)
    try:
        for edit in sorted(row.edits, key=lambda edit: int(edit["start"])):
            by_place[int(edit["passage"]), edit["field"]].append(edit)
        for (index, field), edits in by_place.items():
            passages[index][field] = _rewritten_text(passages[index][field], edits, substitute)
    except (KeyError, IndexError, TypeError, ValueError):
        return None
    return tuple(Passage(**passage) for passage in passages)


def _rewritten_text(text: str, edits: list[Any], substitute: str | None) -> str:
    pieces = []
    position = 0
    for edit in edits:
        start = int(edit["start"])
        end = int(edit["end"])
        has_grown = substitute and text.startswith(substitute, start) and len(substitute) > end - start
        if text[start:end] != edit["replacement"] or has_grown:
            raise ValueError("the text was retyped")
        pieces += [text[position:start], substitute or edit["original"]]
        position = end
    return "".join([*pieces, text[position:]])
