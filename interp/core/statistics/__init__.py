"""Means with intervals, and paired tests. The unit of every sample is the example."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

Test = Literal["t", "wilcoxon", "mcnemar"]
SIGNIFICANCE: dict[str, float] = {"t": 0.05, "mcnemar": 0.05, "wilcoxon": 0.01}

Range = tuple[float, float]  # the values that a quantity can take
ANY_VALUE: Range = (-math.inf, math.inf)
FROM_ZERO: Range = (0, math.inf)
UP_TO_ZERO: Range = (-math.inf, 0)
PROBABILITY: Range = (0, 1)
CORRELATION: Range = (-1, 1)

FEWEST = 3  # examples for any interval
FEWEST_FOR_A_SIGN = 6  # five changes all have the same sign by chance once in 16 times
FEWEST_TO_RESAMPLE = 10
TOO_FEW = f"there are fewer than {FEWEST} examples"
TOO_FEW_TO_RESAMPLE = f"there are fewer than {FEWEST_TO_RESAMPLE} examples to resample"
TOO_FEW_FOR_A_SIGN = f"fewer than {FEWEST_FOR_A_SIGN} examples change, which cannot show the direction"
ALL_ALIKE = "all examples have the same value"

_RESAMPLES = 2_000
_ROUNDING = 1e-12  # a spread below this share of the values is that of floating-point sums


@dataclass(frozen=True)
class Estimate:
    """A mean and its 95% interval. What the sample cannot tell is NaN, and `interval_note` then says why."""

    n: int
    mean: float = math.nan
    low: float = math.nan
    high: float = math.nan
    interval_note: str = ""

    def within(self, limits: Range) -> "Estimate":
        """Cutting off what the quantity cannot be loses no coverage."""
        low, high = np.clip([self.low, self.high], *limits).tolist()
        return replace(self, low=low, high=high)


def range_of_changes(limits: Range) -> Range:
    return limits[0] - limits[1], limits[1] - limits[0]


def mean(values: ArrayLike, limits: Range = ANY_VALUE) -> Estimate:
    """The mean, with Student's t interval."""
    sample = np.asarray(values, dtype=np.float64)
    n = len(sample)
    centre = float(sample.mean()) if n else math.nan
    if n < FEWEST:
        return Estimate(n, centre, interval_note=TOO_FEW)
    if _is_constant(sample):  # an interval without width would claim certainty
        return Estimate(n, centre, interval_note=ALL_ALIKE)
    half = float(stats.t.ppf(0.975, n - 1) * sample.std(ddof=1) / math.sqrt(n))
    return Estimate(n, centre, centre - half, centre + half).within(limits)


def mean_change(differences: ArrayLike, limits: Range = ANY_VALUE) -> Estimate:
    """The mean of paired differences. Its interval never leaves out 0 where `paired_p` could not be significant."""
    estimate = mean(differences, limits)
    leaves_out_zero = estimate.low > 0 or estimate.high < 0
    if leaves_out_zero and np.count_nonzero(differences) < FEWEST_FOR_A_SIGN:
        return Estimate(estimate.n, estimate.mean, interval_note=TOO_FEW_FOR_A_SIGN)
    return estimate


def difference(first: Estimate, second: Estimate) -> Estimate:
    """The difference between two `mean`s of independent samples, with Welch's interval. `n` counts both."""
    n = first.n + second.n
    centre = first.mean - second.mean
    if math.isnan(first.high + second.high):
        return Estimate(n, centre, interval_note=first.interval_note or second.interval_note)
    freedoms = np.array([first.n, second.n]) - 1
    halves = np.array([max(one.high - one.mean, one.mean - one.low) for one in (first, second)])  # one may be cut off
    variances = (halves / stats.t.ppf(0.975, freedoms)) ** 2
    freedom = variances.sum() ** 2 / (variances**2 / freedoms).sum()
    half = float(stats.t.ppf(0.975, freedom) * math.sqrt(variances.sum()))
    return Estimate(n, centre, centre - half, centre + half)


def median(values: ArrayLike) -> Estimate:
    """The median, between the two ordered values that hold it with at least 95% whatever the distribution."""
    sample = np.sort(np.asarray(values, dtype=np.float64))
    n = len(sample)
    centre = float(np.median(sample)) if n else math.nan
    outside = int(stats.binom.ppf(0.025, n, 0.5))
    if outside < 1:
        return Estimate(n, centre, interval_note="there are fewer than 6 examples for a median")
    return Estimate(n, centre, float(sample[outside - 1]), float(sample[-outside]))


