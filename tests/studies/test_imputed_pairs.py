import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.studies.validation_test import follower_p
from survmark.cohort.cohort import Cohort
from survmark.cohort.simulate import mask
from survmark.studies.emerson.frozen_score import filled_design, frozen_score_test
from survmark.studies.emerson.imputed_pairs import validate_panel

R = json.loads((Path(__file__).parents[1] / "reference" / "blocks.json").read_text())
FIRST, SECOND = pd.DataFrame(R["training"]), pd.DataFrame(R["validation"])
PANEL = ["m2", "m5", "type"]


def cohort(frame, markers=PANEL, clinical=("age",)):
    roles = {"time": "time", "event": "event", "strata": "site"}
    return Cohort(frame, markers=markers, clinical=clinical, **roles)


@pytest.mark.parametrize("order", [["a", "b", "c"], ["c", "a", "b"]])
def test_both_tests_match_r_however_the_second_file_orders_its_categories(order):
    second = SECOND.assign(type=pd.Categorical(SECOND["type"], order))
    found = validate_panel(cohort(FIRST), cohort(second, PANEL[::-1]), PANEL)
    test, expected = found.tests.loc["Markers", "Baseline"], dict(R["tested"])
    assert found.models.loc["Markers", "slope"].value == pytest.approx(expected.pop("calibration"))
    assert test["median_gain"] == pytest.approx(expected.pop("gain"))
    slope, gain = test["slope"], test["c_gain"].value
    test = {**test, "slope": slope.value, "slope_low": slope.low, "c_gain": gain}
    assert {name: test[name] for name in expected} == pytest.approx(expected, rel=1e-5)


def test_a_comparator_gives_the_papers_four_comparisons():
    first, second = (mask(cohort(frame), 0.2, seed=0) for frame in (FIRST, SECOND))
    found = validate_panel(first, second, PANEL, comparator="nodes", imputations=7)
    assert found.tests["df"].to_list() == [4, 1, 4, 1]
    assert found.loglik_gain.shape == found.r2_gain.shape == (7, 3)
    # Nodes have no gaps, so only the models with markers vary between pairs.
    assert (found.loglik_gain.std() > 1e-9).to_list() == [True, False, True]
    c = found.models["c_index"]
    assert found.against_comparator.value == pytest.approx(
        c["Markers"].value - c["Comparator"].value
    )


def test_without_clinical_variables_the_baseline_is_chance():
    found = validate_panel(cohort(FIRST, clinical=()), cohort(SECOND, clinical=()), PANEL)
    assert found.models.loc["Baseline", "c_index"].value == 0.5
    assert found.tests["p"].item() < 0.01


def test_the_test_is_one_sided_and_a_constant_score_is_no_evidence():
    patients = cohort(SECOND, ["m2"])
    right, wrong, flat = (
        frozen_score_test(patients, pd.Series({"age": 0.0, "m2": coef}), ["m2"])
        for coef in (1, -1, 0)
    )
    assert right.p < 0.01
    assert wrong.p == pytest.approx(1 - right.p)
    assert flat.p == 0.5
    assert np.isnan(flat.slope.value)


def test_validation_outcomes_never_fill_a_gap():
    gappy = mask(cohort(SECOND), 0.4, seed=0)
    shuffled = gappy.permuted(np.random.default_rng(0))
    assert np.array_equal(filled_design(gappy).x, filled_design(shuffled).x)


@pytest.mark.parametrize(
    "kind",
    [
        "has a U-shaped effect",
        "is log-normal",
        "is 40% missing",
        "has a threshold effect",
        "interacts with another",
    ],
)
def test_markers_that_only_follow_a_clinical_variable_earn_nothing(kind):
    assert np.mean([follower_p(kind, seed) < 0.05 for seed in range(200)]) <= 0.11


def test_the_same_markers_are_found_when_they_do_have_an_effect():
    kind = "has a U-shaped effect"
    assert np.mean([follower_p(kind, seed, effect=0.5) < 0.05 for seed in range(40)]) > 0.7


def test_too_few_patients_with_clinical_variables_give_no_test():
    patients = cohort(SECOND.assign(age=SECOND["age"].where(SECOND.index < 4)), ["m2"])
    found = frozen_score_test(patients, pd.Series({"age": 0.0, "m2": 1.0}), ["m2"])
    assert np.isnan(found.p) and found.patients == 4


@pytest.mark.parametrize(
    ("second", "panel", "message"),
    [
        (SECOND.replace({"type": {"a": "lobular"}}), PANEL, "lobular"),
        (SECOND.assign(m5=np.nan), PANEL, "'m5' is empty"),
        (SECOND, ["age"], "panel must name markers"),
    ],
)
def test_errors_name_the_cause(second, panel, message):
    with pytest.raises(ValueError, match=message):
        validate_panel(cohort(FIRST), cohort(second), panel)
