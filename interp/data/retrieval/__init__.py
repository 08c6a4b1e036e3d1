"""Finding passages for questions: BM25, a dense encoder or a TREC run, over a corpus."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from interp.core.errors import InterpError
from interp.core.files import file_digest
from interp.data.records import Example, Passage
from interp.data.retrieval import bm25, dense, trec
from interp.data.retrieval.corpus import Corpus

_RUN_SUFFIXES = (".trec", ".run", ".txt", ".tsv", ".gz")


def retriever_identity(retriever: str) -> str:
    """A run file is known by its content, anything else by its name."""
    path = Path(retriever).expanduser()
    if retriever != "bm25" and path.is_file():
        return f"run file {file_digest(path)}"
    if path.suffix in _RUN_SUFFIXES:
        raise InterpError(f"There is no run file {retriever}. Check the --retriever path.")
    return retriever


def retrieve(examples: Sequence[Example], corpus: Corpus, retriever: str, depth: int) -> list[Example]:
    """The examples with their `depth` best passages. Gold passages that the file marks stay marked."""
    questions = [example.question for example in examples]
    if retriever == "bm25":
        rankings = bm25.search(corpus, questions, depth)
    elif (run := Path(retriever).expanduser()).is_file():
        rankings = trec.search(corpus, run, [example.id for example in examples], depth)
    else:
        rankings = dense.search(corpus, retriever, questions, depth)
    return [_with_passages(example, corpus.take(rows)) for example, rows in zip(examples, rankings, strict=True)]


def _with_passages(example: Example, found: list[Passage]) -> Example:
    gold = {(p.title, p.text): p for p in example.passages + example.lower_ranked if p.role == "gold"}
    ranked = tuple(gold.pop((passage.title, passage.text), passage) for passage in found)
    return replace(example, passages=ranked, lower_ranked=tuple(gold.values()), prepared={}, support_rank=0)
