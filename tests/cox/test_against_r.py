"""The engine against R's survival and MASS; tests/reference/cox.R made the values."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from survmark import fit_cox, mean_auc, screen, stepwise
from survmark.cox.inputs import checked_design
from survmark.selection.nested.inner import best_reduced_models
from tests.reference.cox_cases import cases

R = json.loads((Path(__file__).parents[1] / "reference" / "cox.json").read_text())
CASES = cases()


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("name", CASES)
def test_fit(name, ties):
    model, expected = fit_cox(CASES[name], ties=ties), R[name][ties]
    assert_allclose(model.coef, expected["coef"], rtol=1e-7)
    assert_allclose(model.se, expected["se"], rtol=1e-6)
    assert_allclose([model.null_loglik, model.loglik], expected["loglik"], rtol=0, atol=1e-7)
    assert model.wald_test.statistic == pytest.approx(expected["wald"], rel=1e-6)
    assert model.likelihood_ratio_test.statistic == pytest.approx(
        2 * np.diff(expected["loglik"])[0]
    )
    assert model.r2 == pytest.approx(expected["r2"], rel=1e-6)
    if name != "scaled":  # there, a hazard ratio per millionth of a node overflows
        assert_allclose(model.table()[["low", "high"]], expected["interval"], rtol=1e-6)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("name", CASES)
def test_residuals_and_survival(name, ties):
    model, expected = fit_cox(CASES[name], ties=ties), R[name][ties]
    for kind in ("martingale", "deviance"):
        assert_allclose(model.residuals(kind)[:6], expected[kind], atol=1e-7)
    survival = model.survival(CASES[name].frame.head(6), [1, 2.5, 5])
    assert_allclose(survival, expected["survival"], atol=1e-7)


@pytest.mark.parametrize("name", CASES)
def test_stepwise_picks_what_stepaic_picks(name):
    assert list(stepwise(CASES[name]).variables) == R[name]["stepwise"]


@pytest.mark.parametrize("name", CASES)
def test_screen(name):
    expected = R[name]["screen"]
    table = screen(CASES[name].select(markers=expected["marker"]))
    assert_allclose(table[["coef", "se"]].T, [expected["coef"], expected["se"]], rtol=1e-6)
    logs = np.log([expected["p"], expected["q"]])
    assert_allclose(np.log(table[["p", "q"]].T), logs, rtol=1e-5, atol=1e-6)


def test_ridge():
    cohort = CASES["gbsg"].select(markers=["nodes", "er", "pr"])
    model, expected = fit_cox(cohort, ridge=[0, 50, 50, 50]), R["gbsg"]["ridge"]
    assert_allclose([model.coef, model.se], [expected["coef"], expected["se"]], rtol=1e-6)
    assert model.loglik == pytest.approx(expected["loglik"], abs=1e-6)


@pytest.mark.parametrize("ties", ["half", "staircase"])
def test_mean_auc(ties):
    cohort = CASES["stratified"]
    nodes = cohort.column("nodes")
    found = mean_auc(cohort.time, cohort.event, nodes, strata=cohort.stratum, ties=ties)
    assert found == pytest.approx(R["stratified"]["auc"][ties], rel=1e-10)


@pytest.mark.parametrize("name", ["gbsg", "genes"])
def test_inner_cross_validation_keeps_the_models_that_refitting_everything_keeps(name):
    cohort = CASES[name]
    design, risk = checked_design(cohort, "efron")
    fold = np.arange(len(cohort)) % 4
    half = np.array([0.5])
    (scores,), (held,), _ = best_reduced_models(design.x, risk, design.variable, fold, 4, half)
    assert_allclose(scores, [inner["score"] for inner in R[name]["inner"]], rtol=1e-9)
    kept = [list(np.array(cohort.variables)[row > 0]) for row in held]
    assert kept == [inner["terms"] for inner in R[name]["inner"]]
