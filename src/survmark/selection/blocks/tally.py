"""Backward selection on each completed copy of one block, and what became of each variable."""

import numpy as np

from survmark.compiled import inner, kernel
from survmark.cox.algebra import cholesky, solve
from survmark.cox.elimination import eliminate
from survmark.cox.engine import ALIASED, FITTED, UNBOUNDED, Fit
from survmark.cox.risk_sets import RiskSets

RETAINED, T, SAT_OUT, UNBOUNDED_FIT, DEGREES = range(5)


@kernel
def tally(sets: np.ndarray, risk: RiskSets, variable: np.ndarray, forced: np.ndarray) -> np.ndarray:
    """The five entries named above, for each of ``sets`` and each column.

    ``sets`` is imputations by columns by patients.
    The columns of a category share their entries, and its T is the root of its Wald statistic.
    """
    size = variable.size
    counts = np.zeros((DEGREES + 1, len(sets), size))
    start = np.zeros(size)
    for k in range(len(sets)):
        for j in range(size):
            counts[SAT_OUT, k, j] = 1.0
        if risk.before.size == 0:
            continue
        path, fits = eliminate(sets[k], risk, variable, forced, start, np.bool_(True))
        full, kept, fit = fits[0], path[-1], fits[-1]
        regular = True
        for j in range(size):
            regular &= full.status[j] == FITTED
            for other in range(size):
                if variable[other] == variable[j] and full.status[other] != ALIASED:
                    counts[SAT_OUT, k, j] = 0.0
        for j in range(size):
            start[j] = full.coef[j] if regular else 0.0  # the next copy differs only in its gaps

        first = 0
        while first < kept.size:
            end = first + 1
            while end < kept.size and variable[kept[end]] == variable[kept[first]]:
                end += 1
            t, degrees = _wald_root(fit, first, end)
            unbounded = False
            for j in range(first, end):
                unbounded |= fit.status[j] == UNBOUNDED
            for j in range(first, end):
                counts[RETAINED, k, kept[j]], counts[UNBOUNDED_FIT, k, kept[j]] = 1.0, unbounded
                counts[T, k, kept[j]], counts[DEGREES, k, kept[j]] = t, degrees
            first = end
    return counts


@inner
def _wald_root(fit: Fit, first: int, end: int) -> tuple[float, int]:
    """The root of the Wald statistic of the fitted columns among ``first:end``, and their number.

    It has the coefficient's sign if there is only one.
    """
    fitted, size = np.empty(end - first, np.int64), 0
    for j in range(first, end):
        if fit.status[j] == FITTED:
            fitted[size] = j
            size += 1
    if size == 1:
        return fit.coef[fitted[0]] / np.sqrt(fit.covariance[fitted[0], fitted[0]]), size
    factor, solved = np.empty((size, size)), np.empty(size)
    for a in range(size):
        solved[a] = fit.coef[fitted[a]]
        for b in range(size):
            factor[a, b] = fit.covariance[fitted[a], fitted[b]]
    cholesky(factor, np.zeros(size))
    solve(factor, solved)
    wald = 0.0
    for a in range(size):
        wald += solved[a] * fit.coef[fitted[a]]
    return np.sqrt(wald), size
