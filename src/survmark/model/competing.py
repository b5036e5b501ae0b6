"""Fit baselines, and the model of a competing event, which turn a hazard into a real risk."""

import numpy as np

from survmark.cohort.outcome import Outcome
from survmark.cox.baseline import hazard_steps
from survmark.cox.engine import UNBOUNDED, newton
from survmark.cox.risk_sets import RiskSets, risk_sets
from survmark.model.arithmetic import weighted_sum
from survmark.model.baselines import Baseline, CompetingModel

# Competing events for each term, below which their model is shrunk: as a rule, and in fit_cox.
CAREFUL, PLAIN = 10, 2
_PENALTIES = 4.0 ** np.arange(6)  # prior SDs from 1 to 0.03, for the log hazard ratio per SD


def baselines_of(outcome: Outcome, risk: RiskSets, scores: np.ndarray) -> dict[str, Baseline]:
    """The baselines that go with these patients' risk scores."""
    return {
        label: Baseline(times=times.tolist(), cumulative_hazard=hazard.tolist(), follow_up=last)
        for label, (times, hazard, last) in hazard_steps(outcome, risk, scores).items()
    }


def competing_model(
    outcome: Outcome,
    terms: tuple[str, ...],
    values: np.ndarray,
    *,
    coef: np.ndarray,
    clinical: np.ndarray,
    plain: np.ndarray,
    events_per_term: int = CAREFUL,
    ties: str = "efron",
) -> CompetingModel:
    """Model the competing event on the ``plain`` terms, if it is common enough for so many.

    If not, the model takes the ``clinical`` terms and one score, which sums the others as the
    event's ``coef`` do. A ridge penalty, chosen by marginal likelihood, shrinks these. So a rare
    competing event gives a nearly constant hazard, and never an error.
    """
    outcome = outcome.swapped()
    risk, events = risk_sets(outcome, ties), int(outcome.event.sum())
    centres, rows = values.mean(axis=1), np.flatnonzero(plain)
    found, fit = np.zeros(len(terms)), None
    if events >= events_per_term * len(rows):
        fit = newton(values, risk, rows, np.zeros(len(rows)), np.zeros(len(rows)))
    if fit is not None and not (fit.status == UNBOUNDED).any():
        found[rows] = fit.coef
    else:
        others = np.where(clinical, 0, coef)
        x = np.vstack([values[clinical], weighted_sum(values, others, centres)])
        shrunk = _shrunk(x, risk)
        found = shrunk[-1] * others
        found[clinical] = shrunk[:-1]
    used = np.flatnonzero(found)
    return CompetingModel(
        terms=tuple(terms[row] for row in used.tolist()),
        coefficients=found[used].tolist(),
        centres=centres[used].tolist(),
        baselines=baselines_of(outcome, risk, weighted_sum(values, found, centres)),
        events=events,
    )


def _shrunk(x: np.ndarray, risk: RiskSets) -> np.ndarray:
    variance = x.var(axis=1)
    rows = np.flatnonzero(variance > 1e-20 * np.abs(x).max(axis=1) ** 2)
    coef, best = np.zeros(len(x)), -np.inf
    for penalty in _PENALTIES:
        ridge = penalty * variance[rows]
        fit = newton(x, risk, rows, coef[rows], ridge)
        evidence = fit.loglik - (ridge @ fit.coef**2 - np.log(ridge).sum() + fit.log_det) / 2
        if evidence > best + 1e-9:
            coef[rows], best = fit.coef, evidence
    return coef
