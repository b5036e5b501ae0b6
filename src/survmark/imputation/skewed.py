"""Impute a skewed column on a log scale, while the Cox model still sees it as recorded."""

from dataclasses import dataclass

import numpy as np

from survmark.imputation.compatible import CoxState

_SKEWED = 0.75  # a skewness beyond this, and beyond three standard errors, calls for logs
_CANDIDATES = 8


@dataclass(frozen=True)
class LogScale:
    """``log(sign * value - origin)``, less its ``mean`` and over its ``sd``."""

    sign: float
    origin: float
    mean: float
    sd: float
    least: float  # of sign * value

    def forward(self, values: np.ndarray) -> np.ndarray:
        return (np.log(self.sign * values - self.origin) - self.mean) / self.sd

    def back(self, logs: np.ndarray) -> np.ndarray:
        return self.sign * np.maximum(np.exp(self.mean + self.sd * logs) + self.origin, self.least)


def log_scale(seen: np.ndarray, zero: float = 0.0) -> LogScale | None:
    """The log, shifted if need be, that removes the values' skew; None if they have little.

    ``zero`` is where a recorded zero lies on the scale of ``seen``.
    """
    distinct = np.unique(seen)
    if len(distinct) <= 2 or abs(skew := skewness(seen)) < max(_SKEWED, 3 * np.sqrt(6 / len(seen))):
        return None
    # A shift fitted to what is left would misjudge a tail that the gaps have thinned.
    if skew > 0 and distinct[0] > zero + 1e-9:
        logs = np.log(seen - zero)
        if abs(skewness(logs)) < _SKEWED:
            return LogScale(1.0, zero, logs.mean(), logs.std(), -np.inf)
    sign = float(np.sign(skew))
    values, (lowest, second) = sign * seen, np.sort(sign * distinct)[:2]
    # The shift is at least half the first step, or a pile at zero would become an outlier.
    low, high = np.log([(second - lowest) / 2, 100 * np.ptp(values)])
    for _ in range(12):
        shift = (low + high) / 2
        logs = np.log(values - lowest + np.exp(shift))
        low, high = (low, shift) if skewness(logs) > 0 else (shift, high)
    piled = np.count_nonzero(values == lowest) > 1
    return LogScale(
        sign, lowest - np.exp(shift), logs.mean(), logs.std(), lowest if piled else -np.inf
    )


def skewness(values: np.ndarray) -> float:
    """The third moment about the mean, in standard deviations."""
    centred = values - values.mean()
    return float(centred**2 @ centred / len(values) / centred.var() ** 1.5)


@dataclass(frozen=True)
class Skewed:
    """One skewed variable with gaps, inside a normal model that holds its logs."""

    row: int
    patients: np.ndarray  # those with a gap
    scale: LogScale

    def draw(
        self,
        z: np.ndarray,
        mean: np.ndarray,
        precision: np.ndarray,
        outcome: CoxState | None,
        rng: np.random.Generator,
    ) -> None:
        """Redraw the gaps in ``z``: from a few normal draws, choose one by the Cox likelihood.

        The present value is among the candidates, which makes the step exact however few they are.
        """
        row, patients = self.row, self.patients
        present, own = z[row, patients], precision[row, row]
        centre = present - precision[row] @ (z[:, patients] - mean[:, None]) / own
        candidates = centre + rng.standard_normal((_CANDIDATES, len(patients))) / np.sqrt(own)
        if outcome is None:
            z[row, patients] = candidates[0]
            return
        candidates[0] = present
        values = self.scale.back(candidates)
        change = np.minimum(outcome.coef[row] * (values - values[0]), 600.0)
        expected = outcome.expected[patients] * np.exp(change)
        weight = outcome.event[patients] * change - expected + rng.gumbel(size=change.shape)
        chosen = np.argmax(weight, axis=0), np.arange(len(patients))
        z[row, patients], outcome.expected[patients] = candidates[chosen], expected[chosen]
