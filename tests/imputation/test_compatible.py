import numpy as np
import pytest
from numpy.testing import assert_allclose

from survmark.cohort.outcome import Outcome
from survmark.cox.likelihood import expected_events
from survmark.cox.risk_sets import risk_sets
from survmark.imputation.compatible import CoxState, draw_expected, fill_compatibly
from survmark.imputation.conditional import find_gaps


@pytest.mark.parametrize(("event", "hazard"), [(1, 0.05), (0, 2.0), (0, 0.0), (1, 3000.0)])
def test_draws_match_the_conditional_density_on_a_grid(event, hazard):
    n, coef, mean = 40_000, np.array([1.5, -0.7, 0.4]), np.array([0.2, -0.1, 0.0])
    precision = np.linalg.inv([[1, 0.5, 0.3], [0.5, 2, -0.4], [0.3, -0.4, 1]])
    z = np.repeat([[0.3], [-1.0], [0.8]], n, axis=1)
    outcome = CoxState(coef, np.full(n, event), hazard * np.exp(coef @ z))
    gaps = find_gaps(np.repeat([[True], [True], [False]], n, axis=1))
    fill_compatibly(z, gaps, mean, precision, outcome, np.random.default_rng(0))

    axis = np.linspace(-12, 12, 301)
    grid = np.array(np.meshgrid(axis, axis, [0.8])).reshape(3, -1)
    centred, eta = grid - mean[:, None], coef @ grid
    log = -0.5 * (centred * (precision @ centred)).sum(axis=0) + event * eta - hazard * np.exp(eta)
    weights = np.exp(log - log.max())
    assert_allclose(z.mean(axis=1), np.average(grid, axis=1, weights=weights), atol=0.025)
    assert_allclose(np.cov(z), np.cov(grid, aweights=weights, ddof=0), atol=0.04)
    assert_allclose(outcome.expected, hazard * np.exp(coef @ z))


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_baseline_draws_centre_on_the_usual_estimate(ties):
    rng = np.random.default_rng(0)
    time, event, stratum = rng.integers(1, 6, 30), rng.integers(0, 2, 30), rng.integers(0, 2, 30)
    risk, eta = risk_sets(Outcome(time, event, 0 * event, stratum), ties), rng.normal(size=30)
    draws = np.array([draw_expected(eta, risk, rng) for _ in range(8000)])
    assert_allclose(draws.mean(axis=0), expected_events(eta, risk), rtol=0.04)
    assert draws.sum(axis=1).var() == pytest.approx(event.sum(), rel=0.06)
