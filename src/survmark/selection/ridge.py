"""Ridge regression: keep every marker, and shrink them all."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cox.engine import newton
from survmark.selection.penalised import (
    Sample,
    Standardised,
    checked_penalty,
    residuals,
    standardised,
    tuned_coef,
)

# Penalties as multiples of the markers' total information. The first leaves a tenth of a degree
# of freedom.
_PATH = 10 * 0.5 ** np.arange(20)
_FEW = 20  # markers, up to which each is a direction from the start


def ridge_coef(
    cohort: Cohort,
    seed: int = 0,
    *,
    folds: int = 5,
    penalty: float | None = None,
) -> pd.Series:
    """Coefficients of all the variables, with a ridge penalty on the markers only.

    Args:
        cohort: Training patients with no gaps.
        seed: Fixes the folds.
        folds: Folds of the training patients over which the penalty is chosen.
        penalty: Skip the tuning, and subtract ``penalty / 2`` times the squared coefficients of
            the standardised markers from the log-likelihood.
    """
    data = standardised(cohort)
    span, markers = _Span(data), data.x[data.clinical :]
    information = max(np.einsum("ij,ij", markers, markers), 1) * cohort.event.mean()
    path = information * _PATH if penalty is None else checked_penalty(penalty)
    return data.in_original_units(tuned_coef(span.solve, path, cohort, data, folds, seed))


class _Span:
    """Fits within a few directions among the markers, adding one wherever a gradient remains.

    Every fold and penalty shares the directions, so the markers are read a few dozen times in all.
    """

    def __init__(self, data: Standardised) -> None:
        self.clinical, self.markers = data.clinical, data.x[data.clinical :]
        few = len(self.markers) <= _FEW
        self.directions = np.eye(len(self.markers) * few, len(self.markers))
        self.x = data.x if few else data.x[: data.clinical]

    def solve(
        self, samples: Sequence[Sample], penalty: float, start: np.ndarray, fully: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        clinical, shares = self.clinical, np.array([[sample.share] for sample in samples])
        coef = np.hstack([start[:, :clinical], start[:, clinical:] @ self.directions.T])
        while True:
            for row, sample in zip(coef, samples, strict=True):
                ridge = np.append(
                    sample.guard, np.full(len(self.directions), penalty * sample.share)
                )
                row[:] = newton(self.x, sample.risk, np.arange(len(row)), row, ridge).coef
            eta, shrunk = coef @ self.x, coef[:, clinical:] @ self.directions
            if len(self.directions) == len(self.markers):
                return np.hstack([coef[:, :clinical], shrunk]), eta
            gradient = residuals(samples, eta) @ self.markers.T - penalty * shares * shrunk
            # The penalty's curvature bounds the log-likelihood that is still to gain.
            left = np.einsum("ij,ij->i", gradient, gradient) / (2 * penalty * shares[:, 0])
            if not (added := self._add(gradient[left > (1e-11 if fully else 0.05)])):
                return np.hstack([coef[:, :clinical], shrunk]), eta
            coef = np.pad(coef, ((0, 0), (0, added)))

    def _add(self, gradients: np.ndarray) -> int:
        known = len(self.directions)
        for gradient in gradients:
            new = gradient
            for _ in range(2):  # once leaves rounding error
                new = new - (self.directions @ new) @ self.directions
            if (length := np.linalg.norm(new)) > 1e-6 * np.linalg.norm(gradient):
                self.directions = np.vstack([self.directions, new / length])
        self.x = np.vstack([self.x, self.directions[known:] @ self.markers])
        return len(self.directions) - known
