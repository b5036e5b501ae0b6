"""A cohort's clinical terms and markers with their gaps imputed, ready for many small fits."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from survmark.assays.matrix import batches_of
from survmark.cohort.cohort import Cohort
from survmark.cohort.design import Design, expand
from survmark.cox.inputs import require_an_event
from survmark.cox.risk_sets import risk_sets, subset
from survmark.imputation.fits import Fits
from survmark.imputation.gaps import discrete_values, require_observed
from survmark.imputation.multiple import impute
from survmark.imputation.pooling import require_poolable
from survmark.model.clinical import FEW_VALUES, clinical_design, within_batches
from survmark.validation.confounders import confounders


class Completed:
    """Completed copies of a cohort: only one if it has no gaps.

    Attributes:
        cohort: The patients with their gaps, and the markers of all batches on one scale.
        outcome: Their follow-up, stratified by batch as well.
        confounders: The thresholds and interactions that a marker and the outcome both follow.
        design: The clinical terms, with their gaps. Those come last, and belong to no variable.
        clinical: Copies by clinical terms by patients.
    """

    def __init__(self, cohort: Cohort, imputations: int, seed: int) -> None:
        if not cohort.markers:
            raise ValueError("There is no marker to study. Name its column in markers.")
        require_poolable(imputations)
        require_an_event(cohort)
        require_observed(cohort)
        self.cohort = cohort = on_one_scale(cohort.observed_levels())
        self.outcome, curves = within_batches(cohort), clinical_design(cohort)
        markers = np.vstack([self.marker(name).x for name in cohort.markers])
        found = confounders(cohort, markers, without=cohort.markers)
        self.confounders = tuple(found)
        self.design = Design(
            np.vstack([curves.x, *found.values()]),
            curves.columns + self.confounders,
            np.append(curves.variable, len(cohort.variables) + np.arange(len(found))),
        )
        self.risk = risk_sets(self.outcome)
        if len(self.design.x) + 1 >= (events := cohort.event.sum()):
            raise ValueError(
                f"{events} events cannot support a marker and {len(self.design.x)} clinical terms. "
                "Name fewer clinical variables, merge their levels, or set transform to linear."
            )
        self.clinical, self._values = self.design.x[None], cohort.values[None]
        if np.isnan(cohort.values).any():
            self.clinical, self._values = _imputed(cohort, self.design, imputations, seed)

    def __len__(self) -> int:
        return len(self.clinical)

    def marker(self, name: str) -> Design:
        """A marker's columns as measured, with gaps."""
        return expand(self.cohort.values[[self._row(name)]], [name], self.cohort.levels)

    def filled(self, name: str) -> np.ndarray:
        """Copies by a marker's columns by patients."""
        x = expand(self._values[:, self._row(name)].reshape(1, -1), [name], self.cohort.levels).x
        return x.reshape(len(x), len(self), -1).swapaxes(0, 1)

    def adjusters(self, name: str) -> np.ndarray:
        """The clinical terms, without those of a marker that is also a clinical variable."""
        return self.clinical[:, self.design.variable != self._row(name)]

    def fit(self, parts: Sequence[np.ndarray], among: np.ndarray | None = None) -> Fits:
        """Fit blocks of terms, each with or without copies, to everyone or to a mask."""
        blocks = [np.broadcast_to(part, (len(self), *part.shape[-2:])) for part in parts]
        copies = np.ascontiguousarray(np.concatenate([self.clinical[:, :0], *blocks], axis=1))
        risk = self.risk
        if among is not None and not among.all():
            np.copyto(copies, 0.0, where=~among)
            risk = subset(risk, among)
        # Terms that have no gaps among these patients need only one fit.
        alike = all(np.array_equal(copy, copies[0]) for copy in copies[1:])
        return Fits(list(copies[: 1 if alike else None]), risk)

    def _row(self, name: str) -> int:
        if name not in self.cohort.markers:
            raise ValueError(f"{name!r} is not one of the cohort's markers.")
        return self.cohort.variables.index(name)


def on_one_scale(cohort: Cohort) -> Cohort:
    """Give every batch the same mean and SD of each measured marker, in the marker's own units."""
    if cohort.batch is None:
        return cohort
    rows = [cohort.variables.index(name) for name in cohort.markers]
    rows = [row for row in rows if discrete_values(cohort, row) is None]
    values, table = cohort.values.copy(), pd.DataFrame(cohort.values[rows].T)
    batch = np.empty(len(cohort), np.int64)
    for code, own in enumerate(batches_of(cohort).values()):
        batch[own] = code
    centred = table - table.groupby(batch).transform("mean")
    sd = table.groupby(batch).transform("std")
    values[rows] = (table.mean() + centred.std() * centred / sd.where(sd > 0, np.inf)).T
    return cohort.with_values(values)


def _imputed(
    cohort: Cohort, design: Design, imputations: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Copies of the clinical terms, and of the values of the markers.

    A complete clinical variable enters the imputation with its whole curve. One with gaps is drawn
    as its level or its first term, and the other terms follow from that. A threshold or an
    interaction is drawn as a variable of its own, so that the markers can speak to it.
    """
    further = design.variable >= len(cohort.variables)
    drawn = np.vstack([cohort.values, design.x[further]])
    variables = [*cohort.variables, *compress(design.columns, further)]
    levels, curves = {}, dict[str, np.ndarray]()
    for row, name in enumerate(variables):
        terms, known = design.x[design.variable == row], ~np.isnan(drawn[row])
        seen, codes = np.unique(drawn[row, known], return_inverse=True)
        if name in cohort.levels or (name not in cohort.markers and len(seen) <= FEW_VALUES):
            drawn[row, known], levels[f"{name} "] = codes, tuple(map(str, range(len(seen))))
        elif name not in cohort.markers:
            drawn[row] = terms[0]
            if known.all():
                curves |= {f"{name} (curve {k}) ": term for k, term in enumerate(terms[1:], 1)}
    # The closing space keeps these names apart from the cohort's own columns.
    names = [*(f"{name} " for name in variables), *curves]
    working = cohort.select((), ()).with_markers(names, [*drawn, *curves.values()], levels)
    values = impute(working, imputations=imputations, seed=seed).values[:, : len(drawn)]
    clinical = np.repeat(design.x[None], imputations, axis=0)
    for term, row in enumerate(design.variable):
        gap = np.isnan(drawn[row])
        at, first = np.unique(drawn[row, ~gap], return_index=True)
        clinical[:, term, gap] = np.interp(values[:, row, gap], at, design.x[term, ~gap][first])
    return clinical, values
