"""The tables of citations. docs/run-format.md describes each column."""

import pyarrow as pa

from interp.runs.schemas import IDS, KEY_OF_A_RESPONSE, MATRIX, TEXT, Table

# A row for each statement and source.
CITATIONS = Table(
    "citations",
    {
        **KEY_OF_A_RESPONSE,
        "cited_by": TEXT,
        **dict.fromkeys(("statement_number", "statement_start", "statement_end"), pa.int32()),
        "statement": TEXT,
        **dict.fromkeys(("logprob", "reliance"), pa.float64()),
        **dict.fromkeys(("passage", "source_start", "source_end"), pa.int32()),
        "source": TEXT,
        "score": pa.float64(),
    },
)
# A row for each statement.
EVIDENCE = Table(
    "evidence",
    {
        **KEY_OF_A_RESPONSE,
        **dict.fromkeys(("statement_number", "statement_start", "statement_end"), pa.int32()),
        **dict.fromkeys(("claim", "finding", "evidence"), TEXT),
        **dict.fromkeys(("declines", "is_of_a_record"), pa.bool_()),
        **dict.fromkeys(("entailment", "contradiction", "nearest_contradiction"), pa.float64()),
        **dict.fromkeys(("similarity", "coverage"), pa.float64()),
        **dict.fromkeys(("terms", "new_terms", "new_numbers", "denied_fields", "unknown_fields"), pa.int32()),
        "sources": pa.list_(IDS),
        "wrong_markers": pa.list_(TEXT),
    },
    axes={"sources": ("source", "passage_start_or_end")},
)
# A row for each statement and attribution method.
REMOVALS = Table(
    "removals",
    {
        **KEY_OF_A_RESPONSE,
        "cited_by": TEXT,
        **dict.fromkeys(("statement_number", "sources"), pa.int32()),
        **dict.fromkeys(("top_1_drop", "top_3_drop", "lds", "seconds"), pa.float64()),
    },
)
ABLATIONS = Table(
    "ablations",
    {
        **KEY_OF_A_RESPONSE,
        "masks": pa.list_(pa.list_(pa.bool_())),
        "logprobs": pa.list_(pa.list_(pa.float64())),
        "statement_tokens": IDS,
        "attention": pa.list_(pa.list_(MATRIX)),
    },
    axes={
        "masks": ("ablation", "source"),
        "logprobs": ("ablation", "statement"),
        "statement_tokens": ("statement",),
        "attention": ("statement", "source", "layer", "head"),
    },
)
