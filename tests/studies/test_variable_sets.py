import numpy as np
import pytest
from scipy.stats import spearmanr, ttest_1samp

from survmark.cohort.cohort import Cohort
from survmark.studies.parisi.describe import index_groups, rank_correlations
from survmark.studies.parisi.variable_sets import (
    false_positive_rates,
    nested_cv_by_set,
    nested_cv_in_subgroup,
    with_variable_sets,
)
from survmark.validation.paired import corrected_test
from tests.cox.cohorts import cohort_of, random_frame

COHORT = cohort_of(random_frame(0, 240, 5), ["m0", "m1", "m2"], clinical=["m2", "m4", "stage"])


def test_corrected_test_by_hand():
    test = corrected_test([0.01, 0.03, np.nan, 0.02, 0.06], test_share=0.25)
    assert test.mean == pytest.approx(0.03)
    assert test.se == pytest.approx(np.sqrt(0.0014 / 3 * (1 / 4 + 1 / 3)))
    assert test.high - test.mean == pytest.approx(3.182446 * test.se)


def test_with_no_overlap_to_correct_for_it_is_the_t_test():
    values = np.random.default_rng(0).normal(0.3, size=20)
    assert corrected_test(values, 0).p == pytest.approx(ttest_1samp(values, 0).pvalue)
    assert corrected_test([0, 0, 0], 0.1).p == 1


def test_default_sets_overlap_and_named_ones_may_add_columns():
    _, sets = with_variable_sets(COHORT, None)
    assert {label: len(names) for label, names in sets.items()} == {
        "Markers": 3,
        "Clinical": 3,
        "Combined": 5,
    }
    assert list(with_variable_sets(COHORT.select(clinical=()), None)[1]) == ["Markers"]
    cohort, sets = with_variable_sets(COHORT, {"All": ["m*"]})
    assert set(cohort.variables) == set(sets["All"]) == {f"m{j}" for j in range(5)}


def test_sets_share_their_folds():
    sets = {"A": ["m0", "m1"], "B": ["m0", "m1"], "Alone": ["m2"]}
    found = nested_cv_by_set(COHORT, sets, repeats=2)
    assert found.comparisons().loc["B − A, full", ["difference", "p"]].tolist() == [0, 1]
    assert found.notes == ("Alone is skipped: elimination needs two or more variables.",)


def test_the_first_repeats_are_a_shorter_run():
    long, short = (nested_cv_by_set(COHORT, {"A": ["m0", "m1"]}, repeats=n) for n in (3, 2))
    assert long.comparisons(repeats=2).equals(short.comparisons())


def test_reduced_models_meet_reduced_models_and_the_staircase_costs_graded_ones():
    sets = {"A": ["m4", "stage"], "B": ["m0", "m1", "m2"]}
    found = nested_cv_by_set(COHORT, sets, repeats=2, both_rules=True)
    scores, lost = found.table(), found.ties().iloc[:, -1]
    for model in ("Full", "Reduced"):
        difference = found.comparisons().loc[f"B − A, {model.lower()}", "difference"]
        assert difference == pytest.approx(scores.loc["B", model] - scores.loc["A", model])
    assert lost["A", "Full"] > 0.03 and lost["B", "Full"] == pytest.approx(0)


def test_rank_correlation_is_spearmans_within_strata():
    frame = COHORT.frame.assign(
        site=np.arange(240) % 2, ihc=lambda f: (f["m0"] + f["m1"] + 9).round()
    )
    roles = dict(time="time", event="event", markers="m0")
    plain = rank_correlations(Cohort(frame, **roles), {"ihc": "m0"}).iloc[0]
    assert plain["rho"] == pytest.approx(spearmanr(frame["ihc"], frame["m0"]).statistic)
    assert plain["low"] < plain["rho"] < plain["high"] < 1
    shifted = frame.assign(m0=frame["m0"] + 9 * frame["site"])
    within = rank_correlations(Cohort(shifted, strata="site", **roles), {"ihc": "m0"}).iloc[0]
    assert within["rho"] == pytest.approx(plain["rho"], abs=0.03)


def test_index_groups_hold_their_upper_limit():
    frame = COHORT.frame.assign(npi=np.resize([3.4, 3.41, 5.4, 5.5, np.nan, 2], 240))
    groups = index_groups(Cohort(frame, time="time", event="event", markers=()), "npi", [3.4, 5.4])
    assert groups["Patients"].to_dict() == {
        "up to 3.4": 80,
        "over 3.4, up to 5.4": 80,
        "over 5.4": 40,
    }


@pytest.mark.parametrize(
    ("condition", "reason"),
    [("npi > 4.4", "no column 'npi'"), ("m1 > 2.5", "the analysis needs 30")],
)
def test_a_subgroup_is_skipped_with_its_reason(condition, reason):
    found = nested_cv_in_subgroup(COHORT, "Few", [condition], {"A": ["m0", "m1"]})
    assert not found.results
    assert reason in found.notes[0]


def test_a_variable_that_defines_the_subgroup_is_left_out():
    sets = {"All": COHORT.variables}
    found = nested_cv_in_subgroup(COHORT, "Half", ["m4 == 0"], sets, repeats=1)
    assert "m4" not in found.results["All"].stability.index
    assert "m4 does not vary" in found.notes[0]


def test_on_null_data_mann_whitney_rejects_far_more_often_than_the_corrected_test():
    rates = false_positive_rates(COHORT.select(clinical=()), datasets=16, repeats=60, patients=100)
    half = rates.iloc[0]
    assert half["Corrected test"] < 0.2 < 0.35 < half["Mann-Whitney"]
    assert half["Full"] == pytest.approx(0.5, abs=0.05)
