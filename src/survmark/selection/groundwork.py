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
from survmark.selection.shrinkage import score_of, shrunk
from survmark.selection.smooth import Additive, smooth_fit

MOST_FOR_NORMAL_MODEL = 150  # variables; gaps among more take the median


class Groundwork:
    """One training set, prepared. Each part is worked out when a strategy first asks for it."""

    def __init__(self, cohort: Cohort, adjust: Method | None) -> None:
        self.cohort, self.adjust = measured_markers(cohort), adjust

    @cached_property
    def ready(self) -> Cohort:
        """The patients with their batches on one scale, robust scales and no gaps."""
        cohort = self.cohort
        if self.adjust and cohort.batch and len(cohort.variables) > len(cohort.clinical):
            cohort = prepared(cohort, [BatchRescale.learn(cohort, self.adjust)])
        fill = ConditionalFill if len(cohort.variables) <= MOST_FOR_NORMAL_MODEL else Fill
        return prepared(cohort, [Curve.learn, fill.learn]) if cohort.variables else cohort

    @cached_property
    def smooth(self) -> Additive:
        """The smooth model of every variable."""
        return smooth_fit(self.ready)

    @cached_property
    def smooth_cohort(self) -> Cohort:
        """The patients with a variable for each of its bends."""
        return prepared(self.ready, self.smooth.bends)

    @cached_property
    def clinical(self) -> Additive:
        """The smooth model of the clinical variables."""
        return smooth_fit(self.ready.select(markers=()))

    @cached_property
    def bent(self) -> Cohort:
        """The patients with the clinical model's bends, and any that markers were asked to have."""
        forms, clinical = self.cohort.transform, self.cohort.clinical
        asked = {f"{n} (bend)" for n in forms if forms[n] == "spline" and n not in clinical}
        more = [step.pruned(asked, {}) for step in self.smooth.bends] if asked else []
        return prepared(self.ready, [*self.clinical.bends, *filter(None, more)])

    @cached_property
    def offered(self) -> Cohort:
        """The same for a selector: a clinical variable that bends is one column, its curve."""
        if not self._bent_from:
            return self.bent
        offered, coef = self.bent.select(clinical=self.cohort.clinical), self.clinical.coef
        values = offered.values.copy()
        for bend, name in self._bent_from.items():
            row = offered.variables.index(name)
            values[row] = (
                coef[name] * values[row] + self.bent.values[self.bent.variables.index(bend)]
            )
        return offered.with_values(values)

    def with_marker_gaps(self) -> Cohort:
        """``offered`` with the markers' gaps open again, for a selector that imputes them."""
        values, gaps = self.offered.values.copy(), np.isnan(self.cohort.values)
        gaps[: len(self.cohort.clinical)] = False
        values[: len(gaps)][gaps] = np.nan
        return self.offered.with_values(values)

    def completed(self, coef: pd.Series, *, shrink: bool) -> pd.Series:
        """Coefficients of ``bent``, from those that a selector found for ``offered``."""
        clinical, sources = self.clinical.coef, self._bent_from
        base = clinical.drop(list(sources)).mask(lambda own: own.index.isin(sources.values()), 1.0)
        guide = score_of(self.smooth_cohort, self.smooth.coef) if shrink else None
        coef = shrunk(self.offered, coef, base, guide)
        for bend, name in sources.items():
            if name in coef:
                coef[bend], coef[name] = coef[name], coef[name] * clinical[name]
        return coef

    @property
    def _bent_from(self) -> dict[str, str]:
        return {made: name for step in self.clinical.bends for made, name in step.sources.items()}
