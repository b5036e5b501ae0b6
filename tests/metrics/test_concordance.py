import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from survmark.cohort.outcome import Outcome
from survmark.metrics.concordance import (
    NoComparablePairs,
    concordance,
    concordance_gain,
    concordance_interval,
    uno_concordance,
)
from tests.reference.measures import OUTCOME, PATIENTS, R

small = st.integers(0, 4)
cohorts = st.lists(st.tuples(small, st.integers(0, 1), small, st.integers(0, 2)), min_size=2)


def matches(estimate, reference):
    return {"value": estimate.value, "se": estimate.se} == pytest.approx(reference, rel=1e-9)


def test_a_higher_score_means_higher_risk():
    assert concordance([1, 2, 3], [1, 1, 1], [3, 2, 1]) == 1
    assert concordance([1, 2, 3], [1, 1, 1], [1, 2, 3]) == 0


@pytest.mark.parametrize("case", R["concordance"], ids=lambda c: f"{c['score']}-{c['stratified']}")
def test_harrell_and_uno_equal_r_with_tied_times_and_scores(case):
    arguments = (*OUTCOME, PATIENTS[case["score"]])
    strata = PATIENTS["stratum"] if case["stratified"] else None
    assert concordance(*arguments, strata=strata) == pytest.approx(case["harrell"]["value"])
    checked = Outcome.of(*OUTCOME, strata=strata), arguments[2]
    assert matches(concordance_interval(*checked), case["harrell"])
    assert matches(uno_concordance(*checked), case["uno"])
    assert matches(uno_concordance(*checked, at=10), case["uno_at"])


def test_paired_gain_equals_r():
    assert matches(
        concordance_gain(Outcome.of(*OUTCOME), PATIENTS["x"], PATIENTS["other"]), R["gain"]
    )


@given(cohorts)
def test_it_equals_a_count_of_every_pair(rows):
    time, event, score, stratum = np.transpose(rows)
    later = (time[:, None] < time) | ((time[:, None] == time) & (event == 0))
    pairs = (event[:, None] == 1) & later & (stratum[:, None] == stratum)
    assume(pairs.any())
    credit = (np.sign(score[:, None] - score) + 1) / 2
    assert concordance(time, event, score, strata=stratum) == pytest.approx(credit[pairs].mean())


def test_times_that_differ_by_rounding_are_tied():
    assert concordance([0.1 + 0.2, 0.3, 1], [1, 1, 0], [3, 2, 1]) == 1


def test_an_event_after_all_censoring_has_a_finite_weight():
    assert uno_concordance(Outcome.of([1, 2, 2, 3], [1, 0, 0, 1]), [4, 3, 2, 1]).value == 1


def test_series_are_read_by_position_and_never_changed():
    time = pd.Series([1.0, 2, 3], index=[7, 7, 0])
    assert concordance(time, pd.Series([True] * 3), pd.Series([3, 2, 1], [2, 1, 0])) == 1
    assert time.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"risk": [1, np.nan, 3]}, "risk is missing or infinite in row 2"),
        ({"risk": [1, 2]}, "risk has 2 values, but time has 3"),
        ({"risk": np.ones((3, 2))}, "one value a patient"),
        ({"risk": list("abc")}, "risk must hold numbers"),
        ({"time": [1, -2, 3]}, "negative in row 2"),
        ({"event": [1, 2, 1]}, "not 0 or 1 in row 2"),
        ({"strata": ["a", None, "a"]}, "strata is missing in row 2"),
        ({"time": [], "event": [], "risk": []}, "no patients"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        concordance(**{"time": [1, 2, 3], "event": [1, 1, 0], "risk": [1, 2, 3]} | change)


@pytest.mark.parametrize(("event", "strata"), [([0, 0], None), ([0, 1], None), ([1, 1], [1, 2])])
def test_no_comparable_pair_is_an_error(event, strata):
    with pytest.raises(NoComparablePairs):
        concordance([1, 2], event, [1, 2], strata=strata)
