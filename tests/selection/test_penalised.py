import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from survmark.cohort.cohort import Cohort
from survmark.cohort.simulate import simulate
from survmark.cox.likelihood import expected_events, partial_loglik
from survmark.datasets.spec import Spec
from survmark.model.cox import fit_cox
from survmark.resampling.folds import balanced_folds
from survmark.resampling.seeds import generator
from survmark.selection import lasso
from survmark.selection.lasso import lasso_coef
from survmark.selection.penalised import sample_of, standardised, tuned_coef
from survmark.selection.ridge import ridge_coef

GLMNET = json.loads((Path(__file__).parents[1] / "reference" / "penalised.json").read_text())


def cohort_of(case):
    frame = pd.DataFrame(case["x"]).add_prefix("g")
    frame = frame.assign(**{name: case[name] for name in ("time", "event", "stratum", "age")})
    return Cohort(
        frame, time="time", event="event", markers="g*", clinical=["age"], strata="stratum"
    )


def all_coef(coef, cohort):
    return coef.reindex(cohort.design().columns, fill_value=0).to_numpy()


@pytest.mark.parametrize("case", GLMNET)
@pytest.mark.parametrize(("name", "fit"), [("lasso", lasso_coef), ("ridge", ridge_coef)])
def test_coefficients_equal_glmnet(case, name, fit):
    cohort, expected = cohort_of(GLMNET[case]), GLMNET[case][name]
    coef = all_coef(fit(cohort, penalty=expected["penalty"]), cohort)
    np.testing.assert_allclose(coef, expected["coef"], atol=2e-5)
    np.testing.assert_array_equal(coef == 0, np.array(expected["coef"]) == 0)


@given(seed=st.integers(0, 10**6), markers=st.sampled_from([3, 25, 200]), penalty=st.floats(2, 30))
def test_solutions_meet_the_optimality_conditions(seed, markers, penalty):
    spec = Spec(patients=70, markers=markers, effects={"M1": 0.8}, batches={"a": 30, "b": 40})
    cohort = simulate(spec, seed=seed).select(clinical=["M2"])
    data = standardised(cohort)

    def coef_and_score(fit):
        coef = all_coef(fit(cohort, penalty=penalty), cohort) * data.scale
        return coef, data.x @ (cohort.event - expected_events(coef @ data.x, data.risk))

    coef, score = coef_and_score(ridge_coef)
    np.testing.assert_allclose(score, [0, *penalty * coef[1:]], atol=1e-3)
    coef, score = coef_and_score(lasso_coef)
    assert score[0] == pytest.approx(0, abs=1e-3)
    assert (np.abs(score) <= penalty + 1e-3).all()
    kept = np.flatnonzero(coef[1:]) + 1
    np.testing.assert_allclose(score[kept], penalty * np.sign(coef[kept]), atol=1e-3)


def test_wide_ridge_equals_the_engine_without_rotation():
    cohort = cohort_of(GLMNET["wide"])
    ridge = np.r_[0, np.full(60, 10 * 39 / 40)]  # fit_cox scales by the sample variance
    np.testing.assert_allclose(
        ridge_coef(cohort, penalty=10), fit_cox(cohort, ridge=ridge).coef, atol=1e-6
    )


def test_tuning_picks_the_penalty_that_separate_fold_fits_prefer():
    cohort = simulate(Spec(patients=200, markers=30, effects={"M1": 0.7, "M2": -0.5}), seed=1)
    data, penalties = standardised(cohort), [60, 30, 12, 3, 1]
    solve = partial(lasso._solve, data.x)
    fold = balanced_folds(cohort.event, cohort.stratum, 5, generator(0, "penalty"))

    def score(penalty, k):
        sample = sample_of(cohort, data, fold != k)
        eta = solve([sample], penalty, np.zeros((1, 30)), True)[1][0]
        return partial_loglik(eta, data.risk) - partial_loglik(eta, sample.risk)

    best = max(penalties, key=lambda penalty: sum(score(penalty, k) for k in range(5)))
    assert best not in (60, 1)
    np.testing.assert_allclose(
        tuned_coef(solve, penalties, cohort, data, 5, 0) / data.scale,
        all_coef(lasso_coef(cohort, penalty=best), cohort),
        atol=1e-5,
    )


@pytest.mark.parametrize("fit", [ridge_coef, lasso_coef])
def test_bad_settings_are_refused(fit):
    cohort = cohort_of(GLMNET["tall"])
    with pytest.raises(ValueError, match="penalty must be above zero"):
        fit(cohort, penalty=0)
    with pytest.raises(ValueError, match="at least 2 folds"):
        fit(cohort, folds=1)


@pytest.mark.parametrize("penalty", [0.3, 0.01])
def test_a_lasso_that_all_but_separates_the_events_still_reaches_its_optimum(penalty):
    cohort = simulate(Spec(patients=60, markers=100, effects={"M1": 0.8}), seed=0)
    data = standardised(cohort)
    coef = lasso_coef(cohort, penalty=penalty).to_numpy() * data.scale
    score = data.x @ (cohort.event - expected_events(coef @ data.x, data.risk))
    assert np.abs(score).max() == pytest.approx(penalty, rel=0.01)
