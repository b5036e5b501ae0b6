"""The lasso: shrink the markers' coefficients, most of them to zero."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cox.descent import descend
from survmark.cox.likelihood import expected_events
from survmark.selection.panel import finite_fit
from survmark.selection.penalised import (
    Sample,
    checked_penalty,
    residuals,
    standardised,
    tuned_coef,
)

# Penalties as shares of the one that admits the first marker, so that a model always has a ranking.
_PATH = np.geomspace(0.95, 0.01, 30)
_ENTRANTS = 50  # markers that may join the working set at once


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
    coef = tuned_coef(partial(_solve, x), path, cohort, data, folds, seed)
    return data.in_original_units(coef)


def _solve(
    x: np.ndarray, samples: Sequence[Sample], penalty: float, start: np.ndarray, fully: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Fit each sample on a working set of markers, and grow it until no other marker would enter.

    One pass over ``x`` checks that condition (Karush-Kuhn-Tucker) for all the samples.
    """
    clinical = len(samples[0].guard)
    coef, working = start.copy(), start != 0
    working[:, :clinical] = True
    eta, pending = np.empty((len(samples), x.shape[1])), list(range(len(samples)))
    while pending:
        for k in pending:
            sample, rows = samples[k], np.flatnonzero(working[k])
            own, tolerance = coef[k, rows], 1e-12 if fully else 5e-3
            descend(x, sample.risk, rows, own, sample.guard, penalty * sample.share, tolerance)
            coef[k, rows], eta[k] = own, own @ x[rows]
        scores = np.abs(residuals([samples[k] for k in pending], eta[pending]) @ x.T)
        checked, pending = pending, []
        for k, score in zip(checked, scores, strict=True):
            entrants = np.flatnonzero((score > penalty * samples[k].share) & ~working[k])
            if len(entrants):
                working[k, entrants[np.argsort(-score[entrants], kind="stable")[:_ENTRANTS]]] = True
                pending.append(k)
    return coef, eta
