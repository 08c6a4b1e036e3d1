"""BM25 over titles and texts: Lucene's form, k1 = 1.5 and b = 0.75, without English stop words."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from interp.core import progress
from interp.core.errors import StorageError
from interp.core.files import atomic
from interp.core.text import fold
from interp.data.retrieval.corpus import Corpus, damaged_index


def search(corpus: Corpus, questions: Sequence[str], depth: int) -> list[list[int]]:
    index = _index(corpus)
    rankings = []
    for terms in _terms(questions):
        known = [term for term in terms if term in index.vocab_dict]
        rankings.append(_best(index.get_scores(known) if known else np.zeros(len(corpus)), depth))
    return rankings


def _best(scores: np.ndarray, depth: int) -> list[int]:
    """Ties go to the earlier passage, so a ranking is the same at every depth and on every machine."""
    depth = min(depth, len(scores))
    candidates = np.flatnonzero(scores >= np.partition(scores, -depth)[-depth])
    return candidates[np.argsort(-scores[candidates], kind="stable")][:depth].tolist()


def _terms(texts: Sequence[str]) -> list[list[str]]:
    import bm25s

    return bm25s.tokenize([fold(text) for text in texts], stopwords="en", return_ids=False, show_progress=False)


def _index(corpus: Corpus) -> Any:
    import bm25s

    path = corpus.index_path("bm25")
    if path.exists():
        try:
            return bm25s.BM25.load(path, mmap=True, show_progress=False)
        except (OSError, ValueError, EOFError) as error:
            raise damaged_index(path, error) from error
    vocabulary = {"": 0}
    documents: list[list[int]] = []
    with progress.task("Indexing for BM25", len(corpus)) as advance:
        for texts in corpus.searchable_texts(10_000):
            for terms in _terms(texts):
                documents.append([vocabulary.setdefault(term, len(vocabulary)) for term in terms] or [0])
            advance(len(texts))
    index = bm25s.BM25(k1=1.5, b=0.75, method="lucene")
    index.index((documents, vocabulary), show_progress=False)
    with suppress(StorageError), atomic(path) as draft:  # without a cache, the next run is only slower
        index.save(draft, show_progress=False)
    return index
