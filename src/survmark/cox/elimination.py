"""Backward elimination by likelihood, refitting only the candidates that could win."""

import numpy as np

from survmark.compiled import inner, kernel
from survmark.cox.algebra import BLOCK
from survmark.cox.engine import (
    ALIASED,
    FITTED,
    UNBOUNDED,
    Fit,
    challenge,
    linear_predictor,
    round_up,
)
from survmark.cox.likelihood import gather_centred
from survmark.cox.risk_sets import RiskSets
from survmark.cox.workspace import LINE, aligned_zeros

# Room for rounding in a bound, so that a near tie is always settled by fitting both.
_MARGIN = 1e-6


@kernel
def eliminate(
    x: np.ndarray,
    risk: RiskSets,
    variable: np.ndarray,
    forced: np.ndarray,
    start: np.ndarray,
    by_aic: bool,
) -> tuple[list[np.ndarray], list[Fit]]:
    """The nested models from the full one down: their rows of ``x``, and their fits.

    ``variable``, ``forced`` and ``start`` have an entry for each row. Rows that share a
    ``variable`` are adjacent, and leave together.

    Each step drops the variable whose loss of likelihood is least, until only forced ones are
    left; or, ``by_aic``, the one that lowers AIC most, until none does. A variable that sits out
    of the fit goes first. The answer is that of refitting every candidate at every step.
    """
    price = 1.0 if by_aic else 0.0
    kept = np.arange(variable.size)
    fit = challenge(x, risk, kept, start, np.zeros(kept.size), np.float64(-np.inf))
    path, fits = [kept], [fit]
    while True:
        bound = _least_costs(x, risk, kept, _pick(variable, kept), fit, price)
        for j in range(kept.size):
            bound[j] = np.inf if forced[kept[j]] else bound[j]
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
            rest, warm = _without(kept, fit, first, end)
            hurdle = fit.loglik - price * (end - first) - least - _MARGIN
            trial = challenge(x, risk, rest, warm, np.zeros(rest.size), hurdle)
            freed = _tally(trial)[ALIASED] - _tally(fit)[ALIASED] + end - first
            if trial.loglik > -np.inf and freed == 0:
                best_kept, best_fit = rest, trial
                break
            cost = fit.loglik - trial.loglik - price * freed
            if cost < least:
                least, best_kept, best_fit = cost, rest, trial
        if best_kept.size == kept.size:
            return path, fits
        kept, fit = best_kept, best_fit
        path.append(kept)
        fits.append(fit)


@inner
def _least_costs(
    x: np.ndarray, risk: RiskSets, columns: np.ndarray, variable: np.ndarray, fit: Fit, price: float
) -> np.ndarray:
    """At each variable's first column, a floor under the cost of dropping it; else infinity.

    Along a line that moves patients' predictors by at most R against each other, curvature
    decays no faster than exp(-R t) (Bach 2010, generalised self-concordance). With R at most
    ``reach`` per standard error, a coefficient z standard errors from zero costs at least
    (exp(-reach z) + reach z - 1) / reach^2 to drop.
    """
    size = columns.size
    regular = _tally(fit)[FITTED] == size
    reach = _reach(x, risk, columns, fit.covariance) if regular else 0.0
    bound = np.empty(size)
    first = 0
    for j in range(size):
        if variable[j] != variable[first]:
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
def _reach(x: np.ndarray, risk: RiskSets, columns: np.ndarray, covariance: np.ndarray) -> float:
    """Twice the largest leverage: no two patients are further apart in standard errors."""
    patients = risk.order.size
    z = aligned_zeros(round_up(columns.size, BLOCK) + 2, round_up(patients, LINE))
    mixed, leverage, weights = z[-2], z[-1], np.zeros(len(z) - 2)
    for j in range(columns.size):
        gather_centred(x[columns[j]], risk, z[j])
        for k in range(j + 1):
            weights[k] = covariance[j, k] * (1.0 if k == j else 2.0)
        linear_predictor(z, weights, mixed)
        for i in range(patients):
            leverage[i] += mixed[i] * z[j, i]
    largest = 0.0
    for i in range(patients):
        largest = max(largest, leverage[i])
    return 2.0 * np.sqrt(largest)


@inner
def _without(kept: np.ndarray, fit: Fit, first: int, end: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions left when ``first:end`` goes, and a first guess at their coefficients."""
    rest, warm = np.empty(kept.size - (end - first), np.int64), np.zeros(kept.size - (end - first))
    # Under separation the parent's coefficients sit where the likelihood is flat: start afresh.
    usable = _tally(fit)[UNBOUNDED] == 0
    variance = fit.covariance[first, first]
    slope = fit.coef[first] / variance if variance > 0.0 and end == first + 1 else 0.0
    for k in range(rest.size):
        j = k if k < first else k + end - first
        rest[k] = kept[j]
        if usable:
            warm[k] = fit.coef[j] - slope * fit.covariance[j, first]
    return rest, warm


@inner
def _tally(fit: Fit) -> np.ndarray:
    """The number of columns with each status."""
    counts = np.zeros(3, np.int64)
    for status in fit.status:
        counts[status] += 1
    return counts


@inner
def _pick(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    picked = np.empty(positions.size, np.int64)
    for k in range(positions.size):
        picked[k] = values[positions[k]]
    return picked
