"""The sign average: a small panel whose markers count equally, for or against."""

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from survmark.cohort.cohort import Cohort
from survmark.cox.inputs import checked_risk_sets
from survmark.resampling.folds import balanced_folds
from survmark.resampling.loops import require_positive
from survmark.resampling.seeds import generator
from survmark.selection.panel import finite_fit, ranked_markers
from survmark.selection.penalised import standardised


def sign_average_coef(
    cohort: Cohort, seed: int = 0, *, size: int = 10, folds: int = 5
) -> pd.Series:
    """Coefficients of the clinical variables and one score: the signed mean of the top markers.

    The ``size`` markers with the smallest univariate p are standardised, turned so that higher
    means riskier, and averaged. A score looks too good on the patients who chose it, and would
    crowd out the clinical variables. So its weight is fitted to scores that each patient gets
    from a panel chosen without them (pre-validation; Tibshirani and Efron 2002). The weight is
    the mean of that estimate's positive part, as the markers' direction is already decided.

    Args:
        cohort: Training patients with no gaps. A marker with three or
            more categories has no direction, and is passed over.
        seed: Fixes the folds.
        size: Markers in the panel; all of them, if there are fewer.
        folds: Folds of the training patients for the pre-validation.
    """
    require_positive(size=size)
    risk = checked_risk_sets(cohort, "efron")
    fold = balanced_folds(cohort.event, cohort.stratum, folds, generator(seed, "sign average"))
    honest = np.zeros(len(cohort))
    for k in range(folds):
        if cohort.event[fold != k].any():
            _, score = _panel(cohort, cohort.take(fold != k), size)
            honest[fold == k] = score[fold == k]

    clinical = cohort.select(markers=()).design()
    x = np.vstack([clinical.x, honest])
    fit = finite_fit(x, risk, np.arange(len(x)))
    coef, variance = fit.coef, fit.covariance[-1, -1]
    if variance > 0:
        se = np.sqrt(variance)
        z = coef[-1] / se
        lift = se * np.exp(-0.5 * z**2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
        coef = coef + fit.covariance[-1] * lift / variance
    weights, _ = _panel(cohort, cohort, size)
    terms = pd.Series(
        [*coef[:-1], *weights * coef[-1]], [*clinical.columns, *weights.index], dtype=float
    )
    return terms


def _panel(cohort: Cohort, chooser: Cohort, size: int) -> tuple[pd.Series, np.ndarray]:
    """The weights of the panel that ``chooser`` picks, and the whole cohort's scores under them."""
    signs = np.sign(ranked_markers(chooser)["coef"].dropna().head(size))
    if signs.empty:
        return signs, np.zeros(len(cohort))
    data = standardised(cohort.select(markers=signs.index.tolist(), clinical=()))
    weights = signs.to_numpy() / len(signs)
    return data.in_original_units(weights), weights @ data.x
