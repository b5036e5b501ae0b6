"""An estimate with its standard error and 95% interval."""

from dataclasses import dataclass

import numpy as np

#: The normal quantile for a two-sided 95% interval.
Z95 = 1.959963984540054
_ANY = (-np.inf, np.inf)


@dataclass(frozen=True)
class Estimate:
    """A value, its standard error, and the limits of its 95% confidence interval."""

    value: float
    se: float
    low: float
    high: float

    @classmethod
    def normal(cls, value: float, se: float, within: tuple[float, float] = _ANY) -> "Estimate":
        """The symmetric interval, cut to the values that are possible."""
        low, high = max(value - Z95 * se, within[0]), min(value + Z95 * se, within[1])
        return cls(float(value), float(se), float(low), float(high))

    @classmethod
    def jackknife(
        cls, value: float, influence: np.ndarray, within: tuple[float, float] = _ANY
    ) -> "Estimate":
        """The infinitesimal jackknife, from the derivative in each patient's weight."""
        return cls.normal(value, float(np.linalg.norm(influence)), within)

    @classmethod
    def paired(
        cls, first: tuple[float, np.ndarray], second: tuple[float, np.ndarray]
    ) -> "Estimate":
        """One value less another, each given with its influence from the same patients.

        The interval holds for predictions fixed in advance, not for ones fitted to these patients.
        """
        return cls.jackknife(first[0] - second[0], first[1] - second[1])

    def __format__(self, spec: str) -> str:
        spec = spec or ".3f"
        return f"{self.value:{spec}} (95% CI {self.low:{spec}} to {self.high:{spec}})"

    def __repr__(self) -> str:
        return format(self)


def with_limits(value: float, low: float, high: float, spec: str) -> str:
    """An estimate and its interval for a table's cell, such as ``0.65 (0.61 to 0.69)``."""
    return f"{value:{spec}} ({low:{spec}} to {high:{spec}})"
