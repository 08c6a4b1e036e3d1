"""Reading back the rows that `interp contexts --json` wrote, with a person's corrections."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from interp.data.records import Example, Passage
from interp.errors import InterpError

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
    for name in _COUNTERFACTUAL:
        if name in rows and substitute:
            prepared[name] = _rewritten(rows[name], substitute) or prepared[name]
    undone = (_rewritten(row, None) for row in rows.values() if row.edits)
    clean = prepared.get("clean") or next(filter(None, undone), None)
    if clean is None and "clean" not in prepared:
        raise InterpError(
            f"{first.where}: example {first.example.id} has no clean row to compare with. "
            "Write the file again with clean among the conditions."
        )
    prepared["clean"] = clean or ()
    return replace(first.example, passages=clean or (), substitute=substitute, prepared=prepared)


def _corrected_substitute(rows: dict[str, ContextRow]) -> str | None:
    """The substitute that differs from the one that was written, in whichever row it was corrected."""
    written = {
        str(edit.get("replacement"))
        for name in _COUNTERFACTUAL
        if name in rows and isinstance(rows[name].edits, list)
        for edit in rows[name].edits
        if isinstance(edit, dict)
    }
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
    try:
        for edit in sorted(row.edits, key=lambda edit: -int(edit["start"])):
            passage, start, end = passages[int(edit["passage"])], int(edit["start"]), int(edit["end"])
            text = passage[edit["field"]]
            if text[start:end] != edit["replacement"] or text[end : end + 1].isalnum():
                return None
            if substitute and text[start:].startswith(substitute) and len(substitute) > end - start:
                return None
            passage[edit["field"]] = text[:start] + (substitute or edit["original"]) + text[end:]
    except (KeyError, IndexError, TypeError, ValueError):
        return None
    return tuple(Passage(**passage) for passage in passages)
