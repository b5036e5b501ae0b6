"""What became of each variable, in backward selection on each completed copy of one block."""

import numpy as np

from survmark.compiled import inner, kernel
from survmark.cox.algebra import cholesky, solve
from survmark.cox.elimination import DROPPED, Paths
from survmark.cox.engine import ALIASED, FITTED, UNBOUNDED

RETAINED, T, SAT_OUT, UNBOUNDED_FIT, DEGREES = range(5)


@kernel
def tally(paths: Paths, variable: np.ndarray) -> np.ndarray:
    """The five entries named above, for each run and each column.

    The columns of a category share their entries, and its T is the root of its Wald statistic.
    """
    status, coef, last, covariance = paths
    counts = np.zeros((DEGREES + 1, last.size, variable.size))
    fitted = np.empty(variable.size, np.int64)
    for k in range(last.size):
        for j in range(variable.size):
            sat_out, unbounded, degrees = True, False, 0
            for other in range(variable.size):
                if variable[other] == variable[j]:
                    sat_out &= status[k, 0, other] == ALIASED
                    unbounded |= status[k, last[k], other] == UNBOUNDED
                    fitted[degrees] = other
                    degrees += status[k, last[k], other] == FITTED
            counts[RETAINED, k, j] = status[k, last[k], j] != DROPPED
            counts[T, k, j] = _wald_root(coef[k, last[k]], covariance[k], fitted[:degrees])
            counts[SAT_OUT, k, j], counts[UNBOUNDED_FIT, k, j] = sat_out, unbounded
            counts[DEGREES, k, j] = degrees
    return counts


@inner
def _wald_root(coef: np.ndarray, covariance: np.ndarray, columns: np.ndarray) -> float:
    """The root of the Wald statistic of these columns, with the sign of a single coefficient."""
    size = columns.size
    if size < 2:
        return coef[columns[0]] / np.sqrt(covariance[columns[0], columns[0]]) if size else 0.0
    factor, solved = np.empty((size, size)), np.empty(size)
    for a in range(size):
        solved[a] = coef[columns[a]]
        for b in range(size):
            factor[a, b] = covariance[columns[a], columns[b]]
    cholesky(factor, np.zeros(size))
    solve(factor, solved)
    wald = 0.0
    for a in range(size):
        wald += solved[a] * coef[columns[a]]
    return np.sqrt(wald)
