"""How often each interval misses the truth, and each test finds what is not there.

`python -m tests.core.error_rates` prints the table of docs/scores.md.
"""

from functools import cache

import numpy as np
from scipy import stats

from interp.core import statistics
from interp.core.statistics.outcomes import paired_adr
from interp.core.statistics.paired import summary
from interp.core.statistics.ranking import compared_aucs

SIZES = (3, 4, 6, 10, 20, 50)
TRIALS = 1000
# The chances that an example is wrong twice, becomes right, becomes wrong, and is right twice.
NO_CHANGE = [(0.0, 0.5, 0.5, 0.0), (0.3, 0.2, 0.2, 0.3), (0.1, 0.05, 0.05, 0.8)]
A_CHANGE = [(0.0, 0.0, 0.8, 0.2), (0.2, 0.05, 0.45, 0.3), (0.05, 0.0, 0.1, 0.85)]


def misses(estimate, truth):
    return estimate.low > truth or estimate.high < truth


def outcomes_of(counts):
    kinds = np.repeat(np.arange(4), counts)
    return kinds >= 2, kinds % 2 == 1


@cache
def of_outcomes(counts):
    before, after = outcomes_of(counts)
    return summary(after, before, "t", is_share=True), paired_adr(before, after)


def worst(n, populations, is_an_error):
    """Each population's rate over seeded samples, and of those the highest."""
    rng = np.random.default_rng(n)
    return max(
        np.mean([is_an_error(*of_outcomes(tuple(counts)), chances) for counts in rng.multinomial(n, chances, TRIALS)])
        for chances in populations
    )


def share_missed(n):
    """Exact, and averaged over true shares from 0.05 to 0.95."""
    truths = np.linspace(0.05, 0.95, 91)
    intervals = [statistics.share(np.arange(n) < count) for count in range(n + 1)]
    chances = stats.binom.pmf(np.arange(n + 1)[:, None], n, truths)
    return (chances * [(one.low > truths) | (one.high < truths) for one in intervals]).sum(0).mean()


def mcnemar_false_alarms(n):
    return worst(n, NO_CHANGE, lambda row, _adr, _chances: row["p"] < 0.05)


def change_in_share_missed(n):
    def is_missed(row, _adr, chances):
        return not row["change_low"] <= chances[1] - chances[2] <= row["change_high"]

    return worst(n, NO_CHANGE + A_CHANGE, is_missed)


def adr_missed(n):
    def is_missed(_row, adr, chances):
        return misses(adr, 100 * (chances[2] - chances[1]) / (chances[2] + chances[3]))

    return worst(n, NO_CHANGE + A_CHANGE, is_missed)


def symmetric_samples(n):
    """Normal, heavy-tailed, of two values that differ a little, and mostly zero."""
    rng = np.random.default_rng(n)
    shape = (TRIALS, n)
    signs = rng.choice([-1, 1], shape)
    nearly_equal = signs * rng.normal(1, 0.01, shape)
    return [rng.normal(size=shape), rng.standard_t(3, shape), nearly_equal, signs * (rng.random(shape) < 0.3)]


def t_false_alarms(n):
    return max(np.mean([statistics.paired_p(row) < 0.05 for row in samples]) for samples in symmetric_samples(n))


def mean_missed(n):
    return np.mean([misses(statistics.mean(row), 0) for row in symmetric_samples(n)[0]])


def skewed_mean_missed(n):
    samples = np.random.default_rng(n).exponential(size=(TRIALS, n))
    return np.mean([misses(statistics.mean(row, statistics.FROM_ZERO), 1) for row in samples])


def recovery_missed(n):
    rng = np.random.default_rng(n)
    lost = rng.normal(10, 4, (TRIALS, n))
    regained = 0.3 * lost + rng.normal(0, 2, (TRIALS, n))
    return np.mean([misses(statistics.ratio_of_means(*pair), 0.3) for pair in zip(regained, lost, strict=True)])


def auc_missed(n, trials=200):
    """n questions, each with one response of either label."""
    rng = np.random.default_rng(n)
    labels = np.arange(2 * n) % 2 == 1
    scores = rng.normal(size=(trials, 2 * n, 1)) + labels[:, None]
    found = (compared_aucs(one, labels, np.arange(2 * n) // 2)[0][0] for one in scores)
    return np.mean([misses(auc, stats.norm.cdf(0.5**0.5)) for auc in found])


RATES = {
    "A share's interval misses": share_missed,
    "McNemar's test finds a false change": mcnemar_false_alarms,
    "The interval of a change in a share misses": change_in_share_missed,
    "ADR's interval misses": adr_missed,
    "The t-test finds a false change": t_false_alarms,
    "A mean's interval misses, on normal values": mean_missed,
    "The same on exponential values": skewed_mean_missed,
    "The interval of patching's recovery misses": recovery_missed,
    "An AUC's interval misses": auc_missed,
}

if __name__ == "__main__":
    for name, rate in RATES.items():
        print("|", name, "|", " | ".join(f"{100 * rate(n):.1f}" for n in SIZES), "|")
