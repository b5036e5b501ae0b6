"""Test, in new patients, whether part of a frozen model adds to the rest."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from survmark.cohort.cohort import Cohort
from survmark.cohort.design import Design
from survmark.cox.engine import FITTED, newton
from survmark.cox.risk_sets import risk_sets
from survmark.imputation.normal_model import fit_normal
from survmark.metrics.estimate import Estimate


@dataclass(frozen=True)
class FrozenScoreTest:
    """What a frozen score adds to a refitted model.

    Attributes:
        slope: The score's coefficient: 1 if it is as strong as training said, 0 if it is useless.
        p: The one-sided p-value of the likelihood ratio test that the slope is above zero.
    """

    slope: Estimate
    p: float


def frozen_score_test(
    validation: Cohort, coef: pd.Series, added: Collection[str]
) -> FrozenScoreTest:
    """Test the score that ``coef`` gives the ``added`` variables, with the others refitted.

    However the score was chosen and fitted, it is one fixed variable to these patients, so the
    test has one degree of freedom. Refitting the other terms denies the score any credit for
    mending their coefficients.

    Args:
        validation: Patients who played no part in ``coef``, on the scale that it was fitted on.
            Gaps are filled by conditional means from these patients alone, without the outcome.
        coef: Log hazard ratios for the cohort's design columns.
        added: The variables under test.
    """
    design = filled_design(validation)
    tested = np.array([validation.variables[i] in added for i in design.variable], dtype=bool)
    score = coef[list(design.columns)].to_numpy()[tested] @ design.x[tested]
    x = np.vstack([design.x[~tested], score])
    risk, zeros = risk_sets(validation.outcome), np.zeros(len(x))
    without = newton(x, risk, np.arange(len(x) - 1), zeros[1:], zeros[1:])
    fit = newton(x, risk, np.arange(len(x)), zeros, zeros)
    slope = Estimate(np.nan, np.nan, np.nan, np.nan)
    if fit.status[-1] == FITTED:
        slope = Estimate.normal(fit.coef[-1], np.sqrt(fit.covariance[-1, -1]))
    signed_root = np.sign(fit.coef[-1]) * np.sqrt(2 * max(fit.loglik - without.loglik, 0))
    return FrozenScoreTest(slope, float(ndtr(-signed_root)))


def filled_design(cohort: Cohort) -> Design:
    """The design, each gap replaced by its mean given that patient's other variables."""
    design = cohort.design()
    if not np.isnan(design.x).any():
        return design
    return Design(fit_normal(cohort).fill(design.x), design.columns, design.variable)
