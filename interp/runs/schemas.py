"""The tables of a run folder. docs/run-format.md describes each column."""

import re

import pyarrow as pa

_TEXT = pa.string()
_IDS = pa.list_(pa.int32())
_VECTOR = pa.list_(pa.float32())
_MATRIX = pa.list_(_VECTOR)
_PASSAGE = pa.struct([("title", _TEXT), ("text", _TEXT), ("role", _TEXT)])
_EDIT = pa.struct(
    [
        ("passage", pa.int32()),
        ("field", _TEXT),
        ("start", pa.int32()),
        ("end", pa.int32()),
        ("original", _TEXT),
        ("replacement", _TEXT),
    ]
)
_PATCHED_GOLD = ("ffn_gold_logprob", "attention_gold_logprob", "residual_gold_logprob")
_BY_HEAD = ("heads", "head_effects", "heads_from_question", "heads_from_rest")
_BY_PASSAGE_AND_HEAD = ("heads_from_mentions", "heads_from_passages")
_LENS = ("lens_pre_ffn", "lens_post_ffn")
_RANKS = ("gold_rank_pre_ffn", "gold_rank_post_ffn", "substitute_rank_pre_ffn", "substitute_rank_post_ffn")
OF_A_TARGET = dict.fromkeys(("example_id", "method", "condition", "target"), _TEXT)
_OF_A_RESPONSE = dict.fromkeys(("example_id", "method", "condition"), _TEXT)

