"""The time-dependent AUC, averaged over events, as Parisi et al. (2010) score a model."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from survmark.cohort.arrays import checked_numbers
from survmark.cohort.outcome import Outcome
from survmark.compiled import inlined, kernel, leaf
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
    credit, (won, tied) = tie_credit(ties), average_auc(score, risk_sets(outcome))
    if np.isnan(won):
        raise ValueError(
            "No event can be scored: the AUC needs an event, and another patient of the same "
            "stratum who was followed for longer."
        )
    return won + credit * tied


def tie_credit(ties: Ties) -> float:
    """What a case earns against a control with the same score."""
    if ties not in ("half", "staircase"):
        raise ValueError(f"ties must be 'half' or 'staircase', not {ties!r}.")
    return 0.5 if ties == "half" else 0.0


@kernel
def average_auc(score: np.ndarray, risk: RiskSets) -> tuple[float, float]:
    """The shares of pairs won and tied, averaged as in `mean_auc`; NaN if no event has a control.

    Time runs forwards. Each patient leaves the controls, and joins the cases if they had the
    event, while two Fenwick trees over score ranks keep the total of the cases' wins.
    """
    won, tied, scored = 0.0, 0.0, 0
    rank, work = np.empty(score.size, np.int64), np.empty((2, risk.order.size + 1), np.int64)
    for s in range(risk.starts.size - 1):
        start, stop = np.int64(risk.starts[s]), np.int64(risk.starts[s + 1])
        rows, case_tree, control_tree = (
            risk.order[start:stop],
            work[0, : stop - start + 1],
            work[1, : stop - start + 1],
        )
        _rank(score, rows, rank, case_tree, control_tree)
        for r in range(case_tree.size):
            case_tree[r] = control_tree[r] = 0
        for row in rows:
            _add(control_tree, rank[row], np.int64(1))
        wins = draws = cases = new_cases = 0
        for i in range(stop - 1, start - 1, -1):
            r = rank[risk.order[i]]
            _add(control_tree, r, np.int64(-1))
            below, through = _up_to(case_tree, r - 1), _up_to(case_tree, r)
            wins, draws = wins - (cases - through), draws - (through - below)
            if risk.event[i]:
                _add(case_tree, r, np.int64(1))
                below, through = _up_to(control_tree, r - 1), _up_to(control_tree, r)
                wins, draws = wins + below, draws + through - below
                cases, new_cases = cases + 1, new_cases + 1
            if new_cases and i > start and risk.time[i - 1] != risk.time[i]:
                share = new_cases / (cases * (i - start))
                won, tied = won + share * wins, tied + share * draws
                scored, new_cases = scored + new_cases, 0
    return (won / scored, tied / scored) if scored else (np.nan, np.nan)


@leaf
def _rank(
    score: np.ndarray, rows: np.ndarray, rank: np.ndarray, order: np.ndarray, spare: np.ndarray
) -> None:
    """Give these rows ranks from 1, equal for equal scores, by a bottom-up merge sort."""
    size = rows.size
    for i in range(size):
        order[i] = rows[i]
    run = 1
    while run < size:
        for low in range(0, size, 2 * run):
            middle, high = min(low + run, size), min(low + 2 * run, size)
            left, right = low, middle
            for out in range(low, high):
                if right == high or (left < middle and score[order[left]] <= score[order[right]]):
                    spare[out], left = order[left], left + 1
                else:
                    spare[out], right = order[right], right + 1
        order, spare, run = spare, order, 2 * run
    current = 0
    for k in range(size):
        current += k == 0 or score[order[k]] != score[order[k - 1]]
        rank[order[k]] = current


@inlined
def _add(tree: np.ndarray, rank: int, count: int) -> None:
    while rank < tree.size:
        tree[rank] += count
        rank += rank & -rank


@inlined
def _up_to(tree: np.ndarray, rank: int) -> int:
    total = 0
    while rank > 0:
        total += tree[rank]
        rank -= rank & -rank
    return total
