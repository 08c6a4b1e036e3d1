"""The tables that sum up judged responses."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from interp.core.statistics import PROBABILITY, Estimate, Test, ratio_of_means
from interp.core.statistics.outcomes import paired_adr
from interp.core.statistics.paired import CHANGE, ESTIMATE, summary
from interp.data.conditions.names import CLEAN
from interp.runs.results.contrasts import OTHER
from interp.runs.results.judging import ACCURACIES, ENDINGS, KEYS, RATES
from interp.runs.results.pairs import BASELINE, groups, test_for, with_baselines

_ADR = ["adr", "adr_low", "adr_high"]
BESIDE_A_COMPARISON = [*ENDINGS, *(f"versus_{name}" for name in ENDINGS)]


def summary_of(measure: str, own: Any, baseline: Any, test: Test) -> dict[str, Any]:
    """Every score is yes or no, but for token F1 and for the mean of a question's samples."""
    is_share = measure != "token_f1" and _is_yes_or_no(own, baseline)
    return summary(own, baseline, test, is_share=is_share, limits=PROBABILITY)


def _is_yes_or_no(*sides: Any) -> bool:
    return not any((np.asarray(side, dtype=float) % 1 > 0).any() for side in sides if side is not None)


def _adr(baseline: Any, own: Any) -> Estimate:
    if _is_yes_or_no(baseline, own):
        return paired_adr(baseline, own)
    lost = ratio_of_means(baseline - own, baseline).within((-math.inf, 1))
    return replace(lost, mean=100 * lost.mean, low=100 * lost.low, high=100 * lost.high)


def endings(judged: pd.DataFrame, suffix: str = "") -> dict[str, int]:
    """How many of the responses were cut off, right ones too, and how many are unfinished."""
    return {name: int(judged[name + suffix].sum()) for name in ENDINGS}


def accuracy(
    judged: pd.DataFrame, split_by: tuple[str, ...] = (), measures: Sequence[str] = tuple(ACCURACIES)
) -> pd.DataFrame:
    rows = []
    for label, group in groups(with_baselines(judged, ["method"]), [*KEYS, *split_by]):
        for measure in measures:
            baseline = group[measure + BASELINE] if label["baseline"] else None
            estimate = summary_of(measure, group[measure], baseline, test_for(label["condition"]))
            row = label | {"measure": measure} | estimate | endings(group)
            if baseline is not None and measure != "token_f1":
                adr = _adr(baseline, group[measure])
                row |= dict(zip(_ADR, (adr.mean, adr.low, adr.high), strict=True))
                row["interval_note"] = row["interval_note"] or adr.interval_note
            rows.append(row)
    return pd.DataFrame(rows, columns=[*KEYS, "baseline", *split_by, "measure", *ESTIMATE, *CHANGE, *_ADR, *ENDINGS])


def rates(judged: pd.DataFrame, split_by: tuple[str, ...] = ()) -> pd.DataFrame:
    rows = [
        label | {"measure": measure} | summary_of(measure, group[measure], None, "t")
        for label, group in groups(judged, [*KEYS, *split_by])
        for measure in RATES
        if not np.isnan(group[measure]).all()
    ]
    return pd.DataFrame(rows, columns=[*KEYS, *split_by, "measure", *ESTIMATE])


def closed_book(unaided: pd.DataFrame) -> pd.DataFrame:
    rows = [
        {"measure": measure} | summary_of(measure, unaided[measure], None, "t") | endings(unaided)
        for measure in ACCURACIES
        if len(unaided)
    ]
    return pd.DataFrame(rows, columns=["measure", *ESTIMATE, *ENDINGS])


def containment(judged: pd.DataFrame) -> pd.DataFrame:
    table = accuracy(judged[judged["condition"] == CLEAN], ("answer_in",))
    return table[[*KEYS, "answer_in", "measure", *ESTIMATE, *ENDINGS]]


def compared(pairs: pd.DataFrame, score: str) -> dict[str, Any]:
    """The paired summary of one of the responses' scores against its `OTHER`, with how both sides ended."""
    cut_off = {f"versus_{name}": count for name, count in endings(pairs, OTHER).items()}
    return summary_of(score, pairs[score], pairs[score + OTHER], "t") | endings(pairs) | cut_off
