import numpy as np
import pandas as pd
import pytest
from sklearn.impute import KNNImputer

from benchmarks.studies.skewed_gaps import simulated
from survmark import Cohort, load_cohort
from survmark.imputation.compatible import CoxState
from survmark.imputation.multiple import impute
from survmark.imputation.sampler import Sampler
from survmark.imputation.single import fill_nearest
from survmark.imputation.skewed import Skewed, log_scale


@pytest.mark.parametrize("sign", [1, -1])
def test_the_log_scale_of_a_log_normal_column_is_its_log(sign):
    logs = np.random.default_rng(0).normal(size=2000)
    values = sign * (3 + np.exp(logs))
    scale = log_scale(values)
    assert np.corrcoef(scale.forward(values), logs)[0, 1] > 0.999
    np.testing.assert_allclose(scale.back(scale.forward(values)), values)
    assert log_scale(logs) is None and log_scale((logs > 2) * 1.0) is None


def test_a_draw_follows_the_normal_model_times_the_cox_likelihood():
    rng, count = np.random.default_rng(0), 20_000
    scale = log_scale(np.exp(rng.normal(size=500)))
    z, variable = np.zeros((1, count)), Skewed(0, np.arange(count), scale)
    state = CoxState(np.array([0.5]), np.ones(count), 0.1 * np.exp(0.5 * scale.back(z[0])))
    for _ in range(8):
        variable.draw(z, np.zeros(1), np.eye(1), state, rng)
    grid = np.linspace(-6, 4, 2000)
    hazard = 0.1 * np.exp(0.5 * scale.back(grid))
    density = np.exp(-(grid**2) / 2 - hazard) * hazard
    assert z.mean() == pytest.approx(np.average(grid, weights=density), abs=0.03)


def test_only_the_default_form_keeps_a_skewed_marker_in_its_range():
    whole, gappy = simulated(np.random.default_rng(0))
    lost = np.isnan(gappy.values[1])
    drawn = impute(gappy).values[:, 1, lost]
    assert np.median(drawn) == pytest.approx(np.median(whole.values[1, lost]), rel=0.2)
    assert drawn.min() > 0
    assert (impute(gappy, form="no-outcome").values[:, 1, lost] < 0).mean() > 0.01


def test_a_count_that_piles_up_at_zero_is_never_imputed_below_it():
    cohort = load_cohort("gbsg").select(["pr", "er"], ["age"])
    values = cohort.values.copy()
    values[1, ::3] = np.nan
    assert impute(cohort.with_values(values), imputations=3).values.min() > -1e-9


@pytest.mark.parametrize(("patients", "lost"), [(8, 0.3), (200, 0.2), (900, 0.75)])
def test_nearest_neighbours_equal_scikit_learns(patients, lost):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.normal(size=(patients, 12))).add_prefix("m")
    frame = frame.mask(rng.random(frame.shape) < lost)
    cohort = Cohort(frame.assign(t=1, e=1), time="t", event="e", markers="m*")
    z = (frame - frame.mean()) / frame.std()
    expected = KNNImputer(n_neighbors=10).fit_transform(z) * frame.std().values
    close = np.isclose(fill_nearest(cohort).values.T, expected + frame.mean().values)
    assert close.mean() > 0.999  # distances that agree to eight decimals count as tied


def test_a_positive_marker_keeps_its_plain_log_when_gaps_have_thinned_its_tail():
    logs = np.random.default_rng(0).normal(size=500)
    assert log_scale(np.exp(logs[logs < 1.5])).origin == 0


@pytest.mark.parametrize("patients", range(100, 116))
def test_a_rare_yes_is_a_category_whatever_the_rounding(patients):
    # A vectorised loop and its remainder can round one value in two ways, and so make three of two.
    rng = np.random.default_rng(patients)
    frame = pd.DataFrame({"time": rng.exponential(size=patients), "event": 1})
    frame["rare"] = np.where(np.arange(patients)[::-1] % 7 == 0, 1.0, 0.0)
    frame.loc[:9, "rare"] = np.nan
    assert not Sampler(Cohort(frame, time="time", event="event", markers="rare"), logs=True)._logs
