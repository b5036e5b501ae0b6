import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from survmark import Cohort, fit_cox
from survmark.model.cox import proportional_hazards
from tests.reference.cox_cases import cases

R = json.loads((Path(__file__).parents[1] / "reference" / "cox.json").read_text())
CASES = cases()


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("name", ["gbsg", "tied", "stratified", "genes"])
def test_equals_cox_zph(name, ties):
    table = proportional_hazards(fit_cox(CASES[name], ties=ties))
    assert list(table.index) == [*CASES[name].variables, "GLOBAL"]
    assert_allclose(table[["chisq", "df", "p"]], R[name][ties]["zph"], rtol=1e-6, atol=1e-8)


def test_units_change_nothing():
    cohort = CASES["gbsg"].select(["er", "nodes"])
    scaled = cohort.with_values(cohort.values * [[1.0], [1e6], [1e-6]] + [[1e4], [0], [0]])
    assert_allclose(*(proportional_hazards(fit_cox(each)) for each in (cohort, scaled)), rtol=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_twelve_sparse_levels_leave_the_fading_effect_visible(seed):
    rng = np.random.default_rng(seed)
    stage = rng.permutation(np.repeat(range(12), [1, 1, 2, 2, 3, 3, 4, 4, 40, 40, 50, 50]))
    frame = pd.DataFrame({"stage": [f"s{k:02}" for k in stage], "fades": np.arange(200) % 2})
    frame["time"] = rng.exponential(size=200) ** (1 + 3 * frame["fades"])
    frame = frame.assign(event=(rng.random(200) < 0.6) & (stage != seed), same=1.0)
    cohort = Cohort(frame, time="time", event="event", markers=["stage", "fades", "same"])
    table = proportional_hazards(fit_cox(cohort, strict=False))
    assert table.loc["fades", "p"] < 1e-4 < table.loc["stage", "p"]
    assert table.loc["stage", "df"] < frame.loc[frame["event"], "stage"].nunique()
    assert table.loc["same", "df"] == 0 and np.isnan(table.loc["same", "p"])


def test_a_single_event_time_allows_no_test():
    frame = pd.DataFrame({"time": [1, 1, 2, 2], "event": [1, 1, 0, 0], "x": [1, 4, 2, 3.5]})
    fit = fit_cox(Cohort(frame, time="time", event="event", markers="x"))
    assert proportional_hazards(fit)["df"].tolist() == [0, 0]
