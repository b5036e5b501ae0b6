"""What ridge and the lasso share: standardised columns, and a cross-validated penalty."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cox.engine import FITTED, newton
from survmark.cox.inputs import checked_risk_sets
from survmark.cox.likelihood import expected_events, partial_loglik
from survmark.cox.risk_sets import RiskSets, subset
from survmark.resampling.folds import balanced_folds
from survmark.resampling.seeds import generator

_GIVE_UP = 5.0  # the path stops once its cross-validated log-likelihood is this far past its peak
_BLOCK = 256  # columns standardised at a time, which keeps them in the cache


@dataclass(frozen=True)
class Standardised:
    """A design centred within strata and scaled to unit variance, clinical columns first."""

    x: np.ndarray
    clinical: int
    columns: tuple[str, ...]
    scale: np.ndarray
    risk: RiskSets

    def in_original_units(self, coef: np.ndarray) -> pd.Series:
        """Coefficients for one unit of each column."""
        return pd.Series(coef / self.scale, list(self.columns), name="coef")


@dataclass(frozen=True)
class Sample:
    """The patients of one fit: all of them, or a fold's training part."""

    risk: RiskSets
    event: np.ndarray  # zero for a patient who is left out
    share: float  # of all the patients; the penalty shrinks with it
    guard: np.ndarray  # a unit ridge on each clinical column that has no finite fit of its own


#: Takes samples, a penalty, starting coefficients (a row a sample) and whether to converge fully.
#: Returns the coefficients and the linear predictors.
Solver = Callable[[Sequence[Sample], float, np.ndarray, bool], tuple[np.ndarray, np.ndarray]]


def standardised(cohort: Cohort) -> Standardised:
    """Standardise a cohort's design. A column that is constant within strata becomes zero."""
    risk, design = checked_risk_sets(cohort, "efron"), cohort.design()
    _, stratum, count = np.unique(cohort.stratum, return_inverse=True, return_counts=True)
    by_stratum, starts = np.argsort(stratum, kind="stable"), np.cumsum(count) - count
    x, scale = np.empty_like(design.x), np.empty(len(design.x))
    for first in range(0, len(x), _BLOCK):
        rows = slice(first, first + _BLOCK)
        means = np.add.reduceat(design.x[rows].take(by_stratum, axis=1), starts, axis=1) / count
        np.subtract(design.x[rows], means.take(stratum, axis=1), out=x[rows])
        sd = np.sqrt(np.einsum("ij,ij->i", x[rows], x[rows]) / len(cohort))
        scale[rows] = np.where(sd > 1e-12 * np.abs(means).max(axis=1), sd, np.inf)
        x[rows] *= 1 / scale[rows, None]
    clinical = int(np.count_nonzero(design.variable < len(cohort.clinical)))
    return Standardised(x, clinical, design.columns, scale, risk)


def sample_of(cohort: Cohort, data: Standardised, keep: np.ndarray | None = None) -> Sample:
    """The patients marked in ``keep``; by default, all."""
    keep = np.ones(len(cohort), bool) if keep is None else keep
    risk, zeros = subset(data.risk, keep), np.zeros(data.clinical)
    alone = newton(data.x, risk, np.arange(data.clinical), zeros, zeros)
    return Sample(risk, cohort.event * keep, keep.mean(), (alone.status != FITTED).astype(float))


def residuals(samples: Sequence[Sample], predictors: np.ndarray) -> np.ndarray:
    """Each sample's martingale residuals. Times a column, they give its score."""
    pairs = zip(samples, predictors, strict=True)
    return np.array([sample.event - expected_events(eta, sample.risk) for sample, eta in pairs])


def tuned_coef(
    solve: Solver,
    penalties: Sequence[float] | np.ndarray,
    cohort: Cohort,
    data: Standardised,
    folds: int,
    seed: int,
) -> np.ndarray:
    """Standardised coefficients under whichever of the falling ``penalties`` predicts best.

    A fold scores the partial log-likelihood of all patients less that of its training part
    (Verweij and van Houwelingen's rule), which, unlike the held-out part's own, needs no
    more than one event in a fold.
    """
    chosen, start = penalties[0], np.zeros((1, len(data.x)))
    if len(penalties) > 1:
        fold = balanced_folds(cohort.event, cohort.stratum, folds, generator(seed, "penalty"))
        samples = [sample_of(cohort, data, fold != k) for k in range(folds)]
        coef, best = np.zeros((folds, len(data.x))), -np.inf
        for penalty in penalties:
            coef, predictors = solve(samples, penalty, coef, False)
            score = sum(
                partial_loglik(eta, data.risk) - partial_loglik(eta, sample.risk)
                for eta, sample in zip(predictors, samples, strict=True)
            )
            if score > best:
                best, chosen, start = score, penalty, coef.mean(axis=0, keepdims=True)
            elif score < best - _GIVE_UP:
                break
    return solve([sample_of(cohort, data)], chosen, start, True)[0][0]


def checked_penalty(penalty: float) -> list[float]:
    """A path of one penalty, if it is valid."""
    if not 0 < penalty < np.inf:
        raise ValueError(f"penalty must be above zero, or None to tune it, not {penalty!r}.")
    return [penalty]
