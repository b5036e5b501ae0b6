import pickle

import numpy as np
import pandas as pd
import pytest

from survmark.cohort.cohort import Cohort
from survmark.cohort.design import encode, expand
from survmark.cohort.outcome import tie_times

ODD_NAMES = ["HLA-A", "Ki-67 (%)", "1007_s_at", "größe", "<b>x</b>", "=1+1", "a[1]", "HLA-A*02"]


def table(**columns):
    six = dict(time=[1, 1, 6, 6, 8, 9], event=[1, 0, 1, 1, 0, 1], x=[1, 1, 1, 0, 0, 0])
    return pd.DataFrame(six | columns)


def cohort_of(frame, **keywords):
    return Cohort(frame, **dict(time="time", event="event", markers=["x"]) | keywords)


@pytest.fixture
def mixed():
    frame = table(
        grade=["low", "HIGH ", "high", "mid", None, "high"],
        site=list("aaabbb"),
        spare=[10, 20, 30, 40, 50, 60],
        id=list("uvwxyz"),
    )
    return cohort_of(frame, clinical=["grade"], strata="site", id="id")


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        (1, 0),
        (True, False),
        ("TRUE", "false"),
        ("Yes", " no"),
        ("dead", "Alive"),
        ("DECEASED", "LIVING"),
        ("1:DECEASED", "0:LIVING"),
        ("1:Recurred/Progressed", "0:DiseaseFree"),
        ("Recurred", "Not recurred"),
        ("1.0", "0"),
    ],
)
def test_obvious_events_need_no_help(yes, no):
    assert cohort_of(table(event=[yes, no, yes, yes, no, yes])).event.tolist() == [1, 0, 1, 1, 0, 1]


@pytest.mark.parametrize(
    "states", [[1, 2], [0, 1, 2], ["alive", "dead", "event"], ["0:A", "1:B", "2:C"], ["1:A", "1:B"]]
)
def test_other_events_are_never_guessed(states):
    with pytest.raises(ValueError, match="Which is the event") as error:
        cohort_of(table(event=(states * 3)[:6]))
    assert all(str(state) in str(error.value) for state in states)


@pytest.mark.parametrize("name", ["alive", "Censored", "CNSR"])
def test_a_column_of_survivors_is_not_taken_for_deaths(name):
    frame = table().rename(columns={"event": name})
    with pytest.raises(ValueError, match="Which is the event"):
        cohort_of(frame, event=name)
    assert cohort_of(frame, event=name, event_value=0).event.tolist() == [0, 1, 0, 0, 1, 0]


def test_event_value_picks_the_event():
    frame = table(event=[2, 1, 0, 2, 1, 0])
    assert cohort_of(frame, event_value=2, censored="*").event.tolist() == [1, 0, 0, 1, 0, 0]
    assert cohort_of(frame, event_value=["1", 2.0]).event.tolist() == [1, 1, 0, 1, 1, 0]
    words = table(event=["No", "Yes"] * 3)
    assert cohort_of(words, event_value=False).event.tolist() == [1, 0] * 3
    with pytest.raises(ValueError, match="event_value 3 is not in column 'event'"):
        cohort_of(frame, event_value=3)


@pytest.mark.parametrize("wrong", [-1, np.inf])
def test_impossible_times_name_the_row(wrong):
    with pytest.raises(ValueError, match="'time', row 2"):
        cohort_of(table(time=[1, 1, wrong, 6, 8, 9]))


def test_rows_with_no_outcome_are_counted_and_zero_is_a_time():
    cohort = cohort_of(table(time=[0, np.nan, 6, 6, 8, 9], event=[1, 0, "NA", 1, 0, 1]))
    assert cohort.time.tolist() == [0, 6, 8, 9]
    assert cohort.values.tolist() == [[1, 0, 0, 0]]
    assert [left for _, left in cohort.flow] == [6, 4]


