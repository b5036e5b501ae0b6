import numpy as np
import pandas as pd
import pytest

from survmark import Cohort
from survmark.assays.merge import merge_series
from survmark.assays.repeats import find_repeats
from survmark.resampling.folds import balanced_folds

LOGS = np.random.default_rng(1).uniform(3, 12, (3, 4))


def test_features_are_matched_by_name_and_linear_series_are_logged(cohort_of):
    first = cohort_of(LOGS, genes=["a", "b", "c"], age=[1, 2, 3, 4], only_here=0)
    second = cohort_of(2**LOGS, genes=["c", "z", "a"], age=[5, 6, 7, 8])
    merged = merge_series({"one": first, "two": second})
    assert merged.cohort.markers == ("a", "c")
    np.testing.assert_allclose(merged.cohort.values, np.hstack([LOGS[[0, 2]], LOGS[[2, 0]]]))
    assert merged.series["scale"].tolist() == ["log", "linear: log2 taken"]
    assert merged.cohort.outcome.stratum_labels == ("one", "two")
    assert merged.cohort.column("age").tolist() == list(range(1, 9))
    assert "only_here" not in merged.cohort.frame


def test_no_features_in_common(cohort_of):
    series = {"one": cohort_of(LOGS), "two": cohort_of(LOGS, genes=["1_at", "2_at", "3_at"])}
    with pytest.raises(ValueError, match=r"'two'.*1_at.*no feature in common.*g0"):
        merge_series(series)


def test_times_are_converted(cohort_of):
    days = cohort_of(LOGS, longest=3652.5).labelled(time_unit="days")
    months = cohort_of(LOGS, longest=120).labelled(time_unit="Months")
    merged = merge_series({"d": days, "m": months}, time_unit="years").cohort
    np.testing.assert_allclose(merged.time, [2.5, 5, 7.5, 10] * 2)
    assert merged.time_unit == "years"


def test_unstated_or_impossible_time_units_are_caught(cohort_of):
    with pytest.raises(ValueError, match="time units seem to differ"):
        merge_series({"y": cohort_of(LOGS, longest=10), "m": cohort_of(LOGS, longest=120)})
    with pytest.raises(ValueError, match="longer than a life"):
        merge_series({"d": cohort_of(LOGS, longest=4000).labelled(time_unit="months")})


def test_a_shared_id_is_one_patient_unless_it_is_a_bare_number(cohort_of):
    first = cohort_of(LOGS, id=["GSM1", "1", "2", "GSM4"])
    second = cohort_of(LOGS, id=["1", "GSM1", "2", "GSM5"])
    repeats = find_repeats(merge_series({"a": first, "b": second}).cohort)
    assert repeats.pairs[["first", "second", "evidence"]].to_numpy().tolist() == [
        ["a:GSM1", "b:GSM1", "id"]
    ]
    assert np.flatnonzero(~repeats.first).tolist() == [5]
    assert repeats.nearest is None


@pytest.fixture
def tumours():
    """Three tight subtypes, in two studies whose batch effects dwarf the biology."""
    rng = np.random.default_rng(2)
    biology = 1.5 * rng.normal(size=(600, 3))[:, rng.integers(0, 3, 120)]
    biology += rng.normal(size=biology.shape)
    biology[:, [70, 71, 5]] = biology[:, [3, 4, 4]]
    study = np.repeat([0, 1], 60)
    noise = 0.4 * rng.normal(size=biology.shape)
    return (biology + noise) * (1 + study) + 5 * rng.normal(size=(600, 2))[:, study], study


def test_repeats_are_found_across_batches_and_subtypes_are_not_mistaken(cohort_of, tumours):
    values, study = tumours
    values[np.random.default_rng(3).random(values.shape) < 0.02] = np.nan
    cohort = cohort_of(values, study)
    repeats = find_repeats(cohort)
    found = set(zip(repeats.pairs["first"] - 1, repeats.pairs["second"] - 1, strict=True))
    assert found == {(3, 70), (4, 5), (4, 71), (5, 71)}
    for seed in range(5):
        rng = np.random.default_rng(seed)
        folds = balanced_folds(cohort.event, cohort.stratum, 2, rng, groups=repeats.groups)
        assert folds[3] == folds[70]
        assert folds[4] == folds[5] == folds[71]


def test_the_outcome_plays_no_part(cohort_of, tumours):
    cohort = cohort_of(*tumours)
    shuffled = cohort.permuted(np.random.default_rng(0))
    np.testing.assert_array_equal(find_repeats(cohort).groups, find_repeats(shuffled).groups)


def test_many_copies_of_one_array_are_one_patient(cohort_of, tumours):
    values, study = tumours
    values[:, 10:19] = values[:, [10]]
    assert len(set(find_repeats(cohort_of(values, study)).groups[10:19])) == 1


def test_blank_ids_match_nobody(cohort_of):
    cohort = cohort_of(LOGS, patient=["P1", None, " p1", None])
    assert find_repeats(cohort).groups.tolist() == [0, 1, 0, 2]
    assert find_repeats(cohort_of(LOGS, patient=["unknown", "a", "Unknown", "b"])).first.all()


def plain(size, rng, decimals):
    frame = pd.DataFrame({"age": rng.integers(40, 80, size), "x": rng.normal(9, 1, size)})
    time = rng.exponential(60 / np.exp(frame["x"] - 9))
    return frame.assign(time=np.minimum(time, 60), event=time < 60).round(decimals)


def repeats_in(frame):
    return find_repeats(Cohort(frame, time="time", event="event", markers="*"))


@pytest.mark.parametrize(("decimals", "pasted"), [(2, 1), (2, 30), (2, 120), (0, 30)])
def test_pasted_rows_are_one_patient(decimals, pasted):
    frame = plain(120, np.random.default_rng(0), decimals)
    frame = frame.assign(time=frame["time"].mask(~frame["event"], 60 + np.arange(120)))
    groups = repeats_in(pd.concat([frame, frame[:pasted]], ignore_index=True)).groups
    assert groups[120:].tolist() == groups[:pasted].tolist()
    assert len(set(groups)) == len(frame.drop_duplicates())


def test_rows_that_agree_by_chance_are_not_copies():
    rng = np.random.default_rng(0)
    frames = [plain(size, rng, decimals) for size in (60, 300, 3000) for decimals in (0, 1, 2) * 5]
    assert sum(frame.duplicated().any() for frame in frames) > 20
    assert sum(len(repeats_in(frame).pairs) > 0 for frame in frames) <= 1


def test_rare_mutations_and_tiny_batches_make_nobody_a_repeat(cohort_of):
    rng = np.random.default_rng(0)
    assert find_repeats(cohort_of(1.0 * (rng.random((400, 120)) < 0.004))).first.all()
    values = rng.normal(size=(400, 120)) * np.resize([1, 1, 8], 120)
    assert find_repeats(cohort_of(values, np.arange(120) // 3)).first.all()


@pytest.mark.parametrize("at_once", [4, 50, 500])
def test_neighbours_are_those_of_all_pairs(cohort_of, tumours, monkeypatch, at_once):
    monkeypatch.setattr("survmark.assays.repeats._ROWS_AT_ONCE", at_once)
    values = tumours[0]
    z = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)
    ranked = np.sort(np.corrcoef(z.clip(-3, 3).T), axis=1)
    np.testing.assert_allclose(find_repeats(cohort_of(values)).nearest, ranked[:, [-2, -6]])
