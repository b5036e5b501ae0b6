"""A ceiling on the likelihood of a set of columns, without fitting it, from a fit of a similar set.

Reweight each risk set of that fit, the anchor, by 1 + u, where u is a move in the predictor less
its mean there. If the move solves the new set's score equations and u > -1, then by duality no fit
of the set exceeds: the anchor's log-likelihood, less its coefficients times the scores that are
left, plus the reweighting's Kullback-Leibler divergence.
"""

from typing import NamedTuple

import numpy as np

from survmark.compiled import inlined, leaf
from survmark.cox.algebra import cholesky, solve
from survmark.cox.engine import linear_predictor
from survmark.cox.likelihood import (
    ETA,
    EXPECTED,
    HAZARD,
    SHARE,
    SPARE,
    evaluate,
    gather_centred,
    mix_sums,
    room_to_evaluate,
)
from survmark.cox.risk_sets import RiskSets
from survmark.cox.vectors import LINE, extent, load, repeated, store, summed, sums_before
from survmark.cox.workspace import aligned_empty, round_up

_SPARE_SLOTS = 40
# Any move of a column that leaves gives a ceiling. This share of its coefficient gives a low one,
# and this limit, for one standard deviation, usually keeps u above -1.
_LEAVING_SHARE, _LEAVING_LIMIT = 0.75, 0.15
_OWN, _USED = range(2)
_WEIGHT, _MOVE = -2, -1  # rows of z


class Anchor(NamedTuple):
    """One fit, with a slot for each column that has been weighed there. Its own come first."""

    z: np.ndarray  # slots by centred patients, then by each event's risk-set mean; then two rows
    work: np.ndarray  # as `evaluate` left it
    information: np.ndarray  # NaN until it is needed
    numbers: np.ndarray  # each slot's coefficient, score and SD; the log-likelihood; two spare rows
    row: np.ndarray  # each slot's row of x
    slot: np.ndarray  # and the reverse, where the two agree
    filled: np.ndarray  # the number of its own slots, and of all in use
    asked: np.ndarray  # the slots of the set being weighed, then those that it drops
    factor: np.ndarray


def no_anchor(columns: int, risk: RiskSets, widest: int) -> Anchor:
    """Room for an anchor among so many ``columns``, for sets of up to ``widest`` of them."""
    slots, padded = 2 * widest + _SPARE_SLOTS, risk.place.shape[1]
    z = aligned_empty(slots + 2, padded + round_up(len(risk.before), LINE))
    z[:], z[_WEIGHT] = 0.0, -1.0
    row, slot, filled, asked = (np.zeros(size, np.int64) for size in (slots, columns, 2, slots))
    work, (information, factor) = room_to_evaluate(risk), np.empty((2, slots, slots))
    work[:] = 0.0
    return Anchor(z, work, information, np.zeros((6, slots)), row, slot, filled, asked, factor)


@leaf
def set_anchor(
    anchor: Anchor, x: np.ndarray, risk: RiskSets, rows: np.ndarray, coef: np.ndarray
) -> None:
    """Take these coefficients of these ``rows`` of ``x`` as the anchor."""
    z, work = anchor.z, anchor.work
    for j in range(rows.size):
        gather_centred(x[rows[j]], risk, z[j])
        anchor.numbers[0, j], anchor.asked[j] = coef[j], j
    linear_predictor(z, anchor.asked[: rows.size], coef, work[ETA])
    anchor.numbers[3, 0] = evaluate(work[ETA], risk, work)
    for i in range(work.shape[1]):
        z[_WEIGHT, i] = work[EXPECTED, i]
    for i in range(risk.event.size):
        work[ETA, i] = risk.event[i] - work[EXPECTED, i]
    anchor.filled[_OWN], anchor.filled[_USED] = rows.size, 0
    for row in rows:
        _admit(anchor, x[row], risk, row)


