from io import BytesIO

import numpy as np
import pytest
from pytest import approx

from survmark import cumulative_incidence
from survmark.cohort.outcome import Outcome
from survmark.metrics.accuracy import auc_at, auc_gain, brier_difference, brier_score, scaled_brier
from survmark.metrics.calibration import calibration_curve, observed_over_expected
from survmark.metrics.concordance import concordance_interval, uno_concordance
from survmark.metrics.horizon import can_judge
from survmark.metrics.incidence import observed_risk
from survmark.metrics.net_benefit import decision_curve, net_benefit_gain
from survmark.plots.survival import kaplan_meier
from tests.reference.competing import AT, OUTCOME, PATIENTS, R

RISK, RIVAL = PATIENTS["risk"].to_numpy(), PATIENTS["rival"].to_numpy()
# riskRegression divides its variances by n - 1, and treats tied censoring times as continuous.
SE = 0.01


def test_incidence_and_its_error_equal_survfit():
    expected = R["incidence"]
    assert [cumulative_incidence(OUTCOME, t) for t in R["times"]] == approx(expected["risk"], 1e-9)
    assert [observed_risk(OUTCOME, t).se for t in R["times"]] == approx(expected["se"], 1e-9)
    ratio = observed_over_expected(OUTCOME, np.full(len(RISK), 0.5), AT)
    assert [ratio.value / 2, ratio.se / 2] == approx([expected["risk"][2], expected["se"][2]], 1e-9)


def test_the_two_incidences_add_up_to_that_of_either_event():
    either = Outcome.of(OUTCOME.time, OUTCOME.event + OUTCOME.competing)
    both = cumulative_incidence(OUTCOME, AT) + cumulative_incidence(OUTCOME.swapped(), AT)
    assert both == approx(cumulative_incidence(either, AT))


def test_incidence_is_unknown_after_follow_up_unless_nobody_is_left():
    assert cumulative_incidence(Outcome.of([0, 2], [1, 0], competing=[0, 1]), 9) == 0.5
    assert cumulative_incidence(Outcome.of([0, 2], [1, 0]), 0) == 0.5
    with pytest.raises(ValueError, match="longest follow-up is 2"):
        cumulative_incidence(Outcome.of([1, 2], [1, 0]), 9)


@pytest.mark.parametrize("kind", ["competing", "censored"])
def test_auc_brier_and_their_paired_differences_equal_score(kind):
    outcome = OUTCOME if kind == "competing" else OUTCOME.cause_specific()
    expected = R["scores"][kind]
    for found, key, column in [
        (auc_at(outcome, RISK, AT), "auc", "AUC"),
        (brier_score(outcome, RISK, AT), "brier", "Brier"),
        (auc_gain(outcome, RISK, RIVAL, AT), "auc_gain", "delta.AUC"),
        (brier_difference(outcome, RISK, RIVAL, AT), "brier_difference", "delta.Brier"),
    ]:
        assert found.value == approx(expected[key][column], rel=1e-9)
        assert found.se == approx(expected[key]["se"], rel=SE)
    assert scaled_brier(outcome, RISK, AT).value == approx(expected["brier"]["IPA"], rel=1e-9)


def test_concordance_keeps_a_competing_event_as_a_control():
    found = concordance_interval(OUTCOME, RISK)
    assert {"value": found.value, "se": found.se} == approx(R["harrell"], rel=1e-9)
    assert uno_concordance(OUTCOME, RISK, at=AT).value == approx(R["uno"], rel=1e-9)


def test_calibration_curve_equals_fine_and_gray():
    found = calibration_curve(OUTCOME, RISK, AT)
    assert [found.ici.value, found.e50, found.e90] == approx(R["calibration"], rel=1e-5)


def test_net_benefit_equals_survfit():
    expected = R["net_benefit"]
    curves = decision_curve(OUTCOME, {"mine": RISK}, AT, thresholds=expected["thresholds"])
    assert curves["net_benefit"][:3].tolist() == approx(expected["model"], rel=1e-9)


def test_error_of_a_gain_in_net_benefit_agrees_with_leaving_each_patient_out():
    def gain(rows):
        found = net_benefit_gain(OUTCOME.take(rows), RISK[rows], RIVAL[rows], AT, thresholds=0.35)
        return found.iloc[0]

    whole = gain(np.arange(len(RISK)))
    both = decision_curve(OUTCOME, {"a": RISK, "b": RIVAL}, AT, thresholds=0.35)["net_benefit"]
    assert whole["value"] == approx(both[0] - both[1])
    values = [gain(rows)["value"] for rows in ~np.eye(len(RISK), dtype=bool)]
    assert whole["se"] == approx(np.std(values) * np.sqrt(len(RISK) - 1), rel=0.025)


def test_curves_plot_themselves_when_follow_up_ends_at_the_horizon():
    stopped = OUTCOME.censor(10)
    assert can_judge(stopped, 10) and not can_judge(stopped, 11)
    curve = calibration_curve(stopped, RISK, 10)
    assert curve.ici.value == approx(calibration_curve(OUTCOME, RISK, 10).ici.value)
    for result in (curve, decision_curve(stopped, {"mine": RISK}, 10)):
        result.plot().savefig(BytesIO(), dpi=30)


def test_the_figure_rises_to_the_cumulative_incidence():
    curves = kaplan_meier(OUTCOME.censor(AT)).axes[0]
    assert curves.get_ylabel() == "Cumulative incidence"
    assert curves.lines[0].get_ydata()[[0, -1]] == approx([0, R["incidence"]["risk"][2]])
