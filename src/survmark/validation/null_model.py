"""Score tests of markers, judged against outcomes simulated from the clinical model alone."""

import numpy as np

from survmark.cohort.outcome import Outcome
from survmark.cox.redraw import null_residuals
from survmark.selection.panel import centred

FEWEST_EVENTS = 5
_RIDGE = 0.5  # on terms of unit variance: keeps a sparse level finite, and barely moves the rest
_MOST_SWEEPS = 200


class Span:
    """All that some terms, and a mean for each group, can explain.

    Attributes:
        basis: Orthonormal rows that span the terms, once they are centred within the groups.
    """

    def __init__(self, terms: np.ndarray, group: np.ndarray) -> None:
        within = centred(terms, group)
        lengths = np.linalg.norm(within, axis=1)
        varying = lengths > 1e-12 * np.linalg.norm(terms, axis=1)
        _, sizes, basis = np.linalg.svd(within[varying] / lengths[varying, None], False)
        self.basis, self._group = basis[sizes > 1e-7], group

    def unexplained(self, rows: np.ndarray) -> np.ndarray:
        """What least squares leaves of each row."""
        return centred(rows - rows @ self.basis.T @ self.basis, self._group)


class NullModel(Span):
    """The Cox model of the clinical terms, which have no gaps.

    Attributes:
        residuals: Martingale residuals: a row for the real outcome, then any simulated.
    """

    def __init__(self, terms: np.ndarray, outcome: Outcome) -> None:
        super().__init__(terms, outcome.stratum)
        self._outcome, self.residuals = outcome, np.empty((0, len(outcome)))
        self.simulate(0, np.random.default_rng(0))

    def simulate(self, count: int, rng: np.random.Generator) -> None:
        """Add simulated outcomes until there are ``count``."""
        x = self.basis * np.sqrt(len(self._outcome))  # so the ridge treats every curve alike
        earlier = self.residuals[1:]
        found = null_residuals(x, self._outcome, _RIDGE, count - len(earlier), rng)
        self.residuals = np.vstack([found[:1], earlier, found[1:]]) if len(earlier) else found

    def own_parts(self, markers: np.ndarray) -> np.ndarray:
        """What the clinical terms leave of each marker; zero in a gap."""
        known = ~np.isnan(markers)
        gappy = ~known.all(axis=1)
        markers = np.where(known, markers, 0.0)
        # Gaps may depend on the outcome. They then lend a marker no effect, provided that it is
        # regressed on the clinical terms among the patients who have it. Repeated sweeps do that.
        part, measured = markers[gappy], known[gappy]
        for _ in range(_MOST_SWEEPS):
            before, part = part, self.unexplained(part) * measured
            if np.square(part - before).sum() <= 1e-7 * np.square(part).sum():
                break
        markers[gappy], markers[~gappy] = part, self.unexplained(markers[~gappy])
        return markers

    def squared_scores(self, markers: np.ndarray) -> np.ndarray:
        """Markers by outcomes; zero for a marker that the clinical model accounts for."""
        squares = np.square(self.own_parts(markers) @ self.residuals.T)
        gappy = np.isnan(markers).any(axis=1)
        if gappy.any():
            # Gaps also change the score's variance, as when every patient with an event is
            # measured, but few of the rest.
            measured, spread = ~np.isnan(markers[gappy]), np.square(self.residuals)
            share = measured @ spread.T / measured.sum(axis=1, keepdims=True).clip(1)
            squares[gappy] *= spread.mean(axis=1) / np.maximum(share, 1e-12)
        return squares * (squares.mean(axis=1, keepdims=True) > 1e-12)


def relative_to_mean(squares: np.ndarray) -> np.ndarray:
    """Each marker's squared scores as multiples of their mean over the outcomes."""
    return squares / np.maximum(squares.mean(axis=1, keepdims=True), 1e-300)


def as_extreme(values: np.ndarray) -> np.ndarray:
    """How many of the values are at least as large as each, to within rounding."""
    return len(values) - np.searchsorted(np.sort(values), values * (1 - 1e-7))
