import json

import numpy as np
import pandas as pd
import pytest

from survmark import Cohort, fit_model, load_cohort, load_model
from survmark.cohort.simulate import mask
from survmark.metrics.calibration import calibration_slope
from survmark.metrics.concordance import harrell_c
from survmark.model.curve import Curve
from survmark.model.step import prepared

SIX = ["age", "size", "grade", "nodes", "er", "pr"]


def table(effect, patients=400, columns=3, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(patients, columns))).add_prefix("x")
    time, end = rng.exponential(np.exp(-effect(frame))), rng.exponential(2, patients)
    return frame.assign(time=np.minimum(time, end), event=time < end)


def cohort(frame, **roles):
    return Cohort(frame, time="time", event="event", markers="x*", **roles)


def straight(frame):
    return 0.8 * frame["x0"]


def u_shaped(frame):
    return 0.6 * frame["x0"] ** 2


def test_rotterdam_to_gbsg_on_raw_columns():
    old, new = (load_cohort(name).select(SIX, ()) for name in ("rotterdam", "gbsg"))
    score, outcome = fit_model(old).predict(new), new.censor(5).outcome
    assert harrell_c(outcome, score) >= 0.675
    assert 0.85 < calibration_slope(outcome, score).value < 1.3


@pytest.mark.parametrize(("effect", "least"), [(straight, 0.98), (u_shaped, 0.92)])
def test_recovers_the_shape_of_an_effect(effect, least):
    new = table(effect, seed=1)
    score = fit_model(cohort(table(effect))).predict(new)
    assert np.corrcoef(score, effect(new))[0, 1] > least


def test_units_and_the_reference_level_change_nothing():
    frame = table(u_shaped).assign(x1=np.tile(list("abcd"), 100), x2=np.arange(400) % 2)
    other = frame.assign(x0=frame["x0"] * 2.54e6 + 7, x1=np.tile(list("zbcd"), 100))
    other["x2"] = 5 + other["x2"] / 1000
    first, second = (fit_model(cohort(own)).predict(own) for own in (frame, other))
    np.testing.assert_allclose(first, second, atol=1e-5)


@pytest.mark.parametrize("name", ["smooth", "full", "lasso", "ridge", "sign-average", "bayesian"])
def test_skew_and_outliers_change_little(name):
    clean, new = table(straight), table(straight, seed=1)
    skewed = clean.assign(x0=np.exp(2 * clean["x0"]))
    skewed.loc[clean["time"].nlargest(2).index, "x0"] = 1e9
    fair = harrell_c(cohort(new).outcome, fit_model(cohort(clean), name).predict(new))
    new["x0"] = np.exp(2 * new["x0"])
    assert (
        harrell_c(cohort(new).outcome, fit_model(cohort(skewed), name).predict(new)) > fair - 0.02
    )


def test_transform_fixes_a_variables_form():
    frame = table(u_shaped, columns=120).assign(x2=lambda own: np.exp(own["x2"]))
    assert "x0 (bend)" not in fit_model(cohort(frame)).terms
    forms = {"x0": "spline", "x1": "linear", "x2": "log"}
    for name in ("smooth", "ridge"):
        model = fit_model(cohort(frame, transform=forms), name)
        assert "x0 (bend)" in model.terms
        line = frame.iloc[[0] * 3].assign(x1=[0, 50, 100], x2=[1, 1e3, 1e6])
        low, middle, high = model.predict(line)
        assert high - middle == pytest.approx(middle - low) and high != middle


@pytest.mark.parametrize("patients", [6, 40, 400])
def test_awkward_columns_never_stop_it(patients, tmp_path):
    frame, rank = table(straight, patients), np.arange(patients)
    frame = frame.assign(
        x_constant=3.0,
        x_carrier=(rank == 0) * 1,
        x_sparse=np.where(rank < 2, rank + 1.5, 0),
        x_both_ways=np.select([rank == 0, rank == 1], [-1, 1], 0),
        x_copy=frame["x0"],
        x_separates=frame["event"] * 1,
        x_few=np.where(rank < 3, rank, np.nan),
        x_one_level="a",
        site=rank % 2,
        x_site=rank % 2,
    )
    fit_model(cohort(frame, strata="site")).save(tmp_path / "model.json")
    assert load_model(tmp_path / "model.json").predict(frame).abs().max() < 10


