"""Backward elimination by likelihood, refitting only the candidates that could win."""

from typing import NamedTuple

import numpy as np

from survmark.compiled import inlined, inner, kernel
from survmark.cox.algebra import four_from
from survmark.cox.engine import (
    ALIASED,
    CONVERGED,
    FITTED,
    SETTLED,
    UNBOUNDED,
    Fit,
    challenge,
    without,
)
from survmark.cox.likelihood import centred_rows
from survmark.cox.risk_sets import RiskSets, subset
from survmark.cox.vectors import LINE, extent, load, repeated, store

DROPPED = 3  # a status beyond the engine's
# Room for rounding in a bound, so that a near tie is always settled by fitting both.
_MARGIN = 1e-6


class Paths(NamedTuple):
    """For each run of an elimination, its nested models from the full one down."""

    status: np.ndarray  # runs by models by columns
    coef: np.ndarray
    last: np.ndarray  # the number of each run's smallest model
    covariance: np.ndarray  # and that model's, runs by columns by columns


@kernel
def eliminate(
    sets: np.ndarray,
    risk: RiskSets,
    training: np.ndarray,
    variable: np.ndarray,
    forced: int,
    by_aic: bool,
) -> Paths:
    """A run for each of ``sets`` (columns by patients) or for each mask in ``training``.

    One of the two has a single entry. Columns that share a ``variable`` are adjacent and leave
    together, and the variables below ``forced`` stay.

    Each step drops the variable whose loss of likelihood is least, until only forced ones are
    left; or, ``by_aic``, the one that lowers AIC most, until none does. A variable that sits out
    of the fit goes first. The answer is that of refitting every candidate at every step.
    """
    runs, size, price = max(len(sets), len(training)), variable.size, 1.0 if by_aic else 0.0
    status, coef = np.full((runs, size + 1, size), DROPPED), np.zeros((runs, size + 1, size))
    last, covariance = np.zeros(runs, np.int64), np.zeros((runs, size, size))
    start, zeros, own = np.zeros(size), np.zeros(size), risk
    for run in range(runs):
        if run < len(training):
            own = subset(risk, training[run])
        kept = np.arange(size)
        z = centred_rows(sets[run % len(sets)], own, kept)
        fit = challenge(z, own, kept, start, zeros, -np.inf, SETTLED)
        if run and _counts(fit)[FITTED] < size:  # a warm start must not decide who is unbounded
            fit = challenge(z, own, kept, zeros, zeros, -np.inf, SETTLED)
        start = fit.coef if _counts(fit)[FITTED] == size else zeros  # the next run is much alike
        while True:
            for j in range(kept.size):
                status[run, last[run], kept[j]] = fit.status[j]
                coef[run, last[run], kept[j]] = fit.coef[j]
            bound = _least_costs(z, kept, variable, fit, price)
            for j in range(kept.size):
                bound[j] = np.inf if variable[kept[j]] < forced else bound[j]
            least, best_kept, best_fit = 0.0 if by_aic else np.inf, kept, fit
            for _ in range(kept.size):
                first = 0
                for j in range(kept.size):
                    first = j if bound[j] < bound[first] else first
                if not bound[first] < least + _MARGIN:
                    break
                bound[first] = np.inf
                end = first + 1
                while end < kept.size and variable[kept[end]] == variable[kept[first]]:
                    end += 1
                rest, warm = without(kept, fit, first, end)
                hurdle = fit.loglik - price * (end - first) - least - _MARGIN
                trial = challenge(z, own, rest, warm, zeros, hurdle, SETTLED)
                freed = _counts(trial)[ALIASED] - _counts(fit)[ALIASED] + end - first
                if trial.loglik > -np.inf and freed == 0:
                    best_kept, best_fit = rest, trial
                    break
                cost = fit.loglik - trial.loglik - price * freed
                if cost < least:
                    least, best_kept, best_fit = cost, rest, trial
            if best_kept.size == kept.size:
                break
            kept, fit = best_kept, best_fit
            last[run] += 1
        if _counts(fit)[FITTED] == kept.size:
            fit = challenge(z, own, kept, fit.coef, zeros, -np.inf, CONVERGED)
        for j in range(kept.size):
            coef[run, last[run], kept[j]] = fit.coef[j]
            for k in range(kept.size):
                covariance[run, kept[j], kept[k]] = fit.covariance[j, k]
    return Paths(status, coef, last, covariance)


@inner
def _least_costs(
    z: np.ndarray, columns: np.ndarray, variable: np.ndarray, fit: Fit, price: float
) -> np.ndarray:
    """At each variable's first column, a floor under the cost of dropping it; else infinity.

    Along a line that moves patients' predictors by at most R against each other, curvature
    decays no faster than exp(-R t) (Bach 2010, generalised self-concordance). With R at most
    ``reach`` per standard error, a coefficient z standard errors from zero costs at least
    (exp(-reach z) + reach z - 1) / reach^2 to drop.
    """
    size = columns.size
    regular = _counts(fit)[FITTED] == size
    reach = _reach(z, columns, fit.covariance) if regular else 0.0
    bound = np.empty(size)
    first = 0
    for j in range(size):
        if variable[columns[j]] != variable[columns[first]]:
            first = j
        if regular:
            move = reach * abs(fit.coef[j]) / np.sqrt(fit.covariance[j, j])
            loss = (np.expm1(-move) + move) / (reach * reach) - price * (j - first)
        else:
            loss = -2.0 * size if fit.status[j] == ALIASED else -1.0 * size
        bound[first] = (loss if j == first else max(bound[first], loss)) - price
        if j > first:
            bound[j] = np.inf
    return bound


@inner
def _reach(z: np.ndarray, columns: np.ndarray, covariance: np.ndarray) -> float:
    """Twice the largest leverage: no two patients are further apart in standard errors."""
    halves = np.empty(z.shape[1])
    for line in range(0, halves.size // LINE, 4):
        a, b, c, d = four_from(line, halves.size // LINE)
        a, b, c, d = np.int64(a) * LINE, np.int64(b) * LINE, np.int64(c) * LINE, np.int64(d) * LINE
        h0 = h1 = h2 = h3 = repeated(0.0)
        for j in range(columns.size):
            m0 = m1 = m2 = m3 = v0 = v1 = v2 = v3 = repeated(0.0)
            for k in range(j + 1):
                row, weight = z[np.uint64(columns[k])], repeated(covariance[j, k])
                v0, v1, v2, v3 = load(row, a), load(row, b), load(row, c), load(row, d)
                m0, m1, m2, m3 = (
                    m0 + weight * v0,
                    m1 + weight * v1,
                    m2 + weight * v2,
                    m3 + weight * v3,
                )
            own = repeated(0.5 * covariance[j, j])
            h0, h1 = h0 + (m0 - own * v0) * v0, h1 + (m1 - own * v1) * v1
            h2, h3 = h2 + (m2 - own * v2) * v2, h3 + (m3 - own * v3) * v3
        for start, half in (a, h0), (b, h1), (c, h2), (d, h3):
            store(halves, start, half)
    return 2.0 * np.sqrt(2.0 * extent(halves)[1])


@inlined
def _counts(fit: Fit) -> tuple[int, int, int]:
    """The number of columns with each status."""
    aliased = unbounded = 0
    for status in fit.status:
        aliased, unbounded = aliased + (status == ALIASED), unbounded + (status == UNBOUNDED)
    return fit.status.size - aliased - unbounded, aliased, unbounded
