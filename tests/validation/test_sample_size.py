import numpy as np
from pytest import approx

from survmark import Outcome, fit_cox, load_cohort
from survmark.validation.riley import sample_size

# Riley et al. (BMJ 2020), recurrent thrombosis: 0.065 events a year, over 2.07 years on average.
THROMBOSIS = Outcome.of(np.full(20_000, 2.07), np.arange(20_000) < 2691)


def test_the_published_example_and_the_other_criteria_by_hand():
    found = sample_size(THROMBOSIS, 30, 2, r2=0.051)
    assert found.needed == 5143
    # The largest R2 is 0.5546, so shrinkage may be 0.051 / (0.051 + 0.0277) = 0.648.
    assert found.table["patients"].iloc[1] == approx(30 / (0.352 * 0.0820), abs=2)
    assert found.table["events"].iloc[2] == round((1.96 * 0.13 * np.exp(-0.13) / 0.05) ** 2)
    assert "this cohort has 20,000" in str(found)


def test_a_score_gives_the_r2_unless_it_predicts_nothing():
    cohort = load_cohort("gbsg").select(markers=(), clinical=["nodes"])
    ratio = fit_cox(cohort).likelihood_ratio_test.statistic
    found = sample_size(cohort.outcome, 40, 5, score=cohort.values[0])
    assert found.r2 == approx(1 - np.exp(-(ratio - 1) / 686)) and "only 686" in str(found)
    assert sample_size(cohort.outcome, 40, 5, score=-cohort.values[0]).assumed
