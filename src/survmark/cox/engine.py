"""Newton-Raphson on the Cox partial likelihood: the fit behind every model in the package.

With x the centred variables, e each patient's expected events and M each event's risk-set
means, the score is x event - sum(M) and the information is x diag(e) x' - M M'. Storing M beside x
makes the information one weighted cross-product, in place of a running p x p sum.
"""

from typing import NamedTuple

import numpy as np

from survmark.compiled import inner, kernel
from survmark.cox.algebra import BLOCK, cholesky, cross_products, invert, solve
from survmark.cox.likelihood import evaluate, gather_centred
from survmark.cox.risk_sets import RiskSets
from survmark.cox.workspace import LINE, aligned_zeros

FITTED = 0
ALIASED = 1  # constant, or a combination of earlier columns: it sits out with coefficient 0
UNBOUNDED = 2  # the likelihood rises for ever along it: its coefficient means nothing

# Convergence is judged by the Newton decrement, twice the gain in log-likelihood that the next
# step promises, which does not depend on the scale of any column.
CONVERGED = 1e-11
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
    return challenge(x, risk, columns, start, ridge, -np.inf)


@kernel
def challenge(
    x: np.ndarray,
    risk: RiskSets,
    columns: np.ndarray,
    start: np.ndarray,
    ridge: np.ndarray,
    hurdle: float,
) -> Fit:
    """`newton`, but give up once the objective provably cannot reach ``hurdle``.

    A fit that gave up has a ``loglik`` of minus infinity. The proof is by duality: if the next
    step moves no patient's predictor more than 1 against another's, reweighting each risk set
    by 1 + (move - mean move) meets the score equations, so the gain that remains is at most that
    reweighting's chi-square divergence, which is the Newton decrement.
    """
    size, patients, events = columns.size, risk.order.size, risk.before.size
    rows, padded = round_up(size, BLOCK), round_up(patients, LINE)
    z = aligned_zeros(rows, padded + round_up(events, LINE))
    work = aligned_zeros(4 + BLOCK, z.shape[1])
    eta, hazard, share, weight, running = work[0], work[1], work[2], work[3], work[4:]
    for k in range(events):
        weight[padded + k] = -1.0
    products, factor = np.empty((rows, rows)), np.zeros((size, size))
    coef, trial, step = np.zeros(size), np.zeros(rows), np.zeros(rows)
    observed, norm, score, floor = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    status = np.zeros(size, np.int64)

    event = risk.event
    for j in range(size):
        gather_centred(x[columns[j]], risk, z[j])
        total = squares = 0.0
        for i in range(patients):
            total += event[i] * z[j, i]
            squares += z[j, i] * z[j, i]
        observed[j], norm[j], step[j] = total, np.sqrt(squares), start[j]

    best = loglik = -np.inf
    length, flat_steps = 1.0, 0
    for _ in range(_MAX_EVALUATIONS):
        penalty = 0.0
        for j in range(size):
            trial[j] = coef[j] + length * step[j]
            penalty += 0.5 * ridge[j] * trial[j] * trial[j]
        linear_predictor(z, trial, eta[:padded])
        trial_loglik = evaluate(eta, risk, hazard, share, weight)
        # The slack lets the last, tiny steps through the rounding error of the sum.
        if not trial_loglik - penalty >= best - 1e-13 * (patients + abs(best)):
            length *= 0.5
            continue
        best, loglik, length = trial_loglik - penalty, trial_loglik, 1.0

        risk_set_means(z, padded, risk, hazard, share, running)
        cross_products(z, weight, products)
        for j in range(size):
            coef[j] = trial[j]
            total = squares = 0.0
            for i in range(np.uint32(padded), np.uint32(z.shape[1])):
                total += z[j, i]
                squares += z[j, i] * z[j, i]
            score[j] = step[j] = observed[j] - total - ridge[j] * coef[j]
            floor[j] = SINGULAR * (products[j, j] + squares)
            for k in range(j + 1):
                factor[j, k] = products[j, k]
            factor[j, j] += ridge[j]
        cholesky(factor, floor)
        solve(factor, step[:size])

        # Near a maximum the steps shrink with the gains. Under separation they never do.
        decrement, drifting, frozen = 0.0, False, False
        for j in range(size):
            decrement += score[j] * step[j]
            status[j] = FITTED
            if factor[j, j] == 0.0:
                status[j] = UNBOUNDED if abs(coef[j]) * norm[j] > 1e-2 else ALIASED
                frozen |= status[j] == UNBOUNDED
            elif abs(step[j]) * norm[j] > 1e-2 and abs(step[j]) > 1e-4 * abs(coef[j]):
                status[j], drifting = UNBOUNDED, True
        flat_steps = flat_steps + 1 if decrement < _FLAT else 0
        if (decrement < CONVERGED and not drifting) or flat_steps == _FLAT_STEPS:
            break
        if best + decrement < hurdle and not frozen:
            linear_predictor(z, step, eta[:padded])
            if _within_one(eta[:patients]):
                return Fit(coef, factor, -np.inf, status, 0.0)

    log_det = 0.0
    for j in range(size):
        if status[j] != UNBOUNDED:
            coef[j] = coef[j] + step[j] if status[j] == FITTED else 0.0
        if factor[j, j]:
            log_det += 2.0 * np.log(factor[j, j])
    return Fit(coef, invert(factor), loglik, status, log_det)


