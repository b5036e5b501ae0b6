import numpy as np
import pandas as pd
import pytest

from survmark import Cohort
from survmark.studies.parisi.variable_sets import constant_variables

FRAME = pd.DataFrame(
    {
        "time": [1, 2, 3, 4, 5],
        "event": 1,
        "npi": [3.0, 4.4, 5.0, np.nan, 2.0],
        "er": ["Positive", "negative", "POSITIVE", "Negative", None],
        "<b>x</b>": [0, 1, 0, 1, 1],
        "site": list("aabbb"),
    }
)
COHORT = Cohort(FRAME, time="time", event="event", markers=["<b>x</b>"])


@pytest.mark.parametrize(
    ("conditions", "times"),
    [
        (["npi <= 4.4"], [1, 2, 5]),
        (["npi<=4.4"], [1, 2, 5]),
        (["npi > 4.4"], [3]),
        (["er == positive"], [1, 3]),
        (["er != 'Positive'"], [2, 4]),
        (["<b>x</b> == 1.0"], [2, 4, 5]),
        (["npi < 4.5", "er == Positive or <b>x</b> > 0"], [1, 2, 5]),
    ],
)
def test_conditions(conditions, times):
    assert COHORT.subgroup("Some", conditions).time.tolist() == times


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("npi = 3", "Cannot read"),
        ("npi > 3 and er == Positive", "separately"),
        ("nip > 3", "no column 'nip'"),
        ("er == pos", "No patient has"),
        ("npi > low", "compares numbers"),
    ],
)
def test_errors_name_the_cause(condition, message):
    with pytest.raises(ValueError, match=message):
        COHORT.subgroup("Some", [condition])


def test_a_variable_fixed_by_the_subgroup_is_constant():
    assert constant_variables(COHORT) == []
    assert constant_variables(COHORT.subgroup("Carriers", ["<b>x</b> > 0"])) == ["<b>x</b>"]
