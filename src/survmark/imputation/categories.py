"""Draw the gaps of a category or a two-valued column as levels, never as rounded numbers."""

from dataclasses import dataclass

import numpy as np

from survmark.imputation.compatible import CoxState


@dataclass
class Category:
    """One discrete variable with gaps, inside a normal model."""

    variable: int
    rows: np.ndarray  # its indicators' rows in the model
    values: np.ndarray  # each level as the cohort stores it
    codes: np.ndarray  # levels by rows: each level's standardised indicators
    counts: np.ndarray  # patients seen with each level
    patients: np.ndarray  # those with a gap
    drawn: np.ndarray  # their present levels

    def draw(
        self,
        z: np.ndarray,
        mean: np.ndarray,
        precision: np.ndarray,
        outcome: CoxState | None,
        rng: np.random.Generator,
    ) -> None:
        """Redraw the gaps in ``z`` by linear discriminant analysis.

        The normal model supplies only the density of the other columns given the level, which
        is its joint density over that of the indicators. A Dirichlet draw gives the levels'
        own shares (the general location model; Schafer 1997, chapter 9).
        """
        rows, patients = self.rows, self.patients
        shares = rng.standard_gamma(
            self.counts + np.bincount(self.drawn, minlength=len(self.codes))
        )
        levels = self.codes - mean[rows]
        others = z[:, patients] - mean[:, None]
        others[rows] = 0.0
        marginal = np.linalg.inv(np.linalg.solve(precision, np.eye(len(mean))[:, rows])[rows])
        curvature = precision[rows][:, rows] - marginal
        prior = np.log(shares) - 0.5 * (levels @ curvature * levels).sum(axis=1)
        weight = prior[:, None] - levels @ (precision[rows] @ others)
        if outcome is not None:
            coef = outcome.coef[rows]
            change = (self.codes @ coef)[:, None] - coef @ z[np.ix_(rows, patients)]
            expected = outcome.expected[patients] * np.exp(np.minimum(change, 600.0))
            weight += outcome.event[patients] * change - expected
        self.drawn = np.argmax(weight + rng.gumbel(size=weight.shape), axis=0)
        z[np.ix_(rows, patients)] = self.codes[self.drawn].T
        if outcome is not None:
            outcome.expected[patients] = expected[self.drawn, np.arange(len(patients))]
