"""The state of a Markov chain over a cohort's gaps, and one step of it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from survmark.cohort.cohort import Cohort
from survmark.imputation.categories import Category
from survmark.imputation.compatible import CoxState, fill_compatibly
from survmark.imputation.conditional import Gaps, fill_gaps, find_gaps
from survmark.imputation.gaps import (
    discrete_values,
    incomplete_variables,
    require_observed,
    stratum_indicators,
)
from survmark.imputation.normal import (
    START_ITERATIONS,
    START_TOLERANCE,
    draw_parameters,
    maximise,
    precision_of,
    standardise,
)
from survmark.imputation.normal_model import prior_patients
from survmark.imputation.skewed import LogScale, Skewed, log_scale

_GROUP = 48  # columns in each model, when one model cannot hold them all
_IDLE_GROUPS = 2  # of those that the Cox model does not use, so many move in a step


@dataclass
class _Group:
    """One normal model: some incomplete columns, first, and complete ones that predict them."""

    rows: np.ndarray
    incomplete: int
    z: np.ndarray
    gaps: Gaps  # of the continuous columns that are not skewed
    categories: list[Category]
    skewed: list[Skewed]
    ridge: float
    mean: np.ndarray
    precision: np.ndarray

    def advance(self, outcome: CoxState | None, rng: np.random.Generator) -> None:
        z, mean, precision = self.z, self.mean, self.precision
        if outcome is not None:
            outcome = CoxState(outcome.coef[self.rows], outcome.event, outcome.expected)
        special: list[Category | Skewed] = [*self.categories, *self.skewed]
        for variable in special:
            variable.draw(z, mean, precision, outcome, rng)
        if outcome is None:
            fill_gaps(z, self.gaps, mean, precision, rng.standard_normal(self.gaps.columns.size))
        else:
            fill_compatibly(z, self.gaps, mean, precision, outcome, rng)
        draw_parameters(z, self.ridge, rng, mean, precision)


class Sampler:
    """Data augmentation on a cohort's design, started from EM.

    One normal model holds every column and the strata, if they number no more than ``widest``
    and half the patients. Beyond that a covariance matrix cannot be estimated, so the incomplete
    columns are split into groups of correlated ones, each with a model of its own.

    Args:
        cohort: The patients.
        predictors: Further complete rows for every model, such as the outcome.
        ridge: The weight of each model's prior.
        widest: The most columns in a single model.
        logs: Whether the normal models hold a skewed column as its logs.

    Attributes:
        x: The standardised design as now completed, followed by the strata and ``predictors``.
        scale: The SD of each row of ``x`` before standardising; zero for a constant.
    """

    def __init__(
        self,
        cohort: Cohort,
        *,
        predictors: np.ndarray | None = None,
        ridge: float | None = None,
        widest: int = 300,
        logs: bool = False,
    ) -> None:
        require_observed(cohort)
        design, strata = cohort.design(), stratum_indicators(cohort)
        extra = [] if predictors is None else [predictors]
        self.x, self.missing, self.centre, self.scale = standardise(
            np.vstack([design.x, strata, *extra])
        )
        self._logs: dict[int, LogScale] = {}
        for row in range(len(design.x)) if logs and self.missing.any() else ():
            # Not from `x`: compiled code may round equal values apart, and ties matter here.
            centre, sd = self.centre[row], self.scale[row]
            seen = design.x[row, ~self.missing[row]]
            if sd and (scale := log_scale((seen - centre) / sd, -centre / sd)):
                self._logs[row] = scale
        self._owner = np.full(len(self.x), -1)
        self._owner[: len(design.x)] = design.variable
        # A wide cohort's models take the outcome first, then strata and clinical variables.
        rank = (self._owner < len(cohort.clinical)).astype(np.int64)
        rank[len(design.x) + len(strata) :] = 2
        self._groups = [
            self._start(cohort, incomplete, complete, ridge)
            for incomplete, complete in self._split(rank, widest)
        ]
        self._steps = 0

    @property
    def has_gaps(self) -> bool:
        """Whether there is anything to draw."""
        return bool(self._groups)

    def advance(self, rng: np.random.Generator, outcome: CoxState | None = None) -> None:
        """Redraw the gaps, compatibly with ``outcome`` if given, and then the normal models."""
        self._steps += 1
        turns = -(-len(self._groups) // _IDLE_GROUPS)
        for k, group in enumerate(self._groups):
            rows = group.rows[: group.incomplete]
            if outcome is None or (self._steps + k) % turns == 0 or outcome.coef[rows].any():
                group.advance(outcome, rng)
                self._copy_back(group)

    def completed(self, cohort: Cohort) -> np.ndarray:
        """The cohort's ``values``, with the present draw in their gaps."""
        values = cohort.values.copy()
        incomplete = incomplete_variables(cohort)
        rows = np.searchsorted(self._owner[self._owner >= 0], incomplete)
        drawn = self.centre[rows, None] + self.scale[rows, None] * self.x[rows]
        for k in np.flatnonzero(self.scale[rows] == 0):
            drawn[k] = np.nanmax(values[incomplete[k]])
        values[incomplete] = np.where(np.isnan(values[incomplete]), drawn, values[incomplete])
        for group in self._groups:
            for category in group.categories:
                values[category.variable, category.patients] = category.values[category.drawn]
        return values

    def _copy_back(self, group: _Group) -> None:
        rows, drawn = group.rows[: group.incomplete], group.z[: group.incomplete].copy()
        for variable in group.skewed:
            drawn[variable.row] = variable.scale.back(drawn[variable.row])
        self.x[rows] = drawn

    def _split(self, rank: np.ndarray, widest: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The incomplete and the complete rows of each normal model."""
        x, left = self.x, self.missing.any(axis=1)
        complete = np.flatnonzero(~left & (self.scale > 0))
        patients = x.shape[1]
        if left.any() and left.sum() + len(complete) <= min(widest, max(patients // 2, 4)):
            yield np.flatnonzero(left), complete
            return
        size = int(np.clip(patients // 4, 4, _GROUP))
        helpers = x[complete] if left.any() else x[:0]
        while left.any():
            first = np.argmax(left)
            likeness = np.where(left, np.abs(x @ x[first]), -1.0)
            likeness[first] = np.inf
            nearest = np.argsort(-likeness, kind="stable")[: min(size // 2, left.sum())]
            rows = np.flatnonzero(left & np.isin(self._owner, self._owner[nearest]))
            left[rows] = False
            closeness = np.abs(helpers @ x[rows].T).max(axis=1)
            best = np.lexsort((-closeness, -rank[complete]))[: max(size - len(rows), size // 2)]
            yield rows, complete[best]

    def _start(
        self, cohort: Cohort, incomplete: np.ndarray, complete: np.ndarray, ridge: float | None
    ) -> _Group:
        rows = np.concatenate([incomplete, complete])
        z, missing, mean = self.x[rows], self.missing[rows], np.zeros(len(rows))
        logs = {k: self._logs[row] for k, row in enumerate(rows.tolist()) if row in self._logs}
        for k, scale in logs.items():
            z[k, ~missing[k]] = scale.forward(z[k, ~missing[k]])
        weight = prior_patients(ridge, len(rows))
        covariance, _ = maximise(
            z, find_gaps(missing), mean, weight, START_TOLERANCE, START_ITERATIONS
        )
        skewed = [Skewed(k, np.flatnonzero(missing[k]), logs[k]) for k in logs if missing[k].any()]
        missing[list(logs)] = False
        categories = []
        for variable in np.unique(self._owner[incomplete]).tolist():
            if discrete_values(cohort, variable) is not None:
                own = np.flatnonzero(self._owner[rows] == variable)
                categories.append(_category(cohort.values[variable], variable, own, z))
                missing[own] = False
        group = _Group(
            rows,
            len(incomplete),
            z,
            find_gaps(missing),
            categories,
            skewed,
            weight,
            mean,
            precision_of(covariance),
        )
        self._copy_back(group)
        return group


def _category(column: np.ndarray, variable: int, rows: np.ndarray, z: np.ndarray) -> Category:
    gap = np.isnan(column)
    values, example, counts = np.unique(column[~gap], return_index=True, return_counts=True)
    codes = z[np.ix_(rows, np.flatnonzero(~gap)[example])].T
    start = np.full(gap.sum(), np.argmax(counts))
    return Category(variable, rows, values, codes, counts, np.flatnonzero(gap), start)