SCHEMAS: dict[str, pa.Schema] = {
    "contexts": pa.schema(
        {
            "example_id": _TEXT,
            "condition": _TEXT,
            "baseline": _TEXT,
            "question": _TEXT,
            "answers": pa.list_(_TEXT),
            "gold": _TEXT,
            "substitute": _TEXT,
            "supported": pa.bool_(),
            "passages": pa.list_(_PASSAGE),
            "edits": pa.list_(_EDIT),
            "flags": pa.list_(_TEXT),
            "response": _TEXT,
            "answer_parts": pa.list_(pa.list_(_TEXT)),
            "false_answers": pa.list_(_TEXT),
            "log_columns": _TEXT,
            "substitute_aliases": pa.list_(_TEXT),
            "history": pa.list_(pa.struct([("role", _TEXT), ("text", _TEXT)])),
            "passage_names": pa.list_(_TEXT),
        }
    ),
    "probes": pa.schema(
        {
            **OF_A_TARGET,
            "prompt_ids": _IDS,
            "target_ids": _IDS,
            "target_tokens": pa.list_(_TEXT),
            "logprobs": _VECTOR,
            "margin": pa.float64(),
            "pks": _MATRIX,
            "passage_spans": pa.list_(_IDS),
            "attention": _MATRIX,
            "attention_entropy": _VECTOR,
            "sections": pa.list_(_TEXT),
            "section_spans": pa.list_(_IDS),
            "section_attention": _MATRIX,
            "lead_in_source": _TEXT,
        }
    ),
    "accounts": pa.schema(
        {
            **OF_A_TARGET,
            "prompt_ids": _IDS,
            **dict.fromkeys(("gold_id", "substitute_id"), pa.int32()),
            **dict.fromkeys(("gold_token", "substitute_token", "lead_in", "lead_in_source"), _TEXT),
            **dict.fromkeys(("logit_difference", "gold_logprob", "substitute_logprob"), pa.float64()),
            **dict.fromkeys(("embedding", "bias", "unexplained"), pa.float64()),
            "ffn": _VECTOR,
            **dict.fromkeys(_BY_HEAD, _MATRIX),
            **dict.fromkeys(_BY_PASSAGE_AND_HEAD, pa.list_(_MATRIX)),
            "silenced_heads": pa.list_(_IDS),
            "silenced_effects": _VECTOR,
            **dict.fromkeys(_LENS, _VECTOR),
            **dict.fromkeys(_RANKS, _IDS),
        }
    ),
    "heads": pa.schema({**OF_A_TARGET, "attention": _MATRIX, "answer_attention": _MATRIX, "ecs": _MATRIX}),
    "patches": pa.schema(
        {
            **OF_A_TARGET,
            "baseline_margin": pa.float64(),
            "margin": pa.float64(),
            **dict.fromkeys(("ffn", "attention", "residual"), pa.list_(pa.float64())),
            "gold_logprob": pa.float64(),
            **dict.fromkeys(_PATCHED_GOLD, pa.list_(pa.float64())),
        }
    ),
    "attributions": pa.schema(
        {
            **OF_A_TARGET,
            "logprob": pa.float64(),
            "logprob_without": pa.list_(pa.float64()),
            "attention": _VECTOR,
            "passage_tokens": _IDS,
        }
    ),
    # A row for each statement and source.
    "citations": pa.schema(
        {
            **_OF_A_RESPONSE,
            "cited_by": _TEXT,
            **dict.fromkeys(("statement_number", "statement_start", "statement_end"), pa.int32()),
            "statement": _TEXT,
            **dict.fromkeys(("logprob", "reliance"), pa.float64()),
            **dict.fromkeys(("passage", "source_start", "source_end"), pa.int32()),
            "source": _TEXT,
            "score": pa.float64(),
        }
    ),
    # A row for each statement.
    "evidence": pa.schema(
        {
            **_OF_A_RESPONSE,
            **dict.fromkeys(("statement_number", "statement_start", "statement_end"), pa.int32()),
            **dict.fromkeys(("claim", "finding", "evidence"), _TEXT),
            **dict.fromkeys(("declines", "is_of_a_record"), pa.bool_()),
            **dict.fromkeys(("entailment", "contradiction", "nearest_contradiction"), pa.float64()),
            **dict.fromkeys(("similarity", "coverage"), pa.float64()),
            **dict.fromkeys(("terms", "new_terms", "new_numbers", "denied_fields", "unknown_fields"), pa.int32()),
            "sources": pa.list_(_IDS),
            "wrong_markers": pa.list_(_TEXT),
        }
    ),
    # A row for each statement and way of citing.
    "removals": pa.schema(
        {
            **_OF_A_RESPONSE,
            "cited_by": _TEXT,
            **dict.fromkeys(("statement_number", "sources"), pa.int32()),
            **dict.fromkeys(("top_1_drop", "top_3_drop", "lds", "seconds"), pa.float64()),
        }
    ),
    "ablations": pa.schema(
        {
            **_OF_A_RESPONSE,
            "masks": pa.list_(pa.list_(pa.bool_())),
            "logprobs": pa.list_(pa.list_(pa.float64())),
            "statement_tokens": _IDS,
            "attention": pa.list_(pa.list_(_MATRIX)),
        }
    ),
    "signals": pa.schema(
        {
            "example_id": _TEXT,
            "sentence_spans": pa.list_(_IDS),
            "sentence_tokens": _IDS,
            "logprobs": _VECTOR,
            "logprobs_closed_book": _VECTOR,
            "attention": pa.list_(_MATRIX),
            "pks": _VECTOR,
            "ecs": _MATRIX,
        }
    ),
    # Stored before `responses`, whose row says that these are whole.
    "critiques": pa.schema(
        {
            "example_id": _TEXT,
            "condition": _TEXT,
            "passage": pa.int32(),
            "prompt_ids": _IDS,
            "text": _TEXT,
            "finish_reason": _TEXT,
            **dict.fromkeys(("retrieval", "relevance", "support", "utility", "score"), pa.float64()),
            "chosen": pa.bool_(),
        }
    ),
    "responses": pa.schema(
        {
            "example_id": _TEXT,
            "method": _TEXT,
            "condition": _TEXT,
            "stage": _TEXT,
            "prompt_ids": _IDS,
            "text": _TEXT,
            "finish_reason": _TEXT,
            "confidence": pa.float64(),
        }
    ),
    # Apart from `responses`, since a time differs whenever it is taken. A response's row may be missing, or repeated.
    "costs": pa.schema(
        {
            **dict.fromkeys(("example_id", "method", "condition", "stage"), _TEXT),
            **dict.fromkeys(("prompt_tokens", "new_tokens"), pa.int32()),
            "seconds": pa.float64(),
        }
    ),
    "banks": pa.schema(
        {
            "bank": _TEXT,
            "example_id": _TEXT,
            "question": _TEXT,
            "answer": _TEXT,
            "passages": pa.list_(_PASSAGE),
            "prompt_ids": _IDS,
            "text": _TEXT,
            "finish_reason": _TEXT,
        }
    ),
    "skipped": pa.schema(
        dict.fromkeys(("example_id", "condition", "method", "target", "reason", "detail", "analysis"), _TEXT)
    ),
}
PROBES = "probes"
ACCOUNTS = "accounts"
CITATIONS = "citations"
EVIDENCE = "evidence"
ANALYSES = ("heads", "patches", "attributions", ACCOUNTS)
# These have a folder only once they have rows.
ON_REQUEST = {*ANALYSES, "costs", "critiques", "signals", CITATIONS, EVIDENCE, "removals", "ablations"}

