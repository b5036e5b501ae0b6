"""Each patient's cumulative incidence, from the hazards of the event and of a competing one.

At a time when the hazards jump by h1 and h2, a patient's risk grows by
S (1 - exp(-h1 - h2)) h1 / (h1 + h2), where S is her chance of neither so far, as in R's
multi-state ``survfit``. With baselines A and B joined by straight lines, and her hazard ratios
r1 and r2, that sum is the integral of r1 exp(-r1 A - r2 B) dA.

Summing it for every patient costs patients times events. So the exponential is interpolated on a
grid of A and B, whose weights hold the integral for everyone, to about 1e-10.
"""

import numpy as np

from survmark.compiled import kernel
from survmark.model.baselines import Baseline

_NODES = 20
_MOST_HAZARD = 12.0  # the grid is too coarse beyond this, and such a patient gets the plain sum
_PIECES = 64  # no piece of the path spans more than this share of the two baselines
_ANGLES = np.pi * (np.arange(_NODES) + 0.5) / _NODES
_GRID = (1 + np.cos(_ANGLES)) / 2
# From a function's values on the grid to its Chebyshev coefficients.
_TRANSFORM = np.cos(np.outer(np.arange(_NODES), _ANGLES)) * 2 / _NODES
_TRANSFORM[0] /= 2
_GAUSS = np.array([[0.5 - 0.15**0.5, 0.5, 0.5 + 0.15**0.5], [5 / 18, 8 / 18, 5 / 18]])


def incidence(
    own: Baseline, other: Baseline, ratio: np.ndarray, other_ratio: np.ndarray, at: float
) -> np.ndarray:
    """The chance that the cause with baseline ``own`` comes first, and by time ``at``."""
    end, other_end = own.at(at), other.at(at)
    if not (end > 0 and other_end > 0):
        return -np.expm1(-ratio * end) + 0 * other_end
    parts = [
        np.fromiter(values, float, baseline.steps_by(at))
        for baseline in (own, other)
        for values in (baseline.times, baseline.cumulative_hazard)
    ]
    a, b = _path(parts[0], parts[1] / end, parts[2], parts[3] / other_end)
    basis = _basis_on_path(a, b)
    weights = _TRANSFORM.T @ (basis[0].T @ basis[1]) @ _TRANSFORM
    return _integrals(ratio * end, other_ratio * other_end, a, b, weights)


@kernel
def _path(
    times: np.ndarray, hazard: np.ndarray, other_times: np.ndarray, other: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Both baselines from zero, and at each time when either rises."""
    a, b = np.zeros(times.size + other.size + 1), np.zeros(times.size + other.size + 1)
    i = j = t = 0
    while i < times.size or j < other.size:
        now = min(
            times[i] if i < times.size else np.inf, other_times[j] if j < other.size else np.inf
        )
        a[t + 1], b[t + 1], t = a[t], b[t], t + 1
        if i < times.size and times[i] == now:
            a[t], i = hazard[i], i + 1
        if j < other.size and other_times[j] == now:
            b[t], j = other[j], j + 1
    return a[: t + 1], b[: t + 1]


@kernel
def _basis_on_path(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Chebyshev polynomials of ``a`` (times dA) and of ``b``, at Gauss's points along the path."""
    basis, point = np.empty((2, 3 * (a.size + 2 * _PIECES), _NODES)), 0
    for t in range(a.size - 1):
        rise, other_rise = a[t + 1] - a[t], b[t + 1] - b[t]
        pieces = int((rise + other_rise) * _PIECES) + 1 if rise > 0 else 0
        for piece in range(pieces):
            for g in range(3):
                along, weight = (piece + _GAUSS[0, g]) / pieces, _GAUSS[1, g] * rise / pieces
                x, y = 2 * (a[t] + along * rise) - 1, 2 * (b[t] + along * other_rise) - 1
                first, second = basis[0, point], basis[1, point]
                first[0], first[1], second[0], second[1] = weight, weight * x, 1.0, y
                for k in range(2, _NODES):
                    first[k] = 2 * x * first[k - 1] - first[k - 2]
                    second[k] = 2 * y * second[k - 1] - second[k - 2]
                point += 1
    return basis[:, :point]


@kernel
def _integrals(
    hazard: np.ndarray, other: np.ndarray, a: np.ndarray, b: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Each patient's integral, from her two hazards at the end of a path from 0 to 1."""
    risk, inner, free = np.zeros(hazard.size), np.empty(_NODES), np.empty(2 * _NODES)
    for i in range(hazard.size):
        total = 0.0
        if max(hazard[i], other[i]) <= _MOST_HAZARD:
            for k in range(_NODES):
                free[k], free[_NODES + k], inner[k] = hazard[i] * _GRID[k], other[i] * _GRID[k], 0.0
            for k in range(2 * _NODES):
                # exp(-x) as the 32nd power of a short series, which vectorises where exp does not.
                x, series = free[k] / -32, 1.0
                for power in range(11, 0, -1):
                    series = 1 + series * x / power
                free[k] = series**32
            for j in range(_NODES):
                share = free[j]
                for k in range(_NODES):
                    inner[k] += share * weights[j, k]
            for k in range(_NODES):
                total += inner[k] * free[_NODES + k]
        else:
            for t in range(a.size - 1):
                if a[t + 1] > a[t]:
                    left = np.exp(-hazard[i] * a[t] - other[i] * b[t])
                    if left < 1e-17:
                        break
                    jump = hazard[i] * (a[t + 1] - a[t]) + other[i] * (b[t + 1] - b[t])
                    total -= left * np.expm1(-jump) * (a[t + 1] - a[t]) / jump
        risk[i] = min(hazard[i] * total, 1.0)
    return risk
