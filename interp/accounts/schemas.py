"""The table of accounts. docs/run-format.md describes each column."""

import pyarrow as pa

from interp.runs.schemas import IDS, MATRIX, OF_A_TARGET, TEXT, VECTOR, Table

_BY_HEAD = ("heads", "head_effects", "heads_from_question", "heads_from_rest")
_BY_PASSAGE_AND_HEAD = ("heads_from_mentions", "heads_from_passages")
_LENS = ("lens_pre_ffn", "lens_post_ffn")
_RANKS = ("gold_rank_pre_ffn", "gold_rank_post_ffn", "substitute_rank_pre_ffn", "substitute_rank_post_ffn")

ACCOUNTS = Table(
    "accounts",
    {
        **OF_A_TARGET,
        "prompt_ids": IDS,
        **dict.fromkeys(("gold_id", "substitute_id"), pa.int32()),
        **dict.fromkeys(("gold_token", "substitute_token", "lead_in", "lead_in_source"), TEXT),
        **dict.fromkeys(("logit_difference", "gold_logprob", "substitute_logprob"), pa.float64()),
        **dict.fromkeys(("embedding", "bias", "unexplained"), pa.float64()),
        "ffn": VECTOR,
        "recurrent": VECTOR,
        **dict.fromkeys(_BY_HEAD, MATRIX),
        **dict.fromkeys(_BY_PASSAGE_AND_HEAD, pa.list_(MATRIX)),
        "silenced_heads": pa.list_(IDS),
        "silenced_effects": VECTOR,
        **dict.fromkeys(_LENS, VECTOR),
        **dict.fromkeys(_RANKS, IDS),
    },
    axes={
        **dict.fromkeys(("ffn", "recurrent", *_LENS, *_RANKS), ("layer",)),
        **dict.fromkeys(_BY_HEAD, ("layer", "head")),
        **dict.fromkeys(_BY_PASSAGE_AND_HEAD, ("passage", "layer", "head")),
        "prompt_ids": ("position",),
        "silenced_heads": ("rank", "layer_or_head"),
        "silenced_effects": ("rank",),
    },
)
