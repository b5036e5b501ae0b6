"""The primer's helpers, and its lessons on a file that is nothing like the book's cohorts."""

import numpy as np
import pandas as pd
import pytest

from survmark import Cohort, fit_cox
from survmark.cox.inference import written_p
from survmark.publish.cells import tags
from survmark.publish.chapters import all_chapters
from survmark.publish.primer import (
    Lesson,
    as_groups,
    lifelines_table,
    rescaled,
    train_and_test,
)
from survmark.publish.run import checked_parameters

LESSONS = {name: c for name, c in all_chapters().items() if name.startswith("primer-")}
LIGHT = {"replicates": 3, "repeats": 2, "permutations": 20, "imputations": 2, "noise_markers": 20}


@pytest.fixture(autouse=True)
def no_output_folder(monkeypatch):
    monkeypatch.delenv("SURVMARK_OUTPUT", raising=False)


def awkward_table(size=160):
    rng = np.random.default_rng(3)
    marker = rng.normal(size=size)
    relapse, last_seen = rng.exponential(50 / np.exp(0.6 * marker)), rng.uniform(20, 140, size)
    return pd.DataFrame(
        {
            "months": np.floor(np.minimum(relapse, last_seen)),
            "status": np.where(relapse <= last_seen, "dead", "alive"),
            "Ki-67 (%)": np.where(rng.random(size) < 0.1, np.nan, marker),
            "<b>$x$</b>": rng.normal(size=size),
            "time": rng.normal(size=size),
            "subtype": rng.choice(["basal", "luminal", "other"], size),
            "constant": 1.0,
            "sparse": np.where(rng.random(size) < 0.8, np.nan, rng.normal(size=size)),
        }
    )


def cohort_of(frame, markers, **roles):
    return Cohort(frame, time="months", event="status", markers=markers, **roles)


def run_lesson(name, **given):
    """Run a lesson's cells, solutions included, and return its results."""
    chapter, namespace = LESSONS[name], {}
    light = {key: value for key, value in LIGHT.items() if key in chapter.parameters}
    for cell in chapter.read().cells:
        if cell.cell_type == "code":
            exec(cell.source, namespace)
        if "parameters" in tags(cell):
            namespace.update(checked_parameters(chapter, light | given))
    return namespace["page"].results


@pytest.mark.parametrize("name", LESSONS)
def test_a_lesson_runs_on_a_path_time_event_and_markers(name, tmp_path):
    table, path = awkward_table(), tmp_path / "patients.csv"
    table.to_csv(path, index=False)
    markers = list(table.columns[2:])
    results = run_lesson(name, cohort=str(path), time="months", event="status", markers=markers)
    assert results.cohorts[0].events == (table["status"] == "dead").sum()
    assert len(results.values) >= 3
    if name == "primer-competing-risks":
        assert any("`competing`" in note for note in results.warnings)


@pytest.mark.parametrize("name", LESSONS)
def test_a_lesson_has_three_exercises_each_with_a_solution_that_runs(name):
    cells = LESSONS[name].read().cells
    starts = [k for k, cell in enumerate(cells) if "exercise" in tags(cell)]
    assert len(starts) >= 3
    for start, end in zip(starts, [*starts[1:], len(cells)], strict=True):
        answer = cells[start + 1 : end]
        assert all("solution" in tags(cell) for cell in answer)
        assert any(cell.cell_type == "code" for cell in answer)


@pytest.mark.parametrize("name", LESSONS)
def test_a_plates_shift_and_stretch_change_no_result(name, tmp_path):
    table, found = awkward_table(), []
    table["plate"] = np.arange(len(table)) % 3
    markers = ["Ki-67 (%)", "time", "subtype"]
    for stretch in (0, 2):
        path = tmp_path / f"{stretch}.csv"
        own = table[markers[:2]].mul(1 + stretch * table["plate"], axis=0)
        table.assign(**own.add(stretch * table["plate"], axis=0)).to_csv(path, index=False)
        roles = dict(time="months", event="status", markers=markers, batch="plate")
        values = run_lesson(name, cohort=str(path), **roles).values
        found.append(pd.json_normalize({key: v.value for key, v in values.items()}).T[0].explode())
    pd.testing.assert_series_equal(*(own.infer_objects() for own in found), rtol=1e-5)


