"""Harrell's and Uno's concordance, with intervals and paired differences."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from survmark.cohort.arrays import checked_numbers
from survmark.cohort.outcome import Outcome
from survmark.compiled import kernel
from survmark.metrics.censoring import Censoring
from survmark.metrics.estimate import Estimate


class NoComparablePairs(ValueError):
    """No event can be compared with a patient of the same stratum who was followed longer."""


def concordance(
    time: ArrayLike, event: ArrayLike, risk: ArrayLike, *, strata: ArrayLike | None = None
) -> float:
    """Harrell's C: how often, of two patients, the one with the earlier event scores higher.

    A pair counts when one patient's event comes before the other's event, or no later than the
    other's censoring, and both are in one stratum. Tied scores earn half credit. These are the
    rules of ``concordance`` in R's survival package. Time is O(n log n) and memory O(n).

    >>> from survmark import load_cohort
    >>> patients = load_cohort("gbsg")
    >>> round(concordance(patients.time, patients.event, patients.column("npi")), 3)
    0.659

    Raises:
        ValueError: If a value is missing, the lengths differ, or no pair can be compared
            (:class:`NoComparablePairs`).
    """
    return harrell_c(Outcome.of(time, event, strata=strata), risk)


def harrell_c(outcome: Outcome, risk: ArrayLike) -> float:
    """:func:`concordance` for a checked outcome. Competing events count as censoring."""
    return _harrell(outcome.cause_specific(), risk)[0]


def concordance_interval(outcome: Outcome, risk: ArrayLike) -> Estimate:
    """Harrell's C with its infinitesimal-jackknife standard error and 95% interval.

    A patient with a competing event never has the event, so she should score lower than all who
    do, before or after (Wolbers et al. 2009). To judge a hazard, give ``outcome.cause_specific()``.
    """
    return Estimate.jackknife(*_harrell(outcome, risk), (0, 1))


def concordance_gain(outcome: Outcome, risk: ArrayLike, reference: ArrayLike) -> Estimate:
    """:func:`concordance_interval` of ``risk`` minus that of ``reference``, paired."""
    reference = checked_numbers(reference, "reference", len(outcome))
    return Estimate.paired(_harrell(outcome, risk), _harrell(outcome, reference))


def uno_concordance(outcome: Outcome, risk: ArrayLike, *, at: float | None = None) -> Estimate:
    """Uno's C, which does not depend on the pattern of censoring, over events up to ``at``.

    Each pair is weighted by the inverse of the chance that both are followed until its order is
    known (R's ``timewt = "n/G2"``; with competing events, Wolbers et al. 2014). That chance is
    estimated from these same patients, so it is never zero. Late events weigh heavily: give an
    ``at`` to which many patients are followed.
    """
    weight = 1 / Censoring(outcome).followed
    case = weight * outcome.event
    if at is not None:
        case[outcome.time > checked_numbers([at], "at")[0]] = 0
    score = checked_numbers(risk, "risk", len(outcome))
    counts = _pairs(outcome, score, case * weight, np.ones(len(outcome)))
    if outcome.competing.any():
        # The pairs in which a competing event came strictly first, and should score lower.
        place = 2.0 * np.unique(outcome.time, return_inverse=True)[1] + outcome.competing
        counts += _pairs(replace(outcome.swapped(), time=place), -score, weight, case)
    return Estimate.jackknife(*_share(*counts), (0, 1))


def _harrell(outcome: Outcome, risk: ArrayLike) -> tuple[float, np.ndarray]:
    score, ones = checked_numbers(risk, "risk", len(outcome)), np.ones(len(outcome))
    for_good = replace(outcome, time=np.where(outcome.competing, np.inf, outcome.time))
    return _share(*_pairs(for_good, score, ones, ones))


def _pairs(outcome: Outcome, score: np.ndarray, early: np.ndarray, late: np.ndarray) -> np.ndarray:
    """A pair weighs the ``early`` of its first event times the ``late`` of the other patient."""
    time, event, stratum = outcome.time, outcome.event, outcome.stratum
    by_time, by_score = np.lexsort((-event, time, stratum)), np.lexsort((score, stratum))
    return np.array(_count_pairs(time, event, stratum, score, early, late, by_time, by_score))


def _share(credit: np.ndarray, pairs: np.ndarray) -> tuple[float, np.ndarray]:
    """The concordance, and its derivative with respect to each patient's weight."""
    total = pairs.sum()
    if total == 0:
        raise NoComparablePairs(
            "No pair of patients can be compared: concordance needs an event, and another "
            "patient of the same stratum who was followed for longer."
        )
    value = float(credit.sum() / total)
    return value, (credit - value * pairs) * (2 / total)


@kernel
def _count_pairs(
    time: np.ndarray,
    event: np.ndarray,
    stratum: np.ndarray,
    score: np.ndarray,
    early: np.ndarray,
    late: np.ndarray,
    by_time: np.ndarray,
    by_score: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For each patient, the concordant weight and the whole weight of the pairs they are in.

    A Fenwick tree over score ranks holds the patients passed so far. The sweep back in time
    credits the earlier patient of each pair, and the sweep forwards the later one.
    """
    n = len(time)
    credit, pairs = np.zeros(n), np.zeros(n)
    rank = np.empty(n, np.int64)
    tree, tied = np.empty(n + 1), np.empty(n + 1)
    first = 0
    while first < n:
        end, ranks = first, 0
        while end < n and stratum[by_score[end]] == stratum[by_score[first]]:
            if end == first or score[by_score[end]] != score[by_score[end - 1]]:
                ranks += 1
            rank[by_score[end]] = ranks
            end += 1
        for forwards in range(2):
            for r in range(ranks + 1):
                tree[r] = tied[r] = 0.0
            passed = 0.0
            step = 2 * forwards - 1
            k = first if forwards else end - 1
            while first <= k < end:
                # Patients who share a time and a status are never compared with each other.
                lead, stop = by_time[k], k
                while first <= stop < end:
                    i = by_time[stop]
                    if time[i] != time[lead] or event[i] != event[lead]:
                        break
                    stop += step
                    if forwards or event[i]:
                        below, r = 0.5 * tied[rank[i]], rank[i] - 1
                        while r > 0:
                            below += tree[r]
                            r -= r & -r
                        credit[i] += late[i] * (passed - below) if forwards else early[i] * below
                        pairs[i] += (late[i] if forwards else early[i]) * passed
                while k != stop:
                    i = by_time[k]
                    k += step
                    mass = early[i] * event[i] if forwards else late[i]
                    passed += mass
                    r = rank[i]
                    tied[r] += mass
                    while mass > 0 and r <= ranks:
                        tree[r] += mass
                        r += r & -r
        first = end
    return credit, pairs
