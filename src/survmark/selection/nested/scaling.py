"""What each outer training set learns before elimination: its batches' scales and its knots."""

import numpy as np

from survmark.assays.batch import batch_scales
from survmark.assays.matrix import batches_of, numeric_markers
from survmark.cohort.cohort import Cohort
from survmark.cohort.design import Design, expand
from survmark.metrics.spline import spline_terms
from survmark.model.step import Step, prepared
from survmark.model.steps import BatchRescale, splines_for


def on_one_scale(cohort: Cohort, training: Cohort | None = None) -> Cohort:
    """The cohort after any batch scales and splines that ``training``, or it itself, teaches."""
    training = cohort if training is None else training
    steps: list[Step] = [BatchRescale.learn(training)] if _has_batches(cohort) else []
    return prepared(cohort, [*steps, *splines_for(prepared(training, steps))])


class FoldDesigns:
    """The design of :func:`on_one_scale` for any training mask, fast enough for every fold.

    A spline's terms belong to their variable, so that elimination drops them together.
    """

    def __init__(self, cohort: Cohort) -> None:
        self.cohort, self.plain = cohort, cohort.design()
        self.batches = batches_of(cohort) if _has_batches(cohort) else {}
        self.markers, self.curved = numeric_markers(cohort)[1], bool(splines_for(cohort))

    def __call__(self, training: np.ndarray) -> Design:
        if not (self.batches or self.curved):
            return self.plain
        cohort, values = self.cohort, self.cohort.values.copy()
        if self.batches:
            seen = {label: rows[training[rows]] for label, rows in self.batches.items()}
            scales = batch_scales(values, self.markers, seen)
            for rows, centre, scale in zip(self.batches.values(), *scales, strict=True):
                cells = self.markers[:, None], rows
                values[cells] = (values[cells] - centre[:, None]) / scale[:, None]
        design = expand(values, cohort.variables, cohort.levels)
        for step in splines_for(cohort.with_values(values).take(training)) if self.curved else ():
            variable = cohort.variables.index(step.columns[0])
            place = int(np.searchsorted(design.variable, variable, "right"))
            design = Design(
                np.insert(design.x, place, spline_terms(values[variable], step.knots), axis=0),
                (*design.columns[:place], *step.makes, *design.columns[place:]),
                np.insert(design.variable, place, [variable] * len(step.makes)),
            )
        return design


def _has_batches(cohort: Cohort) -> bool:
    """Whether there are markers whose batches are still to be put on one scale."""
    done = cohort.origin and any(isinstance(step, BatchRescale) for step in cohort.origin.steps)
    return bool(cohort.batch and not done and len(numeric_markers(cohort)[0]))
