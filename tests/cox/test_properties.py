"""What must hold of any Cox fit, and of every shortcut."""

import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from survmark import fit_cox, screen, stepwise
from survmark.cohort.outcome import Outcome
from survmark.cox.elimination import DROPPED, eliminate
from survmark.cox.engine import CONVERGED, SETTLED, challenge, newton
from survmark.cox.inputs import checked_design
from survmark.cox.likelihood import centred_rows, fast_exp, partial_loglik
from survmark.cox.risk_sets import risk_sets, subset
from tests.cox.cohorts import cohort_of, random_frame

seeds = st.integers(0, 10**6)
ties = st.sampled_from(["efron", "breslow"])


def assert_same_fit(first, second):
    assert_allclose([first.coef, first.se], [second.coef, second.se], rtol=1e-5, atol=1e-9)
    assert first.loglik == pytest.approx(second.loglik, abs=1e-8)


def plain_fit(design, risk, columns):
    return newton(design.x, risk, columns, np.zeros(len(columns)), np.zeros(len(columns)))


@given(seeds, ties)
def test_row_order_and_a_monotone_change_of_time_do_not_matter(seed, ties):
    frame = random_frame(seed)
    changed = frame.sample(frac=1, random_state=seed).assign(time=lambda f: np.log1p(f["time"]))
    assert_same_fit(fit_cox(cohort_of(frame), ties=ties), fit_cox(cohort_of(changed), ties=ties))


@given(seeds, st.integers(-9, 9), st.floats(-1e4, 1e4))
def test_rescaling_a_column_rescales_its_coefficient(seed, power, shift):
    frame = random_frame(seed)
    scale = np.array([10.0**power, 10.0**-power, 1, 1])
    changed = frame.assign(m0=frame["m0"] * scale[0], m1=(frame["m1"] + shift) * scale[1])
    plain, scaled = fit_cox(cohort_of(frame)), fit_cox(cohort_of(changed))
    assert_allclose([scaled.coef * scale, scaled.se * scale], [plain.coef, plain.se], atol=1e-7)


@given(seeds)
def test_doubling_every_patient_halves_the_variance_under_breslow(seed):
    frame = random_frame(seed)
    once = fit_cox(cohort_of(frame), ties="breslow")
    twice = fit_cox(cohort_of(pd.concat([frame, frame])), ties="breslow")
    assert_allclose([twice.coef, twice.se * np.sqrt(2)], [once.coef, once.se], atol=1e-6)


@given(seeds, ties)
def test_covariance_is_the_inverse_of_the_numerical_curvature(seed, ties):
    design, risk = checked_design(cohort_of(random_frame(seed)), ties)
    fit = plain_fit(design, risk, np.arange(4))
    direction = np.random.default_rng(seed).normal(size=4) * 1e-4
    low, high = (partial_loglik((fit.coef + s * direction) @ design.x, risk) for s in (-1, 1))
    curvature = direction @ np.linalg.solve(fit.covariance, direction)
    assert 2 * fit.loglik - low - high == pytest.approx(curvature, rel=1e-3)
    assert high - low == pytest.approx(0, abs=curvature / 50)
    assert fit.log_det == pytest.approx(-np.linalg.slogdet(fit.covariance)[1])


@given(seeds)
def test_a_subset_of_risk_sets_is_the_risk_sets_of_the_subset(seed):
    cohort = cohort_of(random_frame(seed))
    keep = np.random.default_rng(seed).random(len(cohort)) < 0.8
    keep &= (cohort.stratum != 1) | (seed % 2 == 0)
    design, risk = checked_design(cohort, "efron")
    fit = plain_fit(design, subset(risk, keep), np.arange(4))
    assert fit.loglik == pytest.approx(fit_cox(cohort.take(keep), strict=False).loglik, abs=1e-6)


@given(seeds, st.floats(-3, 3))
def test_a_fit_gives_up_only_on_a_hurdle_that_it_cannot_reach(seed, gap):
    design, risk = checked_design(cohort_of(random_frame(seed)), "efron")
    best = plain_fit(design, risk, np.arange(4))
    start = best.coef + np.random.default_rng(seed).normal(size=4) * 0.05
    z = centred_rows(design.x, risk, np.arange(4))
    fit = challenge(z, risk, np.arange(4), start, np.zeros(4), best.loglik + gap, CONVERGED)
    assert fit.loglik == pytest.approx(best.loglik) or (fit.loglik == -np.inf and gap > 0)
    assert gap < 2 or fit.loglik == -np.inf