def test_times_that_differ_by_rounding_are_tied():
    assert len(set(cohort_of(table(time=[0.1 + 0.2, 0.3, 1, 2, 3, 4])).time)) == 5
    assert tie_times([1e9 + 1, 1e9, 1e9 + 100]).tolist() == [1e9, 1e9, 1e9 + 100]
    assert tie_times([0.3, 0.300001]).tolist() == [0.3, 0.300001]


def test_a_repeated_id_is_named():
    with pytest.raises(ValueError, match=r"'P2 ' more than once \(rows 1, 4\)|'p2' more than once"):
        cohort_of(table(id=["p1", "p2", "p3", "p4", "P2 ", "p6"]), id="id")


@pytest.mark.parametrize("cell", ["n.d.", "<LOD", "1,5", "#DIV/0!", "12 mm", "inf"])
@pytest.mark.parametrize("others", [[1, 2], [0.5, 2.5]])
def test_stray_text_among_numbers_never_makes_a_category(cell, others):
    with pytest.raises(ValueError, match="'x', row 4") as error:
        cohort_of(table(x=[*others, *others, cell, others[0]]))
    assert repr(cell) in str(error.value)


@pytest.mark.parametrize("cells", [["1,5", "2,5", "3,5"], ["10%", "20%", "<1%"]])
def test_unreadable_numbers_are_not_categories(cells):
    with pytest.raises(ValueError, match="not a number"):
        cohort_of(table(x=cells * 2))


@pytest.mark.parametrize(
    "classes",
    [["0", "1+", "3+"], ["1", "2a", "2b"], ["0", "1-3", ">3"], ["T1", "T2", "T10"], ["None", "RT"]],
)
def test_clinical_classes_are_categories(classes):
    assert cohort_of(table(x=(classes * 3)[:6])).levels == {"x": tuple(classes)}


def test_odd_names_and_patterns():
    frame = table(**{name: np.arange(6) * i for i, name in enumerate(ODD_NAMES)})
    cohort = cohort_of(frame, markers=ODD_NAMES)
    assert cohort.design().columns == tuple(ODD_NAMES)
    pd.testing.assert_frame_equal(cohort.frame[ODD_NAMES], frame[ODD_NAMES].astype(float))
    assert cohort_of(frame, markers=["hla*", "a[*"]).markers == ("HLA-A", "HLA-A*02", "a[1]")


def test_the_outcome_cannot_become_a_variable(mixed):
    assert mixed.select("*").markers == ("spare", "x")
    for name in ("time", "event", "id"):
        with pytest.raises(ValueError, match="outcome or id"):
            mixed.select([name])


def test_column_names_forgive_case_and_suggest_the_nearest():
    assert cohort_of(table().rename(columns={"x": " X", "time": "Time"})).markers == ("x",)
    with pytest.raises(ValueError, match="Did you mean 'event'"):
        cohort_of(table(), event="evnt")


def test_repeated_index_labels_change_nothing():
    sample = table(g=list("abcabc")).iloc[[0, 0, 3, 3, 5]]
    repeated = cohort_of(sample, clinical="g")
    fresh = cohort_of(sample.reset_index(drop=True), clinical="g")
    pd.testing.assert_frame_equal(repeated.frame, fresh.frame)


def test_the_frame_and_the_cohort_never_change_each_other():
    frame = table(x=np.arange(6.0), spare=np.arange(6.0)).astype(float)
    before = frame.copy()
    cohort = cohort_of(frame)
    pd.testing.assert_frame_equal(frame, before)
    frame.iloc[:] = 99.0
    shown = cohort.frame
    shown.iloc[:] = 7
    pd.testing.assert_frame_equal(cohort.frame[before.columns].astype(float), before)
    with pytest.raises(AttributeError):
        cohort.name = "other"


def test_design_has_an_indicator_for_each_later_level(mixed):
    design = mixed.design()
    assert design.columns == ("grade[low]", "grade[mid]", "x")
    assert design.variable.tolist() == [0, 0, 1]
    expected = [[1, 0, 0, 0, np.nan, 0], [0, 0, 0, 1, np.nan, 0], [1, 1, 1, 0, 0, 0]]
    np.testing.assert_array_equal(design.x, expected)


