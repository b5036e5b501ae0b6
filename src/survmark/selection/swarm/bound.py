"""A ceiling on the likelihood of a set of columns, without fitting it, from a fit of a similar set.

Reweight each risk set of that fit, the anchor, by 1 + u, where u is a move in the predictor less
its mean there. If the move solves the new set's score equations and u > -1, then by duality no fit
of the set exceeds: the anchor's log-likelihood, less its coefficients times the scores that are
left, plus the reweighting's Kullback-Leibler divergence.
"""

from typing import NamedTuple

import numpy as np

from survmark.compiled import inner
from survmark.cox.algebra import cholesky, solve
from survmark.cox.likelihood import evaluate, gather_centred
from survmark.cox.risk_sets import RiskSets
from survmark.cox.workspace import LINE, aligned_zeros

_SPARE_SLOTS = 40
# Any move of a column that leaves gives a ceiling. This share of its coefficient gives a low one,
# and this limit, for one standard deviation, usually keeps u above -1.
_LEAVING_SHARE, _LEAVING_LIMIT = 0.75, 0.15
_HAZARD, _SHARE, _WEIGHT, _MOVE = range(4)
_OWN, _USED = range(2)


class Anchor(NamedTuple):
    """One fit, with a slot for each column that has been weighed there. Its own come first."""

    z: np.ndarray  # slots by centred patients, then by each event's risk-set mean
    work: np.ndarray
    information: np.ndarray  # NaN until it is needed
    numbers: np.ndarray  # each slot's coefficient, score and SD; then the log-likelihood
    row: np.ndarray  # each slot's row of x
    slot: np.ndarray  # and the reverse, where the two agree
    filled: np.ndarray  # the number of its own slots, and of all in use


def no_anchor(columns: int, risk: RiskSets, widest: int) -> Anchor:
    """Room for an anchor among so many ``columns``, for sets of up to ``widest`` of them."""
    slots = 2 * widest + _SPARE_SLOTS
    width = -(-(len(risk.order) + len(risk.before)) // LINE) * LINE
    places = (np.zeros(size, np.int64) for size in (slots, columns, 2))
    z, work = aligned_zeros(slots, width), aligned_zeros(4, width)
    return Anchor(z, work, np.empty((slots, slots)), np.zeros((4, slots)), *places)


@inner
def set_anchor(
    anchor: Anchor, x: np.ndarray, risk: RiskSets, rows: np.ndarray, coef: np.ndarray
) -> None:
    """Take these coefficients of these ``rows`` of ``x`` as the anchor."""
    work, patients = anchor.work, risk.order.size
    eta, values = work[_MOVE], anchor.z[0]
    eta.fill(0.0)
    for j in range(rows.size):
        gather_centred(x[rows[j]], risk, values)
        anchor.numbers[0, j] = weight = coef[j]
        for i in range(patients):
            eta[i] += weight * values[i]
    work[_WEIGHT].fill(-1.0)
    anchor.numbers[3, 0] = evaluate(eta, risk, work[_HAZARD], work[_SHARE], work[_WEIGHT])
    anchor.filled[_OWN], anchor.filled[_USED] = rows.size, 0
    for row in rows:
        _admit(anchor, x[row], risk, row)


@inner
def ceiling_of(
    anchor: Anchor, x: np.ndarray, risk: RiskSets, rows: np.ndarray, hurdle: float
) -> float:
    """A log-likelihood that no fit of ``rows`` exceeds, if one below ``hurdle``; else infinity."""
    z, work, information, numbers, row_of, slot_of, filled = anchor
    own, size = filled[_OWN], rows.size
    if own == 0:
        return np.inf
    if filled[_USED] + size > row_of.size:
        filled[_USED] = own
    slots, step = np.empty(size + own, np.int64), np.empty(size + own)
    for a in range(size):
        if slot_of[rows[a]] >= filled[_USED] or row_of[slot_of[rows[a]]] != rows[a]:
            _admit(anchor, x[rows[a]], risk, rows[a])
        slots[a] = slot_of[rows[a]]
    total = size
    for s in range(own):
        leaves = True
        for a in range(size):
            leaves &= slots[a] != s
        if leaves:
            limit = _LEAVING_LIMIT / numbers[2, s]
            slots[total], step[total] = s, -max(-limit, min(limit, _LEAVING_SHARE * numbers[0, s]))
            total += 1

    factor, floor = np.empty((size, size)), np.empty(size)
    for a in range(total):
        s = slots[a]
        for b in range(a + 1):
            t = slots[b]
            if np.isnan(information[s, t]):
                value = 0.0
                for i in range(z.shape[1]):
                    value += work[_WEIGHT, i] * z[s, i] * z[t, i]
                information[s, t] = information[t, s] = value
            if a < size:
                factor[a, b] = information[s, t]
            elif b < size:
                step[b] -= information[s, t] * step[a]
        if a < size:
            step[a], floor[a] = numbers[1, s], 1e-6 * risk.before.size * numbers[2, s] ** 2
    cholesky(factor, floor)
    solve(factor, step[:size])

    linear, squares = numbers[3, 0], 0.0
    for a in range(total):
        if a < size and factor[a, a] == 0.0:
            return np.inf
        change = 0.0
        for b in range(total):
            change += information[slots[a], slots[b]] * step[b]
        squares += step[a] * change
        if a >= size:
            linear -= numbers[0, slots[a]] * (numbers[1, slots[a]] - change)
    if not linear + 0.5 * squares < hurdle:
        return np.inf

    move = work[_MOVE]
    move.fill(0.0)
    for a in range(total):
        s, weight = slots[a], step[a]
        for i in range(move.size):
            move[i] += weight * z[s, i]
    starts, through, patients = risk.starts, risk.through, risk.order.size
    u = -0.01
    for s in range(starts.size - 1):
        least = np.inf
        for i in range(starts[s], starts[s + 1]):
            move[i] = least = move[i] if move[i] < least else least
    for k in range(through.size):
        u = min(u, move[through[k]] - move[np.uint32(patients + k)])
    # The divergence is at most this multiple of the sum of squares, since it falls as u rises.
    found = linear + squares * ((1.0 + u) * np.log1p(u) - u) / (u * u)
    return found if u > -1.0 and found < hurdle else np.inf


@inner
def _admit(anchor: Anchor, values: np.ndarray, risk: RiskSets, row: int) -> None:
    s, work, event, starts = anchor.filled[_USED], anchor.work, risk.event, risk.starts
    anchor.filled[_USED], anchor.row[s], anchor.slot[row] = s + 1, row, s
    for t in range(s + 1):
        anchor.information[s, t] = anchor.information[t, s] = np.nan
    z, running = anchor.z[s], work[_MOVE]
    gather_centred(values, risk, z)
    score = squares = 0.0
    for i in range(event.size):
        score += (event[i] - work[_WEIGHT, i]) * z[i]
        squares += z[i] * z[i]
    anchor.numbers[1, s], anchor.numbers[2, s] = score, np.sqrt(squares / event.size)
    for stratum in range(starts.size - 1):
        total = 0.0
        for i in range(starts[stratum], starts[stratum + 1]):
            running[i] = total = total + work[_HAZARD, i] * z[i]
    for k in range(risk.before.size):
        total = risk.before_share[k] * running[risk.before[k]]
        total += risk.through_share[k] * running[risk.through[k]]
        z[np.uint32(event.size + k)] = total * work[_SHARE, k]
