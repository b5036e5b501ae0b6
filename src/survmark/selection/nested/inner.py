"""The inner loop of Parisi's nested cross-validation."""

import numpy as np

from survmark.compiled import kernel
from survmark.cox.elimination import DROPPED, Paths, eliminate
from survmark.cox.risk_sets import RiskSets, subset
from survmark.metrics.auc import average_auc


def best_reduced_models(
    x: np.ndarray,
    risk: RiskSets,
    variable: np.ndarray,
    fold: np.ndarray,
    folds: int,
    credits: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each inner fold, the model on the elimination path that scores best on that fold.

    ``fold`` labels each patient in ``risk``. The full model is not a candidate, and of two equal
    scores the smaller model wins. One path serves each of the ``credits`` for a tie.

    Returns:
        For each credit, each fold's score (NaN if it has no event to score) and which variables
        its model holds; and each column's status in each fold's full model.
    """
    training = fold != np.arange(folds)[:, None]
    paths = eliminate(x[None], risk, training, variable, 0, False)
    scores, best = _best_steps(x, risk, ~training, paths, credits)
    firsts = np.searchsorted(variable, np.arange(variable[-1] + 1))
    return (
        scores,
        (paths.status[np.arange(folds), best] != DROPPED)[..., firsts],
        paths.status[:, 0],
    )


@kernel
def _best_steps(
    x: np.ndarray, risk: RiskSets, testing: np.ndarray, paths: Paths, credits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    scores = np.empty((credits.size, len(testing)))
    best = np.empty((credits.size, len(testing)), np.int64)
    for k in range(len(testing)):
        last = paths.last[k]  # the model with no variables
        found = held_out_aucs(x, risk, testing[k], paths.coef[k, 1:last], credits)
        for rule in range(credits.size):
            scores[rule, k], best[rule, k] = np.nan, last
            for step in range(1, last):
                score = found[rule, step - 1]
                if not (np.isnan(score) or score < scores[rule, k] - 1e-12):
                    scores[rule, k], best[rule, k] = score, step
    return scores, best


@kernel
def held_out_aucs(
    x: np.ndarray, risk: RiskSets, testing: np.ndarray, coef: np.ndarray, credits: np.ndarray
) -> np.ndarray:
    """The mean AUC on the ``testing`` patients, for each credit for a tie and row of ``coef``."""
    test, score = subset(risk, testing), np.empty(x.shape[1])
    found = np.empty((credits.size, len(coef)))
    for model in range(len(coef)):
        for row in test.order:
            score[row] = 0.0
        for j in range(len(x)):
            weight = coef[model, j]
            if weight != 0.0:
                for row in test.order:
                    score[row] += weight * x[j, row]
        won, tied = average_auc(score, test)
        for rule in range(credits.size):
            found[rule, model] = won + credits[rule] * tied
    return found
