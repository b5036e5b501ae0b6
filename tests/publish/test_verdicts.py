import pytest
from hypothesis import given
from hypothesis import strategies as st

from survmark.metrics.estimate import Estimate
from survmark.publish.page import Page
from survmark.publish.verdicts import judged


@pytest.mark.parametrize(
    ("found", "terms", "verdict"),
    [
        ((0.03, 0.01, 0.05), {"gain": 0.034}, "holds"),
        ((0.009, 0.003, 0.015), {"gain": 0.034}, "does not hold"),  # real, but far too small
        ((0.012, 0.003, 0.021), {"gain": 0.034}, "unclear"),  # real, but perhaps too small
        ((0.0, -0.01, 0.01), {"gain": 0.034}, "does not hold"),
        ((-0.01, -0.05, 0.03), {"gain": 0.034}, "unclear"),
        ((1.8, 1.1, 2.9), {"at_least": 1}, "holds"),
        ((0.8, 0.5, 1.3), {"at_least": 1}, "unclear"),
        ((0.05, 0.03, 0.07), {"at_most": 0.02}, "does not hold"),
        ((0.0, -0.01, 0.01), {"at_least": -0.02, "at_most": 0.02}, "holds"),
        ((0.0, -0.01, 0.03), {"at_least": -0.02, "at_most": 0.02}, "unclear"),
        (0, {"at_least": 1}, "does not hold"),
        (1, {"at_least": 1}, "holds"),
        (Estimate.normal(float("nan"), 1), {"gain": 1}, "not testable"),
        (None, {"note": "No events"}, "not testable"),
    ],
)
def test_the_rule(found, terms, verdict):
    assert judged("It works", "Table 1", found, **terms).verdict == verdict


@given(st.floats(-1, 1), st.floats(0.001, 1), st.floats(0.001, 1), st.floats(0, 1))
def test_a_larger_gain_never_gets_a_worse_verdict(value, se, gain, more):
    order = ["does not hold", "unclear", "holds"]
    first, second = (
        order.index(judged("", "", Estimate.normal(x, se), gain=gain).verdict)
        for x in (value, value + more)
    )
    assert first <= second


@pytest.mark.parametrize(
    ("found", "terms"), [(None, {}), (1, {}), (1, {"gain": 1, "at_most": 2}), (1, {"gain": -1})]
)
def test_a_claim_needs_one_bar_or_a_reason(found, terms):
    with pytest.raises(ValueError, match=r"reason|either"):
        judged("", "", found, **terms)


def test_a_gain_that_is_real_but_small_says_so():
    assert "A real gain" in judged("", "", (0.009, 0.003, 0.015), gain=0.034).found
    assert "A real gain" not in judged("", "", (0.0, -0.01, 0.01), gain=0.034).found


def test_a_page_records_the_figures_behind_a_verdict():
    page = Page()
    page.claim("c", claim="", published="", found=(0.03, 0.01, 0.05), gain=0.04, measure="AUC")
    claim = page.results.claims["c"]
    assert (claim.found, claim.bar) == ("AUC +0.030 (+0.010 to +0.050)", "at least +0.020")
    assert page.results.values["claim: c"].value == [0.03, 0.01, 0.05]
    with pytest.raises(ValueError, match="verdict"):
        page.claim("c", claim="", published="", found=0.03, gain=0.04, verdict="holds")
