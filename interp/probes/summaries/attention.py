"""The tables of attention. Each takes the probes beside their baselines."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from interp.core.errors import unknown_name
from interp.core.statistics import FROM_ZERO, PROBABILITY
from interp.core.statistics.paired import CHANGE, CORRECTED, ESTIMATE, by_layer, summary
from interp.runs.results.arrays import over_layers
from interp.runs.results.pairs import BASELINE, KEYS, LABELS, groups, pairs_by_passage, test_for, with_passage_numbers

VIEWS = ("mass", "share", "per-token")
_GROUPINGS = ("position", "role")


def attention(paired: pd.DataFrame, split_by: tuple[str, ...] = ()) -> pd.DataFrame:
    rows = []
    for label, group in groups(paired, [*KEYS, *split_by]):
        for measure, own, baseline in _measures(group, has_baseline=bool(label["baseline"])):
            limits = FROM_ZERO if measure == "entropy" else PROBABILITY
            estimate = summary(own, baseline, test_for(label["condition"]), limits=limits)
            rows.append(label | {"measure": measure} | estimate)
    return pd.DataFrame(rows, columns=[*LABELS, *split_by, "measure", *ESTIMATE, *CHANGE])


def attention_by_layer(paired: pd.DataFrame, view: str, by: str) -> pd.DataFrame:
    if view not in VIEWS:
        raise unknown_name("view", view, VIEWS)
    if by not in _GROUPINGS:
        raise unknown_name("grouping", by, _GROUPINGS)
    rows = []
    for label, group in groups(paired, KEYS):
        present = _roles_in(group) if by == "role" else range(max(map(len, group["roles"])))
        for passage in present:
            layers = by_layer(*_sides(group, passage, view), test_for(label["condition"]), PROBABILITY)
            rows += [label | {"passage": passage} | row for row in layers]
    table = pd.DataFrame(rows, columns=[*LABELS, "passage", "layer", *ESTIMATE, *CHANGE, *CORRECTED])
    return table if by == "role" else with_passage_numbers(table)


def _measures(group: pd.DataFrame, has_baseline: bool) -> Iterator[tuple[str, Any, Any]]:
    """What is attended to, each example's attention on it, and the same in the baseline if that can be paired."""

    def on_passages(suffix: str) -> list[float]:
        return [over_layers(layers.sum(1)) for layers in group["attention" + suffix]]

    def on_section(name: str, suffix: str) -> list[float]:
        return [sections[name] for sections in group["sections" + suffix]]

    yield "passages", on_passages(""), on_passages(BASELINE) if has_baseline else None
    roles = _roles_in(group)
    for measure, view in zip(("edited", "edited-share", "edited-per-token"), VIEWS, strict=True):
        own, baseline = _sides(group, "edited", view)
        if "edited" in roles:  # a file's own false passages may have no place among the clean ones
            yield measure, over_layers(own, 1), None if baseline is None else over_layers(baseline, 1)
    if role := next((role for role in ("gold", "supporting") if role in roles), None):
        on_role, _ = _sides(group, role, "mass")
        yield role, over_layers(on_role, 1), None
    for name in group["sections"].iloc[0]:
        yield name, on_section(name, ""), on_section(name, BASELINE) if has_baseline else None
    yield "entropy", group["entropy"], group["entropy" + BASELINE] if has_baseline else None


def _roles_in(group: pd.DataFrame) -> list[str]:
    return sorted({str(role) for roles in group["roles"] for role in roles})


def _sides(group: pd.DataFrame, passage: int | str, view: str) -> tuple[np.ndarray, np.ndarray | None]:
    """`[example, layer]` for the passages of a role or a place; and for the same in the baseline, if it has them."""
    chosen = [(roles if isinstance(passage, str) else np.arange(len(roles))) == passage for roles in group["roles"]]

    def side(suffix: str) -> np.ndarray:
        rows = zip(group["attention" + suffix], group["lengths" + suffix], chosen, strict=True)
        return np.stack([_viewed(*row, view) for row in rows])

    return side(""), side(BASELINE) if pairs_by_passage(group) else None


def _viewed(attention: np.ndarray, lengths: np.ndarray, chosen: np.ndarray, view: str) -> np.ndarray:
    """Per layer, the attention on the `chosen` passages together. NaN where it is undefined."""
    mass = attention[:, chosen].sum(1)
    whole = {"mass": 1, "share": attention.sum(1), "per-token": lengths[chosen].sum()}[view]
    with np.errstate(invalid="ignore", divide="ignore"):
        return mass / whole if chosen.any() else np.full_like(mass, np.nan)
