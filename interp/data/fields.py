"""The one table of field names. Names match in any case and spacing; a dot goes into an object or a list."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from interp.core.errors import InterpError, unknown_name
from interp.data.cells import parsed_or_as_it_is, plain
from interp.data.formats.record import WRAPPERS

Found = dict[str, tuple[str, Any]]  # each field's column, as messages name it, and its value

# Beside any of these, `answer` is the response.
_CALLED_RIGHT = tuple(
    f"{adjective}_{noun}"
    for adjective in "expected reference ground_truth golden gold correct right true ideal target".split()
    for noun in ("answers", "answer", "output", "response")
)
# The first name that a record has is the one read.
QUESTION_FIELDS: dict[str, tuple[str, ...]] = {
    "id": ("example_id", "id", "question_id", "query_id", "qid"),
    "question": ("question", "query", "user_input", "question_text", "questions", "input"),
    "answers": (
        "answers.text", "answers", "golden_answers", "gold_answers", "possible_answers", "ground_truths",
        "ground_truth", "gt_answer", "gold_answer", "correct_answer", *_CALLED_RIGHT, "expected", "truth",
        "answer.value", "answer", "reference",
    ),
    "aliases": ("answer.aliases", "answer_aliases", "aliases"),
    "passages": (
        "ctxs", "passages", "contexts", "retrieved_contexts", "retrieved_context", "retrieval_context", "documents",
        "docs", "paragraphs", "metadata.context", "context", "passage", "document", "text", "reference_contexts",
        "knowledge",
    ),
    "title": ("title",),
    "gold_titles": ("supporting_facts", "metadata.supporting_facts"),
    "substitute": ("substitute", "wrong_answer", "counterfactual_answer"),
    "edited_passages": ("edited_passages", "edited_ctxs", "counterfactual_passages", "edited_context"),
    "false_passages": ("false_passages",),
    "response": ("response", "generated_answer", "answer", "actual_output", "model_answer", "prediction"),
    "messages": ("messages", "conversation", "conversations", "turns", "dialogue", "dialog"),
    "history": ("history", "chat_history", "conversation_history", "message_history", "previous_messages"),
    "passage_id": (),  # of a table with a row for each passage, where `passage_rows` does not know its name
    "instruction_source": ("instruction_source",),
    "relation": ("relation",),
    "prompt": (),  # a raw one, in place of a question and passages: by a layout, or by --field
    "corrupted": (),  # beside a raw prompt, likewise: the one that it is paired with
    # Of the rows that `interp contexts` writes.
    "condition": ("condition",),
    "edits": ("edits",),
    "answer_parts": ("answer_parts",),
    "false_answers": ("false_answers",),
    "substitute_aliases": ("substitute_aliases",),
    "passage_names": ("passage_names",),
}  # fmt: skip

# In the first two, true marks a hallucinated response.
LABEL_FIELDS = {
    "label": ("label", "labels"),
    "hallucinated": ("hallucinated", "is_hallucinated", "hallucination", "hallucination_label"),
    "faithful": ("faithful", "is_faithful", "grounded", "is_grounded", "adherence_score"),
}
# Only logs take these for ids. Runs of other files hold row numbers in their place, and must go on with those.
LOG_IDS = ("request_id", "response_id", "message_id", "trace_id", "log_id", "uuid", "run_id", "task_id")
# For citations, where a row may have an answer, a response, both or neither.
LOG_FIELDS = QUESTION_FIELDS | {
    "id": (*QUESTION_FIELDS["id"], *LOG_IDS),
    "question": (*QUESTION_FIELDS["question"], "user_query", "user_question", "user_message", "inputs"),
    "passages": (
        *(name for name in QUESTION_FIELDS["passages"] if name not in ("text", "reference_contexts", "knowledge")),
        "source_documents", "source_nodes", "retrieved_documents", "retrieved_docs", "retrieved_passages",
        "retrieved_chunks", "context_docs", "search_results", "chunks", "chunk", "passage_text", "chunk_text",
        "text", "reference_contexts", "knowledge",
    ),
    "response": (
        "response", "generated_answer", "actual_output", "model_answer", "prediction", "predictions", "llm_response",
        "model_response", "generated_text", "completion", "generation", "output", "outputs", "answer", "reply",
        "result",
    ),
}  # fmt: skip
GOLD_FIELDS = ("answers", "aliases", "gold_titles", "substitute", "relation")
# For a detector, which needs no gold answer.
RESPONSE_FIELDS = LABEL_FIELDS | {
    name: LOG_FIELDS[name]
    for name in (
        *("id", "question", "passages", "title", "response", "messages", "history", "instruction_source"),
        *("passage_id", "passage_names"),
    )
}
# The objects of a trace that hold what a system wrote, and what it should have written.
OUTPUT_ENVELOPES = ("output", "outputs", "response", "result", "completion", "prediction", "generation", "reply")
GOLD_ENVELOPES = ("expected", "expectedoutput", "reference", "referenceoutput", "referenceoutputs", "groundtruth")
NESTINGS = (("paragraphs", "qas"), ("qas",))  # the lists that hold the questions of SQuAD and of MRQA

PASSAGE_FIELDS: dict[str, tuple[str, ...]] = {
    "id": ("id", "doc_id", "pid"),
    "title": ("title", "wikipedia_title"),
    "text": (
        "text", "content.text", "content", "contents", "paragraph_text", "page_content", "passage", "sentences", "body",
        "chunk_text", "snippet",
        *(
            f"{outer}.{inner}"
            for outer in ("node", "document", "chunk", "payload", "source", "kwargs", "metadata")
            for inner in ("text", "content", "page_content")
        ),
        "chunk", "document",
    ),
    "gold": ("is_gold", "is_supporting"),
    "role": ("role",),
}  # fmt: skip

_NUMBERED_PASSAGE = re.compile(r"(?:passage|context|ctx|document|doc)(\d{1,4})")
_ABSENT = object()


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """Without case, spaces and marks, but for the dots of a path and the sign of a place, as in `turns.-1`."""
    return re.sub(r"(?!(?<=\.)-\d)[^\w.]|_", "", re.sub(r"\[(-?\d+)\](?=\.|$)", r".\1", name.casefold()))


class _Place(NamedTuple):
    field: str
    column: str  # as messages name it
    name: Any  # in the record
    path: list[str]  # into a nested object


class Fields:
    """Finds each field in a record, by the table or by the user's `--field FIELD=COLUMN`."""

    def __init__(
        self, table: Mapping[str, tuple[str, ...]], chosen: Iterable[str] = (), others: Iterable[str] = ()
    ) -> None:
        """`others` are further names that tell a header from a title."""
        self.names = set(table)
        self.chosen: dict[str, str] = {}
        self.switched_off: set[str] = set()  # by `FIELD=`, which says that a column of its name is the user's own
        for assignment in chosen:
            field, sign, column = assignment.partition("=")
            field = {"answer": "answers", "ctxs": "passages"}.get(field.strip(), field.strip())
            if not (column or (sign and field != "question")) or field in {*self.chosen, *self.switched_off}:
                raise InterpError(
                    f"--field takes FIELD=COLUMN, once per field, as in question=prompt; not {assignment!r}."
                )
            if field not in table:
                raise unknown_name("--field name", field, table)
            if column:
                self.chosen[field] = column
            else:
                self.switched_off.add(field)
        # A passage's own text may serve as its id.
        taken = {column_key(column) for field, column in self.chosen.items() if field != "passage_id"}
        self._names = {
            field: self._with_and_without_nesting(self.chosen[field])
            if field in self.chosen
            else [column_key(name) for name in names if column_key(name) not in taken]
            for field, names in table.items()
            if field not in self.switched_off
        }
        known = [name for names in self._names.values() for name in names]
        self._known = {*known, *(name.split(".")[0] for name in known), *map(column_key, others)}
        self._latest: tuple[tuple[Any, ...], list[_Place]] = (), []

    def knows(self, name: str) -> bool:
        key = column_key(name)
        return not self._known.isdisjoint((key, *key.split(".")[-2:])) or bool(_NUMBERED_PASSAGE.fullmatch(key))

    def names_of(self, field: str) -> list[str]:
        """The keys of its names, best first. It has none if the user has said where it is."""
        return [] if field in self.chosen else self._names.get(field, [])

    def path_of(self, field: str) -> list[str]:
        """The steps of the column that the user has named for it."""
        return column_key(self.chosen[field]).split(".") if field in self.chosen else []

    def find_with_columns(self, values: Mapping[Any, Any], where: str) -> tuple[Found, dict[str, Any]]:
        """Each field that the record has; and for each, the record's key that leads to it."""
        names = tuple(values)
        latest, places = self._latest
        if names != latest:  # most records have the columns of the one before
            places = list(self._places(names, where))
            self._latest = names, places
        found: Found = {}
        keys: dict[str, Any] = {}
        used = set()
        for field, column, name, path in places:
            if field in found or (column in used and field != "passage_id"):
                continue
            if (value := _inside(values[name], path)) is not _ABSENT:
                found[field] = column, value
                keys[field] = name
                used.add(column.partition(".")[0])
        return found, keys

    def _with_and_without_nesting(self, column: str) -> list[str]:
        """The lists around the questions are gone by the time that a field is looked for."""
        around = {*WRAPPERS, *NESTINGS[0], *self.path_of("question")[:-1]}
        steps = column_key(column).split(".")
        paths = [".".join(steps)]
        while len(steps) > 1 and steps.pop(0) in around:
            paths.append(".".join(steps))
        return paths

    def _places(self, present: Sequence[Any], where: str) -> Iterator[_Place]:
        """Where each field may be among these columns, best first."""
        columns = {column_key(str(name)): name for name in present}
        if len(columns) < len(present):
            self._settle_twins(present, columns, where)
        for field, names in self._names.items():
            for name in names:
                outer, *path = [name] if name in columns else name.split(".")
                if outer in columns:
                    yield _Place(field, ".".join([str(columns[outer]), *path]), columns[outer], path)

    def _settle_twins(self, present: Sequence[Any], columns: dict[str, Any], where: str) -> None:
        for name in present:
            key = column_key(str(name))
            if name in self.chosen.values():
                columns[key] = name
            elif (
                columns[key] != name
                and key in self._known
                and key != "id"
                and key not in map(column_key, self.chosen.values())
            ):
                raise InterpError(f"{where}: both {name!r} and {columns[key]!r} are there. Choose one with --field.")


