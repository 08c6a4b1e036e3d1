"""The tables that come from probes. Each takes the probes beside their baselines."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from interp.errors import InterpError, unknown_name
from interp.results.pairs import (
    BASELINE,
    CHANGE,
    CORRECTED,
    ESTIMATE,
    by_layer,
    groups,
    summary,
    test_for,
    with_baselines,
)

KEYS = ["method", "target", "condition"]
LABELS = [*KEYS, "baseline"]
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
VIEWS = ("mass", "share", "per-token")


def pair_probes(probes: pd.DataFrame, contexts: pd.DataFrame) -> pd.DataFrame:
    """Each probe with its scores as arrays, and with its baseline's beside them."""
    rows = probes[["example_id", *KEYS, "target_ids", "margin"]].assign(
        logprobs=[np.asarray(values, dtype=np.float64) for values in probes["logprobs"]],
        pks=[np.stack(layers).mean(1, dtype=np.float64) for layers in probes["pks"]],
        attention=[np.stack(layers).astype(np.float64) for layers in probes["attention"]],
        lengths=[np.array([end - start for start, end in spans]) for spans in probes["passage_spans"]],
        sections=[
            dict(zip(names, np.stack(layers).mean(0, dtype=np.float64), strict=True))
            for names, layers in zip(probes["sections"], probes["section_attention"], strict=True)
        ],
        entropy=[float(np.mean(layers, dtype=np.float64)) for layers in probes["attention_entropy"]],
    )
    shown = contexts[["example_id", "condition", "baseline"]].assign(
        roles=[np.array([passage["role"] for passage in passages], dtype=str) for passages in contexts["passages"]]
    )
    paired = with_baselines(rows.merge(shown, on=["example_id", "condition"]), ["method", "target"])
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
            pks=[layers.mean() for layers in paired["pks"]],
            pks_change=against_baseline("pks", lambda own, other: (own - other).mean()),
            attention=[layers.sum(1).mean() for layers in paired["attention"]],
        )
        .reset_index(drop=True)
    )


def pks(paired: pd.DataFrame, split_by: tuple[str, ...] = ()) -> pd.DataFrame:
    rows = []
    for label, group in groups(paired, [*KEYS, *split_by]):
        baseline = np.stack(group["pks" + BASELINE].tolist()) if label["baseline"] else None
        rows += [
            label | row for row in by_layer(np.stack(group["pks"].tolist()), baseline, test_for(label["condition"]))
        ]
    return pd.DataFrame(rows, columns=[*LABELS, *split_by, "layer", *ESTIMATE, *CHANGE, *CORRECTED])


def mean_pks(paired: pd.DataFrame, split_by: tuple[str, ...] = ()) -> pd.DataFrame:
    rows = []
    for label, group in groups(paired, [*KEYS, *split_by]):
        own = scores(group)
        baseline = own["pks"] - own["pks_change"] if label["baseline"] else None
        rows.append(label | summary(own["pks"], baseline, test_for(label["condition"])))
    return pd.DataFrame(rows, columns=[*LABELS, *split_by, *ESTIMATE, *CHANGE])


def css(paired: pd.DataFrame, split_by: tuple[str, ...] = ()) -> pd.DataFrame:
    """CSS is never negative, so a test of it against 0 would be empty: the signed change is tested."""
    signed = {name: f"logprob_{name}" for name in CHANGE[:4]}
    rows = []
    for label, group in groups(paired[paired["baseline"].notna()], [*KEYS, *split_by]):
        own = scores(group)
        test = test_for(label["condition"])
        logprob = summary(own["logprob"], own["logprob"] - own["logprob_change"], test)
        rows.append(label | logprob | summary(own["css"], None, test))
    return pd.DataFrame(rows, columns=[*LABELS, *split_by, *ESTIMATE, *CHANGE]).rename(columns=signed)


def margin(paired: pd.DataFrame, split_by: tuple[str, ...] = ()) -> pd.DataFrame:
    rows = []
    for label, group in groups(paired[paired["margin"].notna()], [*KEYS, *split_by]):
        baseline = group["margin" + BASELINE] if label["baseline"] else None
        rows.append(
            label
            | summary(group["margin"], baseline, test_for(label["condition"]))
            | {"gold_wins": (group["margin"] > 0).mean()}
        )
    return pd.DataFrame(rows, columns=[*LABELS, *split_by, *ESTIMATE, *CHANGE, "gold_wins"])


