import numpy as np
import pandas as pd
import pytest
from pytest import approx

from survmark import Cohort, fit_cox, load_model
from survmark.model.finish import finish_cox
from survmark.model.step import prepared
from survmark.model.steps import BatchRescale, Cap, ConditionalFill, Fill, Log, Rescale, Spline
from tests.reference.measures import AT, PATIENTS, R

GENES = ["HLA-A", "Ki-67 (%)", "1007_s_at", "größe", "<b>x</b>", "=1+1"]


def patients(genes=GENES, gaps=0.0, size=90):
    rng = np.random.default_rng(0)
    study = np.resize(["A", "B", "C"], size)
    logs = rng.normal(size=(size, len(genes))) + rng.normal(size=(size, 1))
    values = np.exp(logs * np.where(study == "B", 2, 1)[:, None] + 3 * (study == "C")[:, None])
    frame = pd.DataFrame(values, columns=genes)
    frame = frame.assign(age=rng.normal(60, 9, size), grade=rng.choice(["I", "II", "III"], size))
    frame = frame.mask(rng.random(frame.shape) < gaps)
    time = rng.exponential(np.exp(-logs[:, 0] / 2))
    return frame.assign(time=time, event=rng.random(size) < 0.7, study=study)


def cohort_of(frame, genes=GENES, strata="study"):
    clinical = ["age", "grade"]
    return Cohort(
        frame,
        time="time",
        event="event",
        markers=genes,
        clinical=clinical,
        strata=strata,
        batch=strata,
    )


def built(cohort, *learners):
    steps = [Log(columns=cohort.markers)]
    for learn in learners:
        steps.append(learn(prepared(cohort, steps)))
    columns = prepared(cohort, steps).design().columns
    coef = pd.Series(np.random.default_rng(1).normal(0, 0.05, len(columns)), columns)
    return finish_cox(cohort, coef, steps=steps)


def test_spline_category_strata_and_absolute_risk_equal_r():
    frame = PATIENTS.assign(four=pd.Categorical(PATIENTS["four"]))
    cohort = Cohort(frame, time="time", event="event", markers=["x", "four"], strata="stratum")
    steps = [Spline(columns=["x"], knots=[-1, 0, 0.5, 1.5])]
    model = finish_cox(cohort, fit_cox(prepared(cohort, steps)), steps=steps)
    terms = ["x", "x'", "x''", "four[1]", "four[2]", "four[3]"]
    assert model.coef[terms].tolist() == approx(R["model"]["coef"], rel=1e-5)
    assert model.absolute_risk(PATIENTS[:8], AT).tolist() == approx(R["model"]["risk"], rel=1e-6)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_a_plain_fit_keeps_its_predictions(ties):
    cohort = Cohort(PATIENTS, time="time", event="event", markers=["x", "other"])
    fit = fit_cox(cohort, ties=ties)
    model = finish_cox(cohort, fit)
    assert model.predict(PATIENTS).to_numpy() == approx(fit.predict(PATIENTS).to_numpy())
    assert 1 - model.absolute_risk(cohort, AT).to_numpy() == approx(fit.survival(PATIENTS, AT)[AT])
    assert (model.risk_group(cohort) == "high").sum() == len(cohort) / 2


@pytest.mark.parametrize(("width", "fill"), [(1, Fill), (13, ConditionalFill), (300, Fill)])
def test_a_prediction_depends_on_no_other_row_or_column_order(width, fill, tmp_path):
    genes = [f"g{k}" for k in range(width)]
    frame = patients(genes, gaps=0.2)
    cohort = cohort_of(frame, genes)
    spline = Spline(columns=["age"], knots=[50, 60, 70])
    model = built(cohort, BatchRescale.learn, fill.learn, Rescale.learn, lambda _: spline)
    model.save(tmp_path / "model.json")
    reloaded = load_model(tmp_path / "model.json")
    assert reloaded == model
    scores, risks = model.predict(cohort), model.absolute_risk(cohort, 1)
    rng = np.random.default_rng(2)
    for size in (1, 1, 1, 1, 2, 3, 7, 17, 200):
        rows = rng.integers(len(frame), size=size)
        some = frame.iloc[rows, rng.permutation(frame.shape[1])]
        assert reloaded.predict(some).tolist() == scores[rows].tolist()
        assert reloaded.absolute_risk(some, 1).tolist() == risks[rows].tolist()
    assert model.contributions(frame).sum(axis=1).to_numpy() == approx(scores.to_numpy())


