"""The table of a detector's signals. docs/run-format.md describes each column."""

import pyarrow as pa

from interp.runs.schemas import IDS, MATRIX, TEXT, VECTOR, Table

SIGNALS = Table(
    "signals",
    {
        "example_id": TEXT,
        "sentence_spans": pa.list_(IDS),
        "sentence_tokens": IDS,
        "logprobs": VECTOR,
        "logprobs_closed_book": VECTOR,
        "attention": pa.list_(MATRIX),
        "pks": VECTOR,
        "ecs": MATRIX,
    },
    axes={
        "logprobs": ("token",),
        "logprobs_closed_book": ("token",),
        "attention": ("sentence", "layer", "head"),
        "pks": ("layer",),
        "ecs": ("layer", "head"),
        "sentence_spans": ("sentence", "edge"),
        "sentence_tokens": ("sentence",),
    },
)
