import numpy as np
import pandas as pd
import pytest

from survmark import Cohort
from survmark.imputation.single import fill_nearest


def the_long_way(values, neighbours):
    z = (values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0)
    filled = values.copy()
    for patient, column in np.argwhere(np.isnan(values)):
        distance = pd.DataFrame((z - z[patient]) ** 2).mean(axis=1).round(8)
        donors = distance[~np.isnan(values[:, column])].dropna().sort_values(kind="stable")
        own = values[donors.index[:neighbours], column] if len(donors) else values[:, column]
        filled[patient, column] = np.nanmean(own)
    return filled


@pytest.mark.parametrize("at_once", [1, 1000, 10**6])
def test_ties_rare_columns_and_strangers_get_the_long_way_s_answer(monkeypatch, at_once):
    monkeypatch.setattr("survmark.imputation.single._CELLS_AT_ONCE", at_once)
    rng = np.random.default_rng(0)
    values = rng.integers(0, 4, (90, 4)) + 0.5
    values[rng.random(values.shape) < [0.1, 0.3, 0.3, 0.9]] = np.nan
    values[7] = np.nan
    frame = pd.DataFrame(values).add_prefix("x").assign(time=1.0, event=1)
    filled = fill_nearest(Cohort(frame, time="time", event="event", markers="x*"), neighbours=5)
    np.testing.assert_allclose(filled.values.T, the_long_way(values, 5))
