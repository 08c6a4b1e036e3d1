"""The tables beside `probes`, which every run folder has. docs/run-format.md describes each column."""

import pyarrow as pa

from interp.runs.schemas import IDS, MATRIX, OF_A_TARGET, TEXT, VECTOR, Table

_PATCHED_GOLD = ("ffn_gold_logprob", "attention_gold_logprob", "residual_gold_logprob")
HEADS = Table(
    "heads",
    {**OF_A_TARGET, "attention": MATRIX, "answer_attention": MATRIX, "ecs": MATRIX},
    axes=dict.fromkeys(("attention", "answer_attention", "ecs"), ("layer", "head")),
)
PATCHES = Table(
    "patches",
    {
        **OF_A_TARGET,
        "baseline_margin": pa.float64(),
        "margin": pa.float64(),
        **dict.fromkeys(("ffn", "attention", "residual"), pa.list_(pa.float64())),
        "gold_logprob": pa.float64(),
        **dict.fromkeys(_PATCHED_GOLD, pa.list_(pa.float64())),
    },
    axes=dict.fromkeys(("ffn", "attention", "residual", *_PATCHED_GOLD), ("layer",)),
)
ALL_CELLS = "all"  # in `cells`. A row that confirms some of an estimate's has their digest there
MAPS = Table(
    "maps",
    {
        **OF_A_TARGET,
        **dict.fromkeys(("map", "cells", "over", "direction"), TEXT),
        "is_exact": pa.bool_(),
        "baseline_margin": pa.float64(),
        "margin": pa.float64(),
        "part": pa.list_(TEXT),
        "layer": IDS,
        "span": pa.list_(TEXT),
        "head": IDS,
        "change": pa.list_(pa.float64()),
    },
    axes=dict.fromkeys(("layer", "head", "change"), ("cell",)),
)
ATTRIBUTIONS = Table(
    "attributions",
    {
        **OF_A_TARGET,
        "logprob": pa.float64(),
        "logprob_without": pa.list_(pa.float64()),
        "attention": VECTOR,
        "passage_tokens": IDS,
    },
    axes=dict.fromkeys(("logprob_without", "attention", "passage_tokens"), ("passage",)),
)

# The numbers of `Run.scores` and `Run.answers` that a user's measure could be taken for.
SCORES = (
    *("logprob", "logprob_change", "css", "margin", "margin_change", "pks_change"),
    *("accuracy", "strict_accuracy", "follow_rate"),
)
