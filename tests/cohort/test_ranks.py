import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from survmark.cohort.ranks import normal_scores


@pytest.mark.parametrize("shape", [(1, 3), (40, 7), (300, 1000)])
def test_scores_are_quantiles_of_mean_ranks_among_the_known_values(shape):
    rng = np.random.default_rng(0)
    values = rng.normal(size=shape).round(1)
    values[:, ::2][rng.random(values[:, ::2].shape) < 0.3] = np.nan
    values[:, 0] = np.nan
    table = pd.DataFrame(values)
    expected = norm.ppf((table.rank() - 0.5) / table.count())
    np.testing.assert_allclose(normal_scores(values), expected, atol=1e-12)
    np.testing.assert_allclose(normal_scores(values.T, axis=1), expected.T, atol=1e-12)
    np.testing.assert_allclose(normal_scores(values[:, 1]), expected[:, 1], atol=1e-12)


def test_a_constant_scores_zero_and_no_columns_stay_none():
    assert normal_scores([3, 3, 3]).tolist() == [0, 0, 0]
    assert normal_scores(np.empty((5, 0))).shape == (5, 0)
