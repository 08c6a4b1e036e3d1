"""Exact inner-product search over a sentence-transformers model's embeddings."""

import re
from collections.abc import Sequence
from typing import Any

from interp.core import progress
from interp.core.errors import InterpError, first_line, missing_extra
from interp.core.files import atomic, digest
from interp.data.retrieval.corpus import Corpus, damaged_index

_E5 = re.compile(r"(?i)(?<![a-z0-9])e5-(small|base|large)(?!-instruct)")
_CONTRIEVER = re.compile("(?i)contriever")


def search(corpus: Corpus, name: str, questions: Sequence[str], depth: int) -> list[list[int]]:
    with missing_extra("dense", f"--retriever {name} is neither bm25 nor a file, and dense retrieval"):
        import sentence_transformers  # before faiss: each brings an OpenMP, and torch's must be first

        # isort: split
        import faiss
    try:
        encoder = sentence_transformers.SentenceTransformer(name, trust_remote_code=False)
    except Exception as error:  # the hub's errors share no base class
        raise InterpError(
            f"Cannot load the encoder {name!r}: {first_line(error)}. Give --retriever bm25, a TREC run file, "
            "or a model such as sentence-transformers/all-MiniLM-L6-v2."
        ) from error
    for_questions, for_passages = _encoding_options(name, encoder)
    index = _index(faiss, encoder, name, corpus, for_passages)
    # One at a time: in a batch, rounding would depend on the other questions, and so on --limit.
    with progress.task("Retrieving", len(questions)) as advance:
        rankings = []
        for question in questions:
            _, rows = index.search(encoder.encode_query([question], **for_questions), min(depth, len(corpus)))
            rankings.append(rows[0].tolist())
            advance(1)
    return rankings


def _encoding_options(name: str, encoder: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """For questions and for passages. E5's and Contriever's files do not say how they were trained to be used."""
    is_cosine = encoder.similarity_fn_name == "cosine" and not _CONTRIEVER.search(name)
    options = {"normalize_embeddings": is_cosine, "show_progress_bar": False}
    if _E5.search(name) and not encoder.prompts.get("query"):
        return options | {"prompt": "query: "}, options | {"prompt": "passage: "}
    return options, options


def _index(faiss: Any, encoder: Any, name: str, corpus: Corpus, options: dict[str, Any]) -> Any:
    weights = [round(float(parameter.detach().cpu().double().sum()), 3) for parameter in encoder.parameters()]
    path = corpus.index_path(f"dense-{digest([name, weights, options])[:16]}.faiss")
    if path.exists():
        try:
            return faiss.read_index(str(path))
        except RuntimeError as error:
            raise damaged_index(path, error) from error
    index: Any = None
    with progress.task("Embedding the corpus", len(corpus)) as advance:
        for texts in corpus.searchable_texts(256):
            vectors = encoder.encode_document(texts, **options)
            index = faiss.IndexFlatIP(vectors.shape[1]) if index is None else index
            index.add(vectors)
            advance(len(texts))
    with atomic(path) as draft, draft.open("wb") as file:
        faiss.write_index(index, faiss.PyCallbackIOWriter(file.write))
    return index