# The axes of every column that holds an array of numbers. A span's `edge` is 0 at its start and 1 at its end.
AXES: dict[str, dict[str, tuple[str, ...]]] = {
    PROBES: {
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
    ACCOUNTS: {
        **dict.fromkeys(("ffn", *_LENS, *_RANKS), ("layer",)),
        **dict.fromkeys(_BY_HEAD, ("layer", "head")),
        **dict.fromkeys(_BY_PASSAGE_AND_HEAD, ("passage", "layer", "head")),
        "prompt_ids": ("position",),
        "silenced_heads": ("rank", "layer_or_head"),
        "silenced_effects": ("rank",),
    },
    "heads": dict.fromkeys(("attention", "answer_attention", "ecs"), ("layer", "head")),
    "patches": dict.fromkeys(("ffn", "attention", "residual", *_PATCHED_GOLD), ("layer",)),
    "attributions": dict.fromkeys(("logprob_without", "attention", "passage_tokens"), ("passage",)),
    "ablations": {
        "masks": ("ablation", "source"),
        "logprobs": ("ablation", "statement"),
        "statement_tokens": ("statement",),
        "attention": ("statement", "source", "layer", "head"),
    },
    EVIDENCE: {"sources": ("source", "passage_start_or_end")},
    "signals": {
        "logprobs": ("token",),
        "logprobs_closed_book": ("token",),
        "attention": ("sentence", "layer", "head"),
        "pks": ("layer",),
        "ecs": ("layer", "head"),
        "sentence_spans": ("sentence", "edge"),
        "sentence_tokens": ("sentence",),
    },
    **{table: {"prompt_ids": ("position",)} for table in ("responses", "critiques", "banks")},
}
# The numbers of `Run.scores` and `Run.answers` that a user's measure could be taken for.
SCORES = (
    *("logprob", "logprob_change", "css", "margin", "margin_change", "pks_change"),
    *("accuracy", "strict_accuracy", "follow_rate"),
)

# Each definition of a user's measure has a table of its own. A row's `values` are its array, flattened.
MEASURE_TABLE = re.compile(r"measure-[A-Za-z0-9_-]{1,64}-[0-9a-f]{12}")
OF_A_MEASURE = pa.schema({**OF_A_TARGET, "axes": pa.list_(_TEXT), "shape": _IDS, "values": pa.list_(pa.float64())})

TRAINING_EXAMPLES = pa.schema(
    {"example_id": _TEXT, "condition": _TEXT, "split": _TEXT, "prompt_ids": _IDS, "completion_ids": _IDS}
)


def measure_table(name: str, fingerprint: str) -> str:
    return f"measure-{name}-{fingerprint[:12]}"


def schema_of(table: str) -> pa.Schema:
    return OF_A_MEASURE if MEASURE_TABLE.fullmatch(table) else SCHEMAS[table]


def analysis_column(table: str) -> str | None:
    """How `skipped` names the table that lacks a row."""
    return None if table == PROBES else table
