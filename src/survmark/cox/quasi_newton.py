"""The Cox model with a ridge penalty and an offset, fitted without forming its information."""

import numpy as np

from survmark.compiled import kernel, leaf
from survmark.cox.likelihood import EXPECTED, evaluate, room_to_evaluate
from survmark.cox.risk_sets import RiskSets

_MEMORY = 10
_MAX_EVALUATIONS = 2000


@kernel
def climb(
    z: np.ndarray,
    offset: np.ndarray,
    risk: RiskSets,
    coef: np.ndarray,
    ridge: np.ndarray,
    information: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    """Move ``coef`` by L-BFGS until every score is within ``tolerance`` SDs of zero.

    ``z`` and ``offset`` are centred, and in risk-set order, as are the expected events that are
    returned. ``information`` is a guess at each row's. A step that lowers the objective is halved.
    """
    size, patients = z.shape
    work, own = room_to_evaluate(risk), np.zeros((3, size))
    eta, expected = np.empty(patients), work[EXPECTED, :patients]
    trial, step, score = own[0], own[1], own[2]
    moves, falls = np.zeros((_MEMORY, size)), np.zeros((_MEMORY, size))  # of coef, and of score
    curvature, weight = np.zeros(_MEMORY), np.zeros(_MEMORY)
    best, steps = -np.inf, 0
    for _ in range(_MAX_EVALUATIONS):
        eta.fill(0.0)
        _add(eta, 1.0, offset)
        value = 0.0
        for j in range(size):
            trial[j] = coef[j] + step[j]
            value -= 0.5 * ridge[j] * trial[j] * trial[j]
            _add(eta, trial[j], z[j])
        value += evaluate(eta, risk, work)
        if not value >= best - 1e-13 * (patients + abs(best)):
            _add(step, -0.5, step)
            continue
        best, last, largest, spread = value, steps % _MEMORY, 0.0, 0.0
        for i in range(patients):
            eta[i] = risk.event[i] - expected[i]
        for j in range(size):
            new = _dot(z[j], eta) - ridge[j] * trial[j]
            moves[last, j], falls[last, j] = step[j], score[j] - new
            coef[j], score[j], step[j] = trial[j], new, new
            largest = max(largest, new * new / (information[j] + ridge[j]))
            spread += falls[last, j] ** 2 / (information[j] + ridge[j])
        if largest <= tolerance * tolerance:
            break
        curvature[last], steps = _dot(moves[last], falls[last]), steps + 1
        # Nocedal's two loops: back through the remembered steps, then forwards again.
        for back in range(_MEMORY):
            k = (last - back) % _MEMORY
            if curvature[k] > 0.0:
                weight[k] = _dot(moves[k], step) / curvature[k]
                _add(step, -weight[k], falls[k])
        scale = curvature[last] / spread if curvature[last] > 0.0 else 1.0
        for j in range(size):
            step[j] *= scale / (information[j] + ridge[j])
        for on in range(1, _MEMORY + 1):
            k = (last + on) % _MEMORY
            if curvature[k] > 0.0:
                _add(step, weight[k] - _dot(falls[k], step) / curvature[k], moves[k])
    return expected


@leaf
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


@leaf
def _add(total: np.ndarray, times: float, values: np.ndarray) -> None:
    for i in range(total.size):
        total[i] += times * values[i]
