"""A Cox model of a cohort with gaps: impute, fit each copy, and pool."""

from dataclasses import replace

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cox.inference import per_sd
from survmark.imputation.collinear import require_independent, require_varying
from survmark.imputation.multiple import FORMS, Imputations, impute, require_enough_events
from survmark.imputation.normal_model import NormalModel, fit_normal
from survmark.imputation.pooling import require_poolable, rubin
from survmark.model.cox import fit_cox
from survmark.model.finish import FittedModel
from survmark.model.step import Step, prepared
from survmark.model.steps import ConditionalFill, splines_for
from survmark.resampling.loops import require_positive


class PooledCox(FittedModel):
    """A model whose Cox estimates are pooled over imputations by Rubin's rules.

    It fills a new patient's gaps from her other values alone.

    Attributes:
        se: Standard errors, which include the uncertainty about the gaps.
        df: Degrees of freedom of each coefficient's t distribution.
        missing_information: The fraction of the information on each that the gaps cost.
        imputations: The completed cohorts, with their diagnostics.
        estimates: Each imputation's coefficients.
        normal: The model that fills new patients' gaps.
    """

    def __init__(self, imputations: Imputations, normal: NormalModel, ties: str) -> None:
        cohort, count, names = imputations.cohort, len(imputations), normal.mean.index
        copies = imputations if np.isnan(cohort.values).any() else [cohort]
        fits = [(f._coef, f._covariance) for f in (fit_cox(each, ties=ties) for each in copies)]
        coefs, within = (np.array(part * (count // len(fits))) for part in zip(*fits, strict=True))
        between = np.atleast_2d(np.cov(coefs, rowvar=False))
        pooled = rubin(coefs, within.diagonal(axis1=1, axis2=2), cohort.event.sum() - len(names))
        self.cohort, self.ties, self.imputations, self.normal = cohort, ties, imputations, normal
        self.estimates = pd.DataFrame(coefs, columns=names).rename_axis("imputation")
        self._columns, self._coef = tuple(names), pooled["estimate"].to_numpy()
        self._covariance = within.mean(axis=0) + (1 + 1 / count) * between
        self._pooled = pooled = pooled.set_axis(names)
        self.se, self.df = pooled["se"].copy(), pooled["df"].copy()
        self.missing_information = pooled["missing_information"].copy()

    def table(self) -> pd.DataFrame:
        """Hazard ratios with 95% intervals, tests, missing information, and ratios ``per_sd``."""
        pooled = self._pooled
        with np.errstate(over="ignore"):
            ratios = np.exp(pooled[["estimate", "low", "high"]])
        ratios = ratios.rename(columns={"estimate": "hazard_ratio"})
        parts = [self.coef, self.se, ratios, pooled[["p", "missing_information"]]]
        return pd.concat(parts, axis=1).assign(**per_sd(self.coef, self.cohort.design().x))

    def _later_steps(self) -> list[Step]:
        return [ConditionalFill.learn(self.cohort, self.normal)]

    def _heading(self) -> str:
        count, form = len(self.imputations), FORMS[self.imputations.form]
        return f"{super()._heading()}, pooled over {count} imputations ({form})"


def pooled_cox(
    cohort: Cohort,
    *,
    imputations: int = 20,
    form: str = "cox",
    steps: int | None = None,
    ties: str = "efron",
    seed: int = 0,
) -> PooledCox:
    """Fit a Cox model on all of a cohort's variables, with multiple imputation of the gaps.

    Args:
        cohort: Patients whose gaps are missing at random.
        imputations: Aim for at least 100 times the largest fraction of missing information.
        form: How to impute: see `survmark.imputation.multiple.impute`.
        steps: Steps of the chain between imputations. Raise it if the traces wander.
        ties: ``"efron"`` or ``"breslow"``.
        seed: Fixes the draws.

    Raises:
        ValueError: A column is empty, constant or collinear, or the events are too few.

    >>> from survmark import load_cohort, pooled_cox
    >>> cohort = load_cohort("parisi-public")
    >>> len(pooled_cox(cohort, imputations=5).cohort) > len(cohort.complete_cases())
    True
    """
    require_positive(imputations=imputations)
    require_poolable(imputations)
    # The spline terms come first, so that the imputations know of the curve.
    cohort = prepared(cohort.observed_levels(), splines_for(cohort))
    normal = _checked_normal(cohort)
    completed = impute(
        cohort, form=form, imputations=imputations, steps=steps, ties=ties, seed=seed
    )
    return PooledCox(completed, normal, ties)


def pool_fits(imputations: Imputations, *, ties: str = "efron") -> PooledCox:
    """Fit and pool the Cox model of all the variables, on imputations already made."""
    require_poolable(len(imputations))
    splines = splines_for(imputations.cohort)
    cohort = prepared(imputations.cohort.observed_levels(), splines)
    if cohort is not imputations.cohort:
        values = np.array([prepared(c.observed_levels(), splines).values for c in imputations])
        imputations = replace(imputations, cohort=cohort, values=values)
    return PooledCox(imputations, _checked_normal(cohort), ties)


def _checked_normal(cohort: Cohort) -> NormalModel:
    design = cohort.design()
    require_enough_events(cohort, len(design.columns))
    normal = fit_normal(cohort)
    if np.isnan(design.x).any():
        require_varying(design, cohort.stratum)
        require_independent(design, normal.covariance.to_numpy())
    return normal