def test_a_declared_categorical_keeps_its_order():
    cohort = cohort_of(table(x=pd.Categorical([3, 1, 2] * 2, [4, 3, 2, 1])))
    assert cohort.levels == {"x": ("3", "2", "1")}
    assert encode(pd.DataFrame({"x": [1.0, 3.0]}), ["x"], cohort.levels).tolist() == [[2, 0]]


def test_new_patients_are_coded_like_the_cohort(mixed):
    new = pd.DataFrame({"X": ["2", None], "grade": [" Mid", "low"]})
    values = encode(new, mixed.variables, mixed.levels)
    design = expand(values, mixed.variables, mixed.levels)
    np.testing.assert_array_equal(design.x, [[0, 1], [1, 0], [2, np.nan]])
    with pytest.raises(ValueError, match="'grade', row 1: 'rare' is a category"):
        encode(new.assign(grade=["low", "rare"]), mixed.variables, mixed.levels)
    with pytest.raises(ValueError, match="no column 'x'"):
        encode(new[["grade"]], mixed.variables, mixed.levels)


def test_gaps_are_named_or_counted(mixed):
    with pytest.raises(ValueError, match=r"'grade' has missing values in rows 4.*imputation"):
        mixed.take([5, 4]).require_complete()
    assert mixed.complete_cases().flow[-1][1] == len(mixed.complete_cases()) == 5


def test_every_column_follows_take_and_select(mixed):
    narrowed = mixed.take([5, 3, 3, 0]).select(["spare"], []).take([0, 2, 3])
    expected = mixed.frame.iloc[[5, 3, 0]].reset_index(drop=True)
    for cohort in (narrowed, narrowed.select("x", "grade"), pickle.loads(pickle.dumps(narrowed))):
        pd.testing.assert_frame_equal(cohort.frame, expected, check_like=True, check_dtype=False)
        assert cohort.values.flags.c_contiguous and cohort.values.flags.writeable
        assert cohort.column("id").tolist() == ["z", "x", "u"]
    assert narrowed.select("x", "grade").levels == mixed.levels


def test_replaced_values_survive_being_set_aside(mixed):
    changed = mixed.with_values(mixed.values * [[1], [5]])
    assert changed.select("spare").select("x").values[1].tolist() == [5, 5, 5, 0, 0, 0]


def test_a_pickle_does_not_grow_once_the_frame_is_built(mixed):
    size = len(pickle.dumps(mixed))
    assert len(mixed.frame) == 6
    assert len(pickle.dumps(mixed)) == size


def test_censoring_keeps_an_event_at_the_limit(mixed):
    censored = mixed.censor(6)
    assert censored.time.tolist() == [1, 1, 6, 6, 6, 6]
    assert censored.event.tolist() == [1, 0, 1, 1, 0, 0]


def test_permutation_stays_within_strata(mixed):
    cohort = mixed.take([0, 3, 1, 4, 2, 5])
    orders = set()
    for seed in range(200):
        shuffled = cohort.permuted(np.random.default_rng(seed))
        outcomes = list(zip(shuffled.time, shuffled.event, strict=True))
        assert sorted(outcomes[::2]) == [(1, 0), (1, 1), (6, 1)]
        orders.add(tuple(outcomes))
    assert len(orders) == 36


def test_a_missing_stratum_is_an_error():
    with pytest.raises(ValueError, match=r"'site', row 1.*without a stratum"):
        cohort_of(table(site=["a", None, "a", "b", "b", "b"]), strata="site")


def test_levels_that_nobody_has_can_be_dropped(mixed):
    subgroup = mixed.take([3, 4, 0])
    observed = subgroup.observed_levels()
    assert observed.levels == {"grade": ("low", "mid")}
    np.testing.assert_array_equal(observed.values[0], [1, np.nan, 0])
    np.testing.assert_array_equal(subgroup.values[0], [2, np.nan, 1])
    assert mixed.observed_levels() is mixed