@given(seeds, st.floats(0, 0.02))
def test_a_settled_fit_is_as_close_as_the_engine_says(seed, spread):
    design, risk = checked_design(cohort_of(random_frame(seed)), "efron")
    columns, best = np.arange(4), plain_fit(design, risk, np.arange(4))
    se = np.sqrt(best.covariance.diagonal())
    start = best.coef + np.random.default_rng(seed).normal(size=4) * se * spread
    z = centred_rows(design.x, risk, columns)
    fit = challenge(z, risk, columns, start, np.zeros(4), -np.inf, SETTLED)
    assert fit.loglik == pytest.approx(best.loglik, abs=1e-7)
    assert_allclose(fit.coef / se, best.coef / se, atol=1e-4)
    assert_allclose(fit.covariance.diagonal(), se**2, rtol=1e-2)


def test_a_fit_that_cannot_converge_claims_no_gain_that_it_did_not_make():
    time = np.random.default_rng(0).lognormal(sigma=4, size=1000)
    risk, x = risk_sets(Outcome.of(time, np.ones(1000))), -time[None]
    fit = newton(x, risk, np.arange(1), np.zeros(1), np.zeros(1))
    assert fit.status[0] and fit.loglik == pytest.approx(partial_loglik(fit.coef @ x, risk))


@pytest.mark.parametrize("rule", ["efron", "breslow"])
@pytest.mark.parametrize(("patients", "strata", "times"), [(13, 1, 4), (90, 30, 3), (2100, 2, 9)])
def test_the_information_is_the_sum_of_the_risk_sets_covariances(rule, patients, strata, times):
    """The largest cohort has ties that straddle the chunks in which patients are taken."""
    rng = np.random.default_rng(patients)
    x, event = rng.normal(size=(5, patients)), rng.random(patients) < 0.7
    time, stratum = rng.integers(1, times + 1, patients), rng.integers(strata, size=patients)
    risk = risk_sets(Outcome.of(time, event, strata=stratum), rule)
    fit = newton(x, risk, np.arange(5), np.zeros(5), np.ones(5))
    information, hazard = np.eye(5), np.exp(fit.coef @ x)
    for when, where in set(zip(time[event], stratum[event], strict=True)):
        at_risk = (time >= when) & (stratum == where)
        tied = at_risk & event & (time == when)
        for k in range(tied.sum()):
            weight = hazard * (at_risk - tied * k / tied.sum() * (rule == "efron"))
            information += np.cov(x, aweights=weight, ddof=0)
    assert_allclose(fit.covariance @ information, np.eye(5), atol=1e-5)


@given(seeds, st.booleans(), st.sampled_from([40, 150]))
def test_elimination_gives_the_exhaustive_answer(seed, by_aic, patients):
    cohort = cohort_of(random_frame(seed, patients, 8), ["m1", "stage", "m*"])
    design, risk = checked_design(cohort, "efron")
    kept, everyone = np.arange(len(design.columns)), np.ones((1, patients), bool)
    paths = eliminate(design.x[None], risk, everyone, design.variable, 1, by_aic)
    path = [np.flatnonzero(own != DROPPED) for own in paths.status[0, : paths.last[0] + 1]]

    def merit(columns):
        return plain_fit(design, risk, columns).loglik - by_aic * len(columns)

    expected = [kept]
    while free := set(design.variable[kept]) - {0}:
        best = max((kept[design.variable[kept] != v] for v in free), key=merit)
        if by_aic and merit(best) <= merit(kept):
            break
        expected.append(kept := best)
    assert [list(model) for model in path] == [list(model) for model in expected]


@given(seeds, ties)
def test_screening_equals_one_fit_for_each_marker(seed, ties):
    cohort = cohort_of(random_frame(seed, markers=70))
    table = screen(cohort, ties=ties)
    for marker in ("m0", "m31", "m64", "m69"):
        fit = fit_cox(cohort.select([marker]), ties=ties)
        alone = fit.table()
        assert_allclose(table.loc[marker, "p"], fit.likelihood_ratio_test.p, atol=1e-6)
        assert_allclose(table.loc[[marker], ["coef", "se"]], alone[["coef", "se"]], atol=1e-6)


@given(seeds)
def test_stepwise_never_ends_with_a_higher_aic_than_it_began(seed):
    cohort = cohort_of(random_frame(seed), clinical=["stage"])
    full, reduced = fit_cox(cohort), stepwise(cohort)
    assert reduced.loglik - len(reduced.coef) >= full.loglik - len(full.coef)
    assert "stage" in reduced.variables


_fast_exp = numba.njit(lambda value: fast_exp(value))


@given(st.floats(-600, 600))
def test_fast_exp(value):
    assert _fast_exp(value) == pytest.approx(np.exp(value), rel=1e-13, abs=0)
