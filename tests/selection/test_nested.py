import numpy as np
import pandas as pd
import pytest

from survmark import Cohort, fit_cox, mean_auc, nested_cv
from survmark.model import BatchRescale, prepared
from survmark.resampling.folds import balanced_folds
from survmark.resampling.noise import noise_check
from survmark.resampling.seeds import generator
from survmark.selection.nested.outer import nested_cv_by_rule, stable_variables
from survmark.selection.nested.scaling import FoldDesigns, on_one_scale
from tests.cox.cohorts import cohort_of, random_frame


@pytest.fixture(scope="module")
def cohort():
    frame = random_frame(0, 200, 8)
    rng = np.random.default_rng(0)
    frame["time"] = rng.exponential(size=200) / np.exp(frame["m2"] - frame["m5"])
    return cohort_of(frame, clinical="stage")


def test_finds_the_planted_markers(cohort):
    result = nested_cv(cohort, repeats=3, seed=1)
    assert set(result.stability.index[:2]) == {"m2", "m5"}
    assert set(result.model.variables) == set(result.stability.index[: result.size])
    assert result.size == int(result.folds["size"].mean() + 0.5)
    assert result.stability["selected"].sum() == pytest.approx(result.folds["size"].mean())
    assert len(result.folds) == 30
    assert result.folds["size"].between(1, 8).all()
    assert result.folds["reduced"].mean() > 0.7
    assert {"m2", "m5"} <= set(stable_variables(cohort, seed=1).variables)


def test_a_folds_scores_are_those_of_a_plain_fit_on_its_training_patients(cohort):
    fold = balanced_folds(cohort.event, cohort.stratum, 10, generator(5, "outer folds", 0))
    model = fit_cox(cohort.take(fold != 3))
    found = nested_cv(cohort, repeats=1, seed=5).folds.loc[0, 3]
    for column, part in (("full", cohort.take(fold == 3)), ("full_training", model.cohort)):
        score = model.predict(part.frame)
        assert found[column] == pytest.approx(
            mean_auc(part.time, part.event, score, strata=part.stratum)
        )


def test_test_patients_cannot_reach_the_model(cohort):
    fold = balanced_folds(cohort.event, cohort.stratum, 10, generator(5, "outer folds", 0))
    values = cohort.values.copy()
    values[1:, fold == 3] *= -50
    columns = ["size", "full_training", "reduced_training"]
    before, after = (
        nested_cv(patients, repeats=1, seed=5).folds.loc[(0, 3), columns]
        for patients in (cohort, cohort.with_values(values))
    )
    assert before.equals(after)


