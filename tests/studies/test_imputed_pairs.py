import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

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
    assert found.models.loc["Markers", "slope"] == pytest.approx(expected.pop("calibration"))
    assert test["median_gain"] == pytest.approx(expected.pop("gain"))
    assert test[list(expected)].to_dict() == pytest.approx(expected, rel=1e-5)


def test_a_comparator_gives_the_papers_four_comparisons():
    first, second = (mask(cohort(frame), 0.2, seed=0) for frame in (FIRST, SECOND))
    found = validate_panel(first, second, PANEL, comparator="nodes", imputations=7)
    assert found.tests["df"].to_list() == [4, 1, 4, 1]
    assert found.loglik_gain.shape == found.r2_gain.shape == (7, 3)
    # Nodes have no gaps, so only the models with markers vary between pairs.
    assert (found.loglik_gain.std() > 1e-9).to_list() == [True, False, True]
    c = found.models["c_index"]
    assert found.against_comparator.value == pytest.approx(c["Markers"] - c["Comparator"])


def test_without_clinical_variables_the_baseline_is_chance():
    found = validate_panel(cohort(FIRST, clinical=()), cohort(SECOND, clinical=()), PANEL)
    assert found.models.loc["Baseline", "c_index"] == 0.5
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


def test_a_marker_that_only_echoes_a_clinical_variable_with_gaps_earns_nothing():
    rng, rejected = np.random.default_rng(0), []
    for _ in range(150):
        size = rng.normal(size=200)
        frame = pd.DataFrame(
            {
                "time": rng.exponential(np.exp(-0.7 * size)),
                "event": rng.random(200) < 0.5,
                "echo": size + rng.normal(size=200),
                "size": np.where(rng.random(200) < 0.3, np.nan, size),
            }
        )
        patients = Cohort(frame, time="time", event="event", markers="echo", clinical="size")
        rejected.append(
            frozen_score_test(patients, pd.Series({"size": 0, "echo": 1}), ["echo"]).p < 0.05
        )
    assert np.mean(rejected) < 0.11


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
