"""Every layout of one question reads as the same example."""

import datetime

import numpy as np
import pandas as pd
import pytest

from interp import InterpError
from interp.data.dataset import load_dataset
from interp.data.records import Passage
from interp.runs.settings import RunSettings
from tests import tiny

Q, A, TEXTS = "Who wrote Emma?", "Jane Austen", ["Emma is a novel. Jane Austen wrote it.", "Bath is a city."]
CTXS = [{"title": "Emma", "text": TEXTS[0]}, {"title": "Bath", "text": TEXTS[1]}]
SENTENCES = [["Emma is a novel.", " Jane Austen wrote it."], [TEXTS[1]]]
LAYOUTS = {
    "dpr": {
        "question": Q,
        "answers": [A],
        "ctxs": [{"id": "7", "score": "80.1", "has_answer": True, **c} for c in CTXS],
    },
    "hotpotqa": {"_id": "x", "question": Q, "answer": A, "context": [["Emma", SENTENCES[0]], ["Bath", SENTENCES[1]]]},
    "hotpotqa on the hub": {"question": Q, "answer": A, "context": {"title": ["Emma", "Bath"], "sentences": SENTENCES}},
    "flashrag": {
        "question": Q,
        "golden_answers": [A],
        "metadata": {"context": {"title": ["Emma", "Bath"], "content": SENTENCES}},
    },
    "ragas old": {"question": Q, "contexts": TEXTS, "ground_truth": A, "answer": "Dickens"},
    "ragas new": {"user_input": Q, "retrieved_contexts": TEXTS, "reference": A, "response": "Dickens"},
    "ragchecker": {
        "query_id": 1,
        "query": Q,
        "gt_answer": A,
        "response": "Dickens",
        "retrieved_context": [{"doc_id": 1, "text": t} for t in TEXTS],
    },
    "triviaqa": {"Question": Q, "Answer": {"Value": A, "Aliases": [A]}, "passages": TEXTS},
    "a citation beside the answer": {"question": Q, "answer": A, "reference": "p. 12", "passages": TEXTS},
    "squad": {"question": Q, "answers": {"text": [A], "answer_start": [17]}, "passages": TEXTS},
    "json in cells": {"Question ": Q, "ANSWERS": f'["{A}"]', "Passages": str(TEXTS).replace("'", '"')},
    "python in cells": {"question": Q, "answers": str([A]), "ctxs": str(CTXS)},
    "numpy in cells": {"question": Q, "answers": str(np.array([A])), "ctxs": str(np.array(TEXTS))},
    "numpy objects in cells": {"question": Q, "answers": A, "ctxs": str(np.array(CTXS))},
    "a column each": {"question": Q, "answer": A, "Passage 10": TEXTS[1], "Passage 2": TEXTS[0], "Passage 11": ""},
}


def read(rows, **settings):
    return load_dataset(rows, RunSettings.of(settings)).examples


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    (example,) = read([LAYOUTS[layout]])
    assert (example.question, example.answers, [p.text for p in example.passages]) == (Q, (A,), TEXTS)
    assert example.response == ("Dickens" if layout.startswith("rag") else None)


@pytest.mark.parametrize("column", ["context", "text"])
def test_a_flat_row(column):
    (example,) = read([{"question": Q, "answer": A, "title": "Emma", column: "[1] A note."}])
    assert example.passages == (Passage("Emma", "[1] A note."),)


def test_supporting_facts_mark_gold_passages_and_multi_hop_data_keeps_ten():
    context = [[f"T{n}", ["Text."]] for n in range(12)]
    dataset = load_dataset(
        [{"question": Q, "answer": A, "context": context, "supporting_facts": [["T1", 0], ["T7", 0]]}], RunSettings()
    )
    assert [p.title for p in dataset.examples[0].passages if p.role == "gold"] == ["T1", "T7"]
    assert (dataset.top_k, len(read([{"question": Q, "answer": A, "context": context}])[0].passages)) == (10, 5)


@pytest.mark.parametrize(
    ("given", "answers"),
    [(1815, ("1815",)), (1815.0, ("1815",)), (0, ("0",)), ([2.5, "x"], ("2.5", "x")), ("1,815", ("1,815",))],
)
def test_answers_may_be_numbers(given, answers):
    assert read([{"question": Q, "answer": given}])[0].answers == answers


def test_ids_may_be_missing_or_repeated():
    rows = [{"id": id_, "question": Q, "answer": A} for id_ in ("a", "a", None, 3, "a#2")]
    assert [example.id for example in read(rows)] == ["a", "a#2", "3", "3#2", "a#2#2"]


def test_field_names_any_other_column():
    row = {"prompt": Q, "answer": "Dickens", "truth": {"name": A}, "text": "not this", "evidence": TEXTS}
    (example,) = read([row], field={"question": "prompt", "answers": "truth.name", "passages": "evidence"})
    assert (example.question, example.answers, len(example.passages), example.response) == (Q, (A,), 2, "Dickens")


def test_frames_and_hub_data_sets_read_like_lists():
    datasets = pytest.importorskip("datasets")

    rows = [tiny.DEMO[0], {**tiny.DEMO[1], "substitute": None}]
    hub = datasets.Dataset.from_list(rows)
    assert read(rows) == read(pd.DataFrame(rows)) == read(hub) == read(hub.to_pandas())
    with pytest.raises(InterpError, match=r"splits \(test\)"):
        read(datasets.DatasetDict(test=hub))


GOOD = {"question": Q, "answers": [A], "ctxs": CTXS}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"prompt": Q, "answers": [A], "ctxs": []}, r"no 'question' among its fields \(prompt.*--field question="),
        ({"question": Q, "ctxs": []}, "no 'answers'"),
        ({"question": Q, "answers": [A]}, "no 'ctxs'"),
        (GOOD | {"question": " "}, "question is empty"),
        (GOOD | {"Question": "Another?"}, "both"),
        (GOOD | {"question": "\ud83d"}, "half of a Unicode character"),
        (GOOD | {"answers": "['Jane Austen', 'Aus"}, "not a whole one"),
        (GOOD | {"answers": [{"name": A}]}, "must be text"),
        (GOOD | {"answers": datetime.date(1815, 12, 23)}, "spelling is lost"),
        (GOOD | {"ctxs": [{"title": "Emma"}]}, "passage 1: no text"),
        (GOOD | {"ctxs": "[" * 70 + "]" * 70}, "nested"),
        (GOOD | {"edited_passages": ["one"]}, "1 edited passages for 2"),
        ("text", "must be a dict"),
    ],
)
def test_a_bad_row_is_named(bad, message):
    with pytest.raises(InterpError, match=f"row 2.*{message}"):
        read([GOOD, bad])


@pytest.mark.parametrize(
    ("name", "questions", "passages", "answers"),
    [
        ("2wiki_native.json", 2, 10, True),
        ("beir_queries.jsonl", 10, 0, False),
        ("dpr_qas_nq.csv", 20, 0, True),
        ("flashrag_nq.jsonl", 17, 0, True),
        ("instructrag_demos.json", 2, 5, True),
        ("nq_open.jsonl", 20, 0, True),
        ("popqa.tsv", 20, 0, True),
        ("selfrag_eval.jsonl", 5, 5, True),
        ("triviaqa_native.json", 1, 0, True),
    ],
)
def test_real_layouts(real_data, name, questions, passages, answers):
    examples = read(real_data / "layouts" / name)
    assert [(len(e.passages), bool(e.answers)) for e in examples] == [(passages, answers)] * questions
    assert not any(answer.startswith("[") for example in examples for answer in example.answers)