def test_finds_a_factor_among_more_markers_than_patients():
    frame = table(straight, 500, 1000)
    frame.iloc[:, 1:100] += frame[["x0"]].to_numpy()
    model, new = fit_model(cohort(frame[:200])), cohort(frame[200:])
    assert np.corrcoef(model.predict(new), straight(frame[200:]))[0, 1] > 0.85
    assert 0.7 < calibration_slope(new.outcome, model.predict(new)).value < 1.6


def test_a_saved_curve_holds_a_few_knots_and_no_patients_value(tmp_path):
    frame = table(u_shaped, 301)
    fit_model(cohort(frame)).save(tmp_path / "model.json")
    curve, *_, bend = json.loads((tmp_path / "model.json").read_text())["steps"]
    assert np.shape(curve["knots"]) == (3, 7)
    assert not np.isin(curve["knots"], frame.to_numpy(float)).any()
    assert bend["knots"][0] == curve["values"][0]


def test_knots_must_rise():
    with pytest.raises(ValueError, match="rising knots"):
        Curve(columns=["x"], knots=[[1, 1]], values=[[0, 1]])


@pytest.mark.parametrize("name", ["smooth", "ridge", "full"])
def test_at_most_so_many_markers(name):
    frame = table(lambda own: u_shaped(own) * (name == "smooth") + own["x4"] - own["x9"], 600, 20)
    model = fit_model(cohort(frame, clinical="x1"), name, max_markers=2 + (name == "smooth"))
    assert set(model.variables) == {"x1", "x4", "x9", *["x0"] * (name == "smooth")}


@pytest.mark.parametrize("name", ["full", "stepwise", "lasso", "smooth"])
def test_models_of_few_events_are_calibrated(name):
    def effect(own):
        return 0.5 * own["x0"] + 0.4 * own["x5"] + 0.3 * own["x6"]

    new, clinical = cohort(table(effect, 3000, 16, seed=99)), ["x0", "x1", "x2", "x3"]
    models = [
        fit_model(cohort(table(effect, 90, 16, s), clinical=clinical), name) for s in range(15)
    ]
    slopes = [calibration_slope(new.outcome, model.predict(new)).value for model in models]
    assert 0.8 < np.median(slopes) < 1.25


def test_a_curve_is_linear_interpolation():
    frame = table(straight).assign(x1=lambda own: np.exp(5 * own["x1"]), x2=np.arange(400) % 3)
    step, new = Curve.learn(cohort(frame[:100])), mask(cohort(frame), 0.1, seed=0)
    expected = list(map(np.interp, new.values, step.knots, step.values))
    np.testing.assert_allclose(prepared(new, [step]).values, expected, atol=1e-12)


@pytest.mark.parametrize("name", ["clinical", "full", "nested", "bayesian", "lasso"])
def test_every_strategy_bends_the_clinical_variables(name):
    def effect(own):
        return u_shaped(own) + 0.3 * own["x0"] + 0.5 * own["x1"] * (name != "clinical")

    model = fit_model(mask(cohort(table(effect), clinical="x0"), 0.05, seed=0), name)
    new = table(effect, seed=1)
    assert np.corrcoef(model.predict(new), effect(new))[0, 1] > 0.88


@pytest.mark.parametrize("name", ["smooth", "smooth-1", "full", "lasso", "ridge-1", "sign-average"])
def test_a_level_that_no_training_patient_has_gets_an_ordinary_score(name):
    everyone = cohort(table(straight).assign(stage=["III", *"AB" * 199, "A"]), clinical="stage")
    assert abs(fit_model(everyone.take(range(1, 400)), name).predict(everyone)[0]) < 2
