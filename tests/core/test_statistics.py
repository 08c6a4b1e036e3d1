import math
from itertools import product

import numpy as np
import pytest
from scipy import stats

from interp.core import statistics
from interp.core.statistics.outcomes import paired_adr
from interp.core.statistics.paired import summary
from tests.core import error_rates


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


def test_three_flips_are_no_certainty():
    row = summary([0, 0, 0], [1, 1, 1], "t", is_share=True)
    assert (row["test"], row["p"]) == ("mcnemar", 0.25)
    assert row["change_low"] == -1 < 0 < row["change_high"]
    assert summary([0, 0, 0], [1, 1, 1], "wilcoxon", is_share=True)["p"] == 0.25


@pytest.mark.parametrize("differences", [[2, 2], [2, 2.0001], [2, 2, 2], [0.1 + 0.2, 0.3, 0.3], [2, 2, 2, 0, 0]])
def test_equal_differences_are_no_certainty(differences):
    for test in ("t", "wilcoxon"):
        assert statistics.paired_p(differences, test) == 2 / 2 ** np.count_nonzero(differences)


@pytest.mark.parametrize(
    ("values", "is_share", "reason"),
    [([1, 0], True, "fewer than 3"), ([1.5, 2], False, "fewer than 3"), ([2, 2, 2], False, "the same value")],
)
def test_a_missing_interval_has_its_reason(values, is_share, reason):
    row = summary(values, np.zeros(len(values)), "t", is_share=is_share)
    assert np.isnan([row[end] for end in ("low", "high", "change_low", "change_high")]).all()
    assert reason in row["interval_note"]


@pytest.mark.parametrize("n", [3, 4, 7, 12])
def test_every_table_of_outcomes_stays_in_range_and_agrees_with_its_test(n):
    for counts in (counts for counts in product(range(n + 1), repeat=4) if sum(counts) == n):
        row, adr = error_rates.of_outcomes(counts)
        changed = counts[1] + counts[2]
        exact = min(1, 2 * sum(math.comb(changed, k) for k in range(min(counts[1:3]) + 1)) / 2**changed)
        assert row["p"] == pytest.approx(exact)
        assert -1 <= row["change_low"] <= row["change"] <= row["change_high"] <= 1
        assert (row["change_low"] > 0 or row["change_high"] < 0) == (exact < 0.05)
        if math.isnan(adr.low):
            assert math.isnan(adr.mean) or (adr.interval_note and exact >= 0.05)
        else:
            assert adr.low <= adr.mean <= adr.high <= 100
            assert (adr.low > 0 or adr.high < 0) == (exact < 0.05)
            assert adr.low >= -100 or exact < 0.05 or adr.low >= adr.mean - 100


def test_the_melded_interval_agrees_with_drawing_from_its_definition():
    rng = np.random.default_rng(0)
    # Of 40 examples, 12 are gained and 2 lost.
    low = rng.beta(14, 27, 10**6) * (2 * rng.beta(12, 3, 10**6) - 1)
    high = rng.beta(15, 26, 10**6) * (2 * rng.beta(13, 2, 10**6) - 1)
    row, _ = error_rates.of_outcomes((20, 12, 2, 6))
    expected = np.quantile(low, 0.025), np.quantile(high, 0.975)
    assert (row["change_low"], row["change_high"]) == pytest.approx(expected, abs=1e-3)


def test_a_correlation_stays_below_one():
    row = summary([0.9, -0.1, 0.5], [-0.9, 0.8, -0.5], "t", limits=statistics.CORRELATION)
    assert (row["high"], row["change_low"], row["change_high"]) == (1, -2, 2)


def test_fiellers_interval_ends_where_a_t_test_rejects():
    rng = np.random.default_rng(0)
    lost = rng.normal(10, 3, 8)
    regained = rng.normal(3, 2, 8)
    found = statistics.ratio_of_means(regained, lost)
    for end in (found.low, found.high):
        assert stats.ttest_1samp(regained - end * lost, 0).pvalue == pytest.approx(0.05)
    assert "cannot be told from 0" in statistics.ratio_of_means(regained, lost - 9.9).interval_note


# 5% and three standard errors of the simulation. Wilson's interval, and Student's on skewed values, are approximate.
MOST_ERRORS = {error_rates.skewed_mean_missed: 0.14, error_rates.share_missed: 0.06, error_rates.auc_missed: 0.13}


@pytest.mark.slow
@pytest.mark.parametrize("n", error_rates.SIZES)
@pytest.mark.parametrize("rate", error_rates.RATES.values())
def test_error_rates(rate, n):
    assert rate(n) <= MOST_ERRORS.get(rate, 0.071)


def test_the_simulation_shows_the_plain_t_test_to_be_too_sure():
    nearly_equal = error_rates.symmetric_samples(3)[2]
    assert (stats.ttest_1samp(nearly_equal, 0, axis=1).pvalue < 0.05).mean() > 0.2


@pytest.mark.parametrize("n", range(3, 9))
def test_a_changes_interval_leaves_out_zero_only_where_its_signs_could_be_significant(n):
    changes = 1 + np.arange(n) / 100
    could_be_significant = 2 / 2**n < 0.05
    estimate = statistics.mean_change(changes)
    assert (estimate.low > 0) == could_be_significant
    assert bool(estimate.interval_note) != could_be_significant


def test_an_adr_of_four_examples_has_no_interval_that_says_nothing():
    adr = paired_adr([True, True, False, False], [False, True, True, False])
    assert (adr.mean, math.isnan(adr.low)) == (0, True)
    assert "too few" in adr.interval_note
