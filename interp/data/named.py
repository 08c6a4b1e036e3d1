"""The data sets that have a name, and where each one is found."""

import os
from dataclasses import dataclass
from pathlib import Path

from interp.core.errors import InterpError
from interp.core.files import cache_folder, file_digest
from interp.data.layouts import ragtruth

_SELF_RAG = "https://huggingface.co/datasets/awinml/crag_self_rag_datasets/resolve/main/eval_data"
_NOT_DATA = (".md", ".txt", ".part", ".crdownload", ".download", ".tmp", ".lock", ".sha256", ".bak", ".trec")


@dataclass(frozen=True)
class NamedDataset:
    description: str
    licence: str
    file_name: str
    url: str | None = None  # None: it comes with the package
    sha256: str | None = None
    top_k: int | None = None
    searches_itself: bool = False  # each question has only its gold passage: retrieve from all of them
    is_natural_questions: bool = False  # the published limit of five tokens on an extracted answer is for these alone


DATASETS = {
    "demo": NamedDataset("80 well-known facts, with model-written passages", "MIT", "demo.jsonl"),
    "demo-invented": NamedDataset(
        "80 model-written questions about things that do not exist, matched to demo", "MIT", "demo-invented.jsonl"
    ),
    "demo-facts": NamedDataset(
        "553 model-written facts of 19 relations, well known and obscure, to fit a steering on",
        "MIT",
        "demo-facts.jsonl",
    ),
    "nq": NamedDataset(
        "Natural Questions, 2,655 questions; BM25 over their own gold paragraphs",
        "CC BY-SA 3.0",
        "nq.jsonl.gz",
        "https://raw.githubusercontent.com/nelson-liu/lost-in-the-middle/"
        "29b8a6d042ce29abccee3db1a73171a107d7e6af/qa_data/nq-open-oracle.jsonl.gz",
        sha256="6a7f72b846f663a133ef952244e5a4e43f06bcf190afe34e8fbe687ce0d1653e",
        searches_itself=True,
        is_natural_questions=True,
    ),
    "nq-dpr": NamedDataset(
        "Natural Questions, 3,610 test questions with DPR's top 100",
        "CC BY-SA 3.0; DPR: CC BY-NC 4.0",
        "nq-dpr.json.gz",
        "https://dl.fbaipublicfiles.com/dpr/data/retriever_results/single/nq-test.json.gz",
        is_natural_questions=True,
    ),
    "triviaqa": NamedDataset(
        "TriviaQA, 7,313 questions with Self-RAG's passages",
        "Apache-2.0; passages: CC BY-SA",
        "triviaqa.jsonl",
        f"{_SELF_RAG}/triviaqa_test_w_gs.jsonl",
    ),
    "popqa": NamedDataset(
        "PopQA, 1,399 long-tail questions with Self-RAG's passages",
        "MIT; passages: CC BY-SA",
        "popqa.jsonl",
        f"{_SELF_RAG}/popqa_longtail_w_gs.jsonl",
    ),
    "2wiki": NamedDataset(
        "2WikiMultiHopQA, development set, with its own 10 paragraphs",
        "Apache-2.0; passages: CC BY-SA",
        "2wiki.jsonl",
        "https://huggingface.co/datasets/RUC-NLPIR/FlashRAG_datasets/resolve/main/2wikimultihopqa/dev.jsonl",
        top_k=10,
    ),
}


def cached_path(name: str) -> Path:
    return cache_folder() / "datasets" / DATASETS[name].file_name


def find_local(name: str) -> Path | None:
    """`NAME.*` in the package, then in INTERP_DATA_DIR, then in the cache."""
    named = DATASETS.get(name)
    if named and named.url is None:
        return Path(__file__).with_name(named.file_name)
    if folder := os.environ.get("INTERP_DATA_DIR"):
        files = sorted(
            file
            for file in Path(folder).expanduser().glob("*.*")
            if file.name.startswith(f"{name}.") and file.is_file() and file.suffix not in _NOT_DATA
        )
        if len({file.name.removesuffix(".gz") for file in files}) > 1:
            raise InterpError(
                f"Several files could be {name}: {', '.join(map(str, files))}. Give --dataset one of them."
            )
        if files:
            return files[0]
    if named and (cached := cached_path(name)).is_file() and named.sha256 in (None, file_digest(cached)):
        return cached
    return None


def locate(name_or_file: str) -> Path:
    """The file behind `--dataset`, which is downloaded if need be."""
    path = Path(name_or_file).expanduser()
    if name_or_file not in DATASETS and path.is_file():
        return path
    if name_or_file not in DATASETS and path.is_dir() and (responses := ragtruth.file_in(path, ragtruth.RESPONSES)):
        return responses
    if local := find_local(name_or_file):
        return local
    if name_or_file in DATASETS:
        from interp.data.download import download

        named = DATASETS[name_or_file]
        return download(name_or_file, str(named.url), named.sha256, cached_path(name_or_file))
    problem = "is not a regular file" if path.exists() else "is neither a file nor a known data set"
    raise InterpError(f"{name_or_file} {problem}. Give --dataset a file's path, or one of: {', '.join(DATASETS)}.")
