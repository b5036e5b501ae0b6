"""The AUC and the Brier score at a set time, weighted for censoring."""

import numpy as np
from numpy.typing import ArrayLike

from survmark.cohort.arrays import checked_numbers
from survmark.cohort.outcome import Outcome, stratum_rows
from survmark.metrics.concordance import NoComparablePairs
from survmark.metrics.estimate import Estimate
from survmark.metrics.horizon import Horizon


def auc_at(outcome: Outcome, score: ArrayLike, at: float) -> Estimate:
    """The chance that a patient with the event by ``at`` outscores one without it.

    This is Uno's cumulative/dynamic AUC, with the weights of
    :class:`~survmark.metrics.horizon.Horizon`. Pairs are formed within strata, and tied scores
    earn half credit.
    """
    return Estimate.jackknife(*_auc(Horizon(outcome, at), score), (0, 1))


def auc_gain(outcome: Outcome, score: ArrayLike, reference: ArrayLike, at: float) -> Estimate:
    """The AUC of ``score`` minus that of ``reference``, paired on the same patients."""
    horizon = Horizon(outcome, at)
    return Estimate.paired(_auc(horizon, score), _auc(horizon, reference))


def _auc(horizon: Horizon, score: ArrayLike) -> tuple[float, np.ndarray]:
    at = horizon.at
    scores = checked_numbers(score, "score", len(horizon.time))
    credit, pairs = np.zeros((2, len(scores)))
    for rows in stratum_rows(horizon.stratum):
        rank = np.unique(scores[rows], return_inverse=True)[1]
        case, weight = horizon.case[rows] == 1, horizon.weight[rows]
        cases, controls = np.bincount(rank, weight * case), np.bincount(rank, weight * ~case)
        controls_below = controls.cumsum() - controls / 2
        cases_above = cases.sum() - cases.cumsum() + cases / 2
        credit[rows] = np.where(case, controls_below[rank], cases_above[rank])
        pairs[rows] = np.where(case, controls.sum(), cases.sum())
    total = horizon.mean(pairs)[0]
    if total == 0:
        raise NoComparablePairs(f"No stratum has patients with and without the event by {at:g}.")
    value = horizon.mean(credit)[0] / total
    return value, 2 * horizon.mean(credit - value * pairs)[1] / total


def brier_score(outcome: Outcome, risk: ArrayLike, at: float) -> Estimate:
    """The mean squared error of ``risk``, the predicted chance of the event by ``at``.

    Lower is better. Censoring is estimated from these patients, within any strata.
    """
    return Estimate.jackknife(*_brier(Horizon(outcome, at), risk), (0, 1))


def brier_difference(
    outcome: Outcome, risk: ArrayLike, reference: ArrayLike, at: float
) -> Estimate:
    """The Brier score of ``risk`` minus that of ``reference``, paired: below zero is better."""
    horizon = Horizon(outcome, at)
    return Estimate.paired(_brier(horizon, risk), _brier(horizon, reference))


def _brier(horizon: Horizon, risk: ArrayLike) -> tuple[float, np.ndarray]:
    return horizon.mean((horizon.case - horizon.checked_risk(risk)) ** 2)


def scaled_brier(outcome: Outcome, risk: ArrayLike, at: float) -> Estimate:
    """The share of the Brier score saved, against giving everyone their stratum's observed risk.

    1 is perfect, 0 is no better than that, and a misleading model falls below 0. It is also
    called the index of prediction accuracy.
    """
    horizon = Horizon(outcome, at)
    cases = np.bincount(horizon.stratum, horizon.weight * horizon.case)
    observed = cases / np.bincount(horizon.stratum)
    error, influence = _brier(horizon, risk)
    # The observed risk minimises this error, so its own uncertainty has no first-order effect.
    null, null_influence = horizon.mean((horizon.case - observed[horizon.stratum]) ** 2)
    if null < 1e-20:
        raise NoComparablePairs(f"No stratum has patients with and without the event by {at:g}.")
    ratio = error / null
    return Estimate.jackknife(1 - ratio, (ratio * null_influence - influence) / null, (-np.inf, 1))
