"""Test, in new patients, whether part of a frozen model adds to the rest."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from survmark.cohort.cohort import Cohort
from survmark.cohort.design import Design
from survmark.cox.engine import FITTED, newton
from survmark.cox.risk_sets import risk_sets
from survmark.imputation.normal_model import fit_normal
from survmark.metrics.estimate import Estimate
from survmark.model.clinical import clinical_design
from survmark.validation.confounders import confounders
from survmark.validation.null_model import FEWEST_EVENTS


class FrozenScoreTest(NamedTuple):
    """What a frozen score adds to a refitted model.

    Attributes:
        slope: The score's coefficient: 1 if it is as strong as training said, 0 if it is useless.
        p: The one-sided p-value of the likelihood ratio test that the slope is above zero.
        patients: Those tested: all who have every clinical variable.
    """

    slope: Estimate
    p: float
    patients: int


def frozen_score_test(
    validation: Cohort, coef: pd.Series, added: Collection[str]
) -> FrozenScoreTest:
    """Test the score that ``coef`` gives the ``added`` markers, with the rest refitted.

    However the score was chosen and fitted, it is one fixed variable to these patients, so the
    test has one degree of freedom. It must improve on the clinical model of ``added_value``, a
    curve for each measurement and any ``confounders``, in the patients who have every clinical
    variable. A straight line or a filled gap would leave a marker something to mend, and so to
    take credit for.

    Args:
        validation: Patients who played no part in ``coef``, on the scale that it was fitted on.
            Markers' gaps are filled by conditional means, without the outcome.
        coef: Log hazard ratios for the cohort's design columns.
        added: The markers under test. Any others enter as one frozen score.
    """
    design, clinical = filled_design(validation), len(validation.clinical)
    terms = coef[list(design.columns)].to_numpy()[:, None] * design.x
    tested = np.array([validation.variables[i] in added for i in design.variable], dtype=bool)
    scores = [terms[~tested & (design.variable >= clinical)].sum(axis=0), terms[tested].sum(axis=0)]
    complete = ~np.isnan(validation.values[:clinical]).any(axis=0)
    validation, slope = validation.take(complete), Estimate(np.nan, np.nan, np.nan, np.nan)
    if validation.event.sum() < FEWEST_EVENTS:
        return FrozenScoreTest(slope, np.nan, len(validation))
    curves, (rest, score) = clinical_design(validation), np.array(scores)[:, complete]
    base = np.vstack([curves.x, *confounders(validation, score[None]).values()])
    x = np.array([*base, rest, _own_part(score, curves, base)])
    risk, zeros = risk_sets(validation.outcome), np.zeros(len(x))
    without = newton(x, risk, np.arange(len(x) - 1), zeros[1:], zeros[1:])
    fit = newton(x, risk, np.arange(len(x)), zeros, zeros)
    if fit.status[-1] == FITTED:
        slope = Estimate.normal(fit.coef[-1], np.sqrt(fit.covariance[-1, -1]))
    signed_root = np.sign(fit.coef[-1]) * np.sqrt(2 * max(fit.loglik - without.loglik, 0))
    return FrozenScoreTest(slope, float(ndtr(-signed_root)), len(validation))


def _own_part(score: np.ndarray, curves: Design, base: np.ndarray) -> np.ndarray:
    """The score less what the clinical variables say of it.

    A spline's tails are straight, so a score that bends there with a variable could still mend
    the model. Taking out squares and cubes too prevents that, and costs the model no terms.
    """
    leading = curves.x[np.unique(curves.variable, return_index=True)[1]]
    basis = np.vstack([np.ones(len(score)), base, leading**2, leading**3]).T
    rest = score - basis @ np.linalg.lstsq(basis, score, rcond=None)[0]
    return rest * (rest.std() > 1e-9 * np.abs(score).max())  # mere rounding is no score


def filled_design(cohort: Cohort) -> Design:
    """The design, each gap replaced by its mean given that patient's other variables."""
    design = cohort.design()
    if not np.isnan(design.x).any():
        return design
    return Design(fit_normal(cohort).fill(design.x), design.columns, design.variable)
