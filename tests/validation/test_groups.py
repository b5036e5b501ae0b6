import numpy as np
import pandas as pd
import pytest
from pytest import approx

from survmark.cohort.outcome import Outcome
from survmark.validation.groups import compare_groups, ordered_groups
from tests.reference.measures import OUTCOME, PATIENTS, R


@pytest.mark.parametrize("case", R["groups"], ids=["pooled", "stratified"])
def test_log_rank_and_hazard_ratios_equal_r(case):
    strata = PATIENTS["stratum"] if case["stratified"] else None
    found = compare_groups(Outcome.of(*OUTCOME, strata=strata), PATIENTS["four"])
    assert (found.chi_square, found.df) == (approx(case["chi_square"]), 3)
    assert found.p == approx(case["p"], rel=1e-6, abs=0)
    ratios = found.table[["hazard_ratio", "low", "high"]].to_numpy()[1:]
    assert ratios == approx(np.array(case["ratios"]), rel=1e-6)
    assert [found.hazard_ratio, found.low, found.high] == ratios[-1].tolist()


@pytest.mark.parametrize(
    ("groups", "labels"),
    [
        (["high", "low"], ("low", "high")),
        (["High risk", "Low risk"], ("Low risk", "High risk")),
        ([10, 9], ("9", "10")),
        (pd.Categorical(["a", "b"], ["c", "b", "a"]), ("b", "a")),
        (["unknown", "yes"], ("yes", "unknown")),
    ],
)
def test_groups_come_in_their_natural_order(groups, labels):
    codes, found = ordered_groups(groups, 2)
    assert (codes.tolist(), found) == ([1, 0], labels)


def test_groups_that_cannot_be_compared_give_nan():
    alone = compare_groups(Outcome.of(*OUTCOME), ["low"] * len(PATIENTS))
    apart = compare_groups(Outcome.of(*OUTCOME, strata=PATIENTS["stratum"]), PATIENTS["stratum"])
    assert np.isnan([alone.p, alone.hazard_ratio, apart.p, apart.hazard_ratio]).all()


def test_a_group_without_events_has_a_test_but_no_ratio():
    found = compare_groups(Outcome.of([1, 2, 3, 4], [1, 1, 0, 0]), ["high", "high", "low", "low"])
    assert found.chi_square == approx((2 - 1 / 2 - 1 / 3) ** 2 / (1 / 4 + 2 / 9))
    assert np.isnan(found.hazard_ratio)
