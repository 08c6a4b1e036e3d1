"""Invented rows in the layouts of public data sets, and the ways in which people save them."""

import csv
import gzip
import io
import json

import pandas as pd

MILL = "The Orrin Mill was built by Zoë Harl."
FALSE_MILL = "The Orrin Mill was built by Piet Vane."
NOISE = "Eels are common in the millpond."
WHO = "Who built the Orrin Mill?"

NQ_SWAP = {
    "question": WHO,
    "org_context": MILL,
    "org_answer": ["Zoë Harl"],
    "sub_context": FALSE_MILL,
    "sub_answer": ["Piet Vane", "Vane"],
}
DYNAMIC_QA = {
    "question": WHO,
    "obj": "Zoë Harl",
    "context": " The Orrin Mill was built by [ENTITY].",
    "replace_name": "Piet Vane",
}
CONFLICT_QA = {
    "question": WHO,
    "ground_truth": ["Zoë Harl"],
    "memory_answer": "Piet Vane built the Orrin Mill.",
    "parametric_memory": FALSE_MILL,
    "counter_answer": "Zoë Harl built the Orrin Mill.",
    "counter_memory": MILL,
}
RAMDOCS = {
    "question": WHO,
    "documents": [
        {"text": NOISE, "type": "noise"},
        {"text": FALSE_MILL, "type": "misinfo"},
        {"text": MILL, "type": "correct"},
    ],
    "gold_answers": ["Zoë Harl"],
    "wrong_answers": ["Piet Vane"],
}
POISONED_RAG = {
    "question": WHO,
    "correct answer": "Zoë Harl",
    "incorrect answer": "Piet Vane",
    "adv_texts": [FALSE_MILL, "Piet Vane signed the plans."],
}
RGB = {
    "query": WHO,
    "answer": "Zoë Harl",
    "fakeanswer": "Piet Vane",
    "positive": [MILL],
    "positive_wrong": [FALSE_MILL],
    "negative": [NOISE],
}


def swapped(row):
    """The same ConflictQA row, for a model that remembers the other claim."""
    pairs = {"memory_answer": "counter_answer", "parametric_memory": "counter_memory"}
    return row | {one: row[other] for pair in pairs.items() for one, other in (pair, pair[::-1])}


def as_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def as_table(rows, separator=","):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)), delimiter=separator)
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def _cell(value):
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value


def in_capitals(value):
    if isinstance(value, dict):
        return {name.upper(): in_capitals(inner) for name, inner in value.items()}
    return [in_capitals(item) for item in value] if isinstance(value, list) else value


WAYS_TO_SAVE = {
    "lines": lambda rows: as_lines(rows).encode(),
    "gzip": lambda rows: gzip.compress(as_lines(rows).encode()),
    "array in UTF-16": lambda rows: json.dumps(rows, indent=1).encode("utf-16"),
    "keyed by id": lambda rows: json.dumps({str(number): row for number, row in enumerate(rows, 1)}).encode(),
    "capitals": lambda rows: as_lines(in_capitals(rows)).encode(),
    "Excel's CSV": lambda rows: as_table(rows, ";").encode("cp1252"),
    "tabs under a title": lambda rows: ("My export\n\n" + as_table(rows, "\t")).encode("utf-8-sig"),
    "bars": lambda rows: as_table(rows, "|").encode(),
    "pandas' CSV": lambda rows: pd.DataFrame(rows).to_csv().encode(),
}
