"""Inputs that break other tools."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from survmark import fit_cox, screen, stepwise
from survmark.cohort.cohort import Cohort
from survmark.cox.engine import newton
from survmark.cox.inference import harrell_r2
from survmark.cox.lanes import fit_each
from survmark.cox.risk_sets import risk_sets
from tests.cox.cohorts import cohort_of, random_frame

SIX = pd.DataFrame(
    {"time": [1, 1, 6, 6, 8, 9], "event": [1, 0, 1, 1, 0, 1], "x": [1, 1, 1, 0, 0, 0]}
)


def test_six_patients_by_hand():
    breslow, efron = (fit_cox(cohort_of(SIX, "x"), ties=ties) for ties in ("breslow", "efron"))
    r = (3 + np.sqrt(33)) / 2  # the root of Breslow's score equation
    assert breslow.coef["x"] == pytest.approx(np.log(r)) == pytest.approx(1.47528, abs=1e-5)
    assert breslow.loglik == pytest.approx(np.log(r * r / (3 * r + 3) / (r + 3) ** 2))
    assert efron.coef["x"] == fit_cox(cohort_of(SIX, "x")).coef["x"]
    assert efron.coef["x"] == pytest.approx(1.67686, abs=1e-5)
    at_zero = breslow.survival(pd.DataFrame({"x": [0]}), [0, 1, 9, 10]).to_numpy()[0]
    hazards = np.cumsum([1 / (3 * r + 3), 2 / (r + 3), 1])
    assert_allclose(at_zero, np.exp([0, -hazards[0], -hazards[2], np.nan]))


@pytest.mark.parametrize("extra", [0.1, SIX["x"], 1e6 - 3 * SIX["x"]])
def test_a_constant_or_copied_column_is_named(extra):
    cohort = cohort_of(SIX.assign(extra=extra), ["x", "extra"])
    with pytest.raises(ValueError, match="'extra' is constant"):
        fit_cox(cohort)
    model = fit_cox(cohort, strict=False)
    assert model.aliased == ("extra",)
    assert_allclose(model.coef, [1.67686, 0], atol=1e-5)
    assert stepwise(cohort).variables in [("x",), ()]


def test_a_column_that_only_tells_strata_apart_is_named():
    frame = random_frame(3).assign(site=np.arange(80) % 3)
    with pytest.raises(ValueError, match="'m9' is constant within each stratum"):
        fit_cox(cohort_of(frame.assign(m9=frame["site"] * 0.7)))


@pytest.mark.parametrize("patients", [30, 3000])
@pytest.mark.parametrize("kind", ["early", "censored", "continuous", "one carrier"])
def test_a_separating_variable_is_named_as_unbounded(kind, patients):
    frame = random_frame(1, patients, 3).drop(columns="site")
    frame["time"] = np.arange(1, patients + 1)
    frame.loc[0, "event"] = True
    frame["bad"] = {
        "early": frame["time"] <= patients // 3,
        "censored": ~frame["event"],
        "continuous": -frame["time"],
        "one carrier": frame.index == 0,
    }[kind] * 1.0
    cohort = cohort_of(frame, ["m1", "bad"])
    with pytest.raises(ValueError, match=r"'bad'.* is unbounded"):
        fit_cox(cohort)
    model = fit_cox(cohort, strict=False)
    assert "bad" in model.unbounded
    assert np.isnan(model.se["bad"])
    assert kind == "continuous" or model.unbounded == ("bad",)
    assert screen(cohort)["note"].tolist() == ["", "unbounded"]
    assert np.isfinite(fit_cox(cohort, ridge=1).se).all()


def test_step_halving_finds_a_rare_carriers_large_effect():
    # The one carrier of n dies second. The likelihood r / ((r + n - 1)(r + n - 2)) peaks at:
    n = 5000
    frame = pd.DataFrame({"time": np.arange(n), "event": 1, "x": np.arange(n) == 1})
    expected = np.log((n - 1) * (n - 2)) / 2
    assert fit_cox(cohort_of(frame, "x")).coef["x"] == pytest.approx(expected)
    assert screen(cohort_of(frame, "x")).loc["x", "coef"] == pytest.approx(expected)


@pytest.mark.parametrize("function", [fit_cox, stepwise, screen])
def test_a_missing_value_is_named_with_its_row_and_remedy(function):
    frame = random_frame(0)
    frame.loc[17, "m2"] = np.nan
    with pytest.raises(ValueError, match=r"'m2'.*17.*imputation.*complete cases"):
        function(cohort_of(frame))


@pytest.mark.parametrize("function", [fit_cox, stepwise, screen])
def test_no_events_is_an_error(function):
    with pytest.raises(ValueError, match="event"):
        function(cohort_of(SIX, "x").censor(0.5))


def test_a_time_of_zero_and_times_that_differ_by_rounding():
    frame = SIX.assign(time=[0, 0, 0.1 + 0.2, 0.3, 8, 9])
    assert fit_cox(cohort_of(frame, "x")).coef["x"] == pytest.approx(1.67686, abs=1e-5)


def test_a_bootstrap_samples_repeated_labels_do_not_matter():
    sample = random_frame(2).sample(frac=1, replace=True, random_state=0)
    repeated, fresh = fit_cox(cohort_of(sample)), fit_cox(cohort_of(sample.reset_index(drop=True)))
    assert repeated.coef.equals(fresh.coef)
    assert repeated.predict(sample).index.equals(sample.index)
    assert_allclose(repeated.survival(sample, 1), fresh.survival(sample.reset_index(), 1))


def test_odd_column_names_work_and_stay_text():
    names = ["HLA-A", "Ki-67 (%)", "1007_s_at", "größe", "<b>x</b>", "=1+1"]
    frame = random_frame(4, markers=6).rename(columns={f"m{j}": n for j, n in enumerate(names)})
    cohort = cohort_of(frame, names)
    assert list(fit_cox(cohort).coef.index) == list(screen(cohort).index) == names
    assert "<b>" not in fit_cox(cohort)._repr_html_()


def test_prediction_ignores_column_order_and_names_what_it_cannot_use():
    frame = random_frame(5)
    model = fit_cox(cohort_of(frame, clinical="stage"))
    scores = model.predict(frame)
    assert scores.equals(model.predict(frame[frame.columns[::-1]]))
    assert scores[7] == model.predict(frame.loc[[7]])[7]
    with pytest.raises(ValueError, match="'m1'"):
        model.predict(frame.drop(columns="m1"))
    with pytest.raises(ValueError, match="'IV'"):
        model.predict(frame.assign(stage="IV"))
    with pytest.raises(ValueError, match="'m2' has missing"):
        model.predict(frame.assign(m2=np.nan))
    assert model.survival(frame.assign(site=99), 1).isna().all(axis=None)


def test_a_subgroup_without_one_level_fits_the_levels_that_it_has():
    frame = random_frame(6, 200)
    cohort = cohort_of(frame, clinical="stage")
    model = fit_cox(cohort.where(frame["stage"] != "I", "Advanced"))
    alone = fit_cox(cohort_of(frame[frame["stage"] != "I"], clinical="stage"))
    assert model.coef.equals(alone.coef)


def test_screening_notes_a_constant_marker_and_tests_a_category_whole():
    cohort = cohort_of(random_frame(7).assign(m9=2.5), ["m0", "m9", "stage"])
    table = screen(cohort)
    assert table["note"].tolist() == ["", "constant", "category"]
    assert table.loc["stage", "p"] == pytest.approx(
        fit_cox(cohort.select(["stage"])).likelihood_ratio_test.p
    )
    assert table["q"].max() == table["p"].max()


def test_stepwise_may_keep_nothing():
    frame = pd.DataFrame({"time": [1, 1, 2, 2, 3, 3], "event": 1, "x": [0, 1, 0, 1, 0, 1]})
    model = stepwise(cohort_of(frame, "x"))
    assert model.variables == ()
    assert model.loglik == model.null_loglik
    assert model.predict(frame).eq(0).all()


def test_harrell_r2_runs_from_zero_to_one():
    assert_allclose(harrell_r2([-500, 0], -500, 236), [0, 1])


@pytest.mark.parametrize("spoilt", [0, 63, 64, 69])
def test_screening_names_a_gap_in_any_lane_and_ignores_clinical_gaps(spoilt):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(40, 70))).add_prefix("m")
    frame = frame.assign(time=rng.random(40), event=1, age=[np.nan, *range(39)])
    roles = {"time": "time", "event": "event", "markers": "m*", "clinical": ["age"]}
    assert screen(Cohort(frame, **roles))["p"].notna().all()
    frame.iloc[7, spoilt] = np.nan
    with pytest.raises(ValueError, match=f"'m{spoilt}' has missing values in rows 7"):
        screen(Cohort(frame, **roles))


def test_screening_is_exact_for_skewed_markers_with_strong_effects():
    rng = np.random.default_rng(1)
    signal = rng.normal(size=(300, 1))
    markers = np.exp((signal + rng.normal(size=(300, 70))) * np.linspace(0.1, 2, 70))
    time = np.ceil(5 * rng.exponential(size=300) / np.exp(signal[:, 0]))
    frame = pd.DataFrame(markers).add_prefix("m").assign(time=time, event=rng.random(300) < 0.6)
    cohort = Cohort(frame, time="time", event="event", markers="m*")
    risk = risk_sets(cohort.outcome)
    coef, variance, _ = fit_each(cohort.values, risk, np.arange(70))
    settled = np.flatnonzero(~np.isnan(variance))
    assert len(settled) > 20
    for j in settled:
        # Started at the answer, the engine gives the information at the maximum itself.
        fit = newton(cohort.values, risk, np.array([j]), coef[j : j + 1], np.zeros(1))
        assert_allclose([coef[j], variance[j]], [*fit.coef, *fit.covariance[0]], rtol=5e-7)


def test_screening_rare_mutations_makes_no_false_discovery_where_wald_would():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame((rng.random((300, 2000)) < 0.01) * 1.0).add_prefix("m")
    frame = frame.assign(time=rng.random(300), event=rng.random(300) < 0.4)
    table = screen(Cohort(frame, time="time", event="event", markers="m*"))
    assert table["q"].min() > 0.05
    assert (table["p"] < 0.01).mean() < 0.015 < (table["z"].abs() > 2.576).mean()
