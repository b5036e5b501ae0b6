import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from survmark.cohort.cohort import Cohort
from survmark.cohort.simulate import simulate
from survmark.datasets.spec import Spec
from survmark.studies.emerson.split import TwoCohorts, split_at_random, split_by_column

PATIENTS = simulate(Spec(patients=90, markers=2, batches={"a": 1, "b": 2}), seed=0)


def marked(values):
    frame = pd.DataFrame({"t": range(1, 7), "e": 1, "x": range(6), "part": values})
    return Cohort(frame, time="t", event="e", markers="x")


@pytest.mark.parametrize(
    ("values", "value", "validation"),
    [
        (["Discovery", "discovery ", "validation", "VALIDATION", None, "NA"], None, [3, 4]),
        ([2.0, 2.0, 1.0, 3.0, np.nan, 1.0], 2, [3, 4, 6]),
    ],
)
def test_a_column_marks_the_split_and_blanks_are_left_out(values, value, validation):
    parts = split_by_column(marked(values), "part", value)
    assert [part.time.tolist() for part in parts] == [[1, 2], validation]


@pytest.mark.parametrize(
    ("values", "value", "message"),
    [
        ([0, 1] * 3, None, "training_value"),
        (["train", "tune", "test"] * 2, None, "training_value"),
        (["a", "b"] * 3, "c", "holds"),
        (["train"] * 6, None, "needs two values"),
    ],
)
def test_a_split_is_never_guessed(values, value, message):
    with pytest.raises(ValueError, match=message):
        split_by_column(marked(values), "part", value)


@given(st.floats(0.1, 0.9), st.integers(0, 1000))
def test_a_random_split_is_a_balanced_partition(share, seed):
    training, validation = split_at_random(PATIENTS, share, seed)
    assert sorted([*training.column("id"), *validation.column("id")]) == list(range(1, 91))
    cells = [
        np.bincount(2 * part.stratum + part.event, minlength=4) for part in (PATIENTS, validation)
    ]
    assert np.abs(cells[1] - share * cells[0]).max() <= 1


@pytest.mark.parametrize(("share", "message"), [(1.0, "between 0 and 1"), (1e-6, "has an event")])
def test_an_impossible_share_is_refused(share, message):
    with pytest.raises(ValueError, match=message):
        TwoCohorts(*split_at_random(PATIENTS, share, 0))


def test_shared_patients_are_refused_but_shared_row_numbers_are_not():
    TwoCohorts(PATIENTS, simulate(Spec(patients=90, markers=2), seed=1))
    with pytest.raises(ValueError, match="in both"):
        TwoCohorts(PATIENTS.take(range(50)), PATIENTS.take(range(48, 90)))


def test_a_rare_unseen_category_is_left_out_and_a_common_one_is_refused():
    def typed(values):
        frame = pd.DataFrame({"t": 1, "e": 1, "type": values})
        return Cohort(frame, time="t", event="e", markers=(), clinical="type")

    training = typed(["ductal", "lobular", "tubular"]).take([0, 1])
    split = TwoCohorts(training, typed(["DUCTAL"] * 18 + [None, "tubular"]))
    assert (len(split.validation), split.unseen) == (19, ["type: tubular"])
    with pytest.raises(ValueError, match="type: IDC"):
        TwoCohorts(training, typed(["IDC", "lobular"]))


def test_table_2_gives_each_parts_gaps_and_hazard_ratio():
    six = pd.DataFrame({"t": [1, 1, 6, 6, 8, 9], "e": [1, 0, 1, 1, 0, 1], "x": [1, 1, 1, 0, 0, 0]})
    parts = (six, six.assign(x=[np.nan, 1, 1, 1, 1, 1]))
    table = TwoCohorts(*(Cohort(f, time="t", event="e", markers="x") for f in parts)).table("x")
    ratio = table.loc["x: hazard ratio (95% CI)"]
    assert ratio["Training"].startswith(f"{np.exp(1.67686):.2f}")
    assert ratio["Validation"] == "not estimable"
    assert table.loc["x: missing"].to_list() == ["–", "1 (17%)"]
