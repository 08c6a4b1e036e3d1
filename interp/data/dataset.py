"""A data set as a run sees it: every example, a seeded sample of them, and a corpus."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from interp.data.examples import ExampleReader
from interp.data.fields import LOG_FIELDS, QUESTION_FIELDS, RESPONSE_FIELDS, Fields
from interp.data.finding import Purpose
from interp.data.formats.record import Expected
from interp.data.layouts import LAYOUT_COLUMNS
from interp.data.records import Example
from interp.data.retrieval import retrieve, retriever_identity
from interp.data.retrieval.corpus import Corpus
from interp.data.sources import Source
from interp.errors import InterpError
from interp.files import digest
from interp.settings import Settings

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

    @property
    def is_raw(self) -> bool:
        """Whether it holds whole prompts, in place of questions and passages."""
        return self.examples[0].is_raw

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
            "questions": len(self.examples),
            "columns": dict(self.columns),
            "unused_columns": list(self.unused_columns),
            "top_k": self.top_k,
            "retriever": self.retriever and retriever_identity(self.retriever),
            "corpus_sha256": self.corpus.sha256 if self.corpus_file else None,
        }


def load_responses(source: Any, settings: Settings, *, with_log_ids: bool = True) -> Dataset:
    """With their labels and all their passages. Without `with_log_ids`, a `request_id` is not taken for the id."""
    settings = replace(settings, top_k=None)
    dataset = load_dataset(source, settings, purpose=Purpose.RESPONSES, with_log_ids=with_log_ids)
    return replace(dataset, retriever=None)


def load_dataset(
    source: Any,
    settings: Settings,
    distractors: int | None = None,
    *,
    purpose: Purpose = Purpose.QUESTIONS,
    with_log_ids: bool = True,
) -> Dataset:
    """Read a name, a file or rows in memory. For noise, `distractors` is how many will be needed."""
    table = _FIELDS[purpose] if with_log_ids else _FIELDS[purpose] | {"id": QUESTION_FIELDS["id"]}
    fields = Fields(table, settings.field, LAYOUT_COLUMNS)
    origin = Source(source)
    named = origin.named
    reader = ExampleReader(fields, purpose)
    expected = Expected(fields.knows, settings.encoding, settings.sheet, reader.notes.add_unused)
    examples = []
    multi_hop = 0
    for example in reader.read(origin.records(expected, reader.notes)):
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
    )


def _keeps_all_passages(example: Example, settings: Settings, purpose: Purpose) -> bool:
    """A logged response is not to be judged on part of its evidence, unless the user says so."""
    is_logged = purpose is Purpose.RESPONSES or (purpose is Purpose.LOG and example.response is not None)
    return is_logged and not (settings.top_k or settings.retriever or settings.corpus)


def _is_shown_whole(example: Example) -> bool:
    """`interp contexts` has made its cut already, and a set such as RAMDocs has chosen what to show."""
    return "clean" in example.prepared or bool(example.conflict and not example.prepared)


def _cut(example: Example, top_k: int, distractors: int | None, settings: Settings) -> Example:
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


def _retriever(settings: Settings, examples: Sequence[Example], searches_itself: bool) -> str | None:
    most = max(len(example.passages) for example in examples)
    if settings.retriever and not settings.corpus and not most:
        raise InterpError("--retriever needs passages to search. Give them with --corpus FILE.")
    if settings.retriever:
        return settings.retriever
    return "bm25" if (settings.corpus and not most) or (searches_itself and most == 1) else None


def _content(example: Example) -> dict[str, Any]:
    """Without what depends on the conditions asked for. Later fields count where set, so that stored hashes hold."""
    content = asdict(
        replace(example, lower_ranked=(), support_rank=0, relation=example.relation if example.is_fact else "")
    )
    # These follow from the rest, or change no result.
    for name in ("log_columns", "exported_edits", "substitute_aliases"):
        del content[name]
    later = ("answer_parts", "conflict", "instruction_source", "support_rank", "is_raw", "relation", "is_fact")
    return {name: value for name, value in content.items() if value or name not in later}
