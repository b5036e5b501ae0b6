"""One-variable Cox fits for many variables at once, a variable to each vector lane."""

import numpy as np

from survmark.compiled import inlined, kernel
from survmark.cox.engine import SINGULAR
from survmark.cox.likelihood import fast_exp
from survmark.cox.risk_sets import RiskSets
from survmark.cox.vectors import LINE
from survmark.cox.workspace import aligned_empty

_LANES = 64
_MAX_STEPS = 8
_EVENTS_A_LOG = 64  # their ratios are multiplied, since a logarithm does not vectorise
_SAFE_MOVE = 3.0  # largest step, in log hazard ratio per standard deviation
# A last step that moves no patient's predictor further than this needs no sweep of its own: the
# coefficient is then out by about the cube of the move, and its variance by about the square.
_SETTLED = 5e-4

# Where each quantity's lanes start in the one array of state. With separate arrays, the compiler
# would test every pair for overlap at every patient.
_S0, _S1, _S2, _S3 = range(0, 4 * _LANES, _LANES)  # running sums of hazard x value^k
_B0, _B1, _B2, _B3 = range(4 * _LANES, 8 * _LANES, _LANES)  # the same, before the tied events
_MEAN, _INFORMATION, _SKEW, _BETA = range(8 * _LANES, 12 * _LANES, _LANES)
_GAIN, _RATIO = range(12 * _LANES, 14 * _LANES, _LANES)  # see _sweep
_OBSERVED, _SQUARES, _LARGEST, _HAZARD, _END = range(14 * _LANES, 19 * _LANES, _LANES)


@kernel
def fit_each(x: np.ndarray, risk: RiskSets, columns: np.ndarray) -> np.ndarray:
    """Three rows: the coefficient, variance and likelihood ratio of each of ``columns`` alone.

    These are Halley's steps, which use the third derivative, with no halving. A column that has a
    gap, or does not settle in a few, gets a variance of NaN: give it to the general engine.
    """
    patients = risk.order.size
    found = np.empty((3, columns.size))
    coef, variance, ratio = found[0], found[1], found[2]
    z = aligned_empty(patients + 1, _LANES)
    state = aligned_empty(1, _END)[0]
    z.fill(0.0)
    position = np.empty(x.shape[1], np.uint32)
    for i in range(position.size):
        position[i] = patients  # the spare row, for a patient outside the risk sets
    for i in range(patients):
        position[risk.order[i]] = i
    for first in range(0, columns.size, _LANES):
        used = min(_LANES, columns.size - first)
        _deal(x, columns[first : first + used], position, z)
        _centre(z, risk, state)
        for sweep in range(_MAX_STEPS):
            _sweep(z, risk, state, sweep > 0)
            unsettled = 0
            for lane in range(used):
                information, skew = state[_INFORMATION + lane], state[_SKEW + lane]
                score = state[_OBSERVED + lane] - state[_MEAN + lane]
                step = score / information
                bend = 0.5 * step * skew / information
                step /= 1.0 + bend if abs(bend) < 0.5 else 1.0
                scale = state[_SQUARES + lane] / patients
                sound = information > np.sqrt(SINGULAR) * scale
                sound &= step * step * scale < _SAFE_MOVE**2
                gain = state[_BETA + lane] * state[_OBSERVED + lane] + state[_GAIN + lane]
                ratio[first + lane] = 2.0 * gain + score * step
                sound &= abs(gain) < np.inf
                state[_BETA + lane] += step if sound else 0.0
                settled = sound and abs(step) * state[_LARGEST + lane] < _SETTLED
                unsettled += sound and not settled
                coef[first + lane] = state[_BETA + lane]
                variance[first + lane] = 1.0 / (information + step * skew) if settled else np.nan
            if not unsettled:
                break
    return found