def test_held_out_patients_have_no_part_in_a_batchs_scale():
    table, held = awkward_table(), np.arange(160) % 4 == 0
    table["plate"] = ["alone", *["a", "b", "c"] * 53]
    table["mutated"] = np.arange(160) % 5 == 0
    cohort = cohort_of(table, ["time", "mutated"], batch="plate")
    train, test = train_and_test(cohort, held)
    moved, _ = train_and_test(cohort.with_values(cohort.values + 9 * held), held)
    np.testing.assert_array_equal(train.values, moved.values)
    by_plate = train.frame.groupby("plate")["time"]
    np.testing.assert_allclose(by_plate.std(), 1, atol=0.05)
    assert np.isfinite(test.values).all() and set(train.values[1]) == {0, 1}


def test_a_rescaled_log_is_shown_in_sds():
    table = awkward_table().assign(plate=np.arange(160) % 2, count=np.arange(160))
    cohort = rescaled(cohort_of(table, ["count"], batch="plate", transform={"count": "log"}))
    assert cohort.column("count").agg(["mean", "std"]).tolist() == pytest.approx([0, 1], abs=0.2)


def test_unusable_variables_are_left_out_by_name():
    page, table = Lesson({}), awkward_table()
    kept = page.small_model(cohort_of(table, ["Ki-67 (%)", "constant", "sparse", "subtype"]))
    assert kept.variables == ("Ki-67 (%)", "subtype")
    assert len(kept) == table["Ki-67 (%)"].count()
    notes = " ".join(page.results.warnings)
    assert "constant" in notes and "sparse" in notes


def test_the_first_marker_outlasts_a_long_list_of_clinical_variables():
    cohort = cohort_of(awkward_table(), ["Ki-67 (%)"], clinical=["time", "<b>$x$</b>", "subtype"])
    assert Lesson({}).small_model(cohort, most=2).variables == ("time", "Ki-67 (%)")


def test_the_only_marker_stays_however_sparse():
    table = awkward_table(400)
    assert len(Lesson({}).without_gaps(cohort_of(table, ["sparse"]))) == table["sparse"].count()


def test_too_few_events_are_refused():
    with pytest.raises(ValueError, match=r"at least 10 events.*'status'"):
        Lesson({}).small_model(cohort_of(awkward_table(8), ["time"]))


def test_a_variable_called_time_does_not_replace_the_outcome():
    cohort = cohort_of(awkward_table(), ["time", "subtype"])
    table = lifelines_table(cohort)
    np.testing.assert_array_equal(table["time"], cohort.time)
    assert table.shape[1] == len(fit_cox(cohort).coef) + 2


def test_a_lesson_that_sets_lifelines_beside_fit_cox_refuses_a_spline():
    with pytest.raises(ValueError, match="spline of 'time'"):
        lifelines_table(cohort_of(awkward_table(), ["time"], transform={"time": "spline"}))


def test_the_horizon_is_five_years_in_the_cohorts_unit_and_within_follow_up():
    cohort = cohort_of(awkward_table(), ["time"]).labelled(time_unit="months")
    assert Lesson({}).horizon(cohort) == pytest.approx(60)
    assert Lesson({}).horizon(cohort.censor(30)) == pytest.approx(24)
    with pytest.raises(ValueError, match="predict_at must lie between"):
        Lesson({"predict_at": 500}).horizon(cohort)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2, 3, 4, 5, np.nan], ["x ≤ 3"] * 3 + ["x > 3"] * 2 + ["gap"]),
        ([1, 2, 3, 4, 9, 9, 9, 9, 9], ["x ≤ 4"] * 4 + ["x > 4"] * 5),
        ([3, 1, 3], ["x: 3", "x: 1", "x: 3"]),
        (["b", None, "a"], ["x: b", "gap", "x: a"]),
    ],
)
def test_groups(values, expected):
    groups = as_groups(pd.Series(values, name="x"))
    assert groups.astype(object).fillna("gap").tolist() == expected


def test_a_constant_column_forms_no_groups():
    with pytest.raises(ValueError, match="'x' forms 1 group,"):
        as_groups(pd.Series([2.0, 2.0], name="x"))


def test_p_values_are_never_written_as_zero():
    assert [written_p(p) for p in (1e-9, 0.049, 0.5)] == ["p < 0.001", "p = 0.049", "p = 0.50"]
