"""Backward selection of markers by AIC."""

import numpy as np

from survmark.cohort.cohort import Cohort
from survmark.cox.elimination import DROPPED, eliminate
from survmark.cox.inputs import checked_design
from survmark.model.cox import CoxModel, fit_cox


def stepwise(cohort: Cohort, *, ties: str = "efron", strict: bool = True) -> CoxModel:
    """Drop markers one at a time while AIC falls, as ``MASS::stepAIC`` does, and fit the rest.

    Clinical variables stay, and a category leaves whole. A marker that is constant or copies
    another leaves first. The intervals and p-values of the result ignore the selection, so they
    are too optimistic. ``ties`` and ``strict`` are as in :func:`fit_cox`.

    >>> stepwise(load_cohort("gbsg")).variables
    ('age', 'size', 'grade', 'nodes', 'pr')
    """
    design, risk = checked_design(cohort, ties)
    everyone, forced = np.ones((1, len(cohort)), bool), len(cohort.clinical)
    paths = eliminate(design.x[None], risk, everyone, design.variable, forced, True)
    kept = paths.status[0, paths.last[0]] != DROPPED
    names = {cohort.variables[variable] for variable in design.variable[kept]}
    markers = [marker for marker in cohort.markers if marker in names]
    return fit_cox(cohort.select(markers=markers), ties=ties, strict=strict)
