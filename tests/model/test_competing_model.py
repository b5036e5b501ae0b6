import numpy as np
import pandas as pd
import pytest
from pytest import approx

from survmark import Cohort, Strategy, cross_validate, fit_cox, fit_model, load_model, pooled_cox
from survmark.model.baselines import Baseline
from survmark.model.incidence import incidence
from tests.reference.competing import AT, OUTCOME, PATIENTS, R

FRAME = PATIENTS.assign(event=OUTCOME.event)


def cohort_of(frame=FRAME, competing=OUTCOME.competing, **roles):
    roles = {"markers": ["x"], "clinical": ["age"]} | roles
    cohort = Cohort(frame, time="time", event="event", **roles)
    return cohort.with_outcome(cohort.time, cohort.event, competing)


@pytest.mark.parametrize("case", R["models"], ids=lambda c: f"{c['ties']}-{c['stratified']}")
def test_each_patients_chances_equal_multi_state_survfit(case):
    model = fit_cox(cohort_of(strata="stratum" if case["stratified"] else None), ties=case["ties"])
    assert model.competing.coefficients[::-1] == approx(case["coef"], abs=1e-6)
    for row, at in enumerate(R["times"]):
        found = model.chances(FRAME[:8], at)[["neither", "event", "competing"]].to_numpy()
        assert found == approx(np.array(case["chances"])[:, row], abs=1e-6)
        assert (model.absolute_risk(FRAME[:8], at) == found[:, 1]).all()


@pytest.mark.parametrize("steps", [1, 3, 500])
def test_the_grid_equals_the_plain_sum_at_any_hazard(steps):
    rng = np.random.default_rng(steps)
    jumps = rng.exponential(1 / steps, (2, steps)) * (rng.random((2, steps)) < 0.6)
    jumps[:, 0] = 1 / steps
    times, ratios = np.arange(1.0, steps + 1), np.exp(rng.normal(0, 3, (2, 400)))
    pair = [
        Baseline(times=times[own > 0], cumulative_hazard=own.cumsum()[own > 0], follow_up=steps)
        for own in jumps
    ]
    own, other = ratios[:, :, None] * jumps[:, None, jumps.any(axis=0)]
    both = own + other
    expected = np.sum(np.exp(both - both.cumsum(axis=1)) * -np.expm1(-both) * own / both, axis=1)
    assert incidence(*pair, *ratios, steps) == approx(expected, abs=1e-9)


def test_chances_add_up_to_one_and_no_row_depends_on_another():
    model, extreme = fit_cox(cohort_of()), FRAME.assign(x=FRAME["x"] * 5, age=FRAME["age"] * 5)
    chances = model.chances(extreme, AT)
    assert chances.sum(axis=1).to_numpy() == approx(1, abs=1e-9)
    assert chances[7:8].equals(model.chances(extreme[7:8], AT))
    assert model.chances(extreme, 999).isna().all(axis=None)


def test_the_score_stays_cause_specific_and_the_name_says_which_risk_it_is():
    plain = Strategy("plain", lambda training, seed: fit_cox(training).coef)
    real, net = (fit_model(cohort_of(competing=c), plain) for c in (OUTCOME.competing, None))
    assert real.predict(FRAME).equals(net.predict(FRAME))
    lower, higher = real.absolute_risk(FRAME, AT), net.absolute_risk(FRAME, AT)
    assert (lower < higher).all()
    assert higher.name == f"{lower.name}_ignoring_competing_causes"
    plain = fit_model(cohort_of(), Strategy("plain", lambda cohort, seed: fit_cox(cohort)))
    expected = fit_cox(cohort_of()).absolute_risk(FRAME, AT)
    assert plain.absolute_risk(FRAME, AT).to_numpy() == approx(expected, abs=1e-6)


def test_a_clinical_variable_that_the_selector_drops_still_predicts_the_competing_event(tmp_path):
    for selector in (lambda c, seed: pd.Series({"x": 0.8}), lambda c, seed: fit_cox(c.keep(["x"]))):
        Strategy("x alone", selector).fit(cohort_of()).save(tmp_path / "model.json")
        model = load_model(tmp_path / "model.json")
        assert (model.terms, model.inputs) == (("x",), ("age", "x"))
        young, old = model.absolute_risk(pd.DataFrame({"x": 0, "age": [-1, 2]}), AT)
        assert old < 0.7 * young


def test_calibration_and_gaps_reach_the_second_model():
    model = pooled_cox(cohort_of(FRAME.assign(x=FRAME["x"].mask(FRAME["id"] < 9))), imputations=3)
    shifted = FRAME.assign(x=(FRAME["x"] * 3 + 10).mask(FRAME["id"] < 9))
    expected = model.chances(FRAME.assign(x=FRAME["x"].mask(FRAME["id"] < 9)), AT).to_numpy()
    assert model.calibrated_to(shifted).chances(shifted, AT).to_numpy() == approx(expected)


@pytest.mark.parametrize("count", [1, 3])
def test_a_rare_competing_event_stops_nothing_and_moves_little(count):
    rare = OUTCOME.competing * (OUTCOME.competing.cumsum() <= count)
    cohort = cohort_of(competing=rare, strata="stratum")
    found = [
        cross_validate(each, ["full", "ridge"], repeats=1, at=AT).risk
        for each in (cohort, cohort_of(competing=None, strata="stratum"))
    ]
    assert 0 < np.abs(found[0] - found[1]).mean() < 0.01
    assert fit_cox(cohort).chances(FRAME, AT)["competing"].max() < 0.3
