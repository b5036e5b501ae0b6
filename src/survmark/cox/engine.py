"""Newton-Raphson on the Cox partial likelihood: the fit behind every model in the package."""

from typing import NamedTuple

import numpy as np

from survmark.compiled import inner, kernel, leaf
from survmark.cox.algebra import cholesky, four_from, invert, solve
from survmark.cox.information import differentiate, room_to_differentiate
from survmark.cox.likelihood import ETA, centred_rows, evaluate, room_to_evaluate
from survmark.cox.risk_sets import RiskSets
from survmark.cox.vectors import extent

FITTED = 0
ALIASED = 1  # constant, or a combination of earlier columns: it sits out with coefficient 0
UNBOUNDED = 2  # the likelihood rises for ever along it: its coefficient means nothing

# Convergence is judged by the Newton decrement, twice the gain in log-likelihood that the next
# step promises, which does not depend on the scale of any column.
CONVERGED = 1e-11
# Enough for a model that a search only weighs. The last step is still taken, so the likelihood is
# right to about 1e-8, the coefficients to 1e-5 standard errors, and their variances to 1 in 1,000.
SETTLED = 5e-5
SINGULAR = 1e-11  # information left in a column, as a share of its weighted sum of squares
_FLAT = 1e-7
_FLAT_STEPS = 3
_MAX_EVALUATIONS = 150


class Fit(NamedTuple):
    """What the engine returns. Arrays have one entry for each column asked for."""

    coef: np.ndarray
    covariance: np.ndarray  # inverse of the penalised information
    loglik: float  # without the penalty
    status: np.ndarray  # FITTED, ALIASED or UNBOUNDED
    log_det: float  # of the penalised information


def newton(
    x: np.ndarray, risk: RiskSets, columns: np.ndarray, start: np.ndarray, ridge: np.ndarray
) -> Fit:
    """Maximise ``loglik - sum(ridge * coef**2) / 2`` over the rows ``columns`` of ``x``.

    ``x`` has a row for each variable and a column for each patient, on any scale, without gaps.
    A step that lowers the objective is halved. The fit always returns: see ``Fit.status``.
    """
    z = centred_rows(x, risk, columns)
    return challenge(z, risk, np.arange(len(z)), start, ridge, -np.inf, CONVERGED)


@kernel
def challenge(
    z: np.ndarray,
    risk: RiskSets,
    columns: np.ndarray,
    start: np.ndarray,
    ridge: np.ndarray,
    hurdle: float,
    tolerance: float,
) -> Fit:
    """`newton` on `centred_rows`, giving up once the objective provably cannot reach ``hurdle``.

    A fit that gave up has a ``loglik`` of minus infinity. The proof is by duality: if the next
    step moves no patient's predictor more than 1 against another's, reweighting each risk set
    by 1 + (move - mean move) meets the score equations, so the gain that remains is at most that
    reweighting's chi-square divergence, which is the Newton decrement.
    """
    size, patients, work = columns.size, risk.order.size, room_to_evaluate(risk)
    eta, own, status = work[ETA], np.zeros((5, size)), np.zeros(size, np.int64)
    coef, trial, step, norm, floor = own[0], own[1], own[2], own[3], own[4]
    room = room_to_differentiate(size, risk)
    score, factor = room.score, room.information
    for j in range(size):
        values, total = z[columns[j]], 0.0
        for i in range(eta.size):
            total += values[i] * values[i]
        norm[j], step[j] = np.sqrt(total), start[j]

    best, length, decrement, flat_steps = -np.inf, 1.0, 0.0, 0
    for _ in range(_MAX_EVALUATIONS):
        penalty = 0.0
        for j in range(size):
            trial[j] = coef[j] + length * step[j]
            penalty += 0.5 * ridge[j] * trial[j] * trial[j]
        linear_predictor(z, columns, trial, eta)
        value = evaluate(eta, risk, work) - penalty
        # The slack lets the last, tiny steps through the rounding error of the sum.
        if not value >= best - 1e-13 * (patients + abs(best)):
            length *= 0.5
            continue
        best, length = value, 1.0

        differentiate(z, columns, risk, work, room)
        for j in range(size):
            coef[j], floor[j] = trial[j], SINGULAR * room.squares[j]
            score[j] = step[j] = score[j] - ridge[j] * coef[j]
            factor[j, j] += ridge[j]
        cholesky(factor, floor)
        solve(factor, step)

        # Near a maximum the steps shrink with the gains. Under separation they never do.
        decrement, drifting, frozen = 0.0, False, False
        for j in range(size):
            decrement += score[j] * step[j]
            status[j] = FITTED
            if factor[j, j] == 0.0:
                status[j] = UNBOUNDED if abs(coef[j]) * norm[j] > 1e-2 else ALIASED
                frozen |= status[j] == UNBOUNDED
            elif not ridge[j] and abs(step[j]) > max(1e-2 / norm[j], 1e-4 * abs(coef[j])):
                status[j], drifting = UNBOUNDED, True
        flat_steps = flat_steps + 1 if decrement < _FLAT else 0
        if (decrement < tolerance and not drifting) or flat_steps == _FLAT_STEPS:
            break
        if best + decrement < hurdle and not frozen:
            linear_predictor(z, columns, step, eta)
            low, high = extent(eta)
            if high - low <= 1.0:
                return Fit(coef, factor, -np.inf, status, 0.0)

    # Only near a maximum can the last step be trusted to gain what it promises.
    loglik, log_det = best + 0.5 * decrement if decrement < tolerance else best, 0.0
    for j in range(size):
        if status[j] != UNBOUNDED:
            coef[j] = coef[j] + step[j] if status[j] == FITTED else 0.0
        loglik += 0.5 * ridge[j] * coef[j] * coef[j]
        if factor[j, j]:
            log_det += 2.0 * np.log(factor[j, j])
    return Fit(coef, invert(factor), loglik, status, log_det)


@inner
def without(kept: np.ndarray, fit: Fit, first: int, end: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns left when ``first:end`` goes, and a first guess at their coefficients."""
    rest, warm = np.empty(kept.size - (end - first), np.int64), np.zeros(kept.size - (end - first))
    # Under separation the parent's coefficients sit where the likelihood is flat: start afresh.
    usable = True
    for status in fit.status:
        usable &= status != UNBOUNDED
    variance = fit.covariance[first, first]
    slope = fit.coef[first] / variance if variance > 0.0 and end == first + 1 else 0.0
    for k in range(rest.size):
        j = k if k < first else k + end - first
        rest[k] = kept[j]
        if usable:
            warm[k] = fit.coef[j] - slope * fit.covariance[j, first]
    return rest, warm


@leaf
def linear_predictor(z: np.ndarray, columns: np.ndarray, coef: np.ndarray, eta: np.ndarray) -> None:
    """Write ``coef @ z[columns]`` into ``eta``, four rows at a time."""
    for i in range(eta.size):
        eta[i] = 0.0
    size = columns.size
    for j in range(0, size, 4):
        a, b, c, d = four_from(j, size)
        b0, b1, b2, b3 = coef[a], coef[b] * (b > a), coef[c] * (c > b), coef[d] * (d > c)
        r0, r1, r2, r3 = z[columns[a]], z[columns[b]], z[columns[c]], z[columns[d]]
        for i in range(eta.size if b0 or b1 or b2 or b3 else 0):
            eta[i] += b0 * r0[i] + b1 * r1[i] + b2 * r2[i] + b3 * r3[i]
