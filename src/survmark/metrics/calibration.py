"""Calibration: whether predicted risks match the risks observed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survmark.cohort.arrays import checked_numbers
from survmark.cohort.outcome import Outcome, stratum_rows
from survmark.cox.engine import FITTED, newton
from survmark.cox.risk_sets import risk_sets
from survmark.metrics.estimate import Z95, Estimate
from survmark.metrics.horizon import Horizon
from survmark.metrics.incidence import observed_risk
from survmark.metrics.spline import spline_terms
from survmark.metrics.subdistribution import Subdistribution
from survmark.resampling.seeds import generator

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DRAWS = 2000
_POINTS = 200


@dataclass(frozen=True, repr=False, eq=False)
class CalibrationCurve:
    """Observed against predicted risk at one time.

    Attributes:
        at: The time.
        curve: The smooth curve: ``predicted``, ``observed`` and its 95% limits ``low``, ``high``.
        groups: The same columns and ``patients``, as observed within equal-sized groups.
        predicted: Each patient's predicted risk.
        ici: The integrated calibration index: the patients' mean distance from the diagonal.
        e50: The median of that distance.
        e90: Its 90th percentile.
        unit: That of ``at``, if it is known.
    """

    at: float
    curve: pd.DataFrame
    groups: pd.DataFrame
    predicted: np.ndarray
    ici: Estimate
    e50: float
    e90: float
    unit: str | None = None

    def plot(self) -> "Figure":
        """Draw the curve and the groups, above the spread of the predictions."""
        from survmark.plots.performance import calibration_plot

        return calibration_plot(self)

    def __repr__(self) -> str:
        return f"Calibration at {self.at:g}: ICI {self.ici}, E50 {self.e50:.3f}, E90 {self.e90:.3f}"


def observed_over_expected(outcome: Outcome, risk: ArrayLike, at: float) -> Estimate:
    """The observed risk by ``at`` over the mean predicted risk; above 1, predictions are low.

    The interval is formed on the log scale, by the infinitesimal jackknife.
    """
    horizon = Horizon(outcome, at)
    chance = horizon.checked_risk(risk)
    expected = float(chance.mean())
    if expected == 0:
        raise ValueError(f"Every predicted risk is zero at time {at:g}. Choose a later time.")
    observed, influence = horizon.mean(horizon.case)
    log_se = np.linalg.norm(influence / observed - (chance / expected - 1) / len(chance))
    ratio, factor = observed / expected, float(np.exp(Z95 * log_se))
    return Estimate(ratio, float(ratio * log_se), ratio / factor, ratio * factor)


def calibration_slope(outcome: Outcome, score: ArrayLike) -> Estimate:
    """The Cox coefficient of a risk score that is on the log hazard scale, with Wald's interval.

    1 is right, and less means that the scores are spread too widely, as after overfitting. It is
    NaN if the score is constant or orders the events perfectly. Competing events are censored.
    """
    x = checked_numbers(score, "score", len(outcome))[None]
    fit = newton(x, risk_sets(outcome), np.arange(1), np.zeros(1), np.zeros(1))
    if fit.status[0] != FITTED:
        return Estimate(np.nan, np.nan, np.nan, np.nan)
    return Estimate.normal(fit.coef[0], np.sqrt(fit.covariance[0, 0]))


def calibration_curve(
    outcome: Outcome, risk: ArrayLike, at: float, *, seed: int = 0
) -> CalibrationCurve:
    """Smooth the observed risk by ``at`` against ``risk``, the predicted chance of the event.

    The smoother is a Cox model on a three-knot restricted cubic spline of ``log(-log(1 - risk))``
    (Austin, Harrell and van Klaveren 2020), or on fewer terms if the data cannot support those.
    With competing events it is Fine and Gray's model (Austin et al. 2022).

    The ICI is a distance, so chance alone keeps it above zero, and a bootstrap interval would
    never hold a well-calibrated model's true value. Instead, its error is at most the mean
    distance between the fitted and the true curve; the interval adds and subtracts the 95th
    percentile of that distance, over draws of the curve that ``seed`` fixes. It errs on the wide
    side, and ``se`` is that margin over 1.96.
    """
    horizon = Horizon(outcome.unstratified(), at)
    chance = horizon.checked_risk(risk)
    smoother = _smoother(horizon, chance)
    distance = np.abs(_as_risk(smoother(chance)[0]) - chance)

    typical = np.quantile(chance, (np.arange(_POINTS) + 0.5) / _POINTS)
    centre, errors = smoother(typical)
    draws = generator(seed, "calibration").standard_normal((_DRAWS, len(errors))) @ errors
    margin = np.quantile(np.abs(_as_risk(centre + draws) - _as_risk(centre)).mean(axis=1), 0.95)

    grid = np.unique(np.linspace(chance.min(), chance.max(), _POINTS))
    centre, errors = smoother(grid)
    curve = _band(grid, centre, np.linalg.norm(errors, axis=0))
    e50, e90 = np.quantile(distance, [0.5, 0.9]).tolist()
    ici = Estimate.normal(distance.mean(), margin / Z95, (0, 1))
    groups = _grouped(horizon, chance)
    return CalibrationCurve(horizon.at, curve, groups, chance, ici, e50, e90, outcome.unit)


def _smoother(
    horizon: Horizon, chance: np.ndarray
) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """From predicted risks to the observed log cumulative hazard and its errors."""
    knots = np.quantile(_as_log_hazard(chance), [0.1, 0.5, 0.9]).tolist()

    def design(risk: np.ndarray, terms: int) -> np.ndarray:
        x = _as_log_hazard(risk)
        return np.vstack([x, spline_terms(x, knots)]) if terms == 2 else x[None][:terms]

    for terms in range(2 if np.diff(knots).min() > 1e-8 else 1, -1, -1):
        if (model := Subdistribution(horizon, design(chance, terms))).fitted:
            break
    return lambda risk: model.log_hazard(design(risk, terms))


def _grouped(horizon: Horizon, chance: np.ndarray) -> pd.DataFrame:
    count = int(np.clip(horizon.case.sum() // 25, 3, 10))
    group = np.searchsorted(np.quantile(chance, np.arange(1, count) / count), chance)
    return risks_by_group(horizon.outcome, chance, horizon.at, group)


def risks_by_group(
    outcome: Outcome, risk: np.ndarray, at: float, group: np.ndarray
) -> pd.DataFrame:
    """Each group's mean ``predicted`` risk, that ``observed`` with its limits, and ``patients``."""
    rows = []
    for own in stratum_rows(group):
        seen = observed_risk(outcome.take(own), at)
        rows.append((risk[own].mean(), seen.value, seen.low, seen.high, len(own)))
    return pd.DataFrame(rows, columns=["predicted", "observed", "low", "high", "patients"])


def _band(predicted: np.ndarray, centre: np.ndarray, se: np.ndarray) -> pd.DataFrame:
    observed, low, high = _as_risk(np.array([centre, centre - Z95 * se, centre + Z95 * se]))
    return pd.DataFrame({"predicted": predicted, "observed": observed, "low": low, "high": high})


def _as_log_hazard(risk: np.ndarray) -> np.ndarray:
    return np.log(-np.log1p(-np.clip(risk, 1e-12, 1 - 1e-12)))


def _as_risk(log_hazard: np.ndarray) -> np.ndarray:
    return -np.expm1(-np.exp(np.minimum(log_hazard, 10)))
