import math

import numpy as np
import pytest
from scipy import stats

from interp.metrics import statistics


def test_mean_and_test_agree_with_scipy():
    clean, edited = np.random.default_rng(0).normal(size=(2, 15))
    expected = stats.ttest_rel(edited, clean)
    found = statistics.mean(edited - clean)
    assert (found.low, found.high) == pytest.approx(tuple(expected.confidence_interval()))
    assert statistics.paired_p(edited - clean) == pytest.approx(expected.pvalue)


def test_wilcoxon_of_six_gains_is_two_in_sixty_four():
    assert statistics.paired_p([1, 2, 3, 4, 5, 6], "wilcoxon") == pytest.approx(2 / 64)


def test_wilson_interval():
    found = statistics.share([True] * 8 + [False] * 2)
    assert (found.mean, found.low, found.high) == pytest.approx((0.8, 0.4902, 0.9433), abs=1e-4)


def test_holm():
    adjusted = statistics.holm([0.01, 0.04, math.nan, 0.03, 0.005])
    np.testing.assert_allclose(adjusted, [0.03, 0.06, math.nan, 0.06, 0.02])


def test_small_samples_claim_nothing():
    assert math.isnan(statistics.mean([]).mean)
    assert statistics.mean([2.0]).mean == 2
    assert math.isnan(statistics.mean([2.0]).low)
    assert math.isnan(statistics.paired_p([2.0]))
    assert statistics.paired_p([0, 0, 0]) == 1
