"""The inner loop of Parisi's nested cross-validation."""

import numpy as np

from survmark.compiled import kernel
from survmark.cox.elimination import eliminate
from survmark.cox.risk_sets import RiskSets, subset
from survmark.metrics.auc import average_auc


@kernel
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
    size, patients = variable.size, fold.size
    scores = np.full((credits.size, folds), np.nan)
    held = np.zeros((credits.size, folds, variable[-1] + 1))
    status = np.empty((folds, size), np.int64)
    training, testing = np.empty(patients, np.bool_), np.empty(patients, np.bool_)
    for k in range(folds):
        for i in range(patients):
            training[i], testing[i] = fold[i] != k, fold[i] == k
        test = subset(risk, testing)
        path, fits = eliminate(
            x,
            subset(risk, training),
            variable,
            np.zeros(size, np.bool_),
            np.zeros(size),
            np.bool_(False),
        )
        for j in range(size):
            status[k, j] = fits[0].status[j]
        for rule in range(credits.size):
            best = len(path) - 1  # the model with no variables
            for step in range(1, len(path) - 1):
                score = held_out_auc(x, test, path[step], fits[step].coef, credits[rule])
                if not (np.isnan(score) or score < scores[rule, k] - 1e-12):
                    scores[rule, k], best = score, step
            for column in path[best]:
                held[rule, k, variable[column]] = 1.0
    return scores, held, status


@kernel
def held_out_auc(
    x: np.ndarray, risk: RiskSets, columns: np.ndarray, coef: np.ndarray, credit: float
) -> float:
    """The mean AUC of fixed coefficients on the patients in ``risk``."""
    score = np.zeros(x.shape[1])
    for j in range(columns.size):
        values = x[columns[j]]
        for row in risk.order:
            score[row] += coef[j] * values[row]
    return average_auc(score, risk, credit)
