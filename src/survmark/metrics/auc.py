"""The time-dependent AUC, averaged over events, as Parisi et al. (2010) score a model."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from survmark.cohort.arrays import checked_numbers
from survmark.cohort.outcome import Outcome
from survmark.compiled import inner, kernel
from survmark.cox.risk_sets import RiskSets, risk_sets

Ties = Literal["half", "staircase"]


def mean_auc(
    time: ArrayLike,
    event: ArrayLike,
    risk: ArrayLike,
    *,
    strata: ArrayLike | None = None,
    ties: Ties = "half",
) -> float:
    """The cumulative/dynamic AUC at each event's time, averaged over the events.

    At time t, cases had the event at or before t and controls are followed beyond t, both in the
    event's stratum. Patients are not weighted for censoring. A time with no control left is left
    out. Time is O(n log n) and memory O(n).

    >>> from survmark import load_cohort
    >>> patients = load_cohort("gbsg")
    >>> round(mean_auc(patients.time, patients.event, patients.column("npi")), 3)
    0.719

    Args:
        time: Follow-up times.
        event: 1 for an event, 0 for censoring.
        risk: Scores; higher means an earlier event.
        strata: Labels of the groups within which patients are compared.
        ties: ``"half"`` gives a tied pair of scores half credit. ``"staircase"``, as published,
            gives none, so a model with few distinct scores falls below 0.5 on noise.

    Raises:
        ValueError: If a value is missing, the lengths differ, or no event has a control.
    """
    outcome = Outcome.of(time, event, strata=strata)
    score = checked_numbers(risk, "risk", len(outcome))
    value = average_auc(score, risk_sets(outcome), tie_credit(ties))
    if np.isnan(value):
        raise ValueError(
            "No event can be scored: the AUC needs an event, and another patient of the same "
            "stratum who was followed for longer."
        )
    return value


def tie_credit(ties: Ties) -> float:
    """What a case earns against a control with the same score."""
    if ties not in ("half", "staircase"):
        raise ValueError(f"ties must be 'half' or 'staircase', not {ties!r}.")
    return 0.5 if ties == "half" else 0.0


@kernel
def average_auc(score: np.ndarray, risk: RiskSets, credit: float) -> float:
    """`mean_auc` of the patients in ``risk``; NaN if no event has a control.

    Time runs forwards. Each patient leaves the controls, and joins the cases if they had the
    event, while two Fenwick trees over score ranks keep the total of the cases' wins.
    """
    total, scored = 0.0, 0
    for s in range(risk.starts.size - 1):
        start, stop = np.int64(risk.starts[s]), np.int64(risk.starts[s + 1])
        rank = _ranks(score, risk.order[start:stop])
        case_tree, control_tree = np.zeros(rank.size + 1), np.zeros(rank.size + 1)
        for r in rank:
            _add(control_tree, r, 1.0)
        wins, cases, new_cases = 0.0, 0, 0
        for i in range(stop - 1, start - 1, -1):
            r = rank[i - start]
            _add(control_tree, r, -1.0)
            wins -= cases - _credit_below(case_tree, r, 1.0 - credit)
            if risk.event[i]:
                _add(case_tree, r, 1.0)
                wins += _credit_below(control_tree, r, credit)
                cases, new_cases = cases + 1, new_cases + 1
            if new_cases and i > start and risk.time[i - 1] != risk.time[i]:
                total += new_cases * wins / (cases * (i - start))
                scored, new_cases = scored + new_cases, 0
    return total / scored if scored else np.nan


@inner
def _ranks(score: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Ranks from 1, equal for equal scores, by a bottom-up merge sort."""
    size = rows.size
    order, spare = np.empty(size, np.int64), np.empty(size, np.int64)
    value = np.empty(size)
    for i in range(size):
        order[i], value[i] = i, score[rows[i]]
    run = 1
    while run < size:
        for low in range(0, size, 2 * run):
            middle, high = min(low + run, size), min(low + 2 * run, size)
            left, right = low, middle
            for out in range(low, high):
                if right == high or (left < middle and value[order[left]] <= value[order[right]]):
                    spare[out], left = order[left], left + 1
                else:
                    spare[out], right = order[right], right + 1
        order, spare, run = spare, order, 2 * run
    current = 0
    for k in range(size):
        current += k == 0 or value[order[k]] != value[order[k - 1]]
        spare[order[k]] = current
    return spare


@inner
def _add(tree: np.ndarray, rank: int, count: float) -> None:
    while rank < tree.size:
        tree[rank] += count
        rank += rank & -rank


@inner
def _credit_below(tree: np.ndarray, rank: int, credit: float) -> float:
    """The count below ``rank``, plus ``credit`` for each at it."""
    total = 0.0
    for top, weight in ((rank - 1, 1.0 - credit), (rank, credit)):
        while top > 0:
            total += weight * tree[top]
            top -= top & -top
    return total
