"""What every way of choosing a signature must do, whatever it chooses."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import truncnorm

from survmark.cohort.cohort import Cohort
from survmark.cohort.simulate import mask, simulate
from survmark.cox.screen import screen
from survmark.datasets.spec import Spec
from survmark.metrics.concordance import concordance
from survmark.model.cox import fit_cox
from survmark.model.load import load_model
from survmark.model.step import prepared
from survmark.model.steps import Fill
from survmark.model.strategy import Strategy
from survmark.resampling.folds import balanced_folds
from survmark.resampling.seeds import generator
from survmark.selection.lasso import lasso_coef
from survmark.selection.ridge import ridge_coef
from survmark.selection.sign_average import sign_average_coef
from survmark.selection.swarm.search import swarm_coef
from survmark.studies.chacolla.random_sets import against_random, random_set_coef
from survmark.studies.chacolla.signature import top_markers_coef

METHODS = {
    "swarm": partial(swarm_coef, size=3, models=3, epochs=20),
    "top": partial(top_markers_coef, size=3),
    "sign average": partial(sign_average_coef, size=3),
    "lasso": lasso_coef,
    "ridge": ridge_coef,
    "random": partial(random_set_coef, size=3),
}
FITS = [Strategy(name, selector).fit for name, selector in METHODS.items()]
each_method = pytest.mark.parametrize("fit", FITS, ids=METHODS)
SPEC = Spec(patients=200, markers=20, effects={"M1": 0.8, "M2": -0.8}, correlation=0.1)


def rebuilt(frame, **roles):
    return Cohort(frame, time="time", event="event", **{"markers": "M*", **roles})


@pytest.fixture(scope="module")
def cohort():
    return simulate(SPEC, seed=0)


@each_method
def test_units_and_shifts_between_strata_change_nothing(fit, cohort):
    frame = cohort.frame.assign(site=np.arange(200) % 2)
    moved = frame.assign(M1=frame.M1 * 1e6, M2=frame.M2 * 1e-6, M3=frame.M3 + 50 * frame.site)
    plain, scaled = (fit(rebuilt(f, strata="site"), 1).coef for f in (frame, moved))
    units = pd.Series({"M1": 1e6, "M2": 1e-6}).reindex(scaled.index, fill_value=1)
    pd.testing.assert_series_equal(scaled * units, plain, check_names=False, atol=1e-4)


@each_method
def test_awkward_columns_give_a_finite_model_that_keeps_the_clinical_ones(fit, cohort, tmp_path):
    frame = cohort.frame
    frame = frame.assign(
        Mconstant=0.1,
        Mcopy=frame.M1,
        Mcarrier=np.arange(200) == 7,
        Mstain=np.resize(["none", "weak", "strong"], 200),
        grade=np.resize(["I", "II", "III", "II"], 200),
        spared=(frame.event == 0) & (np.arange(200) < 30),  # no events, so no finite coefficient
        same=1.0,
    ).rename(columns={"M2": "M-2 (%) <b>größe"})
    awkward = rebuilt(frame, clinical=["grade", "spared", "same", "M5"])
    model = fit(awkward, 0)
    assert {"grade[II]", "grade[III]", "spared", "M5"} <= set(model.coef.index)
    assert not {"Mconstant", "same"} & set(model.coef.index)
    assert -8 < model.coef["spared"] < -1
    model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(
        load_model(tmp_path / "model.json").predict(frame), model.predict(awkward)
    )


@each_method
def test_gaps_are_an_error_unless_a_step_fills_them(fit, cohort):
    gappy = mask(cohort, 0.1, seed=0)
    with pytest.raises(ValueError, match="missing values in rows"):
        fit(gappy, 0)
    assert np.isfinite(fit(prepared(gappy, [Fill.learn]), 0).predict(gappy)).all()


@each_method
def test_without_markers_to_choose_it_is_the_clinical_model(fit, cohort):
    clinical = cohort.select(markers=["M1"], clinical=["M1", "M3"])
    np.testing.assert_allclose(fit(clinical, 0).coef, fit_cox(clinical).coef, atol=1e-5)


@each_method
def test_a_single_event_still_gives_a_model(fit, cohort):
    lone = cohort.with_outcome(cohort.time, np.arange(200) == np.argsort(cohort.time)[50])
    assert np.isfinite(fit(lone, 0).predict(lone)).all()


@pytest.mark.parametrize("name", [name for name in METHODS if name != "random"])
def test_strong_markers_are_found_with_their_signs(name, cohort):
    coef = METHODS[name](cohort, 0)
    assert coef["M1"] > 0.2 > -0.2 > coef["M2"]


def test_the_sign_average_is_weighted_by_scores_that_never_saw_the_patient(cohort):
    frame = cohort.frame
    fold = balanced_folds(cohort.event, cohort.stratum, 5, generator(0, "sign average"))

    def weights(patients):
        top = screen(patients).nsmallest(4, "p")
        return np.sign(top["coef"]) / frame[top.index].std(ddof=0) / 4

    honest = pd.Series(0.0, frame.index)
    for k in range(5):
        own = weights(cohort.take(fold != k))
        honest[fold == k] = (frame[own.index] - frame[own.index].mean()) @ own
    fit = fit_cox(rebuilt(frame.assign(honest=honest), markers=["honest"]))
    slope, se = fit.coef.iloc[0], fit.se.iloc[0]
    expected = weights(cohort) * truncnorm.mean(-slope / se, np.inf, slope, se)
    np.testing.assert_allclose(sign_average_coef(cohort, size=4)[expected.index], expected)


@pytest.mark.parametrize("seed", range(5))
def test_the_sign_average_never_turns_its_markers_round(cohort, seed):
    noise = cohort.permuted(np.random.default_rng(seed))
    coef = sign_average_coef(noise, seed)
    assert (coef * screen(noise)["coef"][coef.index] > 0).all()


def test_random_sets_are_scored_as_the_signature_is(cohort):
    few = cohort.select(markers=["M1", "M2", "M3"], clinical=["M4"])
    train, test = few.take(np.arange(100)), few.take(np.arange(100, 200))

    def by_hand(pair):
        risk = fit_cox(train.select(markers=pair)).predict(test.frame)
        return concordance(test.time, test.event, risk)

    yardstick = against_random(["M1", "M2"], [(train, test)], sets=300)
    possible = [by_hand(pair) for pair in (["M1", "M2"], ["M1", "M3"], ["M2", "M3"])]
    assert yardstick.signature == pytest.approx(possible[0])
    np.testing.assert_allclose(np.unique(yardstick.random), np.sort(possible))
    assert yardstick.share_as_good == pytest.approx(1 / 3, abs=0.08)
    with pytest.raises(ValueError, match="M99"):
        against_random(["M99"], [(train, test)])