def test_the_result_depends_on_the_seed_and_not_on_n_jobs(cohort):
    one, two = (nested_cv(cohort, repeats=3, seed=2, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert one.folds.equals(two.folds)
    assert one.stability.equals(two.stability)
    assert not one.folds.equals(nested_cv(cohort, repeats=3, seed=3).folds)


def test_scores_a_half_on_noise_where_a_leaky_control_does_not(cohort):
    def honest(patients, seed):
        return nested_cv(patients, repeats=1, seed=seed).folds["reduced"].mean()

    def leaky(patients, seed):
        return nested_cv(patients, repeats=1, seed=seed).folds["reduced_training"].mean()

    assert noise_check(honest, cohort, permutations=30).passed
    assert not noise_check(leaky, cohort, permutations=30).passed


def test_a_marker_with_one_carrier_sits_out_and_is_counted(cohort):
    frame = cohort.frame
    carrier = frame["time"].where(frame["event"] == 1).dropna().sort_values().index[60]
    result = nested_cv(cohort_of(frame.assign(m9=frame.index == carrier)), repeats=2)
    # Per repeat: 11 fits when the carrier is in the outer test fold, and one in each other fold.
    assert result.flagged["constant"].to_dict() == {f"m{j}": 0 for j in range(8)} | {"m9": 40}
    assert result.folds.notna().all(axis=None)


def test_a_separating_marker_is_counted(cohort):
    frame = cohort.frame
    result = nested_cv(cohort_of(frame.assign(m9=1 - frame["event"])), repeats=1)
    assert result.flagged.loc["m9", "unbounded"] == 110
    assert result.flagged["unbounded"].sum() == 110
    assert result.model.unbounded == ("m9",)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"repeats": 0}, "repeats must be"),
        ({"folds": 1}, "from 2 folds"),
        ({"inner_folds": 500}, "events"),
        ({"ties": "efron"}, "ties must be"),
        ({"seed": -1}, "seed must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_bad_settings_are_refused(cohort, settings, message):
    with pytest.raises(ValueError, match=message):
        nested_cv(cohort, **settings)


def test_one_variable_is_refused(cohort):
    with pytest.raises(ValueError, match="2 to 200 variables"):
        nested_cv(cohort.select(["m1"], ()))


def test_two_tie_rules_at_once_give_what_each_gives_alone(cohort):
    graded = cohort.with_values(cohort.values.round())
    both = nested_cv_by_rule(graded, ["half", "staircase"], repeats=2)
    for rule, result in both.items():
        alone = nested_cv(graded, ties=rule, repeats=2)
        assert result.folds.equals(alone.folds) and result.stability.equals(alone.stability)
    assert not both["half"].stability.equals(both["staircase"].stability)


def noise_frame(size, markers):
    rng = np.random.default_rng(4)
    frame = pd.DataFrame(rng.normal(size=(size, markers))).add_prefix("m")
    return frame.assign(time=rng.exponential(size=size), event=1)


def test_a_repeated_patient_is_never_on_both_sides():
    thrice = pd.concat([noise_frame(60, 12)] * 3, ignore_index=True)
    cohort = Cohort(thrice, time="time", event="event", markers="m*")
    blind = nested_cv_by_rule(cohort, ["half"], patient=np.arange(180), repeats=3)["half"]
    assert blind.means()["full"] > 0.6
    assert nested_cv(cohort, repeats=3).means()["full"] < 0.55


def test_a_batchs_scale_and_a_splines_knots_come_from_the_training_patients():
    frame = noise_frame(240, 3).assign(plate=np.arange(240) % 2)
    frame["time"] /= np.exp(frame["m0"] + frame["m1"] ** 2)
    roles = dict(time="time", event="event", markers="m*", batch="plate")
    shifted = frame.assign(m0=frame["m0"] * (1 + 4 * frame["plate"]) + 30 * frame["plate"])
    cohort = Cohort(shifted, **roles, transform={"m1": "spline"})
    found = nested_cv(cohort, repeats=1)

    fold = balanced_folds(cohort.event, cohort.stratum, 10, generator(0, "outer folds", 0))
    train, test = cohort.take(fold != 3), cohort.take(fold == 3)
    score = fit_cox(prepared(train, [BatchRescale.learn])).predict(test)
    assert found.folds.loc[(0, 3), "full"] == pytest.approx(mean_auc(test.time, test.event, score))
    assert np.allclose(
        FoldDesigns(cohort)(fold != 3).x[[0, 1, 4, 2, 3]], on_one_scale(cohort, train).values
    )
    assert set(found.model.variables) == {"m0", "m1"} and found.size == 2
    assert found.model.batch == "plate" and "m1'" in found.model.terms
    assert (
        found.means()["full"] > nested_cv(Cohort(frame, **roles), repeats=1).means()["full"] + 0.05
    )


def test_a_batch_of_one_stops_no_fold():
    frame = noise_frame(80, 3).assign(plate=["a"] * 40 + ["b"] * 39 + ["c"])
    cohort = Cohort(frame, time="time", event="event", markers="m*", batch="plate")
    assert nested_cv(cohort, repeats=1).folds.notna().all(axis=None)
