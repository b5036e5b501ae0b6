"""Fill each gap once, by the median or from similar patients: the methods to compare against.

An analysis then treats the guesses as measurements, so its intervals are too narrow.
"""

import numpy as np

from survmark.cohort.cohort import Cohort
from survmark.imputation.gaps import discrete_values, incomplete_variables, require_observed
from survmark.imputation.normal import standardise
from survmark.imputation.normal_model import likeliest_level
from survmark.resampling.loops import require_positive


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
    variable takes the neighbours' commonest value.
    """
    from sklearn.impute import KNNImputer

    require_positive(neighbours=neighbours)
    require_observed(cohort)
    values, design = cohort.values.copy(), cohort.design()
    incomplete = incomplete_variables(cohort)
    if not incomplete:
        return cohort
    z, missing, centre, scale = standardise(design.x)
    z = KNNImputer(n_neighbors=neighbours).fit_transform(np.where(missing, np.nan, z).T).T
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