def numbered_passages(values: Mapping[Any, Any]) -> list[Any]:
    """The columns such as `passage 1` and `passage 2`, in order."""
    matches = {name: _NUMBERED_PASSAGE.fullmatch(column_key(str(name))) for name in values}
    numbers = {name: int(found[1]) for name, found in matches.items() if found}
    return sorted(numbers, key=numbers.__getitem__)


def _inside(value: Any, path: Sequence[str]) -> Any:
    """In a list, a number picks one item. A name is followed into every item that has it."""
    if not path:
        return plain(value)
    value = parsed_or_as_it_is(value)
    if isinstance(value, dict):
        inner = next((inner for name, inner in value.items() if column_key(str(name)) == path[0]), _ABSENT)
        return inner if inner is _ABSENT else _inside(inner, path[1:])
    if not isinstance(value, list):
        return _ABSENT
    if re.fullmatch(r"-?[0-9]{1,9}", path[0]):
        place = int(path[0])
        return _inside(value[place], path[1:]) if -len(value) <= place < len(value) else _ABSENT
    found = [_inside(item, path) for item in map(plain, value) if isinstance(item, dict | list)]
    present = [item for item in found if item is not _ABSENT]
    if value and not present:
        return _ABSENT
    return [inner for item in present for inner in (item if isinstance(item, list) else [item])]
