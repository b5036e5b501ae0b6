"""Simulate who has each event under a fitted Cox model, and refit the model each time.

The event times stay as they were, as in the partial likelihood itself. So no baseline hazard has
to be estimated, which small strata could not do, and ties are kept.
"""

import numpy as np

from survmark.cohort.outcome import Outcome
from survmark.cox.engine import newton
from survmark.cox.likelihood import expected_events
from survmark.cox.risk_sets import RiskSets, _index_events, risk_sets

_CELLS_AT_ONCE = 2_000_000


def null_residuals(
    x: np.ndarray, outcome: Outcome, ridge: float, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Martingale residuals of the model of ``x``: a row as observed, then ``count`` simulated."""
    risk = risk_sets(outcome)
    columns, penalty = np.arange(len(x)), np.full(len(x), ridge)

    def refit(risk: RiskSets, start: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        coef = newton(x, risk, columns, start, penalty).coef if len(x) else start
        residuals[risk.order] = risk.event
        residuals -= expected_events(coef @ x, risk)
        return coef

    residuals = np.empty((1 + count, len(outcome)))
    coef = refit(risk, np.zeros(len(x)), residuals[0])
    step = max(1, _CELLS_AT_ONCE // len(outcome))
    for first in range(0, count, step):
        drawn = redraw(risk, coef @ x, min(step, count - first), rng)
        for row, (order, event, time) in enumerate(zip(*drawn, strict=True), 1 + first):
            refit(_index_events(order, event, time, risk.starts, True), coef, residuals[row])
    return residuals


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
    leaves = _censoring(event, last, count, rng)

    waiting = np.log(rng.standard_exponential((count, size))) - predictor[patient]
    queue = np.argsort(waiting + last * (np.ptp(waiting) + 1), axis=1)
    leaves = np.ascontiguousarray(np.take_along_axis(leaves, queue, axis=1).T)
    moments = np.append(np.flatnonzero(event), size)
    fails, turn = np.empty((size, count), bool), np.zeros(count, np.int64)
    for place in range(size):
        if place and last[place] != last[place - 1]:
            turn[:] = np.searchsorted(moments, place)
        offered = moments[turn]
        fails[place] = leaves[place] >= offered
        np.minimum(leaves[place], offered, out=leaves[place])
        turn += fails[place]

    # Sorting one key, with the patient in its low digits, is much quicker than a stable argsort.
    keys = (2 * leaves.T + ~fails.T) * size + patient[queue]
    moment, order = np.divmod(np.sort(np.ascontiguousarray(keys), axis=1)[:, ::-1], size)
    return order.astype(np.uint32), 1.0 - (moment & 1), time[moment >> 1]


def _censoring(
    event: np.ndarray, last: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Where each patient's follow-up would end with no event; ``last`` ends their stratum.

    The censored keep their own moment. For the others it is drawn from the stratum's reverse
    Kaplan-Meier curve, beyond their event (Davison and Hinkley's conditional bootstrap).
    """
    position = np.arange(len(event))
    hazard = np.cumsum(~event * np.log1p(1 / np.maximum(last - position, 1)))
    reach = hazard[event] + rng.standard_exponential((count, np.count_nonzero(event)))
    leaves = np.tile(position, (count, 1))
    leaves[:, event] = np.minimum(np.searchsorted(hazard, reach), last[event])
    return leaves