@leaf
def ceiling_of(
    anchor: Anchor, x: np.ndarray, risk: RiskSets, rows: np.ndarray, hurdle: float
) -> float:
    """A log-likelihood that no fit of ``rows`` exceeds, if one below ``hurdle``; else infinity.

    It leaves the rows in the slots that ``asked`` begins with, ready for a fit.
    """
    z, _, information, numbers, row_of, slot_of, filled, slots, factor = anchor
    step, floor, weights, move = numbers[4], numbers[5], z[_WEIGHT], z[_MOVE]
    own, size = filled[_OWN], rows.size
    if filled[_USED] + size > row_of.size:
        filled[_USED] = own
    for a in range(size):
        if slot_of[rows[a]] >= filled[_USED] or row_of[slot_of[rows[a]]] != rows[a]:
            _admit(anchor, x[rows[a]], risk, rows[a])
        slots[a] = slot_of[rows[a]]
    if own == 0:
        return np.inf
    total = size
    for k in range(own):
        leaves = True
        for a in range(size):
            leaves &= slots[a] != k
        if leaves:
            limit = _LEAVING_LIMIT / numbers[2, k]
            slots[total], step[total] = k, -max(-limit, min(limit, _LEAVING_SHARE * numbers[0, k]))
            total += 1

    for a in range(total):
        s = np.uint64(slots[a])
        for b in range(a + 1):
            t = np.uint64(slots[b])
            if np.isnan(information[s, t]):
                value = 0.0
                for i in range(z.shape[1]):
                    value += weights[i] * z[s, i] * z[t, i]
                information[s, t] = information[t, s] = value
            if a < size:
                factor[a, b] = information[s, t]
            elif b < size:
                step[b] -= information[s, t] * step[a]
        if a < size:
            step[a], floor[a] = numbers[1, s], 1e-6 * risk.before.size * numbers[2, s] ** 2
    cholesky(factor, floor[:size])
    solve(factor, step[:size])

    linear, squares = numbers[3, 0], 0.0
    for a in range(total):
        if a < size and factor[a, a] == 0.0:
            return np.inf
        change = 0.0
        for b in range(total):
            change += information[np.uint64(slots[a]), np.uint64(slots[b])] * step[b]
        squares += step[a] * change
        if a >= size:
            linear -= numbers[0, slots[a]] * (numbers[1, slots[a]] - change)
    if not linear + 0.5 * squares < hurdle:
        return np.inf

    linear_predictor(z, slots[:total], step, move)
    starts, through, padded = risk.starts, risk.through, risk.place.shape[1]
    # The lowest move less the highest mean is quickly found, and often low enough.
    found = linear + squares * _divergence(extent(move[:padded])[0] - extent(move[padded:])[1])
    if not found < hurdle:
        u = 0.0
        for k in range(starts.size - 1):
            least = np.inf
            for i in range(starts[k], starts[k + 1]):
                move[i] = least = move[i] if move[i] < least else least
        for k in range(through.size):
            u = min(u, move[through[k]] - move[np.uint32(padded + k)])
        found = linear + squares * _divergence(u)
    return found if found < hurdle else np.inf


@inlined
def _divergence(lowest: float) -> float:
    """The most that it can be for each unit of the sum of squares, since that falls as u rises."""
    u = min(lowest, -0.01)
    return ((1.0 + u) * np.log1p(u) - u) / (u * u) if u > -1.0 else np.inf


@leaf
def _admit(anchor: Anchor, values: np.ndarray, risk: RiskSets, row: int) -> None:
    s, work, padded = anchor.filled[_USED], anchor.work, risk.place.shape[1]
    anchor.filled[_USED], anchor.row[s], anchor.slot[row] = s + 1, row, s
    for t in range(s + 1):
        anchor.information[s, t] = anchor.information[t, s] = np.nan
    z, running, means = anchor.z[s], work[SPARE], anchor.z[s, padded:]
    gather_centred(values, risk, z)
    score = squares = carry = repeated(0.0)
    for i in range(0, padded, LINE):
        value = load(z, i)
        own = value * load(work[HAZARD], i)
        before, carry = sums_before(own, carry, risk.place[0], i)
        store(running, i, before + own)
        score, squares = score + value * load(work[ETA], i), squares + value * value
    anchor.numbers[1, s] = summed(score)
    anchor.numbers[2, s] = np.sqrt(summed(squares) / risk.event.size)
    mix_sums(running, risk, means)
    for k in range(risk.before.size):
        means[k] *= work[SHARE, k]
