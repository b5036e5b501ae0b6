"""The score and information of a Cox model, by Welford's updating of a variance.

A risk set is a stratum's first so many patients. So its variance is a sum over them, of the square
of each one's distance from the hazard-weighted mean of those before. The information is then one
weighted cross-product of these distances, in place of a running p x p sum. Efron's rule mixes the
risk sets before and through tied events, which adds a term for the distance between their means.
"""

from typing import NamedTuple

import numpy as np

from survmark.compiled import inner, leaf
from survmark.cox.algebra import add_cross_products
from survmark.cox.likelihood import EARLIER, EXPECTED, HAZARD, SHARE, SPARE, TOTAL
from survmark.cox.risk_sets import RiskSets
from survmark.cox.vectors import LINE, load, repeated, store, summed, sums_before
from survmark.cox.workspace import aligned_empty

_CHUNK = 992  # patients at a time, so that a tall cohort is read from memory once


class Derivatives(NamedTuple):
    """What `differentiate` finds for each column, and its scratch space."""

    score: np.ndarray
    information: np.ndarray  # its lower triangle
    squares: np.ndarray  # weighted by the expected events
    carried: np.ndarray  # the running sums, from one chunk to the next
    distance: np.ndarray
    between: np.ndarray  # for each tie, its two means' distance; the last row is their weight


@inner
def room_to_differentiate(size: int, risk: RiskSets) -> Derivatives:
    """Room for so many columns."""
    own, information = np.empty((2 + LINE) * size), np.empty((size, size))
    score, squares, carried = own[:size], own[size : 2 * size], own[2 * size :]
    distance = aligned_empty(size, min(risk.place.shape[1], _CHUNK))
    between = np.empty((size + 1, risk.ties.size))
    return Derivatives(score, information, squares, carried, distance, between)


@leaf
def differentiate(
    z: np.ndarray, columns: np.ndarray, risk: RiskSets, work: np.ndarray, room: Derivatives
) -> None:
    """Fill ``room`` for these rows of ``z``, from the ``work`` that `evaluate` left."""
    score, information, squares, carried, distance, between = room
    size, padded, ties, place = columns.size, work.shape[1], risk.ties, risk.place[0]
    hazard, earlier, total, expected = work[HAZARD], work[EARLIER], work[TOTAL], work[EXPECTED]
    inverse, weight, residual = work[SPARE], work[SPARE + 1], work[SPARE + 2]
    for i in range(0, padded, LINE):
        store(weight, i, repeated(1.0) / load(total, i))
    for i in range(min(padded, 1)):
        inverse[i] = 0.0
    for i in range(padded - 1):
        inverse[i + 1] = weight[i]
    for i in range(0, padded, LINE):
        store(weight, i, load(weight, i) * load(earlier, i) * load(expected, i))
        store(residual, i, repeated(0.0) - load(expected, i))
    for i in range(risk.event.size):
        residual[i] += risk.event[i]
    for j in range(size):
        score[j] = squares[j] = 0.0
        for k in range(j + 1):
            information[j, k] = 0.0
        store(carried, j * LINE, repeated(0.0))

    for first in range(0, padded, _CHUNK):
        stop = min(first + _CHUNK, padded)
        for j in range(size):
            values, out, carry = z[columns[j]], distance[j], load(carried, j * LINE)
            slope = square = repeated(0.0)
            for i in range(first, stop, LINE):
                value = load(values, i)
                before, carry = sums_before(value * load(hazard, i), carry, place, i)
                store(out, i - first, value - before * load(inverse, i))
                slope = slope + value * load(residual, i)
                square = square + value * value * load(expected, i)
            score[j], squares[j] = score[j] + summed(slope), squares[j] + summed(square)
            store(carried, j * LINE, carry)
        add_cross_products(distance, weight[first:stop], information)
        for tie in range(len(ties)):
            low, high = risk.before[ties[tie]], risk.through[ties[tie]]
            for i in low, high:
                if first <= i < stop:
                    kept, at = earlier[i] / total[i], np.uint32(i - first)
                    for j in range(size):
                        mean = z[np.uint64(columns[j]), i] - kept * distance[j, at]
                        between[j, tie] = mean if i == low else mean - between[j, tie]

    for tie in range(ties.size):
        low, high, mixing = risk.before[ties[tie]], risk.through[ties[tie]], 0.0
        for k in range(ties[tie], np.uint32(ties[tie] + high - low)):
            part = risk.before_share[k] * total[low] * work[SHARE, k]
            mixing += part * (1.0 - part)
        between[size, tie] = mixing
    if ties.size:
        add_cross_products(between, between[size], information)
