"""Fit a Cox model to a cohort."""

from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survmark.cohort.cohort import Cohort
from survmark.cohort.design import Design
from survmark.cohort.names import listing
from survmark.cox.baseline import baseline_hazard
from survmark.cox.engine import ALIASED, FITTED, UNBOUNDED, Fit, newton
from survmark.cox.inference import ChiSquareTest, harrell_r2, hazard_ratios, per_sd, wald_test
from survmark.cox.inputs import checked_design
from survmark.cox.likelihood import expected_events, partial_loglik
from survmark.cox.residuals import deviance_residuals
from survmark.cox.risk_sets import RiskSets
from survmark.cox.trends import trend_tests
from survmark.model.arithmetic import weighted_sum
from survmark.model.finish import FittedModel
from survmark.model.step import prepared
from survmark.model.steps import splines_for


class CoxModel(FittedModel):
    """A :class:`~survmark.model.model.Model` with its tests, intervals and residuals.

    Attributes:
        cohort: The patients that it was fitted to.
        ties: Its rule for tied times.

    >>> fit = fit_cox(load_cohort("gbsg"))
    >>> isinstance(fit, CoxModel), len(fit.residuals("deviance"))
    (True, 686)
    """

    _design: Design
    _risk: RiskSets
    _fit: Fit

    def __init__(self, cohort: Cohort, ties: str, design: Design, risk: RiskSets, fit: Fit) -> None:
        vars(self).update(cohort=cohort, ties=ties, _design=design, _risk=risk, _fit=fit)
        vars(self).update(_columns=design.columns, _coef=fit.coef, _covariance=fit.covariance)

    @cached_property
    def se(self) -> pd.Series:
        """Standard errors; NaN for a column that is aliased or unbounded."""
        variance = np.where(self._fit.status == FITTED, self._fit.covariance.diagonal(), np.nan)
        return pd.Series(np.sqrt(variance), self.coef.index, name="se")

    @property
    def loglik(self) -> float:
        """The partial log-likelihood, without any penalty."""
        return self._fit.loglik

    @cached_property
    def null_loglik(self) -> float:
        """The partial log-likelihood with every coefficient zero."""
        return partial_loglik(np.zeros(len(self.cohort)), self._risk)

    @property
    def r2(self) -> float:
        """Harrell's R2."""
        return float(harrell_r2(self.loglik, self.null_loglik, len(self.cohort)))

    @property
    def likelihood_ratio_test(self) -> ChiSquareTest:
        """The test that every coefficient is zero. Not valid after selection or with a penalty."""
        df = int(np.count_nonzero(self._fit.status != ALIASED))
        return ChiSquareTest(2 * (self.loglik - self.null_loglik), df)

    @property
    def wald_test(self) -> ChiSquareTest:
        """The same hypothesis, judged from the coefficients and their covariance."""
        return wald_test(self._fit)

    @property
    def aliased(self) -> tuple[str, ...]:
        """Columns that sat out because they are constant or copy others (``strict=False``)."""
        return self._with_status(ALIASED)

    @property
    def unbounded(self) -> tuple[str, ...]:
        """Columns whose coefficient has no finite best value (``strict=False``)."""
        return self._with_status(UNBOUNDED)

    @cached_property
    def centre(self) -> pd.Series:
        """The training means: a patient with these values scores zero."""
        return pd.Series(self._design.x.mean(axis=1), self.coef.index, name="centre")

    @cached_property
    def baseline(self) -> dict[str, pd.Series]:
        """Each stratum's cumulative hazard, by time, for a patient who scores zero."""
        return baseline_hazard(self.cohort, self._scores(), self.ties)

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """Coefficients, hazard ratios with intervals, Wald tests, and the ratios ``per_sd``."""
        return hazard_ratios(self.coef, self.se, level).assign(**per_sd(self.coef, self._design.x))

    def residuals(self, kind: Literal["martingale", "deviance"] = "martingale") -> pd.Series:
        """A residual for each training patient: positive if the event came sooner than expected."""
        if kind not in ("martingale", "deviance"):
            raise ValueError(f"kind must be 'martingale' or 'deviance', not {kind!r}.")
        event, expected = (self.cohort.event, expected_events(self._scores(), self._risk))
        values = event - expected if kind == "martingale" else deviance_residuals(event, expected)
        return pd.Series(values, name=kind)

    def _heading(self) -> str:
        return f"{super()._heading()}; log-likelihood {self.loglik:.2f}"

    def _with_status(self, status: int) -> tuple[str, ...]:
        return tuple(self._columns[j] for j in np.flatnonzero(self._fit.status == status))

    def _scores(self) -> np.ndarray:
        return weighted_sum(self._design.x, self._fit.coef, self.centre)


