"""Comparing two yes-or-no outcomes of the same examples: their difference, and the ADR."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special, stats

from interp.metrics.statistics import FEWEST, TOO_FEW, Estimate

_TAIL = 0.025
_QUANTILES = (np.arange(400) + 0.5) / 400


def change_in_share(before: ArrayLike, after: ArrayLike) -> Estimate:
    """The difference of the two shares, with the melded interval of Fay and Lumbard (2021).

    It lies within -1 and 1, and leaves out 0 just where the exact McNemar test gives p < 0.05.
    """
    differences = np.asarray(after, dtype=int) - np.asarray(before, dtype=int)
    n = len(differences)
    centre = float(differences.mean()) if n else math.nan
    if n < FEWEST:
        return Estimate(n, centre, interval_note=TOO_FEW)
    gained = int((differences > 0).sum())
    lost = int((differences < 0).sum())
    return Estimate(n, centre, _least_gain(n, gained, lost), 0 - _least_gain(n, lost, gained))


@lru_cache(maxsize=4096)
def _least_gain(n: int, gained: int, lost: int) -> float:
    """The difference is (share that changed) x (2 x share of gains among those - 1). Each is bounded exactly."""
    changed = gained + lost
    if not gained:
        return -1.0 if changed == n else -float(special.betaincinv(changed + 1, n - changed, 1 - _TAIL))
    if special.betainc(gained, lost + 1, 0.5) < _TAIL:  # surely a gain, which is least if few have changed
        share_changed = special.betaincinv(changed, n - changed + 1, _QUANTILES)
    elif changed == n:
        share_changed = np.ones(1)
    else:
        share_changed = special.betaincinv(changed + 1, n - changed, _QUANTILES)

    def beyond_the_tail(difference: float) -> float:
        share_of_gains = np.clip((1 + difference / share_changed) / 2, 0, 1)
        return float(special.betainc(gained, lost + 1, share_of_gains).mean()) - _TAIL

    return float(optimize.brentq(beyond_the_tail, -1, 1))


def adr(clean: float, edited: float) -> float:
    """The Accuracy Degradation Ratio, (clean - edited) / clean x 100, in percent. NaN if clean is 0."""
    return (clean - edited) / clean * 100 if clean else math.nan


def paired_adr(clean: ArrayLike, edited: ArrayLike) -> Estimate:
    """ADR, with the interval of Bonett and Price (2006) for a ratio of paired shares. It never passes 100."""
    before = np.asarray(clean, dtype=bool)
    after = np.asarray(edited, dtype=bool)
    n = len(before)
    if not before.any():
        return Estimate(n)
    centre = float(adr(before.mean(), after.mean()))
    if n < FEWEST:
        return Estimate(n, centre, interval_note=TOO_FEW)
    ever_right = int((before | after).sum())
    counts = (int(before.sum()), int(after.sum()))
    # Two Wilson intervals, narrowed so that the ratio of their ends has the width that the pairs call for.
    paired_error = math.sqrt(((before != after).sum() + 2) / ((counts[0] + 1) * (counts[1] + 1)))
    own_errors = sum(math.sqrt((1 - (count + 1) / (ever_right + 2)) / (count + 1)) for count in counts)
    level = 2 * stats.norm.cdf(stats.norm.ppf(1 - _TAIL) * paired_error / own_errors) - 1
    was, now = (stats.binomtest(count, ever_right).proportion_ci(level, method="wilsoncc") for count in counts)
    return Estimate(n, centre, float(adr(was.low, now.high)), float(adr(was.high, now.low)))
