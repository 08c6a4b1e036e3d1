"""A data set as a run sees it: every example, a seeded sample of them, and a corpus."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import Any

from interp.core.errors import InterpError
from interp.core.files import digest
from interp.data import first_rows
from interp.data.examples import ExampleReader
from interp.data.fields import LABEL_FIELDS, LOG_FIELDS, QUESTION_FIELDS, RESPONSE_FIELDS, Fields
from interp.data.finding import Purpose
from interp.data.first_rows import ANSWER_IS_THE_RESPONSE, FirstRows
from interp.data.formats.record import Expected, Record
from interp.data.layouts import LAYOUT_COLUMNS
from interp.data.notes import Notes
from interp.data.records import Example, UnusableRow
from interp.data.retrieval import retrieve, retriever_identity
from interp.data.retrieval.corpus import Corpus
from interp.data.settings import ContextOptions
from interp.data.sources import Source

TOP_K, MULTI_HOP_TOP_K = 5, 10
_FIELDS = {Purpose.QUESTIONS: QUESTION_FIELDS, Purpose.LOG: LOG_FIELDS, Purpose.RESPONSES: RESPONSE_FIELDS}
_NOISE_DEPTH = 100  # how far down a ranking the gold and the distracting passages are looked for


@dataclass(frozen=True)
class Dataset:
    name: str
    source: str
    sha256: str
    columns: Mapping[str, str]
    examples: Sequence[Example]  # with the file's own passages
    top_k: int
    distractors: int | None
    retriever: str | None
    corpus_file: str | None
    unused_columns: Sequence[str] = ()
    is_natural_questions: bool = False  # by its name in `interp datasets`, and never by a file's
    is_log: bool = False  # it was read for `cite` or `detect`, so it may have grown by the next command
    unusable: Sequence[UnusableRow] = ()
    why_no_labels: str = ""
    format: str = ""  # of its file: "text", "workbook" or "Parquet". Rows in memory and named data sets have none

    @property
    def is_raw(self) -> bool:
        """Whether it holds whole prompts, in place of questions and passages."""
        return self.examples[0].is_raw

    @property
    def is_a_conversation(self) -> bool:
        """Whether its raw prompt is the messages in its history."""
        return self.is_raw and bool(self.examples[0].history)

    @cached_property
    def has_clean_passages(self) -> bool:
        return bool(self.retriever) or any(example.passages for example in self.examples)

    @cached_property
    def corpus(self) -> Corpus:
        if self.corpus_file:
            return Corpus.of_file(self.corpus_file)
        return Corpus.of_passages(passage for example in self.examples for passage in example.passages)

    def shuffled(self, seed: int) -> list[Example]:
        """A sample is the start of this order, so a larger one contains the smaller."""
        return sorted(self.examples, key=lambda example: digest([seed, example.id]))

    def with_passages(self, examples: Sequence[Example]) -> list[Example]:
        """These examples with the passages that the model is to see."""
        if not self.retriever:
            return list(examples)
        depth = self.top_k if self.distractors is None else self.top_k + self.distractors + _NOISE_DEPTH
        retrieved = retrieve(examples, self.corpus, self.retriever, depth)
        # A short ranking is not to be filled up with gold passages that the retriever did not find.
        return [example.cut(min(self.top_k, len(example.passages)), self.distractors) for example in retrieved]

    def describe(self) -> dict[str, Any]:
        """The manifest's entry."""
        return {
            "name": self.name,
            "source": self.source,
            "sha256": self.sha256,
            "questions": len(self.examples) + len(self.unusable),
            "columns": dict(self.columns),
            "unused_columns": list(self.unused_columns),
            "top_k": self.top_k,
            "retriever": self.retriever and retriever_identity(self.retriever),
            "corpus_sha256": self.corpus.sha256 if self.corpus_file else None,
        }


def load_responses(source: Any, settings: ContextOptions) -> Dataset:
    """With their labels and all their passages."""
    settings = settings.replaced(top_k=None)
    dataset = load_dataset(source, settings, purpose=Purpose.RESPONSES)
    return replace(dataset, retriever=None)