def fit_cox(
    cohort: Cohort, *, ties: str = "efron", ridge: ArrayLike = 0.0, strict: bool = True
) -> CoxModel:
    """Fit a Cox model on all of a cohort's variables, stratified by its strata.

    Args:
        cohort: Patients with no gaps. A variable whose ``transform`` is ``spline`` gains terms.
        ties: ``"efron"`` or ``"breslow"``.
        ridge: Subtracts ``ridge / 2`` times the squared coefficient of each column, scaled to
            unit variance, as R's ``ridge(theta=)`` does. One number, or one for each column.
        strict: If false, as inside a resampling loop, a column that cannot be estimated is listed
            in ``aliased`` or ``unbounded`` and raises no error.

    Raises:
        ValueError: A value is missing, there are no events, or a column is constant, a
            combination of others, or separates the events so that its coefficient is unbounded.

    >>> fit = fit_cox(load_cohort("gbsg").keep(["age", "nodes"]))
    >>> print(fit.table().loc["nodes", "hazard_ratio"].round(2))
    1.06
    """
    if strict:
        cohort = cohort.observed_levels()
    cohort = prepared(cohort, splines_for(cohort))
    design, risk = checked_design(cohort, ties)
    size = len(design.columns)
    penalty = np.asarray(ridge, dtype=float)
    if penalty.shape not in ((), (size,)) or not (np.isfinite(penalty) & (penalty >= 0)).all():
        raise ValueError(f"ridge must be one number, or {size}, each zero or more; not {ridge!r}.")
    penalty = np.zeros(size) + penalty
    if penalty.any():
        penalty *= design.x.var(axis=1, ddof=1)
    fit = newton(design.x, risk, np.arange(size), np.zeros(size), penalty)
    model = CoxModel(cohort, ties, design, risk, fit)
    if strict and fit.status.any():
        raise _not_estimable(model)
    return model


def proportional_hazards(fit: CoxModel) -> pd.DataFrame:
    """Test whether the hazard ratios of `fit_cox` change with time, as R's ``cox.zph`` does.

    Returns:
        ``chisq``, ``df`` and ``p`` for each variable, then for all together as ``GLOBAL``. A
        variable about which the events say nothing has no degrees of freedom, and NaN.

    >>> from survmark import fit_cox, load_cohort, proportional_hazards
    >>> fit = fit_cox(load_cohort("gbsg").select(["pr"], ["age"]))
    >>> list(proportional_hazards(fit).index)
    ['age', 'pr', 'GLOBAL']
    """
    if not isinstance(fit, CoxModel):
        raise ValueError("proportional_hazards takes the result of fit_cox.")
    return trend_tests(fit._design, fit.cohort.variables, fit._risk, fit._fit)


def _not_estimable(model: CoxModel) -> ValueError:
    columns, events = len(model.coef), int(model.cohort.event.sum())
    crowded = (
        f" There are {columns:,} columns for {events:,} events." if columns > events / 2 else ""
    )
    if model.aliased:
        within = " within each stratum" if model.cohort.strata else ""
        return ValueError(
            f"Column {listing(model.aliased)} is constant{within}, or a combination of the columns "
            f"before it, so it has no coefficient of its own. Leave it out.{crowded}"
        )
    return ValueError(
        f"The coefficient of {listing(model.unbounded)} is unbounded: it separates the events "
        "perfectly, so the likelihood has no maximum. Merge rare categories, leave it out, or "
        f"add a penalty (ridge=1).{crowded}"
    )
