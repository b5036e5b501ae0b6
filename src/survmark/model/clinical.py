"""The clinical model that a marker has to improve on.

A marker that merely follows a clinical variable looks useful if that variable's effect is forced
into a straight line. So each measurement enters as a curve of its normal scores.
"""

from dataclasses import replace

import numpy as np

from survmark.assays.matrix import batches_of
from survmark.cohort.cells import label
from survmark.cohort.cohort import Cohort
from survmark.cohort.design import Design
from survmark.cohort.outcome import Outcome
from survmark.cohort.ranks import normal_scores
from survmark.metrics.spline import spline_terms, usual_knots

FEW_VALUES = 4  # indicators for so few cost no more than a curve
_EVENTS_A_TERM = 5


def clinical_design(cohort: Cohort) -> Design:
    """The terms of the clinical model, with NaN where a variable has a gap.

    A category, or a number with four values or fewer, gives indicators. Any other number gives a
    spline with four knots, or with three if four would leave under five events a term.
    A variable whose ``transform`` is ``linear`` or ``log`` is one straight term.
    """
    design = _design(cohort, knots=4)
    crowded = _EVENTS_A_TERM * len(design.columns) > cohort.event.sum()
    return _design(cohort, knots=3) if crowded else design


def within_batches(cohort: Cohort) -> Outcome:
    """The outcome with a stratum for each pair of stratum and batch, so like meets like."""
    pair = cohort.stratum * len(cohort)
    for batch, rows in enumerate(batches_of(cohort).values()):
        pair[rows] += batch
    pairs, stratum = np.unique(pair, return_inverse=True)
    return replace(cohort.outcome, stratum=stratum, stratum_labels=tuple(map(str, pairs)))


def spline(values: np.ndarray, knots: int) -> np.ndarray:
    """The values, then their restricted cubic spline terms, with knots at the usual quantiles."""
    return np.vstack([values, spline_terms(values, usual_knots(values, knots).tolist())])


def _design(cohort: Cohort, knots: int) -> Design:
    parts = [
        _terms(cohort, name, cohort.values[j], knots) for j, name in enumerate(cohort.clinical)
    ]
    columns = tuple(column for part in parts for column in part)
    x = np.array([row for part in parts for row in part.values()]).reshape(
        len(columns), len(cohort)
    )
    return Design(x, columns, np.array([j for j, part in enumerate(parts) for _ in part], np.int64))


def _terms(cohort: Cohort, name: str, values: np.ndarray, knots: int) -> dict[str, np.ndarray]:
    gap = np.isnan(values)
    seen, levels = np.unique(values[~gap]), cohort.levels.get(name)
    if len(seen) > 1 and cohort.transform.get(name) in ("linear", "log"):
        return {name: values}
    if levels or len(seen) <= FEW_VALUES:
        labels = {value: levels[int(value)] if levels else label(value) for value in seen[1:]}
        return {f"{name}[{text}]": np.where(gap, np.nan, values == v) for v, text in labels.items()}
    return {name + "'" * k: row for k, row in enumerate(spline(normal_scores(values), knots))}