def share(outcomes: ArrayLike) -> Estimate:
    """The share of true outcomes, with Wilson's interval, which stays honest near 0 and 1."""
    sample = np.asarray(outcomes, dtype=bool)
    n = len(sample)
    centre = float(sample.mean()) if n else math.nan
    if n < FEWEST:
        return Estimate(n, centre, interval_note=TOO_FEW)
    interval = stats.binomtest(int(sample.sum()), n).proportion_ci(method="wilson")
    return Estimate(n, centre, float(interval.low), float(interval.high)).within(PROBABILITY)


def ratio_of_means(numerators: ArrayLike, denominators: ArrayLike) -> Estimate:
    """The ratio of two paired means, with Fieller's interval."""
    above = np.asarray(numerators, dtype=np.float64)
    below = np.asarray(denominators, dtype=np.float64)
    n = len(above)
    if not below.sum():
        return Estimate(n)
    ratio = float(above.sum() / below.sum())
    if n < FEWEST:
        return Estimate(n, ratio, interval_note=TOO_FEW)
    # The interval holds each r at which a t-test cannot tell `above - r * below` from 0. That is a quadratic in r.
    errors = np.cov(above, below) * stats.t.ppf(0.975, n - 1) ** 2 / n
    squared = below.mean() ** 2 - errors[1, 1]
    linear = above.mean() * below.mean() - errors[0, 1]
    constant = above.mean() ** 2 - errors[0, 0]
    if squared <= 0:
        return Estimate(n, ratio, interval_note="the whole that it is a share of cannot be told from 0")
    half = math.sqrt(max(0.0, linear**2 - squared * constant))
    return Estimate(n, ratio, float((linear - half) / squared), float((linear + half) / squared))


def bootstrap(n: int, statistics: Callable[[NDArray[np.intp]], ArrayLike]) -> list[Estimate]:
    """Each of the statistics of the indices of n examples, with a seeded percentile interval."""
    centres = np.asarray(statistics(np.arange(n)), dtype=float).tolist()
    if n < FEWEST_TO_RESAMPLE:
        return [Estimate(n, centre, interval_note=TOO_FEW_TO_RESAMPLE) for centre in centres]
    draw = np.random.default_rng(0).integers
    resampled = np.array([statistics(draw(n, size=n)) for _ in range(_RESAMPLES)], dtype=float)
    estimates = []
    for centre, values in zip(centres, resampled.T, strict=True):
        defined = values[np.isfinite(values)]
        low, high = np.percentile(defined, [2.5, 97.5]).tolist() if len(defined) else (0, 0)
        if low == high:
            estimates.append(Estimate(n, centre, interval_note="the resamples all give the same value"))
        else:
            estimates.append(Estimate(n, centre, low, high))
    return estimates


def paired_p(differences: ArrayLike, test: Test = "t") -> float:
    """The two-tailed p-value for paired differences around 0: 1 if all are 0, NaN for a single pair.

    The t-test trusts the spread that it sees, which a few examples can hide. So its p is never below the chance
    that all the differences have the same sign, which is the least that any exact test could give.
    """
    sample = np.asarray(differences, dtype=np.float64)
    if len(sample) < 2:
        return math.nan
    changed = sample[sample != 0]
    if not len(changed):
        return 1.0
    if test == "mcnemar" or (test == "wilcoxon" and _is_constant(abs(changed))):  # equal ranks leave only signs
        return float(stats.binomtest(int((changed > 0).sum()), len(changed)).pvalue)
    least = 2.0 ** (1 - len(changed))
    if test == "wilcoxon":
        return max(least, float(stats.wilcoxon(changed).pvalue))
    if _is_constant(sample):
        return least
    error = sample.std(ddof=1) / math.sqrt(len(sample))
    return max(least, float(2 * stats.t.sf(abs(sample.mean()) / error, len(sample) - 1)))


def holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Holm's step-down adjustment of a family of p-values. NaN is no test, and stays NaN."""
    raw = np.asarray(p_values, dtype=np.float64)
    order = np.argsort(raw)[: np.count_nonzero(~np.isnan(raw))]
    adjusted = np.full_like(raw, np.nan)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(raw[order] * np.arange(len(order), 0, -1)))
    return adjusted


def _is_constant(sample: NDArray[np.float64]) -> bool:
    return bool(np.ptp(sample) <= _ROUNDING * abs(sample).max())
