"""How well one order agrees with another."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from interp.core.statistics import FEWEST_TO_RESAMPLE, TOO_FEW_TO_RESAMPLE, Estimate, bootstrap

_RESAMPLES_FOR_A_SPREAD = 200
_ALMOST_ONE = 1 - 1e-12


def spearman(first: ArrayLike, second: ArrayLike) -> float:
    """The rank correlation, from -1 to 1. NaN if either has only one value."""
    a, b = _centred_ranks(first), _centred_ranks(second)
    spread = math.sqrt((a @ a) * (b @ b))
    return float(a @ b) / spread if spread else math.nan


def agreement_of_means(first: NDArray[np.float64], second: NDArray[np.float64]) -> Estimate:
    """Spearman's correlation between the column means of two independent samples of `[example, column]`.

    Resampling adds noise, which lowers a correlation, so its percentiles would lie too low. The interval takes only
    its spread from the resamples, on Fisher's scale.
    """
    n = len(first) + len(second)
    if not (len(first) and len(second)):
        return Estimate(n, interval_note=TOO_FEW_TO_RESAMPLE)
    centre = spearman(first.mean(0), second.mean(0))
    if min(len(first), len(second)) < FEWEST_TO_RESAMPLE:
        return Estimate(n, centre, interval_note=TOO_FEW_TO_RESAMPLE)
    rng = np.random.default_rng(0)

    def resampled_means(sample: NDArray[np.float64]) -> NDArray[np.float64]:
        counts = rng.multinomial(len(sample), np.full(len(sample), 1 / len(sample)), _RESAMPLES_FOR_A_SPREAD)
        return counts @ sample / len(sample)

    resampled = list(map(spearman, resampled_means(first), resampled_means(second)))
    on_fishers_scale = np.arctanh(np.clip([centre, *resampled], -_ALMOST_ONE, _ALMOST_ONE))
    if not (spread := on_fishers_scale[1:].std(ddof=1)) > 0 or np.ptp(resampled) == 0:
        return Estimate(n, centre, interval_note="the resamples all give the same value")
    low, high = np.tanh(on_fishers_scale[0] + np.array([-1.96, 1.96]) * spread).tolist()
    return Estimate(n, centre, min(low, centre), max(high, centre))


def _centred_ranks(values: ArrayLike) -> NDArray[np.float64]:
    """Ties share their mean rank. SciPy's `rankdata` is too slow to call in a bootstrap."""
    sample = np.asarray(values, dtype=np.float64)
    ordered = np.sort(sample)
    ranks = (ordered.searchsorted(sample) + ordered.searchsorted(sample, "right") - len(sample)) / 2
    return np.where(np.isnan(sample), np.nan, ranks)


def compared_aucs(
    scores: NDArray[np.float64], labels: NDArray[np.bool_], groups: ArrayLike
) -> list[tuple[Estimate, Estimate]]:
    """For each column of `[row, score]`: its AUC, and the first column's lead over it. Nothing without both labels.

    The AUC is the chance that a true row outranks a false one, a tie counting half. Whole groups are resampled.
    """
    return _compared(scores, labels, groups, _auc)


def average_precisions(scores: NDArray[np.float64], labels: NDArray[np.bool_], groups: ArrayLike) -> list[Estimate]:
    """For each column: the mean, over the true rows, of the precision among the rows that score at least as high."""
    return [own for own, _ in _compared(scores, labels, groups, _average_precision)]


def _auc(true: NDArray[np.float64], false: NDArray[np.float64]) -> float:
    return float(true @ (false.cumsum() - false / 2) / ((true.sum() * false.sum()) or math.nan))


def _average_precision(true: NDArray[np.float64], false: NDArray[np.float64]) -> float:
    found = true[::-1].cumsum()
    precisions = found / np.maximum(found + false[::-1].cumsum(), 1)
    return float(true[::-1] @ precisions / (true.sum() or math.nan))


def _compared(
    scores: NDArray[np.float64], labels: NDArray[np.bool_], groups: ArrayLike, statistic: Callable[..., float]
) -> list[tuple[Estimate, Estimate]]:
    """`statistic` takes the numbers of true and of false rows at each score, from the lowest up."""
    if labels.all() or not labels.any():
        return []
    group = np.unique(np.asarray(groups), return_inverse=True)[1]
    places = [np.unique(column, return_inverse=True)[1] for column in scores.T]

    def values_and_leads(drawn: NDArray[np.intp]) -> NDArray[np.float64]:
        weights = np.bincount(drawn, minlength=group.max() + 1)[group]
        true = weights * labels
        values = [statistic(np.bincount(place, true), np.bincount(place, weights - true)) for place in places]
        return np.array([*values, *(values[0] - value for value in values)])

    found = [replace(estimate, n=len(labels)) for estimate in bootstrap(group.max() + 1, values_and_leads)]
    if min(len(set(group[labels])), len(set(group[~labels]))) < FEWEST_TO_RESAMPLE:
        note = f"a label occurs for fewer than {FEWEST_TO_RESAMPLE} questions"
        found = [Estimate(estimate.n, estimate.mean, interval_note=note) for estimate in found]
    return list(zip(found[: len(places)], [Estimate(len(labels)), *found[len(places) + 1 :]], strict=True))
