import pytest

from survmark.studies.emerson.coverage import METHODS, coverage_study


def test_leaving_out_the_outcome_shrinks_a_large_effect_and_the_default_does_not():
    table = coverage_study([2.0], replicates=25, imputations=5).loc[2.0]
    assert tuple(table.index) == METHODS
    assert abs(table.loc["Cox-compatible", "bias"]) < 0.12
    assert table.loc["Cox-compatible", "coverage"] >= 0.8
    assert table.loc["Without the outcome", "bias"] < -0.3
    assert table.loc["Without the outcome", "coverage"] < 0.5
    assert table["width"].idxmax() == "Complete cases"


def test_a_method_that_cannot_fit_is_counted_out():
    table = coverage_study([0.5], replicates=3, patients=100, missing=0.6, imputations=2).loc[0.5]
    assert table.loc["Complete cases", "replicates"] == 0
    assert table.loc["Cox-compatible", "replicates"] == 3


@pytest.mark.parametrize("settings", [{"effects": [0]}, {"replicates": 1}, {"imputations": 1}])
def test_bad_arguments(settings):
    with pytest.raises(ValueError, match=next(iter(settings)).rstrip("s")):
        coverage_study(**settings)