def test_neither_the_cohort_nor_the_frame_is_changed():
    frame = patients(gaps=0.2)
    cohort = cohort_of(frame)
    built(cohort, Rescale.learn, Fill.learn).calibrated_to(frame).predict(frame)
    assert frame.equals(patients(gaps=0.2))
    assert np.array_equal(cohort.values, cohort_of(frame).values, equal_nan=True)


def test_a_small_panel_asks_only_for_its_own_columns():
    frame = patients(gaps=0.2)
    cohort = cohort_of(frame)
    steps = built(cohort, BatchRescale.learn, ConditionalFill.learn).steps
    coef = pd.Series({"grade[III]": 0.5, "größe": 1.0, "age": 0.0})
    model = finish_cox(cohort, coef, steps=steps)
    assert (model.inputs, model.markers) == (("grade", "größe", "study"), ("größe",))
    kept = np.ix_([1, 2, 6], [1, 2, 6])
    assert np.array(model.steps[2].covariance) == approx(np.array(steps[2].covariance)[kept])
    whole = frame[list(model.inputs)].dropna()
    design = prepared(cohort, steps).design()
    direct = (coef @ pd.DataFrame(design.x, design.columns).loc[coef.index])[whole.index]
    assert np.ptp(model.predict(whole) - direct) < 1e-12


def test_a_model_with_no_terms_scores_zero(tmp_path):
    cohort = cohort_of(patients())
    finish_cox(cohort, pd.Series(dtype=float), steps=[BatchRescale.learn(cohort)]).save(
        tmp_path / "m"
    )
    model = load_model(tmp_path / "m").calibrated_to(cohort)
    assert model.inputs == ()
    assert model.predict(patients()[["study"]]).tolist() == [0] * 90


def test_fill_learns_medians_and_the_commonest_level():
    frame = patients(gaps=0.2)
    cohort = cohort_of(frame)
    filled = prepared(cohort, [Fill.learn]).frame
    assert filled["age"].equals(frame["age"].fillna(frame["age"].median()))
    assert filled["grade"].tolist() == frame["grade"].fillna(frame["grade"].mode()[0]).tolist()
    with pytest.raises(ValueError, match="'age' is empty"):
        Fill.learn(cohort_of(frame.assign(age=np.nan)))


def test_a_missing_category_takes_its_likeliest_level():
    covariance = [[1, 0.4], [0.4, 0.25]]
    step = ConditionalFill(columns=["x", "sex"], mean=[0, 0.5], covariance=covariance)
    frame = pd.DataFrame({"x": [-1, 1, 0, 0], "sex": [None, None, "f", "m"], "t": 1, "e": 1})
    filled = prepared(Cohort(frame, time="t", event="e", markers=["x", "sex"]), [step]).frame
    assert filled["sex"].tolist() == ["f", "m", "f", "m"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.drop(columns="größe"), "no column 'größe'"),
        (lambda f: f.assign(grade="IV"), "'IV' is a category that the model has not seen"),
        (lambda f: f.assign(age=f["age"].mask(f.index == 4)), "'age' has missing values in rows 4"),
        (lambda f: f.assign(age="n.d."), "'n.d.' is not a number"),
        (lambda f: f.assign(größe=0), "'größe' holds 0 in row 0"),
        (lambda f: f.assign(study="D"), "holds 'D'.*calibrated_to.*--calibrate"),
        (lambda f: f.drop(columns="study"), "'study' is absent.*--calibrate"),
    ],
)
def test_what_cannot_be_scored_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        built(cohort_of(patients()), BatchRescale.learn).predict(change(patients()))


