"""Tests, intervals and explained variation that follow from a fit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc, ndtr, ndtri

from survmark.cox.engine import FITTED, Fit


@dataclass(frozen=True)
class ChiSquareTest:
    """A chi-square statistic and its degrees of freedom."""

    statistic: float
    df: int

    @property
    def p(self) -> float:
        return float(chdtrc(self.df, max(self.statistic, 0.0))) if self.df else 1.0

    def __repr__(self) -> str:
        return f"chi-square {self.statistic:.2f} on {self.df} df, p = {self.p:.3g}"


def two_sided_p(z: ArrayLike) -> np.ndarray:
    """The chance that a standard normal value lies further from zero than ``z``."""
    return 2 * ndtr(-np.abs(z))


def written_p(p: float) -> str:
    """A p-value for a sentence."""
    if not 0.001 <= p <= 0.99:
        return "p < 0.001" if p < 0.001 else "p > 0.99" if p > 0.99 else "no p value"
    return f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def hazard_ratios(coef: pd.Series, se: pd.Series, level: float = 0.95) -> pd.DataFrame:
    """Coefficients with their hazard ratios, Wald intervals (``low``, ``high``) and p-values."""
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level}.")
    half_width = ndtri(0.5 + level / 2) * se
    with np.errstate(over="ignore"):
        ratio, low, high = np.exp(coef), np.exp(coef - half_width), np.exp(coef + half_width)
    columns = {"coef": coef, "se": se, "hazard_ratio": ratio, "low": low, "high": high}
    return pd.DataFrame({**columns, "z": coef / se, "p": two_sided_p(coef / se)})


def per_sd(coef: pd.Series, x: np.ndarray) -> dict[str, np.ndarray]:
    """Each column's ``sd``, and its hazard ratio ``per_sd``, which no small unit can hide."""
    sd = np.sqrt(np.nanvar(x, axis=1, ddof=1))
    with np.errstate(over="ignore"):
        return {"sd": sd, "per_sd": np.exp(coef.to_numpy() * sd)}


def harrell_r2(loglik: ArrayLike, null_loglik: float, patients: int) -> np.ndarray:
    """Harrell's R2: the likelihood ratio per patient, scaled so that a perfect fit gives 1."""
    gain = np.asarray(loglik) - null_loglik
    return np.expm1(-2 * gain / patients) / np.expm1(2 * null_loglik / patients)


def wald_test(fit: Fit) -> ChiSquareTest:
    """The test that every coefficient that could be fitted is zero."""
    fitted = fit.status == FITTED
    covariance = fit.covariance[np.ix_(fitted, fitted)]
    se = np.sqrt(covariance.diagonal())
    z = fit.coef[fitted] / se
    return ChiSquareTest(float(z @ np.linalg.solve(covariance / np.outer(se, se), z)), len(z))
