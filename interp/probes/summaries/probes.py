"""The tables of PKS and CSS. Each takes the probes beside their baselines."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from interp.core.errors import InterpError
from interp.core.statistics import FROM_ZERO, Range
from interp.core.statistics.paired import CHANGE, CORRECTED, ESTIMATE, by_layer, summary
from interp.probes.summaries.margins import with_sides
from interp.runs.results.arrays import over_layers
from interp.runs.results.pairs import BASELINE, KEYS, LABELS, groups, matrix, test_for, with_baselines

COLUMNS_READ = [
    "example_id",
    *KEYS,
    "target_ids",
    "logprobs",
    "margin",
    "pks",
    "passage_spans",
    "attention",
    "attention_entropy",
    "sections",
    "section_attention",
]


def pair_probes(probes: pd.DataFrame, arrangements: pd.DataFrame) -> pd.DataFrame:
    """Each probe with its scores as arrays, and with its baseline's beside them."""
    by_token = [np.stack(layers) for layers in probes["pks"]]
    rows = probes[["example_id", *KEYS, "target_ids", "margin"]].assign(
        logprobs=[np.asarray(values, dtype=np.float64) for values in probes["logprobs"]],
        pks=[values.mean(1, dtype=np.float64) for values in by_token],
        first_pks=[values[:, 0].astype(np.float64) for values in by_token],
        later_pks=[values[:, 1:].mean(1, dtype=np.float64) if values.shape[1] > 1 else None for values in by_token],
        attention=[np.stack(layers).astype(np.float64) for layers in probes["attention"]],
        lengths=[np.array([end - start for start, end in spans]) for spans in probes["passage_spans"]],
        sections=[
            dict(zip(names, over_layers(np.stack(layers)), strict=True))
            for names, layers in zip(probes["sections"], probes["section_attention"], strict=True)
        ],
        entropy=[float(over_layers(layers)) for layers in probes["attention_entropy"]],
    )
    rows = with_sides(rows).merge(arrangements, on=["example_id", "condition"])
    # A method's last prompt may hold none of the context's passages.
    shown = zip(rows["roles"], rows["lengths"], strict=True)
    rows["roles"] = [np.array(roles[: len(lengths)], dtype=str) for roles, lengths in shown]
    paired = with_baselines(rows, ["method", "target"])
    for row in paired[paired["baseline"].notna()].itertuples():
        if not np.array_equal(row.target_ids, row.target_ids_baseline):
            raise InterpError(
                f"Example {row.example_id} has different target tokens in {row.condition} and {row.baseline}, "
                "so they cannot be compared. The folder mixes two runs: start again with another --out."
            )
    return paired


def scores(paired: pd.DataFrame) -> pd.DataFrame:
    """One row per probe."""

    def against_baseline(column: str, compare: Callable[[Any, Any], float]) -> list[float]:
        rows = zip(paired["baseline"].notna(), paired[column], paired[column + BASELINE], strict=True)
        return [float(compare(own, other)) if has_baseline else np.nan for has_baseline, own, other in rows]

    return (
        paired[["example_id", *LABELS]]
        .assign(
            logprob=[values.sum() for values in paired["logprobs"]],
            logprob_change=against_baseline("logprobs", lambda own, other: (own - other).sum()),
            css=against_baseline("logprobs", lambda own, other: np.abs(own - other).sum()),
            margin=paired["margin"],
            margin_change=paired["margin"] - paired["margin" + BASELINE],
            pks=[over_layers(layers) for layers in paired["pks"]],
            pks_change=against_baseline("pks", lambda own, other: over_layers(own - other)),
            attention=[over_layers(layers.sum(1)) for layers in paired["attention"]],
            gold_logprob=paired["gold_logprob"],
            substitute_logprob=paired["substitute_logprob"],
        )
        .reset_index(drop=True)
    )


def pks(paired: pd.DataFrame, split_by: tuple[str, ...], limits: Range) -> pd.DataFrame:
    rows = []
    for label, group in groups(paired, [*KEYS, *split_by]):
        baseline = matrix(group["pks" + BASELINE]) if label["baseline"] else None
        layers = by_layer(matrix(group["pks"]), baseline, test_for(label["condition"]), limits)
        rows += [label | row for row in layers]
    return pd.DataFrame(rows, columns=[*LABELS, *split_by, "layer", *ESTIMATE, *CHANGE, *CORRECTED])


def mean_pks(paired: pd.DataFrame, split_by: tuple[str, ...], limits: Range) -> pd.DataFrame:
    rows = []
    for label, group in groups(paired, [*KEYS, *split_by]):
        own = scores(group)
        baseline = own["pks"] - own["pks_change"] if label["baseline"] else None
        rows.append(label | summary(own["pks"], baseline, test_for(label["condition"]), limits=limits))
    return pd.DataFrame(rows, columns=[*LABELS, *split_by, *ESTIMATE, *CHANGE])


def css(paired: pd.DataFrame, split_by: tuple[str, ...] = ()) -> pd.DataFrame:
    """CSS is never negative, so a test of it against 0 would be empty: the signed change is tested."""
    signed = {name: f"logprob_{name}" for name in CHANGE[:4]}
    rows = []
    for label, group in groups(paired[paired["baseline"].notna()], [*KEYS, *split_by]):
        own = scores(group)
        test = test_for(label["condition"])
        logprob = summary(own["logprob"], own["logprob"] - own["logprob_change"], test)
        rows.append(label | logprob | summary(own["css"], None, test, limits=FROM_ZERO))
    return pd.DataFrame(rows, columns=[*LABELS, *split_by, *ESTIMATE, *CHANGE]).rename(columns=signed)