@inner
def _within_one(values: np.ndarray) -> bool:
    low = high = values[0]
    for value in values:
        low, high = min(low, value), max(high, value)
    return high - low <= 1.0


@inner
def round_up(count: int, multiple: int) -> int:
    """The least multiple that is no smaller than ``count``."""
    return (count + multiple - 1) // multiple * multiple


@inner
def linear_predictor(z: np.ndarray, coef: np.ndarray, eta: np.ndarray) -> None:
    """Write ``coef @ z`` into ``eta``. Rows come in multiples of ``BLOCK``."""
    for i in range(eta.size):
        eta[i] = 0.0
    for j in range(0, coef.size, BLOCK):
        b0, b1, b2, b3 = coef[j], coef[j + 1], coef[j + 2], coef[j + 3]
        for i in range(eta.size if b0 or b1 or b2 or b3 else 0):
            eta[i] += b0 * z[j, i] + b1 * z[j + 1, i] + b2 * z[j + 2, i] + b3 * z[j + 3, i]


@inner
def risk_set_means(
    z: np.ndarray,
    offset: int,
    risk: RiskSets,
    hazard: np.ndarray,
    share: np.ndarray,
    running: np.ndarray,
) -> None:
    """Write each event's hazard-weighted means into ``z``, from column ``offset`` on.

    Four running sums go side by side, since each addition must wait for the one before.
    """
    starts, before, through = risk.starts, risk.before, risk.through
    before_share, through_share = risk.before_share, risk.through_share
    sums = running.reshape((-1, BLOCK))
    for j in range(0, z.shape[0], BLOCK):
        for s in range(starts.size - 1):
            s0 = s1 = s2 = s3 = 0.0
            for i in range(starts[s], starts[s + 1]):
                h = hazard[i]
                s0, s1 = s0 + h * z[j, i], s1 + h * z[j + 1, i]
                s2, s3 = s2 + h * z[j + 2, i], s3 + h * z[j + 3, i]
                sums[i, 0], sums[i, 1], sums[i, 2], sums[i, 3] = s0, s1, s2, s3
        for k in range(before.size):
            low, high = before[k], through[k]
            a, b = before_share[k] * share[k], through_share[k] * share[k]
            for lane in range(BLOCK):
                z[j + lane, np.uint32(offset + k)] = a * sums[low, lane] + b * sums[high, lane]
