"""Who is at risk at each event, worked out once so that a fit never sorts."""

from typing import NamedTuple

import numpy as np

from survmark.cohort.outcome import Outcome
from survmark.compiled import kernel
from survmark.cox.vectors import LINE
from survmark.cox.workspace import round_up

_MANY_ROWS = 1000


class RiskSets(NamedTuple):
    """Patients by stratum, latest time first, and at one time the censored before the events.

    In that order a risk set is a stratum's first so many patients, and any sum over it is a
    running sum. Efron's rule for the k-th of m tied events (k = 0, 1, ...) takes k/m of the
    running sum ``before`` the tied events and the rest from the one ``through`` them; Breslow's
    takes it all from ``through``. Positions are unsigned, which spares kernels a sign check.
    """

    order: np.ndarray  # the caller's row for each position
    event: np.ndarray  # 1.0 or 0.0 for each position
    time: np.ndarray
    starts: np.ndarray  # first position of each stratum, then the number of patients
    place: np.ndarray  # in its stratum, for whole vectors of positions; then counted from the end
    ties: np.ndarray  # the first event of each tie in which the sum before has a share
    before: np.ndarray  # the remaining arrays have one entry for each event
    through: np.ndarray
    before_share: np.ndarray
    through_share: np.ndarray
    efron: bool


def risk_sets(outcome: Outcome, ties: str = "efron") -> RiskSets:
    """Sort the patients once. ``ties`` is ``"efron"`` or ``"breslow"``."""
    if ties not in ("efron", "breslow"):
        raise ValueError(f"ties must be 'efron' or 'breslow', not {ties!r}.")
    time, event, stratum = outcome.time, outcome.event, outcome.stratum
    order = _sorted_rows(time, event, stratum)
    sizes = np.bincount(stratum)
    starts = np.append(0, sizes[sizes > 0].cumsum()).astype(np.uint32)
    return index_events(
        order.astype(np.uint32),
        event[order].astype(np.float64),
        time[order].astype(np.float64, copy=False),
        starts,
        ties == "efron",
    )


def _sorted_rows(time: np.ndarray, event: np.ndarray, stratum: np.ndarray) -> np.ndarray:
    """The order of `RiskSets`. Rows that tie keep their order, on every processor."""
    count = len(time)
    if count < _MANY_ROWS:
        return np.lexsort((event, -time, stratum))
    # NumPy vectorises only its unstable sorts, so the row goes into the key to break ties.
    by_time, bits = np.argsort(-time), count.bit_length()
    ordered, keys, row = time[by_time], np.zeros(count, np.int64), (1 << bits) - 1
    np.cumsum(ordered[1:] != ordered[:-1], out=keys[1:])
    keys <<= 1
    keys |= (event != 0)[by_time]
    keys <<= bits
    keys |= by_time
    keys.sort()
    keys &= row
    if stratum.min() == stratum.max():
        return keys
    return keys[np.sort(stratum[keys].astype(np.int64) << bits | np.arange(count)) & row]


@kernel
def subset(risk: RiskSets, keep: np.ndarray) -> RiskSets:
    """The risk sets of the patients whose entry in ``keep`` (in the caller's order) is true."""
    order = np.empty(risk.order.size, np.uint32)
    event = np.empty(risk.order.size)
    time = np.empty(risk.order.size)
    starts = np.zeros(risk.starts.size, np.uint32)
    kept = 0
    for s in range(risk.starts.size - 1):
        for i in range(risk.starts[s], risk.starts[s + 1]):
            order[kept], event[kept], time[kept] = risk.order[i], risk.event[i], risk.time[i]
            kept += 1 if keep[risk.order[i]] else 0
        starts[s + 1] = kept
    return index_events(order[:kept], event[:kept], time[:kept], starts, risk.efron)


@kernel
def index_events(
    order: np.ndarray, event: np.ndarray, time: np.ndarray, starts: np.ndarray, efron: bool
) -> RiskSets:
    events = 0
    for i in range(event.size):
        events += int(event[i])
    before, through = np.empty(events, np.uint32), np.empty(events, np.uint32)
    before_share, through_share = np.empty(events), np.empty(events)
    padded = round_up(event.size, np.int64(LINE))
    place, ties = np.empty((2, padded), np.uint32), np.empty(events, np.uint32)
    for i in range(event.size, padded):
        place[0, i], place[1, padded - 1 - i] = i, 0
    k = found = 0
    for s in range(starts.size - 1):
        start, stop = np.int64(starts[s]), np.int64(starts[s + 1])
        for i in range(stop - start):
            place[0, np.uint32(start + i)] = place[1, np.uint32(padded - stop + i)] = i
        first = start
        while first < stop:
            end = first + 1
            if event[first]:
                while end < stop and time[end] == time[first]:
                    end += 1
                ties[found] = k
                found += 1 if efron and start < first < end - 1 else 0
                for tied in range(end - first):
                    share = tied / (end - first) if efron else 0.0
                    before[k], through[k] = max(first - 1, start), end - 1
                    before_share[k] = share if first > start else 0.0
                    through_share[k] = 1.0 - share
                    k += 1
            first = end
    return RiskSets(
        order,
        event,
        time,
        starts,
        place,
        ties[:found],
        before,
        through,
        before_share,
        through_share,
        efron,
    )
