"""Calibration: whether predicted risks match the risks observed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survmark.cohort.arrays import checked_numbers
from survmark.cohort.outcome import Outcome
from survmark.cox.engine import FITTED, newton
from survmark.cox.risk_sets import risk_sets
from survmark.metrics.estimate import Z95, Estimate
from survmark.metrics.horizon import Horizon
from survmark.metrics.spline import spline_terms
from survmark.resampling.seeds import generator

_DRAWS = 2000
_POINTS = 200


@dataclass(frozen=True, repr=False, eq=False)
class CalibrationCurve:
    """Observed against predicted risk at one time.

    Attributes:
        at: The time.
        curve: The smooth curve: ``predicted``, ``observed`` and its 95% limits ``low``, ``high``.
        groups: The same columns and ``patients``, by Kaplan-Meier within equal-sized groups.
        predicted: Each patient's predicted risk.
        ici: The integrated calibration index: the patients' mean distance from the diagonal.
        e50: The median of that distance.
        e90: Its 90th percentile.
    """

    at: float
    curve: pd.DataFrame
    groups: pd.DataFrame
    predicted: np.ndarray
    ici: Estimate
    e50: float
    e90: float

    def __repr__(self) -> str:
        return f"Calibration at {self.at:g}: ICI {self.ici}, E50 {self.e50:.3f}, E90 {self.e90:.3f}"


def observed_over_expected(outcome: Outcome, risk: ArrayLike, at: float) -> Estimate:
    """The Kaplan-Meier risk by ``at`` over the mean predicted risk; above 1, predictions are low.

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
    NaN if the score is constant or orders the events perfectly.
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

    The ICI is a distance, so chance alone keeps it above zero, and a bootstrap interval would
    never hold a well-calibrated model's true value. Instead, its error is at most the mean
    distance between the fitted and the true curve; the interval adds and subtracts the 95th
    percentile of that distance, over draws of the curve that ``seed`` fixes. It errs on the wide
    side, and ``se`` is that margin over 1.96.
    """
    horizon = Horizon(outcome.unstratified(), at)
    chance = horizon.checked_risk(risk)
    smoother = _Smoother(horizon, chance)
    distance = np.abs(_as_risk(smoother.log_hazard(chance)[0]) - chance)

    typical = np.quantile(chance, (np.arange(_POINTS) + 0.5) / _POINTS)
    centre, errors = smoother.log_hazard(typical)
    draws = generator(seed, "calibration").standard_normal((_DRAWS, len(errors))) @ errors
    margin = np.quantile(np.abs(_as_risk(centre + draws) - _as_risk(centre)).mean(axis=1), 0.95)

    grid = np.unique(np.linspace(chance.min(), chance.max(), _POINTS))
    centre, errors = smoother.log_hazard(grid)
    curve = _band(grid, centre, np.linalg.norm(errors, axis=0))
    e50, e90 = np.quantile(distance, [0.5, 0.9]).tolist()
    ici = Estimate.normal(distance.mean(), margin / Z95, (0, 1))
    return CalibrationCurve(horizon.at, curve, _grouped(horizon, chance), chance, ici, e50, e90)


class _Smoother:
    """The Cox model behind a calibration curve."""

    def __init__(self, horizon: Horizon, chance: np.ndarray) -> None:
        self._knots = np.quantile(_as_log_hazard(chance), [0.1, 0.5, 0.9]).tolist()
        risk = risk_sets(horizon.outcome)
        for terms in range(2 if np.diff(self._knots).min() > 1e-8 else 1, -1, -1):
            self._terms = terms
            x, zero = self._design(chance), np.zeros(self._terms)
            self._fit = newton(x, risk, np.arange(self._terms), zero, zero)
            if not self._fit.status.any():
                break
        # Efron's hazard, its variance for fixed coefficients, and where they add none to that.
        order = horizon.in_time_order()
        eta = self._fit.coef @ x
        weighted = (np.vstack([np.ones(len(chance)), x]) * np.exp(eta - eta.max()))[:, order]
        cases = np.flatnonzero(horizon.case[order])
        times = horizon.time[order][cases]
        first, last = np.searchsorted(times, times), np.searchsorted(times, times, side="right")
        gone = (np.arange(len(cases)) - first) / (last - first)
        remaining = np.cumsum(np.pad(weighted, ((0, 0), (0, 1)))[:, ::-1], axis=1)[:, ::-1]
        sums = (1 - gone) * remaining[:, cases[first]] + gone * remaining[:, cases[last - 1] + 1]
        jumps = 1 / sums[0]
        share = jumps / jumps.sum()
        self._baseline = np.log(jumps.sum()) - eta.max()
        self._baseline_se = np.linalg.norm(share)
        self._centre = (sums[1:] * jumps) @ share

    def _design(self, chance: np.ndarray) -> np.ndarray:
        x = _as_log_hazard(chance)
        curved = spline_terms(x, self._knots) if self._terms == 2 else np.empty((0, len(x)))
        return np.vstack([x, curved])[: self._terms]

    def log_hazard(self, chance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log cumulative hazard at each risk, and its loadings on each source of error."""
        x = self._design(chance)
        loadings = np.linalg.cholesky(self._fit.covariance).T @ (x - self._centre[:, None])
        errors = np.vstack([np.full(len(chance), self._baseline_se), loadings])
        return self._baseline + self._fit.coef @ x, errors


def _grouped(horizon: Horizon, chance: np.ndarray) -> pd.DataFrame:
    count = int(np.clip(horizon.case.sum() // 25, 3, 10))
    group = np.searchsorted(np.quantile(chance, np.arange(1, count) / count), chance)
    order, labels = horizon.in_time_order(), np.unique(group)
    observed, variance = np.transpose(
        [horizon.observed_risk(order[group[order] == g]) for g in labels]
    )
    patients = np.bincount(group)[labels]
    centre = _as_log_hazard(observed)
    with np.errstate(divide="ignore", invalid="ignore"):  # no interval at a risk of 0 or 1
        se = np.where(variance > 0, np.sqrt(variance) / (1 - observed) / np.exp(centre), np.nan)
    band = _band(np.bincount(group, chance)[labels] / patients, centre, se)
    return band.assign(observed=observed, patients=patients)


def _band(predicted: np.ndarray, centre: np.ndarray, se: np.ndarray) -> pd.DataFrame:
    observed, low, high = _as_risk(np.array([centre, centre - Z95 * se, centre + Z95 * se]))
    return pd.DataFrame({"predicted": predicted, "observed": observed, "low": low, "high": high})


def _as_log_hazard(risk: np.ndarray) -> np.ndarray:
    return np.log(-np.log1p(-np.clip(risk, 1e-12, 1 - 1e-12)))


def _as_risk(log_hazard: np.ndarray) -> np.ndarray:
    return -np.expm1(-np.exp(np.minimum(log_hazard, 10)))
