"""A long cohort is sorted another way, which must give the same order."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from survmark.cohort.outcome import Outcome
from survmark.cox.risk_sets import risk_sets


@pytest.mark.parametrize("strata", [1, 7, 2000])
@pytest.mark.parametrize("times", [1, 10, 10**6])
def test_a_long_cohort_is_sorted_by_stratum_time_event_and_row(strata, times):
    rng = np.random.default_rng(0)
    time, event, stratum = (rng.integers(high, size=3000) for high in (times, 2, strata))
    expected = sorted(range(3000), key=lambda row: (stratum[row], -time[row], event[row], row))
    assert_array_equal(risk_sets(Outcome(time / 7, event, 0 * event, stratum)).order, expected)
