"""Ridge regression: keep every marker, and shrink them all."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from survmark.cohort.cohort import Cohort
from survmark.cox.likelihood import expected_events, partial_loglik
from survmark.selection.penalised import (
    Sample,
    checked_penalty,
    standardised,
    tuned_coef,
)

# Penalties as multiples of the markers' total information. The first leaves a tenth of a degree
# of freedom.
_PATH = 10 * 0.5 ** np.arange(20)


def ridge_coef(
    cohort: Cohort,
    seed: int = 0,
    *,
    folds: int = 5,
    penalty: float | None = None,
) -> pd.Series:
    """Coefficients of all the variables, with a ridge penalty on the markers only.

    The solution lies in the span of the patients, so thousands of markers are first rotated
    onto no more components than there are patients. That changes nothing but the time taken.

    Args:
        cohort: Training patients with no gaps.
        seed: Fixes the folds.
        folds: Folds of the training patients over which the penalty is chosen.
        penalty: Skip the tuning, and subtract ``penalty / 2`` times the squared coefficients of
            the standardised markers from the log-likelihood.
    """
    data = standardised(cohort)
    markers = data.x[data.clinical :]
    wide = len(markers) > len(cohort)
    squares, axes = np.linalg.eigh(markers.T @ markers if wide else markers @ markers.T)
    real = squares > 1e-10 * squares.max(initial=0)
    squares, axes = squares[real], axes[:, real]
    components = (axes * np.sqrt(squares)).T if wide else axes.T @ markers
    x = np.concatenate([data.x[: data.clinical], components])

    information = max(squares.sum(), 1) * cohort.event.mean()
    path = information * _PATH if penalty is None else checked_penalty(penalty)
    coef = tuned_coef(partial(_solve, x), x, path, cohort, data, folds, seed)
    clinical, rotated = np.split(coef, [data.clinical])
    shrunk = markers @ (axes @ (rotated / np.sqrt(squares))) if wide else axes @ rotated
    coef = np.concatenate([clinical, shrunk])
    return data.in_original_units(coef)


def _solve(
    x: np.ndarray, samples: Sequence[Sample], penalty: float, start: np.ndarray, fully: bool
) -> np.ndarray:
    """Fit all the samples at once by L-BFGS, so that each step reads ``x`` only twice.

    The components are orthogonal, so the information is nearly diagonal. Scaled by that
    diagonal, the search needs a few steps, where Newton's would each cost the cube of their number.
    """
    if not len(x):
        return start
    ridge = np.empty_like(start)
    for row, sample in zip(ridge, samples, strict=True):
        row[:] = penalty * sample.share
        row[: len(sample.guard)] = sample.guard
    event_rate = np.array([[sample.event.mean()] for sample in samples])
    unit = 1 / np.sqrt(event_rate * np.einsum("ij,ij->i", x, x) + ridge)

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        coef = scaled.reshape(start.shape) * unit
        pairs = list(zip(coef @ x, samples, strict=True))
        loglik = sum(partial_loglik(eta, sample.risk) for eta, sample in pairs)
        excess = np.array([expected_events(eta, s.risk) - s.event for eta, s in pairs])
        gradient = (excess @ x.T + ridge * coef) * unit
        return 0.5 * np.sum(ridge * coef**2) - loglik, gradient.ravel()

    options = {"ftol": 0, "gtol": 1e-7 if fully else 3e-3}
    found = minimize(loss, (start / unit).ravel(), jac=True, method="L-BFGS-B", options=options)
    return found.x.reshape(start.shape) * unit
