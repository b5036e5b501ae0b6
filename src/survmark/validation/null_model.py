"""Score tests of markers, judged against outcomes simulated from the clinical model alone."""

import numpy as np

from survmark.cohort.cohort import Cohort
from survmark.cox.redraw import null_residuals
from survmark.model.clinical import clinical_design, within_batches
from survmark.selection.panel import centred

FEWEST_EVENTS = 5
_RIDGE = 0.5  # on terms of unit variance: keeps a sparse level finite, and barely moves the rest
_MOST_SWEEPS = 200


def with_clinical(cohort: Cohort) -> Cohort:
    """The patients who have every clinical variable."""
    complete = ~np.isnan(cohort.values[: len(cohort.clinical)]).any(axis=0)
    return cohort if complete.all() else cohort.take(complete)


class NullModel:
    """The clinical model of patients who have every clinical variable, and its simulations.

    Attributes:
        residuals: Martingale residuals: a row for the real outcome, then ``count`` simulated.
    """

    def __init__(self, cohort: Cohort, count: int, rng: np.random.Generator) -> None:
        outcome = within_batches(cohort)
        self._group = outcome.stratum
        terms = clinical_design(cohort).x
        within = centred(terms, self._group)
        lengths = np.linalg.norm(within, axis=1)
        varying = lengths > 1e-12 * np.linalg.norm(terms, axis=1)
        _, sizes, basis = np.linalg.svd(within[varying] / lengths[varying, None], False)
        # Orthonormal, so that the ridge treats every shape of curve alike.
        self._basis = basis[sizes > 1e-7]
        x = self._basis * np.sqrt(len(cohort))
        self.residuals = null_residuals(x, outcome, _RIDGE, count, rng)

    def squared_scores(self, markers: np.ndarray) -> np.ndarray:
        """Markers by outcomes; zero for a marker that the clinical model accounts for."""
        known = ~np.isnan(markers)
        gappy = ~known.all(axis=1)
        markers = np.where(known, markers, 0.0)
        # Gaps may depend on the outcome. They then lend a marker no effect, provided that it is
        # regressed on the clinical terms among the patients who have it. Repeated sweeps do that.
        part, measured = markers[gappy], known[gappy]
        for _ in range(_MOST_SWEEPS):
            before, part = part, self._unexplained(part) * measured
            if np.square(part - before).sum() <= 1e-7 * np.square(part).sum():
                break
        markers[gappy], markers[~gappy] = part, self._unexplained(markers[~gappy])
        squares = np.square(markers @ self.residuals.T)
        if gappy.any():
            # Such gaps also change the score's variance, as when every patient with an event is
            # measured, but few of the rest.
            spread = np.square(self.residuals)
            share = measured @ spread.T / measured.sum(axis=1, keepdims=True).clip(1)
            squares[gappy] *= spread.mean(axis=1) / np.maximum(share, 1e-12)
        return squares * (squares.mean(axis=1, keepdims=True) > 1e-12)

    def _unexplained(self, rows: np.ndarray) -> np.ndarray:
        return centred(rows - rows @ self._basis.T @ self._basis, self._group)


def relative_to_mean(squares: np.ndarray) -> np.ndarray:
    """Each marker's squared scores as multiples of their mean over the outcomes."""
    return squares / np.maximum(squares.mean(axis=1, keepdims=True), 1e-300)


def as_extreme(values: np.ndarray) -> np.ndarray:
    """How many of the values are at least as large as each, to within rounding."""
    return len(values) - np.searchsorted(np.sort(values), values * (1 - 1e-7))
