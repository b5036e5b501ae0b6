"""Simulate who has each event under a fitted Cox model, and refit the model each time.

The event times stay as they were, as in the partial likelihood itself. So no baseline hazard has
to be estimated, which small strata could not do, and ties are kept.
"""

import numpy as np

from survmark.cohort.outcome import Outcome
from survmark.compiled import kernel
from survmark.cox.engine import SETTLED, challenge, linear_predictor, newton
from survmark.cox.likelihood import (
    ETA,
    EXPECTED,
    centred_rows,
    evaluate,
    expected_events,
    room_to_evaluate,
)
from survmark.cox.risk_sets import RiskSets, index_events, risk_sets

_CELLS_AT_ONCE = 2_000_000


def null_residuals(
    x: np.ndarray, outcome: Outcome, ridge: float, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Martingale residuals of the model of ``x``: a row as observed, then ``count`` simulated."""
    risk = risk_sets(outcome)
    columns, penalty = np.arange(len(x)), np.full(len(x), ridge)
    coef = newton(x, risk, columns, np.zeros(len(x)), penalty).coef
    residuals = np.empty((1 + count, len(outcome)))
    residuals[0] = outcome.event - expected_events(coef @ x, risk)
    step = max(1, _CELLS_AT_ONCE // len(outcome))
    for first in range(0, count, step):
        drawn = redraw(risk, coef @ x, min(step, count - first), rng)
        _refit(x, *drawn, risk.starts, coef, penalty, residuals[1 + first :])
    return residuals


@kernel
def _refit(
    x: np.ndarray,
    order: np.ndarray,
    event: np.ndarray,
    time: np.ndarray,
    starts: np.ndarray,
    start: np.ndarray,
    penalty: np.ndarray,
    residuals: np.ndarray,
) -> None:
    """Write a row of ``residuals`` for each of the risk sets that `redraw` gave."""
    columns = np.arange(len(x))
    for row in range(len(order)):
        risk = index_events(order[row], event[row], time[row], starts, True)
        z, work = centred_rows(x, risk, columns), room_to_evaluate(risk)
        fit = challenge(z, risk, columns, start, penalty, -np.inf, SETTLED)
        linear_predictor(z, columns, fit.coef, work[ETA])
        evaluate(work[ETA], risk, work)
        for i in range(order.shape[1]):
            residuals[row, order[row, i]] = event[row, i] - work[EXPECTED, i]


def redraw(
    risk: RiskSets, predictor: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ``order``, ``event`` and ``time`` of ``count`` simulated risk sets, a row for each.

    Each event goes to one of those still at risk, with a chance in proportion to their hazard.
    That is the same as giving everyone an exponential waiting time, and offering the next event
    to each in turn: one who has been censored by then lets it pass.
    """
    # Here time runs forwards, so that a position is also a moment.
    patient, event, time = risk.order[::-1], risk.event[::-1] > 0, risk.time[::-1]
    size = len(patient)
    stops = size - risk.starts[-2::-1].astype(np.int64)
    last = np.repeat(stops - 1, np.diff(stops, prepend=0))
    # A patient who had an event would have been censored at a moment drawn from the stratum's
    # reverse Kaplan-Meier curve, beyond that event (Davison and Hinkley's conditional bootstrap).
    hazard = np.cumsum(~event * np.log1p(1 / np.maximum(last - np.arange(size), 1)))
    reach = hazard[event] + rng.standard_exponential((count, np.count_nonzero(event)))
    waiting = np.log(rng.standard_exponential((count, size))) - predictor[patient]
    queue = np.argsort(waiting + last * (np.ptp(waiting) + 1), axis=1)
    order, fails, moment = np.empty((count, size), np.uint32), *np.empty((2, count, size))
    given = np.append(np.flatnonzero(event), size), last, hazard, patient.copy(), time.copy()
    for row in range(count):
        _offer(*given, reach[row], queue[row], order[row], fails[row], moment[row])
    return order, fails, moment


@kernel
def _offer(
    moments: np.ndarray,
    last: np.ndarray,
    hazard: np.ndarray,
    patient: np.ndarray,
    time: np.ndarray,
    reach: np.ndarray,
    queue: np.ndarray,
    order: np.ndarray,
    fails: np.ndarray,
    when: np.ndarray,
) -> None:
    """Offer the events at ``moments`` along one ``queue``, and fill the last three arrays.

    ``last`` ends each position's stratum. A patient who really had an event is censored where the
    ``hazard`` of censoring comes to her ``reach``; the others keep their own moment.
    """
    size, events = queue.size, reach.size
    leaves, found = np.empty(size, np.int64), np.zeros(events, np.int64)
    span = size
    while span > 1:  # binary searches side by side, so that none waits for its last comparison
        half = span // 2
        for k in range(events):
            found[k] += half * (hazard[np.uint32(found[k] + half - 1)] < reach[k])
        span -= half
    for i in range(size):
        leaves[i] = i
    for k in range(events):
        leaves[moments[k]] = min(found[k], last[moments[k]])

    turn, places = 0, np.zeros(2 * size + 1, np.int64)
    for place in range(size):
        if place and last[place] != last[place - 1]:
            while moments[turn] < place:
                turn += 1
        own = queue[place]
        failed = leaves[own] >= moments[turn]
        leaves[own] = 2 * min(leaves[own], moments[turn]) + 1 - failed
        places[leaves[own] + 1] += 1
        turn += failed
    for key in range(2 * size):  # a counting sort, by moment and then events first
        places[key + 1] += places[key]
    for own in range(size):
        key = leaves[own]
        at = size - 1 - places[key]
        places[key] += 1
        order[at], fails[at], when[at] = patient[own], 1 - (key & 1), time[key >> 1]
