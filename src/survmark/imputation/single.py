"""Fill each gap once, by the median or from similar patients: the methods to compare against.

An analysis then treats the guesses as measurements, so its intervals are too narrow.
"""

import numpy as np

from survmark.cohort.cohort import Cohort
from survmark.imputation.gaps import discrete_values, incomplete_variables, require_observed
from survmark.imputation.normal import standardise
from survmark.imputation.normal_model import likeliest_level
from survmark.resampling.loops import require_positive

_CELLS_AT_ONCE = 1 << 19


def typical_values(cohort: Cohort) -> np.ndarray:
    """Each variable's median; for a category or a two-valued column, its commonest value."""
    require_observed(cohort)
    ordered = np.sort(cohort.values, axis=1)  # gaps sort last
    seen = len(cohort) - np.count_nonzero(np.isnan(ordered), axis=1)
    rows = np.arange(len(ordered))
    lower, upper = ordered[rows, (seen - 1) // 2], ordered[rows, seen // 2]
    two_valued = (lower == ordered[:, 0]) & (upper == ordered[rows, seen - 1])
    typical = np.where(two_valued, lower, (lower + upper) / 2)
    for row in map(cohort.variables.index, cohort.levels):
        typical[row] = np.bincount(ordered[row, : seen[row]].astype(np.int64)).argmax()
    return typical


def fill_nearest(cohort: Cohort, *, neighbours: int = 10) -> Cohort:
    """Fill each gap with the mean of the nearest patients who have the value.

    Distance is Euclidean over the standardised columns that two patients share. A discrete
    variable takes the neighbours' commonest value. Of two equally near, the earlier row counts.
    """
    require_positive(neighbours=neighbours)
    require_observed(cohort)
    values, design = cohort.values.copy(), cohort.design()
    incomplete = incomplete_variables(cohort)
    if not incomplete:
        return cohort
    z, missing, centre, scale = standardise(design.x)
    z = _neighbours_means(np.where(missing, 0.0, z).T, ~missing.T, neighbours).T
    filled = centre[:, None] + scale[:, None] * z
    for variable in incomplete:
        row, levels = values[variable], discrete_values(cohort, variable)
        gap, own = np.isnan(row), design.variable == variable
        if levels is None:
            row[gap] = filled[own][0, gap]
            continue
        votes = filled[own][:, gap]
        if cohort.variables[variable] in cohort.levels and len(levels) > 1:
            row[gap] = likeliest_level(votes)
        else:
            row[gap] = levels[np.argmin(np.abs(votes[0] - levels[:, None]), axis=0)]
    return cohort.with_values(values)


def _neighbours_means(z: np.ndarray, known: np.ndarray, neighbours: int) -> np.ndarray:
    """A filled copy of ``z``, which is patients by columns with zero in its gaps.

    Each pair shares its own columns, so no tree can rule pairs out. All are compared, by matrix
    products, for a few patients at a time.
    """
    count, filled, have = len(z), z.copy(), known.astype(np.float32)
    theirs, gaps = np.vstack([have.T, z.T**2, z.T]), (~known).sum(axis=1)
    needy, unrelated = np.flatnonzero(gaps), 2 ** (62 - count.bit_length())
    step = max(1, _CELLS_AT_ONCE // max(count, neighbours * gaps.sum() // max(len(needy), 1)))
    for rows in np.split(needy, range(step, len(needy), step)):
        distance = 1e8 * np.hstack([z[rows] ** 2, have[rows], -2 * z[rows]]) @ theirs
        shared = have[rows] @ have.T
        distance[shared == 0] = unrelated
        distance /= np.maximum(shared, 1, out=shared)
        # Whole numbers with the row in their low digits: rounding error cannot break a tie.
        keys = np.rint(distance, out=distance).astype(np.int64)
        keys *= count
        keys += np.arange(count)
        patient, column = np.nonzero(~known[rows])
        reach = neighbours
        while len(patient):  # most gaps find their donors close by; the others look further
            reach = min(2 * reach, count)
            keys.partition(reach - 1, axis=1)
            nearest = np.sort(keys[:, :reach], axis=1)[patient]
            cells = nearest % count, column[:, None]
            gives = known[cells] & (nearest < unrelated * count)
            gives &= gives.cumsum(axis=1) <= neighbours
            found = gives.sum(axis=1)
            filled[rows[patient], column] = (z[cells] * gives).sum(axis=1) / np.maximum(found, 1)
            short = (found < neighbours) & (reach < count)
            left, patient = np.unique(patient[short], return_inverse=True)
            rows, keys, column = rows[left], keys[left], column[short]
    return filled