@inlined
def _deal(x: np.ndarray, columns: np.ndarray, position: np.ndarray, z: np.ndarray) -> None:
    """Copy each column to a lane, in risk-set order: reads run on, and each write fills a line."""
    last = columns.size - 1
    for base in range(0, columns.size, LINE):
        a, b = x[columns[base]], x[columns[min(base + 1, last)]]
        c, d = x[columns[min(base + 2, last)]], x[columns[min(base + 3, last)]]
        e, f = x[columns[min(base + 4, last)]], x[columns[min(base + 5, last)]]
        g, h = x[columns[min(base + 6, last)]], x[columns[min(base + 7, last)]]
        for i in range(position.size):
            line = (a[i], b[i], c[i], d[i], e[i], f[i], g[i], h[i])
            row = position[i]
            for k in range(LINE):
                z[row, np.uint32(base + k)] = line[k]


@inlined
def _centre(z: np.ndarray, risk: RiskSets, state: np.ndarray) -> None:
    """Centre each stratum, and start each lane's state afresh."""
    lanes, starts, event = z.shape[1], risk.starts, risk.event
    for k in range(state.size):
        state[k] = 0.0
    for s in range(starts.size - 1):
        for lane in range(lanes):
            state[_S1 + lane] = 0.0
        for i in range(starts[s], starts[s + 1]):
            for lane in range(lanes):
                state[_S1 + lane] += z[i, lane]
        for lane in range(lanes):
            state[_S1 + lane] /= starts[s + 1] - starts[s]
        for i in range(starts[s], starts[s + 1]):
            happened = event[i]
            for lane in range(lanes):
                value = z[i, lane] = z[i, lane] - state[_S1 + lane]
                state[_OBSERVED + lane] += happened * value
                state[_SQUARES + lane] += value * value
                largest = state[_LARGEST + lane]
                state[_LARGEST + lane] = abs(value) if abs(value) > largest else largest


@inlined
def _sweep(z: np.ndarray, risk: RiskSets, state: np.ndarray, moved: bool) -> None:
    """For each lane, the sums over events of the risk set's first three weighted cumulants.

    Also the sum of the logs of each risk set's size over its total hazard: the part of the gain in
    log-likelihood that is not linear in the coefficient.
    """
    lanes = z.shape[1]
    starts, before, through = risk.starts, risk.before, risk.through
    before_share, through_share = risk.before_share, risk.through_share
    for j in range(_MEAN, _BETA):
        state[j] = 0.0
    for lane in range(lanes):
        state[_GAIN + lane], state[_RATIO + lane], state[_HAZARD + lane] = 0.0, 1.0, 1.0
    k, events = 0, before.size
    for s in range(starts.size - 1):
        for j in range(_MEAN):
            state[j] = 0.0
        for i in range(starts[s], starts[s + 1]):
            # These two loops run faster apart than as one.
            for lane in range(lanes if moved else 0):
                state[_HAZARD + lane] = fast_exp(state[_BETA + lane] * z[i, lane])
            for lane in range(lanes):
                value, hazard = z[i, lane], state[_HAZARD + lane]
                state[_S0 + lane] += hazard
                state[_S1 + lane] += hazard * value
                state[_S2 + lane] += hazard * value * value
                state[_S3 + lane] += hazard * value * value * value
            while k < events and through[k] == i:
                a, b = before_share[k], through_share[k]
                size = a * (before[k] + 1.0 - starts[s]) + b * (i + 1.0 - starts[s])
                for lane in range(lanes):
                    share = 1.0 / (a * state[_B0 + lane] + b * state[_S0 + lane])
                    mean = (a * state[_B1 + lane] + b * state[_S1 + lane]) * share
                    square = (a * state[_B2 + lane] + b * state[_S2 + lane]) * share
                    cube = (a * state[_B3 + lane] + b * state[_S3 + lane]) * share
                    state[_RATIO + lane] *= size * share
                    state[_MEAN + lane] += mean
                    state[_INFORMATION + lane] += square - mean * mean
                    state[_SKEW + lane] += cube - mean * (3.0 * square - 2.0 * mean * mean)
                k += 1
                if moved and (k % _EVENTS_A_LOG == 0 or k == events):
                    for lane in range(lanes):
                        state[_GAIN + lane] += np.log(state[_RATIO + lane])
                        state[_RATIO + lane] = 1.0
            if k + 1 < events and before[k + 1] == i and before_share[k + 1] > 0.0:
                for j in range(4 * lanes):
                    state[_B0 + j] = state[_S0 + j]