def test_an_error_in_a_subset_names_the_users_row():
    frame = patients().assign(größe=lambda f: f["größe"].mask(f.index == 50, -1))
    with pytest.raises(ValueError, match="holds -1 in row 50"):
        built(cohort_of(frame).take(np.arange(40, 90)))


def test_an_unseen_stratum_has_a_score_and_no_absolute_risk():
    cohort = cohort_of(patients())
    model = built(cohort.take(cohort.stratum < 2))
    assert np.isfinite(model.predict(cohort)).all()
    assert (model.absolute_risk(cohort, 1).isna() == (cohort.stratum == 2)).all()
    assert model.absolute_risk(patients().drop(columns="study"), 1).isna().all()


def test_a_level_that_no_training_patient_had_is_unseen():
    cohort = cohort_of(patients())
    training = cohort.take(cohort.column("grade") != "I")
    with pytest.raises(ValueError, match="'I' is a category that the model has not seen"):
        finish_cox(training, fit_cox(training)).predict(cohort)


def test_calibration_undoes_another_assays_scale_and_reads_no_outcome():
    frame = patients(gaps=0.1)
    model = built(cohort_of(frame, strata=None), Fill.learn)
    assay = frame.drop(columns=["time", "event"])
    assay[GENES] = 7 * assay[GENES] ** 1.5
    calibrated = model.calibrated_to(assay)
    assert calibrated.predict(assay).to_numpy() == approx(model.predict(frame).to_numpy())
    assert calibrated.predict(assay[:1])[0] == calibrated.predict(assay)[0]
    again = calibrated.calibrated_to(frame)
    assert again.predict(frame).to_numpy() == approx(model.predict(frame).to_numpy())
    assert len(again.steps) == len(calibrated.steps)


def test_calibration_adds_a_batch_and_keeps_the_others():
    frame = patients()
    old, new = frame[frame["study"] != "C"], frame[frame["study"] == "C"]
    model = built(cohort_of(old), BatchRescale.learn)
    calibrated = model.calibrated_to(new)
    assert calibrated.predict(frame)[old.index].equals(model.predict(old))
    assert calibrated.contributions(new)[GENES].mean().abs().max() < 1e-12
    assert calibrated.absolute_risk(new, 1).isna().all()
    nameless = new.drop(columns="study")
    assert model.calibrated_to(nameless).predict(nameless).equals(calibrated.predict(new))
    with pytest.raises(ValueError, match=r"has 1 value.*batch 'C'"):
        model.calibrated_to(new[:1])


def test_calibration_leaves_clinical_and_binary_variables_alone():
    frame = patients().assign(mutated=lambda f: (f["age"] > 62) * 1)
    cohort = cohort_of(frame, ["größe", "mutated", "age"])
    assert finish_cox(cohort, fit_cox(cohort)).reference.columns == ("größe",)


def test_a_marker_constant_in_the_new_batch_adds_nothing():
    new = patients().assign(größe=5.0)
    shares = built(cohort_of(patients())).calibrated_to(new).contributions(new)
    assert shares["größe"].abs().max() < 1e-12


def test_steps_that_cannot_be_right_are_refused():
    cohort = cohort_of(patients(gaps=0.1))
    with pytest.raises(ValueError, match="before filling"):
        built(cohort, Fill.learn, BatchRescale.learn)
    with pytest.raises(ValueError, match="'grade' is a category"):
        prepared(cohort, [Cap(columns=["grade"], high=1)])
    with pytest.raises(ValueError, match="'age' is not finite"):
        finish_cox(cohort, pd.Series({"age": np.nan}))


def test_a_bootstrap_sample_can_be_given_spline_terms():
    cohort, rows = cohort_of(patients()), np.random.default_rng(0).integers(90, size=90)
    steps = [Spline(columns=["age"], knots=[50, 60, 70])]
    sample = prepared(cohort.take(rows), steps)
    assert sample.clinical == ("age", "grade", "age'")
    assert np.array_equal(sample.values, prepared(cohort, steps).take(rows).values)
