import numpy as np
import pandas as pd
import pytest

from benchmarks.studies.added_value import (
    CASES,
    Case,
    both_high,
    interaction,
    says_yes,
    simulated,
    threshold,
)
from survmark import Cohort, Outcome, load_cohort
from survmark.cohort.design import Design
from survmark.cox.redraw import redraw
from survmark.cox.risk_sets import risk_sets
from survmark.model.clinical import clinical_design
from survmark.validation import added
from survmark.validation.added import added_value


def named(twist):
    return next(name for name, case in CASES.items() if case.twist == twist)


def test_the_receptors_add_to_the_usual_factors_in_gbsg():
    cohort = load_cohort("gbsg").select(["er", "pr"], ["age", "size", "grade", "nodes"])
    result = added_value(cohort)
    assert result.p == 0.001
    assert str(result).startswith("There is clear evidence that the markers add")


@pytest.mark.parametrize("twist", ["U", "rare", "outcome gaps", "strata", "batches"])
def test_useless_markers_are_seldom_claimed(twist):
    assert says_yes(named(twist), 20) <= 0.2


def test_a_straight_clinical_line_would_claim_them(monkeypatch):
    monkeypatch.setattr(added, "clinical_design", lambda c: Design(c.values[:1], ("c0",), [0]))
    monkeypatch.setattr(added, "confounders", lambda *given: {})
    cohorts = (simulated(CASES[named("U")], np.random.default_rng(k)) for k in range(8))
    folded = (c.with_values(np.vstack([c.values[:1], abs(c.values[1:])])) for c in cohorts)
    assert all(added_value(cohort).evidence for cohort in folded)


@pytest.mark.parametrize("shape", [threshold, interaction, both_high])
def test_markers_get_no_credit_for_a_clinical_threshold_or_interaction(shape, monkeypatch):
    def claims(effects=()):
        case = Case(follows=0.7, shape=shape, effects=effects)
        cohorts = (simulated(case, np.random.default_rng(k)) for k in range(12))
        return sum(added_value(cohort).evidence for cohort in cohorts)

    monkeypatch.setattr(added, "SIMULATIONS", (99,))
    assert claims() <= 2 and claims((0.7,)) >= 10
    monkeypatch.setattr(added, "confounders", lambda *given: {})
    assert claims() >= 5


def test_stopping_early_gives_the_answer_of_all_the_simulations(monkeypatch):
    cases = [Case(2, effects=(effect,)) for effect in (0.3, 0.5, 0.7, 0.9)]
    cohorts = [simulated(case, np.random.default_rng(0)) for case in cases]
    quick = [added_value(cohort).p for cohort in cohorts]
    monkeypatch.setattr(added, "_OUT_OF_REACH", np.inf)
    assert quick == [added_value(cohort).p for cohort in cohorts]


def test_a_real_marker_is_found():
    assert says_yes("one of 10 markers at 0.4 per SD", 10) >= 0.6


def test_skew_units_and_outliers_change_nothing():
    cohort = simulated(Case(3, effects=(0.2,)), np.random.default_rng(0))
    assert added_value(cohort.with_values(1e6 * np.exp(5 * cohort.values))) == added_value(cohort)


def test_a_lack_of_evidence_is_not_worded_as_a_lack_of_effect():
    cohort = simulated(Case(1), np.random.default_rng(0)).select(clinical=())
    text = str(added_value(cohort.permuted(np.random.default_rng(1))))
    assert "too little evidence to say that the marker holds" in text
    assert "does not show that there is no effect" in text


def test_a_cohort_that_allows_no_test_says_so():
    cohort = simulated(Case(2), np.random.default_rng(0))
    values = cohort.values.copy()
    values[1], values[2] = np.exp(values[0]), np.nan
    for hopeless, reason in [
        (cohort.with_values(values), "no marker varies"),
        (cohort.with_values(values[::-1]), "only 0 events in 0 patients"),
        (cohort.select(()), "no marker varies"),
    ]:
        result = added_value(hopeless)
        assert np.isnan(result.p) and not result.evidence and reason in str(result)


def test_the_clinical_terms_suit_each_kind_of_variable():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"t": rng.random(200), "e": 1, "age": rng.random(200)})
    frame = frame.assign(grade=[1, 2, 3, None] * 50, site=list("ab") * 100, same=1)
    frame["nodes"] = np.maximum(np.arange(200) - 170, 0)
    cohort = Cohort(frame, time="t", event="e", markers=(), clinical=list(frame.columns[2:]))
    design = clinical_design(cohort)
    assert " ".join(design.columns) == (
        "age age' age'' grade[2] grade[3] site[b] nodes nodes' nodes''"
    )
    assert np.isnan(design.x).sum(axis=1).tolist() == [0, 0, 0, 50, 50, 0, 0, 0, 0]
    assert "age''" not in clinical_design(cohort.take(np.arange(25))).columns


def test_each_event_is_redrawn_in_proportion_to_hazard_among_those_at_risk():
    outcome = Outcome.of([1, 2, 3, 4, 5, 5], [0, 1, 0, 0, 1, 1], strata=list("aaaabb"))
    hazard = np.array([50, 1, 2, 5, 1, 1])
    order, event, time = redraw(
        risk_sets(outcome), np.log(hazard), 20_000, np.random.default_rng(0)
    )
    failed = np.bincount(order[event == 1], minlength=6) / 20_000
    np.testing.assert_allclose(failed, [0, 1 / 8, 2 / 8, 5 / 8, 1, 1], atol=0.01)
    assert set(time[event == 1]) == {2, 5}
    assert set(time[(order == 1) & (event == 0)]) == {3, 4}
    assert set(time[(order == 2) & (event == 0)]) == {3}
