"""What all the built-in strategies learn first from their training patients, learnt once."""

from functools import cached_property

import numpy as np
import pandas as pd

from survmark.assays.batch import Method
from survmark.cohort.cohort import Cohort
from survmark.model.curve import Curve
from survmark.model.step import prepared
from survmark.model.steps import BatchRescale, ConditionalFill, Fill
from survmark.selection.blocks.panel import measured_markers
from survmark.selection.shrinkage import centred_score, shrunk
from survmark.selection.smooth import Additive, SmoothTerms

MOST_FOR_NORMAL_MODEL = 150  # variables; gaps among more take the median


class Groundwork:
    """One training set, prepared. Each part is worked out when a strategy first asks for it."""

    def __init__(self, cohort: Cohort, adjust: Method | None) -> None:
        self.cohort, self.adjust = measured_markers(cohort), adjust

    @cached_property
    def scaled(self) -> Cohort:
        """The patients with their batches on one scale, and their measurements on robust ones."""
        cohort = self.cohort
        if self.adjust and cohort.batch and len(cohort.variables) > len(cohort.clinical):
            cohort = prepared(cohort, [BatchRescale.learn(cohort, self.adjust)])
        return prepared(cohort, [Curve.learn])

    @cached_property
    def ready(self) -> Cohort:
        """The same with their gaps filled."""
        count = len(self.cohort.variables)
        fill = ConditionalFill if count <= MOST_FOR_NORMAL_MODEL else Fill
        return prepared(self.scaled, [fill.learn] if count else [])

    @cached_property
    def smooth(self) -> Additive:
        """The smooth model of every variable."""
        return SmoothTerms(self.ready).fit()

    @cached_property
    def smooth_cohort(self) -> Cohort:
        """The patients with a variable for each of its bends."""
        return prepared(self.ready, self.smooth.bends)

    @cached_property
    def _clinical_only(self) -> Cohort:
        return self.ready.select(markers=())

    @cached_property
    def _clinical_terms(self) -> SmoothTerms:
        return SmoothTerms(self._clinical_only)

    @cached_property
    def clinical(self) -> Additive:
        """The smooth model of the clinical variables."""
        return self._clinical_terms.fit()

    @cached_property
    def splined(self) -> Cohort:
        """The patients with a further marker for the bend of each that was asked to have one."""
        forms, clinical = self.cohort.transform, self.cohort.clinical
        asked = {f"{n} (bend)" for n in forms if forms[n] == "spline" and n not in clinical}
        bends = [step.pruned(asked, {}) for step in self.smooth.bends] if asked else []
        return prepared(self.ready, [*filter(None, bends)])

    @cached_property
    def offered(self) -> Cohort:
        """The same for a selector, with each clinical variable that bends replaced by its curve."""
        (coef, bends), values = self.clinical, self.splined.values.copy()
        bent = prepared(self._clinical_only, bends)
        for step in bends:
            for made, name in step.sources.items():
                row = bent.variables.index(name)
                values[row] = coef[name] * values[row] + bent.values[bent.variables.index(made)]
        return self.splined.with_values(values).as_recorded()

    def with_marker_gaps(self) -> Cohort:
        """``offered`` with the markers' gaps open again, for a selector that imputes them."""
        values, gaps = self.offered.values.copy(), np.isnan(self.cohort.values)
        gaps[: len(self.cohort.clinical)] = False
        values[: len(gaps)][gaps] = np.nan
        return self.offered.with_values(values)

    def completed(self, found: pd.Series, *, shrink: bool) -> tuple[Cohort, pd.Series]:
        """A selector's markers, and the smooth model of its clinical variables, given those.

        Returns:
            The patients with every term, and the coefficients.
        """
        design, names, values = self._clinical_only.design(), found.index.tolist(), found.to_numpy()
        own = [k for k in np.flatnonzero(values).tolist() if names[k] not in design.columns]
        markers = pd.Series(values[own], [names[k] for k in own])
        if shrink:
            markers = shrunk(
                self.offered, markers, centred_score(self.smooth_cohort, self.smooth.coef)
            )
        terms, given = self._clinical_terms, set(names)
        kept = np.unique(design.variable[[name in given for name in design.columns]])
        if len(kept) < len(self.cohort.clinical):
            terms = SmoothTerms(self.ready.select((), [self.cohort.clinical[k] for k in kept]))
        coef, bends = terms.fit(centred_score(self.offered, markers))
        whole = pd.Series(np.append(coef.array, markers.array), [*coef.index, *markers.index])
        return prepared(self.splined, bends), whole