def load_dataset(
    source: Any,
    settings: ContextOptions,
    distractors: int | None = None,
    *,
    purpose: Purpose | None = Purpose.QUESTIONS,
) -> Dataset:
    """Read a name, a file, rows in memory or one example.

    Args:
        source: What to read.
        settings: How to read it, and how many passages to keep.
        distractors: For noise, how many will be needed.
        purpose: What it is read for. Without one, it is a log if its first rows have responses.
    """
    if isinstance(source, Example):
        return _of_one_example(source)
    origin = Source(source)
    named = origin.named
    notes = Notes()
    if purpose is None and named:
        purpose = Purpose.QUESTIONS
    if purpose is None and any(field.partition("=")[0].strip() in LABEL_FIELDS for field in settings.field):
        purpose = Purpose.RESPONSES
    fields = Fields(_FIELDS[purpose or Purpose.LOG], settings.field, LAYOUT_COLUMNS)
    records = origin.records(Expected(fields.knows, settings.encoding, settings.sheet, notes.add_unused), notes)
    first = list(islice(records, first_rows.COUNT if purpose in (None, Purpose.LOG) and not named else 0))
    purpose, table = _reading_of(first, fields, purpose, notes)
    reader = ExampleReader(Fields(table, settings.field, LAYOUT_COLUMNS), notes, purpose)
    examples = []
    multi_hop = 0
    for example in reader.read(chain(first, records)):
        multi_hop += sum(passage.role == "gold" for passage in example.passages) > 1
        if _keeps_all_passages(example, settings, purpose):
            examples.append(example)
            continue
        ranked = example.with_support_rank(settings.top_k or TOP_K)
        examples.append(_cut(ranked, settings.top_k or MULTI_HOP_TOP_K, distractors, settings))
    sha256 = origin.sha256()
    if not named:  # nobody can mend a named data set, and the header lists its unused columns
        reader.notes.warn(origin.place if sha256 else "the rows")
    if not examples:
        raise InterpError(f"{origin.place} holds no questions. Give at least one, with its answers and passages.")
    if len({example.is_raw for example in examples}) > 1:
        raise InterpError(f"{origin.place} holds both raw prompts and questions. Give each kind a file of its own.")

    top_k = settings.top_k or (named and named.top_k) or _usual_top_k(examples, multi_hop)
    whole = [len(example.passages) for example in examples if _keeps_all_passages(example, settings, purpose)]
    if whole:
        top_k = max(whole) if len(whole) == len(examples) else max(top_k, *whole)
    return Dataset(
        name=origin.name,
        source="the package" if named and named.url is None else origin.place,
        sha256=sha256 or digest([_content(example) for example in examples]),
        columns=reader.columns,
        examples=[_cut(example, top_k, distractors, settings) for example in examples],
        top_k=top_k,
        distractors=distractors,
        retriever=_retriever(settings, examples, bool(named and named.searches_itself)),
        corpus_file=settings.corpus,
        unused_columns=reader.notes.unused(),
        is_natural_questions=bool(named and named.is_natural_questions),
        is_log=purpose is not Purpose.QUESTIONS,
        unusable=reader.unusable,
        why_no_labels=reader.why_no_labels,
        format=origin.format,
    )


def _of_one_example(example: Example) -> Dataset:
    origin = Source([])
    return Dataset(
        name=origin.name,
        source=origin.place,
        sha256=digest([_content(example)]),
        columns={},
        examples=[example],
        top_k=len(example.passages),
        distractors=None,
        retriever=None,
        corpus_file=None,
    )


def _reading_of(
    first: Sequence[Record], fields: Fields, purpose: Purpose | None, notes: Notes
) -> tuple[Purpose, dict[str, tuple[str, ...]]]:
    """What the file is read for, and by which table of names."""
    rows = FirstRows(first, fields)
    if purpose is None and rows.has_responses:
        is_for_a_detector = rows.has_only_labels and {*fields.chosen, *fields.switched_off} <= RESPONSE_FIELDS.keys()
        purpose = Purpose.RESPONSES if is_for_a_detector else Purpose.LOG
    purpose = purpose or Purpose.QUESTIONS
    if purpose is not Purpose.LOG or not rows.answer_is_the_response:
        return purpose, _FIELDS[purpose]
    notes.say(
        "The column 'answer' is read as logged responses, since it holds whole sentences or has labels beside it. "
        "To say so yourself, give --field response=answer. If it holds gold answers, give --field answers=answer."
    )
    return purpose, ANSWER_IS_THE_RESPONSE


def _keeps_all_passages(example: Example, settings: ContextOptions, purpose: Purpose) -> bool:
    """A logged response is not to be judged on part of its evidence, unless the user says so."""
    is_logged = purpose is Purpose.RESPONSES or (purpose is Purpose.LOG and example.response is not None)
    return is_logged and not (settings.top_k or settings.retriever or settings.corpus)


def _is_shown_whole(example: Example) -> bool:
    """`interp contexts` has made its cut already, and a set such as RAMDocs has chosen what to show."""
    return "clean" in example.prepared or bool(example.conflict and not example.prepared)


def _cut(example: Example, top_k: int, distractors: int | None, settings: ContextOptions) -> Example:
    if _is_shown_whole(example) and not settings.top_k:
        return example
    return example.cut(top_k, distractors)


def _usual_top_k(examples: Sequence[Example], multi_hop: int) -> int:
    if prepared := [len(example.passages) for example in examples if "clean" in example.prepared]:
        return max(*prepared, 1)
    whole = (example for example in examples if _is_shown_whole(example))
    if counts := [len(one.passages) + len(one.conflict.passages) for one in whole if one.conflict]:
        return max(*counts, TOP_K)
    return MULTI_HOP_TOP_K if multi_hop > len(examples) / 2 else TOP_K


def _retriever(settings: ContextOptions, examples: Sequence[Example], searches_itself: bool) -> str | None:
    most = max(len(example.passages) for example in examples)
    if settings.retriever and not settings.corpus and not most:
        raise InterpError("--retriever needs passages to search. Give them with --corpus FILE.")
    if settings.retriever:
        return settings.retriever
    return "bm25" if (settings.corpus and not most) or (searches_itself and most == 1) else None


def _content(example: Example) -> dict[str, Any]:
    """Without what depends on the conditions asked for. Later fields count where set, so that stored hashes hold."""
    content = asdict(
        replace(example, lower_ranked=(), support_rank=0, relation=example.relation if example.is_fact else ""),
        dict_factory=_without_an_empty_name,
    )
    # These follow from the rest, or change no result.
    for name in ("log_columns", "exported_edits", "substitute_aliases"):
        del content[name]
    later = ("answer_parts", "conflict", "instruction_source", "support_rank", "is_raw", "relation", "is_fact")
    return {name: value for name, value in content.items() if value or name not in (*later, "history")}


def _without_an_empty_name(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: value for name, value in fields if value or name != "name"}
