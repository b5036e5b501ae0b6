"""Fit any of a cohort's variables on each of its outcome-free imputations."""

from collections.abc import Collection

import numpy as np

from survmark.cohort.cohort import Cohort
from survmark.cohort.design import expand
from survmark.cox.engine import Fit, newton
from survmark.cox.inference import harrell_r2
from survmark.cox.likelihood import partial_loglik
from survmark.cox.risk_sets import risk_sets
from survmark.imputation.multiple import impute


class ImputedFits:
    """A cohort's completed copies, or the cohort itself if it has no gaps.

    The imputations never see the outcome. If they did, a marker's likelihood would grow with its
    number of gaps.
    """

    def __init__(self, cohort: Cohort, imputations: int, seed: int) -> None:
        values = cohort.values[None]
        if np.isnan(values).any():
            values = impute(cohort, form="no-outcome", imputations=imputations, seed=seed).values
        self._names = [cohort.variables[i] for i in cohort.design().variable]
        self._sets = [expand(copy, cohort.variables, cohort.levels).x for copy in values]
        self._risk = risk_sets(cohort.outcome)
        self._patients = len(cohort)

    def columns(self, variables: Collection[str]) -> np.ndarray:
        """The design columns of these variables."""
        return np.flatnonzero([name in variables for name in self._names])

    def fit(self, variables: Collection[str]) -> list[Fit]:
        """A Cox fit of these variables on each copy."""
        columns = self.columns(variables)
        fits, start, zeros = [], np.zeros(len(columns)), np.zeros(len(columns))
        for x in self._sets:
            fits.append(fit := newton(x, self._risk, columns, start, zeros))
            start = zeros if fit.status.any() else fit.coef  # the next differs only in its gaps
        return fits

    def loglik(self, variables: Collection[str]) -> np.ndarray:
        """The maximised partial log-likelihood on each copy."""
        return np.array([fit.loglik for fit in self.fit(variables)])

    def frozen_loglik(self, variables: Collection[str], fits: list[Fit]) -> np.ndarray:
        """The log-likelihood of each copy under the coefficients of another cohort's ``fits``."""
        columns, sets = self.columns(variables), self._sets
        scores = (
            fits[k % len(fits)].coef @ sets[k % len(sets)][columns]
            for k in range(max(len(fits), len(sets)))
        )
        return np.array([partial_loglik(score, self._risk) for score in scores])

    def r2(self, loglik: np.ndarray) -> np.ndarray:
        """Harrell's R2 of these log-likelihoods."""
        null = partial_loglik(np.zeros(self._patients), self._risk)
        return harrell_r2(loglik, null, self._patients)
