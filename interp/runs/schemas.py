"""`Table`, and the tables that any run folder may have. docs/run-format.md describes each column."""

import re
from collections.abc import Mapping
from typing import Any, Self

import pyarrow as pa

TEXT = pa.string()
IDS = pa.list_(pa.int32())
VECTOR = pa.list_(pa.float32())
MATRIX = pa.list_(VECTOR)
_PASSAGE = pa.struct([("title", TEXT), ("text", TEXT), ("role", TEXT)])
_EDIT = pa.struct(
    [
        ("passage", pa.int32()),
        ("field", TEXT),
        ("start", pa.int32()),
        ("end", pa.int32()),
        ("original", TEXT),
        ("replacement", TEXT),
    ]
)
OF_A_TARGET = dict.fromkeys(("example_id", "method", "condition", "target"), TEXT)
KEY_OF_A_RESPONSE = dict.fromkeys(("example_id", "method", "condition"), TEXT)


class Table(str):
    """The name of a stored table, together with its columns. A feature declares its own in its `schemas.py`.

    Attributes:
        schema: Its columns.
        axes: Those of every column that holds an array. A span's `edge` is 0 at its start and 1 at its end.
    """

    schema: pa.Schema
    axes: Mapping[str, tuple[str, ...]]

    def __new__(cls, name: str, columns: Any, axes: Mapping[str, tuple[str, ...]] | None = None) -> Self:
        table = super().__new__(cls, name)
        table.schema = pa.schema(columns)
        table.axes = axes or {}
        return table

    def __reduce__(self) -> tuple[Any, ...]:
        """The keys of rows travel to workers and back."""
        return Table, (str(self), self.schema, self.axes)


CONTEXTS = Table(
    "contexts",
    {
        "example_id": TEXT,
        "condition": TEXT,
        "baseline": TEXT,
        "question": TEXT,
        "answers": pa.list_(TEXT),
        "gold": TEXT,
        "substitute": TEXT,
        "supported": pa.bool_(),
        "passages": pa.list_(_PASSAGE),
        "edits": pa.list_(_EDIT),
        "flags": pa.list_(TEXT),
        "response": TEXT,
        "answer_parts": pa.list_(pa.list_(TEXT)),
        "false_answers": pa.list_(TEXT),
        "log_columns": TEXT,
        "substitute_aliases": pa.list_(TEXT),
        "history": pa.list_(pa.struct([("role", TEXT), ("text", TEXT)])),
        "passage_names": pa.list_(TEXT),
    },
)
PROBES = Table(
    "probes",
    {
        **OF_A_TARGET,
        "prompt_ids": IDS,
        "target_ids": IDS,
        "target_tokens": pa.list_(TEXT),
        "logprobs": VECTOR,
        "margin": pa.float64(),
        "pks": MATRIX,
        "passage_spans": pa.list_(IDS),
        "attention": MATRIX,
        "attention_entropy": VECTOR,
        "sections": pa.list_(TEXT),
        "section_spans": pa.list_(IDS),
        "section_attention": MATRIX,
        "lead_in_source": TEXT,
    },
    axes={
        "pks": ("layer", "token"),
        "logprobs": ("token",),
        "attention": ("layer", "passage"),
        "attention_entropy": ("layer",),
        "section_attention": ("layer", "section"),
        "prompt_ids": ("position",),
        "target_ids": ("token",),
        "target_tokens": ("token",),
        "passage_spans": ("passage", "edge"),
        "section_spans": ("section", "edge"),
    },
)
# Stored before `responses`, whose row says that these are whole.
CRITIQUES = Table(
    "critiques",
    {
        "example_id": TEXT,
        "condition": TEXT,
        "passage": pa.int32(),
        "prompt_ids": IDS,
        "text": TEXT,
        "finish_reason": TEXT,
        **dict.fromkeys(("retrieval", "relevance", "support", "utility", "score"), pa.float64()),
        "chosen": pa.bool_(),
    },
    axes={"prompt_ids": ("position",)},
)
RESPONSES = Table(
    "responses",
    {
        "example_id": TEXT,
        "method": TEXT,
        "condition": TEXT,
        "stage": TEXT,
        "prompt_ids": IDS,
        "text": TEXT,
        "finish_reason": TEXT,
        "confidence": pa.float64(),
    },
    axes={"prompt_ids": ("position",)},
)
# The further samples of a method's last stage, from 1 on. Sample 0 is its row in `responses`, which has the prompt.
SAMPLES = Table(
    "samples",
    {**KEY_OF_A_RESPONSE, "stage": TEXT, "sample": pa.int32(), "text": TEXT, "finish_reason": TEXT},
)
# Apart from `responses`, since a time differs whenever it is taken. A response's row may be missing, or repeated.
COSTS = Table(
    "costs",
    {
        **dict.fromkeys(("example_id", "method", "condition", "stage"), TEXT),
        **dict.fromkeys(("prompt_tokens", "new_tokens"), pa.int32()),
        "seconds": pa.float64(),
    },
)
BANKS = Table(
    "banks",
    {
        "bank": TEXT,
        "example_id": TEXT,
        "question": TEXT,
        "answer": TEXT,
        "passages": pa.list_(_PASSAGE),
        "prompt_ids": IDS,
        "text": TEXT,
        "finish_reason": TEXT,
    },
    axes={"prompt_ids": ("position",)},
)
SKIPPED = Table(
    "skipped",
    dict.fromkeys(("example_id", "condition", "method", "target", "reason", "detail", "analysis"), TEXT),
)

RUN_TABLES: dict[str, Table] = {
    table: table for table in (CONTEXTS, PROBES, CRITIQUES, RESPONSES, SAMPLES, COSTS, BANKS, SKIPPED)
}
# These are there from the start. Any other has a folder only once it has rows.
IN_EVERY_FOLDER = (CONTEXTS, PROBES, RESPONSES, BANKS, SKIPPED)

# Each definition of a user's measure has a table of its own. A row's `values` are its array, flattened.
MEASURE_TABLE = re.compile(r"measure-[A-Za-z0-9_-]{1,64}-[0-9a-f]{12}")
OF_A_MEASURE = pa.schema({**OF_A_TARGET, "axes": pa.list_(TEXT), "shape": IDS, "values": pa.list_(pa.float64())})


def measure_table(name: str, fingerprint: str) -> str:
    return f"measure-{name}-{fingerprint[:12]}"


def schema_of(table: str) -> pa.Schema:
    """The tables of this module and those of measures may be given by a plain name."""
    if isinstance(table, Table):
        return table.schema
    return OF_A_MEASURE if MEASURE_TABLE.fullmatch(table) else RUN_TABLES[table].schema


def analysis_column(table: str) -> str | None:
    """How `skipped` names the table that lacks a row."""
    return None if table == PROBES else table
