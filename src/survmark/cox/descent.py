"""The Cox model with a lasso penalty: Newton steps, each solved by coordinate descent."""

import numpy as np

from survmark.compiled import inner, kernel
from survmark.cox.algebra import BLOCK, cross_products
from survmark.cox.engine import linear_predictor, risk_set_means, round_up
from survmark.cox.likelihood import evaluate, gather_centred
from survmark.cox.risk_sets import RiskSets
from survmark.cox.workspace import LINE, aligned_zeros

_MAX_EVALUATIONS = 300
_MAX_WORK = 2e7  # multiplications in one step's descent, so that no setting can hang


@kernel
def descend(
    x: np.ndarray,
    risk: RiskSets,
    columns: np.ndarray,
    coef: np.ndarray,
    ridge: np.ndarray,
    penalty: float,
    tolerance: float,
) -> None:
    """Move ``coef`` until a step gains less than ``tolerance`` in penalised log-likelihood.

    The first columns each have a ``ridge`` penalty, and the rest ``penalty`` times their size.
    The score and information are formed as in the engine.
    """
    size, patients = columns.size, risk.order.size
    rows, padded = round_up(size, BLOCK), round_up(patients, LINE)
    z = aligned_zeros(rows, padded + round_up(risk.before.size, LINE))
    work = aligned_zeros(4 + BLOCK, z.shape[1])
    eta, hazard, share, weight, running = work[0], work[1], work[2], work[3], work[4:]
    for k in range(risk.before.size):
        weight[padded + k] = -1.0
    information, trial, score = np.empty((rows, rows)), np.zeros(rows), np.zeros(rows)
    for j in range(size):
        gather_centred(x[columns[j]], risk, z[j])
        trial[j] = coef[j]

    best = -np.inf
    for _ in range(_MAX_EVALUATIONS):
        linear_predictor(z, trial, eta[:padded])
        value = evaluate(eta, risk, hazard, share, weight)
        for j in range(size):
            value -= 0.5 * ridge[j] * trial[j] ** 2 if j < ridge.size else penalty * abs(trial[j])
        if not value >= best - 1e-13 * (patients + abs(best)):
            for j in range(size):
                trial[j] = 0.5 * (trial[j] + coef[j])
            continue
        gain, best = value - best, value
        for j in range(size):
            coef[j] = trial[j]
        if gain < tolerance:
            return
        risk_set_means(z, padded, risk, hazard, share, running)
        cross_products(z, weight, information)
        for j in range(size):
            total = 0.0
            for i in range(patients):
                total += z[j, i] * (risk.event[i] - weight[i])
            score[j] = total
            for k in range(j):
                information[k, j] = information[j, k]
        _cycle(information, score, trial[:size], ridge, penalty, 1e-3 * tolerance)


@inner
def _cycle(
    information: np.ndarray,
    score: np.ndarray,
    coef: np.ndarray,
    ridge: np.ndarray,
    penalty: float,
    tolerance: float,
) -> None:
    """Maximise the penalised quadratic, one coefficient at a time."""
    for _ in range(10 + int(_MAX_WORK / max(coef.size, 1) ** 2)):
        gain = 0.0
        for j in range(coef.size):
            curvature = information[j, j] + (ridge[j] if j < ridge.size else 0.0)
            pull = score[j] + information[j, j] * coef[j]
            if j >= ridge.size:
                pull = np.copysign(max(abs(pull) - penalty, 0.0), pull)
            move = (pull / curvature if curvature > 1e-10 else 0.0) - coef[j]
            if move != 0.0:
                coef[j] += move
                gain += curvature * move * move
                for k in range(coef.size):
                    score[k] -= information[j, k] * move
        if gain < tolerance:
            return
