"""The one table of field names. Names match in any case and spacing; a dot goes into a nested object."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from interp.data.cells import plain, unpacked
from interp.errors import InterpError, unknown_name

# The first name that a record has is the one read.
QUESTION_FIELDS: dict[str, tuple[str, ...]] = {
    "id": ("example_id", "id", "question_id", "query_id", "qid"),
    "question": ("question", "query", "user_input", "question_text", "questions"),
    "answers": (
        "answers.text", "answers", "golden_answers", "gold_answers", "possible_answers", "ground_truths",
        "ground_truth", "gt_answer", "gold_answer", "correct_answer", "answer.value", "answer", "reference",
    ),
    "aliases": ("answer.aliases", "answer_aliases", "aliases"),
    "passages": (
        "ctxs", "passages", "contexts", "retrieved_contexts", "retrieved_context", "documents", "docs",
        "paragraphs", "metadata.context", "context", "passage", "document", "text",
    ),
    "title": ("title",),
    "gold_titles": ("supporting_facts", "metadata.supporting_facts"),
    "substitute": ("substitute", "wrong_answer", "counterfactual_answer"),
    "edited_passages": ("edited_passages", "edited_ctxs", "counterfactual_passages", "edited_context"),
    "response": ("response", "generated_answer", "answer"),  # in RAGAS, `answer` beside `ground_truth`
    "condition": ("condition",),
    "edits": ("edits",),
}  # fmt: skip

# For a detector, which needs no gold answer.
RESPONSE_FIELDS = {name: QUESTION_FIELDS[name] for name in ("id", "question", "passages", "title", "response")} | {
    "label": ("label", "labels", "hallucinated", "is_hallucinated", "hallucination", "hallucination_label")
}
NESTING_FIELDS = ("source", "responses")  # RAGTruth's

PASSAGE_FIELDS: dict[str, tuple[str, ...]] = {
    "id": ("id", "doc_id", "pid"),
    "title": ("title", "wikipedia_title"),
    "text": ("text", "content", "contents", "paragraph_text", "page_content", "passage", "sentences", "body"),
    "gold": ("is_gold", "is_supporting"),
    "role": ("role",),
}

_NUMBERED_PASSAGE = re.compile(r"(?:passage|context|ctx|document|doc)(\d{1,4})")
_ABSENT = object()


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    return re.sub(r"[^\w.]|_", "", name.casefold())


class _Place(NamedTuple):
    field: str
    column: str  # as messages name it
    name: Any  # in the record
    path: list[str]  # into a nested object


class Fields:
    """Finds each field in a record, by the table or by the user's `--field FIELD=COLUMN`."""

    def __init__(self, table: Mapping[str, tuple[str, ...]], chosen: Iterable[str] = ()) -> None:
        self.chosen: dict[str, str] = {}
        for assignment in chosen:
            field, _, column = assignment.partition("=")
            field = {"answer": "answers", "ctxs": "passages"}.get(field.strip(), field.strip())
            if not column or field in self.chosen:
                raise InterpError(
                    f"--field takes FIELD=COLUMN, once per field, as in question=prompt; not {assignment!r}."
                )
            if field not in table:
                raise unknown_name("--field name", field, table)
            self.chosen[field] = column
        taken = set(map(_key, self.chosen.values()))
        self._names = {
            field: [_key(self.chosen[field])]
            if field in self.chosen
            else [_key(name) for name in names if _key(name) not in taken]
            for field, names in table.items()
        }
        known = [name for names in self._names.values() for name in names]
        self._known = {*known, *(name.split(".")[0] for name in known), NESTING_FIELDS[1]}
        self._latest: tuple[tuple[Any, ...], list[_Place]] = (), []

    def knows(self, name: str) -> bool:
        return _key(name) in self._known or bool(_NUMBERED_PASSAGE.fullmatch(_key(name)))

    def find(self, values: Mapping[Any, Any], where: str) -> dict[str, tuple[str, Any]]:
        """The column and the value of each field that the record has."""
        names, (latest, places) = tuple(values), self._latest
        if names != latest:  # most records have the columns of the one before
            places = list(self._places(names, where))
            self._latest = names, places
        found: dict[str, tuple[str, Any]] = {}
        used = set()
        for field, column, name, path in places:
            if field in found or column in used:
                continue
            if (value := _inside(values[name], path, where)) is not _ABSENT:
                found[field] = column, value
                used.add(column.partition(".")[0])
        return found

    def _places(self, present: Sequence[Any], where: str) -> Iterator[_Place]:
        """Where each field may be among these columns, best first."""
        columns = {_key(str(name)): name for name in present}
        if len(columns) < len(present):
            self._settle_twins(present, columns, where)
        for field, names in self._names.items():
            for name in names:
                outer, *path = [name] if name in columns else name.split(".")
                if outer in columns:
                    yield _Place(field, ".".join([str(columns[outer]), *path]), columns[outer], path)

    def _settle_twins(self, present: Sequence[Any], columns: dict[str, Any], where: str) -> None:
        for name in present:
            key = _key(str(name))
            if name in self.chosen.values():
                columns[key] = name
            elif (
                columns[key] != name
                and key in self._known
                and key != "id"
                and key not in map(_key, self.chosen.values())
            ):
                raise InterpError(f"{where}: both {name!r} and {columns[key]!r} are there. Choose one with --field.")


def numbered_passages(values: Mapping[Any, Any]) -> tuple[str, list[Any]] | None:
    """The filled cells of columns such as `passage 1` and `passage 2`."""
    matches = [(_NUMBERED_PASSAGE.fullmatch(_key(str(name))), name) for name in values]
    names = [
        name
        for _, name in sorted(((int(found[1]), name) for found, name in matches if found), key=lambda pair: pair[0])
    ]
    if not names:
        return None
    return f"{names[0]} to {names[-1]}", [values[name] for name in names if plain(values[name]) not in (None, "")]


def _inside(value: Any, path: list[str], where: str) -> Any:
    for step in path:
        value = unpacked(value, where)
        if not isinstance(value, dict):
            return _ABSENT
        value = next((inner for name, inner in value.items() if _key(str(name)) == step), _ABSENT)
    return plain(value)
