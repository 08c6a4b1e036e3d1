import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from interp.core.statistics.ranking import spearman

TIED = st.sampled_from([-2.5, 0.0, 1e-9, 1.0, 7.0])


@pytest.mark.filterwarnings("ignore::scipy.stats.ConstantInputWarning")
@given(st.lists(st.tuples(TIED, TIED), min_size=2, max_size=12))
def test_spearman_is_scipys_under_ties(pairs):
    first, second = zip(*pairs, strict=True)
    assert spearman(first, second) == pytest.approx(stats.spearmanr(first, second).statistic, nan_ok=True)


def test_a_missing_value_has_no_rank():
    assert math.isnan(spearman([1, math.nan, 3], [1, 2, 3]))
