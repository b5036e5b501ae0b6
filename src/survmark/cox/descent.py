"""The Cox model with a lasso penalty: Newton steps, each solved by coordinate descent."""

import numpy as np

from survmark.compiled import kernel, leaf
from survmark.cox.engine import linear_predictor
from survmark.cox.information import differentiate, room_to_differentiate
from survmark.cox.likelihood import ETA, centred_rows, evaluate, room_to_evaluate
from survmark.cox.risk_sets import RiskSets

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
    """
    size, patients, trial = columns.size, risk.order.size, coef.copy()
    z, rows, work = centred_rows(x, risk, columns), np.arange(size), room_to_evaluate(risk)
    room, best = room_to_differentiate(size, risk), -np.inf
    score, information = room.score, room.information
    for _ in range(_MAX_EVALUATIONS):
        linear_predictor(z, rows, trial, work[ETA])
        value = evaluate(work[ETA], risk, work)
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
        differentiate(z, rows, risk, work, room)
        for j in range(size):
            for k in range(j):
                information[k, j] = information[j, k]
        _cycle(information, score, trial, ridge, penalty, 1e-3 * tolerance)


@leaf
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
