import numpy as np
import pytest
from pytest import approx

from survmark.cohort.outcome import Outcome
from survmark.metrics.accuracy import auc_at, brier_score, scaled_brier
from survmark.metrics.calibration import (
    calibration_curve,
    calibration_slope,
    observed_over_expected,
)
from survmark.metrics.net_benefit import decision_curve
from tests.reference.measures import AT, OUTCOME, PATIENTS, R

RISK = PATIENTS["risk"].to_numpy()
WEIGHTED = [auc_at, brier_score, scaled_brier, observed_over_expected]
# riskRegression divides its variances by n - 1, and treats tied censoring times as continuous.
SE = 0.01


@pytest.mark.parametrize("score", ["risk", "four"])
def test_auc_equals_riskregression(score):
    found = auc_at(Outcome.of(*OUTCOME), PATIENTS[score], AT)
    assert found.value == approx(R["auc"][score]["AUC"], rel=1e-9)
    assert found.se == approx(R["auc"][score]["se"], rel=SE)


def test_brier_scores_equal_riskregression():
    found = brier_score(Outcome.of(*OUTCOME), RISK, AT)
    assert found.value == approx(R["brier"]["Brier"], rel=1e-9)
    assert found.se == approx(R["brier"]["se"], rel=SE)
    assert scaled_brier(Outcome.of(*OUTCOME), RISK, AT).value == approx(R["brier"]["IPA"], rel=1e-9)


def test_observed_risk_is_kaplan_meier_with_greenwood_error():
    found = observed_over_expected(Outcome.of(*OUTCOME), np.full(len(RISK), 0.5), AT)
    assert {"risk": found.value / 2, "se": found.se / 2} == approx(R["observed"], rel=1e-9)


def test_slope_equals_coxph():
    found = calibration_slope(Outcome.of(*OUTCOME, strata=PATIENTS["stratum"]), PATIENTS["x"])
    assert {"value": found.value, "se": found.se} == approx(R["slope"], rel=1e-6)


def test_calibration_curve_equals_rms_and_survfit():
    found, expected = calibration_curve(Outcome.of(*OUTCOME), RISK, AT), R["calibration"]
    summary = [expected[name] for name in ("ici", "e50", "e90")]
    assert [found.ici.value, found.e50, found.e90] == approx(summary, rel=1e-5)
    for column in ("observed", "low", "high"):
        assert found.curve[column][[0, 49, 119, 189]].tolist() == approx(expected[column], rel=1e-5)
    first = found.groups.loc[0, ["observed", "low", "high"]].tolist()
    assert first == approx(expected["first_group"], rel=1e-9)
    assert found.groups["patients"].sum() == len(RISK)


def test_net_benefit_equals_survfit():
    expected = R["net_benefit"]
    curves = decision_curve(
        Outcome.of(*OUTCOME), {"mine": RISK}, AT, thresholds=expected["thresholds"]
    )
    assert curves["net_benefit"].tolist() == approx(expected["model"] + expected["all"], rel=1e-9)


def test_net_benefit_without_censoring_is_a_mean_over_patients():
    time = np.arange(1, len(RISK) + 1)
    row = decision_curve(Outcome.of(time, time > 0), {"mine": RISK}, 100, thresholds=0.4).iloc[0]
    each = (RISK > 0.4) * np.where(time <= 100, 1, -0.4 / 0.6)
    assert row["net_benefit"] == approx(each.mean())
    assert row["high"] - row["low"] == approx(2 * 1.959964 * each.std() / np.sqrt(len(each)))


def test_net_benefit_is_zero_for_nobody_and_unknown_for_the_unfollowed():
    curves = decision_curve(
        Outcome.of([1, 2, 5], [1, 0, 0]), {"m": [0.1, 0.6, 0.1]}, 4, thresholds=[0.5, 0.7]
    )
    assert curves["net_benefit"][:2].tolist() == approx([np.nan, 0], nan_ok=True)


@pytest.mark.parametrize("measure", WEIGHTED)
def test_stratified_standard_error_agrees_with_leaving_each_patient_out(measure):
    strata = PATIENTS["stratum"].to_numpy()
    rest = ~np.eye(len(RISK), dtype=bool)
    values = [
        measure(Outcome.of(OUTCOME[0][k], OUTCOME[1][k], strata=strata[k]), RISK[k], AT).value
        for k in rest
    ]
    jackknife = np.std(values) * np.sqrt(len(RISK) - 1)
    assert measure(Outcome.of(*OUTCOME, strata=strata), RISK, AT).se == approx(jackknife, rel=0.025)


@pytest.mark.parametrize("measure", WEIGHTED)
def test_censoring_everyone_at_the_horizon_changes_nothing(measure):
    time, event = OUTCOME
    stopped = np.minimum(time, 10), event * (time <= 10)
    assert measure(Outcome.of(*stopped), RISK, 10).value == approx(
        measure(Outcome.of(time, event), RISK, 10).value
    )


def test_a_score_that_only_knows_the_stratum_earns_nothing():
    strata = PATIENTS["stratum"]
    assert auc_at(Outcome.of(*OUTCOME, strata=strata), strata == "b", AT).value == 0.5


@pytest.mark.parametrize("risk", [np.full(len(RISK), 0.3), (RISK > 0.5) * 1.0])
def test_one_or_two_distinct_risks_still_give_a_curve(risk):
    found = calibration_curve(Outcome.of(*OUTCOME), risk, AT)
    assert np.isfinite(found.curve.to_numpy()).all()
    assert found.ici.value > 0.15


def test_a_constant_score_has_no_slope():
    assert np.isnan(calibration_slope(Outcome.of(*OUTCOME), np.ones(len(RISK))).value)


@pytest.mark.parametrize("measure", [*WEIGHTED, calibration_curve])
@pytest.mark.parametrize(
    ("at", "message"),
    [(999, "longest follow-up is"), (0.5, "No patient has the event"), (0, "must be positive")],
)
def test_a_time_that_cannot_be_judged_is_named(measure, at, message):
    with pytest.raises(ValueError, match=message):
        measure(Outcome.of(*OUTCOME), RISK, at)


def test_no_control_left_is_an_error():
    with pytest.raises(ValueError, match="Every patient still followed"):
        auc_at(Outcome.of([1, 2, 3], [1, 1, 1]), [3, 2, 1], 3)


def test_scores_and_percentages_are_not_taken_for_risks():
    with pytest.raises(ValueError, match="not a risk score"):
        brier_score(Outcome.of(*OUTCOME), PATIENTS["x"], AT)
    with pytest.raises(ValueError, match="write 20% as"):
        decision_curve(Outcome.of(*OUTCOME), {"m": RISK}, AT, thresholds=[20])
