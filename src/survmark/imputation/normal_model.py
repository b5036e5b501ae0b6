"""A cohort's fitted normal model, which fills new patients' gaps without their outcome."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survmark.cohort.cohort import Cohort
from survmark.cohort.design import LevelsLike, expand
from survmark.imputation.conditional import conditional_means
from survmark.imputation.gaps import require_observed
from survmark.imputation.normal import em

MAX_NORMAL_COLUMNS = 500
_TOLERANCE = 1e-6
_ITERATIONS = 1000
_WORK = 2e10  # bounds patients x columns^2 x iterations, where EM crawls on a large table


@dataclass(frozen=True)
class NormalModel:
    """The ``mean`` and ``covariance`` of a cohort's design columns."""

    mean: pd.Series
    covariance: pd.DataFrame

    def fill(self, x: np.ndarray) -> np.ndarray:
        """Fill the gaps in a design matrix (columns by patients) with their conditional means."""
        return conditional_means(x, self.mean, self.covariance)


def fit_normal(cohort: Cohort, *, ridge: float | None = None) -> NormalModel:
    """Estimate the mean and covariance of the variables by EM. The outcome plays no part.

    Args:
        cohort: Patients, with or without gaps. At most 500 design columns.
        ridge: See `prior_patients`. Zero gives the maximum-likelihood estimate.
    """
    require_observed(cohort)
    design = cohort.design()
    names = list(design.columns)
    if len(names) > MAX_NORMAL_COLUMNS:
        raise ValueError(
            f"A normal model takes at most {MAX_NORMAL_COLUMNS} columns, and this cohort has "
            f"{len(names):,}. Choose markers first, or fill the gaps with medians."
        )
    iterations = int(np.clip(_WORK / max(design.x.size * len(names), 1), 50, _ITERATIONS))
    mean, covariance, _ = em(design.x, prior_patients(ridge, len(names)), _TOLERANCE, iterations)
    return NormalModel(pd.Series(mean, names), pd.DataFrame(covariance, names, names))


def conditional_values(
    values: np.ndarray,
    variables: Sequence[str],
    levels: LevelsLike,
    mean: ArrayLike,
    covariance: ArrayLike,
) -> np.ndarray:
    """Fill a copy of ``values`` with conditional means, and categories with the likeliest level.

    ``mean`` and ``covariance`` cover the design columns. No patient affects another's result.
    """
    design = expand(values, variables, levels)
    means = conditional_means(design.x, mean, covariance)
    filled = means[np.searchsorted(design.variable, np.arange(len(values)))]
    for row in [row for row, name in enumerate(variables) if name in levels]:
        filled[row], gap = values[row], np.isnan(values[row])
        if gap.any():
            filled[row, gap] = likeliest_level(means[design.variable == row][:, gap])
    return filled


def likeliest_level(indicators: np.ndarray) -> np.ndarray:
    """Each patient's level, from the expected indicators of all levels but the first."""
    return np.argmax(np.vstack([1 - sum(indicators), indicators]), axis=0)


def prior_patients(ridge: float | None, columns: int) -> float:
    """The ridge prior's weight: so many imaginary patients, in whom nothing is correlated.

    Without it, a model of many columns fits the observed values too well and its sampler
    collapses. That excess grows with the columns, so the default (None) is a quarter of them.
    """
    if ridge is None:
        return columns / 4
    if not 0 <= ridge < np.inf:
        raise ValueError(f"ridge must be a number, 0 or more, not {ridge!r}.")
    return float(ridge)
