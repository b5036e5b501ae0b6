"""Describe a cohort to simulate."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy.special import ndtr, ndtri


@dataclass(frozen=True)
class Score:
    """An ordered score that starts at ``first`` and takes each value with the given share."""

    shares: tuple[float, ...]
    first: int = 0

    def __call__(self, normal: np.ndarray) -> np.ndarray:
        cuts = ndtri(np.cumsum(self.shares)[:-1] / sum(self.shares))
        return np.searchsorted(cuts, normal) + float(self.first)


@dataclass(frozen=True)
class Measure:
    """A normal measurement, or a log-normal one if ``skewed``."""

    mean: float
    sd: float
    skewed: bool = False

    def __call__(self, normal: np.ndarray) -> np.ndarray:
        if not self.skewed:
            return self.mean + self.sd * normal
        variance = np.log1p((self.sd / self.mean) ** 2)
        return self.mean * np.exp(np.sqrt(variance) * normal - variance / 2)


@dataclass(frozen=True)
class Count:
    """A count that is zero for a share of patients, and geometric with this mean for the rest."""

    zero_share: float
    mean: float

    def __call__(self, normal: np.ndarray) -> np.ndarray:
        above = ndtr(-normal) / (1 - self.zero_share)
        return np.where(above < 1, np.ceil(np.log(above) / np.log1p(-1 / self.mean)), 0.0)


Scale = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Clinical:
    """A simulated clinical column.

    Attributes:
        scale: Turns standard normal values into the column's values.
        like: The gene or clinical column of GSE1992 whose correlations it takes. Columns that
            are like the same one agree with each other, as a node count and node status must.
        effect: The true log hazard ratio for one unit.
        missing: The share of gaps, for everyone or by batch.
        role: A clinical variable, both that and a marker, or a column that is in no model.
        by_batch: Another scale for some batches.
    """

    name: str
    scale: Scale
    like: str
    effect: float = 0.0
    missing: float | Mapping[str, float] = 0.0
    role: Literal["clinical", "both", "other"] = "clinical"
    by_batch: Mapping[str, Scale] = field(default_factory=dict)


@dataclass(frozen=True)
class Spec:
    """A cohort to simulate. Vary one with :func:`dataclasses.replace`.

    Attributes:
        markers: Gene symbols, or a number of markers (named ``M1``, ``M2``, ...).
        effects: True log hazard ratios for one standard deviation of a marker; the rest are 0.
        correlation: None takes the genes' correlation in GSE1992. A number is the correlation
            of every pair, and then the markers may have any names.
        noise: The share of each marker's variance that is its own, beside GSE1992's correlation.
        measured_as: Standard normal values; positive ones whose logarithm has standard
            deviation 1; or log2 intensities with a level of their own for each marker.
        event_share: The expected share of patients with an event, for everyone or by batch.
        shape: The Weibull shape; above 1 the hazard rises with time.
        follow_up: Censoring is uniform between these times.
        missing: The share of marker values that are missing.
        missing_depends_on: A column that makes gaps likelier where it is high.
        batches: Each batch's size, scaled so that they add up to ``patients``.
        batch_column: The column that names the batch. One called ``study`` gives the strata.
        batch_effect: The standard deviation of a marker's shift in a batch; its spread varies too.
        repeats: Pairs of batches, with how many patients of the first recur in the second.
    """

    patients: int = 200
    markers: int | tuple[str, ...] = 10
    effects: Mapping[str, float] = field(default_factory=dict)
    correlation: float | None = None
    noise: float = 0.0
    measured_as: Literal["normal", "positive", "intensity"] = "normal"
    clinical: tuple[Clinical, ...] = ()
    event_share: float | Mapping[str, float] = 0.5
    shape: float = 1.2
    follow_up: tuple[float, float] = (1.0, 15.0)
    missing: float = 0.0
    missing_depends_on: str | None = None
    batches: Mapping[str, int] = field(default_factory=dict)
    batch_column: str = "study"
    batch_effect: float = 0.0
    repeats: tuple[tuple[str, str, int], ...] = ()
    name: str = "simulated"
    description: str = "Simulated patients."

    def __post_init__(self) -> None:
        shares = self.event_share
        expected = shares.values() if isinstance(shares, Mapping) else [shares]
        for holds, rule in (
            (self.patients >= 1, "patients must be at least 1"),
            (all(0 < share < 1 for share in expected), "event_share must lie between 0 and 1"),
            (0 <= (self.correlation or 0) < 1, "correlation must be at least 0 and below 1"),
            (0 <= self.noise <= 1, "noise must be from 0 to 1"),
            (self.shape > 0, "shape must be positive"),
            (0 < self.follow_up[0] <= self.follow_up[1], "follow_up must be two rising times"),
        ):
            if not holds:
                raise ValueError(f"To simulate a cohort, {rule}.")
