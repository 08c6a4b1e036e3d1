"""Comparing two yes-or-no outcomes of the same examples: their difference, and the ADR."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import optimize, special

from interp.core.statistics import FEWEST, TOO_FEW, Estimate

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
    return Estimate(n, centre, *_melded(n, differences, relative=False))


def _melded(n: int, differences: NDArray[np.int_], *, relative: bool) -> tuple[float, float]:
    gained = int((differences > 0).sum())
    lost = int((differences < 0).sum())
    return _least_gain(n, gained, lost, relative), 0 - _least_gain(n, lost, gained, relative)


@lru_cache(maxsize=4096)
def _least_gain(n: int, gained: int, lost: int, relative: bool) -> float:
    """The lower end for `after - before`; or, if `relative`, for that over `after + before`.

    Either is a scale times (2 x the share of gains among the changes - 1). The scale follows from the share that
    changed. Both shares have exact bounds, whose beta distributions are melded.
    """
    changed = gained + lost
    tails = _QUANTILES if gained else np.array([1 - _TAIL])
    if gained and special.betainc(gained, lost + 1, 0.5) < _TAIL:  # surely a gain, which is least if few have changed
        share_changed = special.betaincinv(changed, n - changed + 1, tails)
    elif changed == n:
        share_changed = np.ones(1)
    else:
        share_changed = special.betaincinv(changed + 1, n - changed, tails)
    scale = share_changed / (2 - share_changed) if relative else share_changed
    if not gained:
        return -scale.item()

    def beyond_the_tail(gain: float) -> float:
        share_of_gains = np.clip((1 + gain / scale) / 2, 0, 1)
        return float(special.betainc(gained, lost + 1, share_of_gains).mean()) - _TAIL

    return float(optimize.brentq(beyond_the_tail, -1, 1))


def adr(clean: float, edited: float) -> float:
    """The Accuracy Degradation Ratio, (clean - edited) / clean x 100, in percent. NaN if clean is 0."""
    return (clean - edited) / clean * 100 if clean else math.nan


def paired_adr(clean: ArrayLike, edited: ArrayLike) -> Estimate:
    """ADR, with the melded interval carried over to a ratio. It never passes 100, and agrees with McNemar's test."""
    before = np.asarray(clean, dtype=bool)
    after = np.asarray(edited, dtype=bool)
    n = len(before)
    if not before.any():
        return Estimate(n)
    centre = float(adr(before.mean(), after.mean()))
    if n < FEWEST:
        return Estimate(n, centre, interval_note=TOO_FEW)
    # Examples that are wrong both times say nothing about the ratio.
    least, most = _melded(int((before | after).sum()), after.astype(int) - before, relative=True)
    low = adr(1 - most, 1 + most)
    high = adr(1 - least, 1 + least)
    if high >= 0 and low < min(centre, 0) - 100:  # a ratio to so few right answers has next to no lower end
        return Estimate(n, centre, interval_note="too few answers are right to bound the ADR")
    return Estimate(n, centre, low, high)
