"""The lasso: shrink the markers' coefficients, most of them to zero."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.linear_model import lasso_path

from survmark.cohort.cohort import Cohort
from survmark.cox.likelihood import expected_events, partial_loglik
from survmark.selection.panel import finite_fit
from survmark.selection.penalised import Sample, checked_penalty, standardised, tuned_coef

# Penalties as shares of the one that admits the first marker, so that a model always has a ranking.
_PATH = np.geomspace(0.95, 0.01, 30)
_ENTRANTS = 50  # markers that may join the working set at once
_MAX_STEPS = 500


def lasso_coef(
    cohort: Cohort,
    seed: int = 0,
    *,
    folds: int = 5,
    penalty: float | None = None,
) -> pd.Series:
    """Coefficients of the clinical variables, unpenalised, and the markers that the lasso keeps.

    Each level of a categorical marker is penalised by itself; the model needs that marker if it
    keeps any of them.

    Args:
        cohort: Training patients with no gaps.
        seed: Fixes the folds.
        folds: Folds of the training patients over which the penalty is chosen.
        penalty: Skip the tuning, and subtract ``penalty`` times the absolute coefficients of the
            standardised markers from the log-likelihood. It is glmnet's lambda times the patients.
    """
    data = standardised(cohort)
    x, clinical = data.x, data.clinical
    eta = finite_fit(x, data.risk, np.arange(clinical)).coef @ x[:clinical]
    score = x[clinical:] @ (cohort.event - expected_events(eta, data.risk))
    path = np.abs(score).max(initial=1e-6) * _PATH if penalty is None else checked_penalty(penalty)
    coef = tuned_coef(partial(_solve, x), x, path, cohort, data, folds, seed)
    return data.in_original_units(coef)


def _solve(
    x: np.ndarray, samples: Sequence[Sample], penalty: float, start: np.ndarray, fully: bool
) -> np.ndarray:
    """Fit each sample on a working set of markers, and grow it until no other marker would enter.

    One pass over ``x`` checks that condition (Karush-Kuhn-Tucker) for all the samples.
    """
    clinical = len(samples[0].guard)
    coef, working = start.copy(), start != 0
    working[:, :clinical] = True
    residuals = np.empty((len(samples), x.shape[1]))
    pending = list(range(len(samples)))
    while pending:
        for k in pending:
            sample, rows = samples[k], np.flatnonzero(working[k])
            part = x[rows]
            coef[k, rows] = _descend(part, sample, penalty * sample.share, coef[k, rows], fully)
            residuals[k] = sample.event - expected_events(coef[k, rows] @ part, sample.risk)
        checked, pending = pending, []
        for k, score in zip(checked, np.abs(residuals[checked] @ x.T), strict=True):
            entrants = np.flatnonzero((score > penalty * samples[k].share) & ~working[k])
            if len(entrants):
                working[k, entrants[np.argsort(-score[entrants])[:_ENTRANTS]]] = True
                pending.append(k)
    return coef


def _descend(
    x: np.ndarray, sample: Sample, penalty: float, coef: np.ndarray, fully: bool
) -> np.ndarray:
    """Repeat the least-squares step, halved where it overshoots, until the scores settle."""
    clinical = len(sample.guard)

    def objective(coef: np.ndarray, eta: np.ndarray) -> float:
        guard = 0.5 * sample.guard @ coef[:clinical] ** 2
        return partial_loglik(eta, sample.risk) - guard - penalty * np.abs(coef[clinical:]).sum()

    eta = coef @ x
    best = objective(coef, eta)
    for _ in range(_MAX_STEPS):
        step = _least_squares(x, sample, penalty, coef, eta, 1e-9 if fully else 1e-3) - coef
        move = step @ x
        while (value := objective(coef + step, eta + move)) < best - 1e-9:
            step, move = step / 2, move / 2
        coef, eta, gain, best = coef + step, eta + move, value - best, value
        if gain < (1e-11 if fully else 5e-3):
            break
    return coef


def _least_squares(
    x: np.ndarray, sample: Sample, penalty: float, coef: np.ndarray, eta: np.ndarray, gap: float
) -> np.ndarray:
    """Solve the weighted least-squares lasso that has the likelihood's gradient at ``eta``.

    The weights are the expected events. The unpenalised columns, and an intercept that the
    likelihood cannot see, are projected out; the guard enters as one extra row for each of them.
    """
    clinical, patients = len(sample.guard), len(eta)
    expected = expected_events(eta, sample.risk)
    root = np.sqrt(np.maximum(expected, 1e-4 * sample.event + 1e-12))
    free = np.zeros((clinical + 1, patients + clinical))
    free[:clinical, :patients], free[clinical, :patients] = x[:clinical] * root, root
    free[:clinical, patients:] = np.diag(sample.guard)
    rest = np.zeros((len(x) - clinical + 1, patients + clinical))
    rest[:-1, :patients] = x[clinical:] * root
    rest[-1, :patients] = root * eta + (sample.event - expected) / root
    explained = np.linalg.lstsq(free @ free.T, free @ rest.T, rcond=None)[0]
    rest -= explained.T @ free

    markers, response, shrunk = rest[:-1], rest[-1], coef[clinical:].copy()
    if len(markers) and response.any():
        with config_context(skip_parameter_validation=True):
            shrunk = lasso_path(
                markers.T,
                response,
                alphas=[penalty / len(response)],
                precompute=markers @ markers.T,
                Xy=markers @ response,
                coef_init=shrunk,
                tol=max(gap / (response @ response), 1e-13),
                max_iter=1_000_000,
                check_input=False,
            )[1][:, 0]
    unpenalised = explained[:clinical, -1] - explained[:clinical, :-1] @ shrunk
    return np.concatenate([unpenalised, shrunk])