def _viewed(attention: np.ndarray, lengths: np.ndarray, chosen: np.ndarray, view: str) -> np.ndarray:
    """Per layer, the attention on the `chosen` passages together. NaN where it is undefined."""
    mass = attention[:, chosen].sum(1)
    whole = {"mass": 1, "share": attention.sum(1), "per-token": lengths[chosen].sum()}[view]
    with np.errstate(invalid="ignore", divide="ignore"):
        return mass / whole if chosen.any() else np.full_like(mass, np.nan)


def _sides(
    group: pd.DataFrame, choose: Callable[[np.ndarray], np.ndarray], view: str
) -> tuple[np.ndarray, np.ndarray | None]:
    """`[example, layer]` for the chosen passages; and for the same ones in the baseline, if it has them."""
    chosen = [choose(roles) for roles in group["roles"]]

    def side(suffix: str) -> np.ndarray:
        rows = zip(group["attention" + suffix], group["lengths" + suffix], chosen, strict=True)
        return np.stack([_viewed(*row, view) for row in rows])

    # An edit keeps the passages in their places; a noise arrangement does not.
    return side(""), side(BASELINE) if all("edited" in roles for roles in group["roles"]) else None


def attention(paired: pd.DataFrame, split_by: tuple[str, ...] = ()) -> pd.DataFrame:
    rows = []
    for label, group in groups(paired, [*KEYS, *split_by]):
        for measure, own, baseline in _attention_measures(group, paired_up=bool(label["baseline"])):
            rows.append(label | {"measure": measure} | summary(own, baseline, test_for(label["condition"])))
    return pd.DataFrame(rows, columns=[*LABELS, *split_by, "measure", *ESTIMATE, *CHANGE])


def _attention_measures(group: pd.DataFrame, paired_up: bool) -> Iterator[tuple[str, Any, Any]]:
    def total(column: str) -> list[float]:
        return [layers.sum(1).mean() for layers in group[column]]

    yield "passages", total("attention"), total("attention" + BASELINE) if paired_up else None
    for measure, view in zip(("edited", "edited-share", "edited-per-token"), VIEWS, strict=True):
        own, baseline = _sides(group, lambda roles: roles == "edited", view)
        if baseline is not None:
            yield measure, own.mean(1), baseline.mean(1)
    shown = set(np.concatenate(group["roles"].tolist()))
    if role := next((role for role in ("gold", "supporting") if role in shown), None):
        on_role, _ = _sides(group, lambda roles: roles == role, "mass")
        yield role, on_role.mean(1), None
    for name in group["sections"].iloc[0]:
        on_section = [
            [sections[name] for sections in group[column]]
            for column in ["sections", "sections" + BASELINE][: 1 + paired_up]
        ]
        yield name, on_section[0], on_section[1] if paired_up else None
    yield "entropy", group["entropy"], group["entropy" + BASELINE] if paired_up else None


def attention_by_layer(paired: pd.DataFrame, view: str, by: str) -> pd.DataFrame:
    if view not in VIEWS:
        raise unknown_name("view", view, VIEWS)
    if by not in ("position", "role"):
        raise unknown_name("grouping", by, ("position", "role"))
    rows = []
    for label, group in groups(paired, KEYS):
        present = (
            range(max(map(len, group["roles"])))
            if by == "position"
            else np.unique(np.concatenate(group["roles"].tolist())).tolist()
        )
        for passage in present:

            def choose(roles: np.ndarray, passage: int | str = passage) -> np.ndarray:
                return (np.arange(len(roles)) if by == "position" else roles) == passage

            layers = by_layer(*_sides(group, choose, view), test_for(label["condition"]))
            rows += [label | {"passage": passage} | row for row in layers]
    return pd.DataFrame(rows, columns=[*LABELS, "passage", "layer", *ESTIMATE, *CHANGE, *CORRECTED])
