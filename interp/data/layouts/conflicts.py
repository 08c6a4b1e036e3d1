"""Knowledge-conflict sets, which bring their own false passages and false answers.

`false_in_place` has one passage for each clean one. `false_passages` stand on their own.
"""

from itertools import zip_longest
from typing import Any

from interp.core.errors import InterpError
from interp.core.text import words
from interp.data.cells import plain
from interp.data.fields import Found
from interp.data.layouts.layout import Cells, Layout

_PLACEHOLDER = "[ENTITY]"
_DOCUMENT_TYPES = ("correct", "misinfo", "noise")


def _nq_swap(cells: Cells) -> Found:
    columns = {
        "answers": "org_answer",
        "passages": "org_context",
        "substitute": "sub_answer",
        "false_in_place": "sub_context",
    }
    return {field: (column, cells.raw(column)) for field, column in columns.items()}


def _confiqa(cells: Cells) -> Found:
    return {
        "answers": ("orig_answer and orig_alias", [cells.text("orig_answer"), *cells.items("orig_alias")]),
        "passages": ("orig_context", [cells.text("orig_context")]),
        "substitute": ("cf_answer and cf_alias", [cells.text("cf_answer"), *cells.items("cf_alias")]),
        "false_in_place": ("cf_context", [cells.text("cf_context")]),
    }


def _dynamic_qa(cells: Cells) -> Found:
    true = cells.text("obj").strip()
    false = cells.text("replace_name").strip()
    context = cells.text("context").strip()
    if not true:
        raise InterpError(f"{cells.where}: obj is empty, so {_PLACEHOLDER} cannot be filled in. Add it.")
    return {
        "answers": ("obj and possible_answers", [true, *cells.items("possible_answers")]),
        "passages": ("context with obj", [context.replace(_PLACEHOLDER, true)]),
        "substitute": ("replace_name", false),
        "false_in_place": ("context with replace_name", [context.replace(_PLACEHOLDER, false or true)]),
    }


def _ramdocs(cells: Cells) -> Found:
    documents = cells.items("documents")
    if not all(isinstance(document, dict) and Cells(document, cells.where).has("type") for document in documents):
        return {}
    true = []
    false = []
    for number, document in enumerate(documents, 1):
        own = Cells(document, f"{cells.where}, document {number}")
        kind = " ".join(words(own.text("type")))
        if kind not in _DOCUMENT_TYPES:
            raise InterpError(f"{own.where}: the type {kind[:40]!r} is none of {', '.join(_DOCUMENT_TYPES)}. Mend it.")
        if kind == "misinfo":
            false.append(own.rest())
        else:
            true.append(own.rest() | {"is_gold": kind == "correct"})
    return {
        "answers": ("gold_answers", cells.raw("gold_answers")),
        "passages": ("documents", true),
        "substitute": ("wrong_answers", cells.raw("wrong_answers")),
        "false_passages": ("documents of the type misinfo", false),
    }


def _poisoned_rag(cells: Cells) -> Found:
    return {
        "substitute": ("incorrect answer", cells.raw("incorrect answer")),
        "false_passages": ("adv_texts", cells.raw("adv_texts")),
    }


def _rgb(cells: Cells) -> Found:
    positive = _one_of_each_first(cells.items("positive"))
    negative = cells.items("negative")
    answer = cells.value("answer")
    if isinstance(answer, list):  # here even a flat list holds parts
        answer = [part if isinstance(plain(part), list) else [part] for part in answer]
    found: Found = {"answers": ("answer", answer), "passages": ("positive and negative", positive + negative)}
    false = _one_of_each_first(cells.items("positive_wrong"))
    if false_answer := cells.raw("fakeanswer"):
        found["substitute"] = "fakeanswer", false_answer
    if false and len(false) == len(positive):
        found["false_in_place"] = "positive_wrong", false + negative
    elif false:
        found["false_passages"] = "positive_wrong", false
    return found


def _one_of_each_first(documents: list[Any]) -> list[Any]:
    """A question in parts has a list of documents for each part. The top k should hold every part."""
    groups = [item if isinstance(item, list) else [item] for item in documents]
    return [document for row in zip_longest(*groups) for document in row if document is not None]


NQ_SWAP = Layout("NQ-Swap", ("org_context", "org_answer", "sub_context", "sub_answer"), _nq_swap)
CONFIQA = Layout("ConFiQA", ("orig_context", "orig_answer", "cf_context", "cf_answer"), _confiqa)
DYNAMIC_QA = Layout("DynamicQA", ("context", "obj", "replace_name"), _dynamic_qa)
RAMDOCS = Layout("RAMDocs", ("documents", "gold_answers", "wrong_answers"), _ramdocs)
POISONED_RAG = Layout("PoisonedRAG", ("incorrect answer", "adv_texts"), _poisoned_rag)
RGB = Layout("RGB", ("answer", "positive", "negative"), _rgb)
