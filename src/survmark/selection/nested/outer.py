"""Nested cross-validation with backward elimination (Parisi et al. 2010)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from survmark.assays.repeats import find_repeats
from survmark.cohort.cohort import Cohort
from survmark.cohort.design import Design
from survmark.cox.engine import ALIASED, UNBOUNDED, Fit, newton
from survmark.cox.inputs import checked_design
from survmark.cox.risk_sets import RiskSets, subset
from survmark.metrics.auc import Ties, tie_credit
from survmark.model.cox import CoxModel, fit_cox
from survmark.resampling.folds import balanced_folds
from survmark.resampling.loops import require_positive, run_tasks
from survmark.resampling.seeds import generator
from survmark.selection.nested.inner import best_reduced_models, held_out_aucs
from survmark.selection.nested.scaling import FoldDesigns, on_one_scale

MAX_VARIABLES = 200  # an elimination path costs up to the fourth power of this


@dataclass(frozen=True, repr=False)
class NestedCV:
    """The result of :func:`nested_cv`.

    Attributes:
        folds: A row for each outer fold of each repeat: the test scores ``full`` and ``reduced``
            (NaN if the fold has no event to score), the reduced model's ``size``, and the
            training scores ``full_training`` and ``reduced_training``.
        stability: A row for each variable, most stable first: the share of outer reduced models
            that hold it (``selected``), and its mean inner stability, as a plain share of the
            kept models (``frequency``) and ``weighted`` by their scores.
        flagged: For each variable, the number of training sets, inner and outer, in whose full
            model it sat out (``constant``) or separated the events (``unbounded``).
        model: The final model: the expected number of most stable variables, on all patients.
            Its coefficients are chosen and estimated on the same data, so its p-values flatter it.
    """

    folds: pd.DataFrame
    stability: pd.DataFrame
    flagged: pd.DataFrame
    model: CoxModel

    @property
    def size(self) -> int:
        """The number of variables in the final model."""
        return _rounded(self.folds["size"].mean())

    @property
    def test_share(self) -> float:
        """The share of patients in each outer test set."""
        return 1 / self.folds.index.get_level_values("fold").nunique()

    def means(self) -> pd.Series:
        """The mean of each column of ``folds``."""
        return self.folds.mean()

    def monte_carlo_error(self) -> pd.Series:
        """How far :meth:`means` would move with another seed; from the folds, if one repeat."""
        by_repeat = self.folds.groupby("repeat").mean()
        return (by_repeat if len(by_repeat) > 1 else self.folds).sem()

    def __repr__(self) -> str:
        full, reduced = self.folds[["full", "reduced"]].mean()
        return (
            f"Nested cross-validation over {len(self.folds):,} outer folds: mean test AUC "
            f"{full:.3f} with all {len(self.stability)} variables, {reduced:.3f} reduced. "
            f"Final model: {', '.join(self.stability.index[: self.size])}."
        )


class _Problem(NamedTuple):
    risk: RiskSets
    event: np.ndarray
    stratum: np.ndarray
    patient: np.ndarray | None  # a label that one patient's rows share, if any has several
    inner_folds: int
    credits: np.ndarray
    seed: int


def nested_cv(
    cohort: Cohort,
    *,
    repeats: int = 100,
    folds: int = 10,
    inner_folds: int = 10,
    ties: Ties = "half",
    seed: int = 0,
    n_jobs: int = 1,
) -> NestedCV:
    """Estimate how well the full model, and a reduced one chosen by elimination, predict.

    In each outer training set, every inner fold eliminates variables by likelihood and keeps the
    model with its best test score h. The reduced model has the h-weighted mean size of those
    models and the variables that are most stable among them. The outer test set, which took no
    part in this, then scores it by :func:`mean_auc`. Clinical variables and markers may both go.

    A repeated patient's rows stay in one fold. Beyond that, folds depend only on the outcomes and
    the seed, so runs on other variables of the same patients are paired fold by fold. The scales
    of any ``batch`` and the knots of any ``spline`` are learnt in each outer training set.

    Args:
        cohort: Patients with no gaps, and two or more variables.
        repeats: Number of random partitions into outer folds.
        folds: Outer folds, balanced on events and strata.
        inner_folds: Inner folds.
        ties: Credit for tied scores, as in :func:`mean_auc`.
        seed: Fixes the result, whatever ``n_jobs`` is.
        n_jobs: Cores to use.

    >>> from survmark import load_cohort, nested_cv
    >>> nested_cv(load_cohort("gbsg"), repeats=2).stability.index[0]
    'nodes'
    """
    settings = dict(repeats=repeats, folds=folds, inner_folds=inner_folds, seed=seed, n_jobs=n_jobs)
    return nested_cv_by_rule(cohort, [ties], patient=None, **settings)[ties]


def nested_cv_by_rule(
    cohort: Cohort,
    rules: Sequence[Ties],
    *,
    patient: np.ndarray | None = None,
    repeats: int = 100,
    folds: int = 10,
    inner_folds: int = 10,
    seed: int = 0,
    n_jobs: int = 1,
) -> dict[Ties, NestedCV]:
    """:func:`nested_cv` under each tie rule. They share their fits, so two cost little more.

    ``patient`` holds the groups of ``find_repeats``, if they were found with more variables.
    """
    require_positive(repeats=repeats)
    problem = _problem(cohort, folds, inner_folds, rules, seed)
    patient = find_repeats(cohort).groups if patient is None else patient
    if len(np.unique(patient)) < len(cohort):
        problem = problem._replace(patient=patient)
    streams = (generator(seed, "outer folds", repeat) for repeat in range(repeats))
    deals = [
        balanced_folds(cohort.event, cohort.stratum, folds, s, problem.patient) for s in streams
    ]
    tasks = [(repeat, fold) for repeat in range(repeats) for fold in range(folds)]
    shared = (problem, FoldDesigns(cohort), deals)
    results = run_tasks(
        _outer_fold, shared, tasks, n_jobs=n_jobs, label="Nested cross-validation", threads=True
    )
    by_rule = zip(rules, zip(*results, strict=True), strict=True)
    return {rule: _summary(cohort, tasks, own) for rule, own in by_rule}


def _summary(cohort: Cohort, tasks: list[tuple[int, int]], results: Sequence[Any]) -> NestedCV:
    scores, shares, flags = (np.array(part) for part in zip(*results, strict=True))
    table = pd.DataFrame(
        scores,
        pd.MultiIndex.from_tuples(tasks, names=["repeat", "fold"]),
        ["full", "reduced", "full_training", "reduced_training"],
    )
    if table["full"].isna().all():
        raise ValueError("No test fold has an event to score. Use fewer folds or larger strata.")
    table.insert(2, "size", shares[:, 0].sum(axis=1).astype(int))
    names = pd.Index(cohort.variables, name="variable")
    stability = pd.DataFrame(shares.mean(axis=0).T, names, ["selected", "frequency", "weighted"])
    stability = stability.sort_values(["selected", "weighted"], ascending=False, kind="stable")
    final = cohort.keep(list(stability.index[: _rounded(table["size"].mean())]))
    flagged = pd.DataFrame(flags.sum(axis=0).T, names, ["constant", "unbounded"])
    return NestedCV(table, stability, flagged, fit_cox(on_one_scale(final), strict=False))


def stable_variables(cohort: Cohort, *, inner_folds: int = 10, seed: int = 0) -> Cohort:
    """The cohort with the variables that one round of the inner cross-validation chooses."""
    problem = _problem(cohort, inner_folds, inner_folds, ["half"], seed)
    everyone, rng = np.ones(len(cohort), dtype=bool), generator(seed, "inner folds")
    votes, _ = _choose(problem, cohort.design(), problem.risk, everyone, rng)
    return cohort.keep([cohort.variables[j] for j in np.flatnonzero(votes[0][0])])


def _problem(
    cohort: Cohort, folds: int, inner_folds: int, rules: Sequence[Ties], seed: int
) -> _Problem:
    require_positive(folds=folds, inner_folds=inner_folds)
    if not 2 <= len(cohort.variables) <= MAX_VARIABLES:
        raise ValueError(
            f"Backward elimination takes 2 to {MAX_VARIABLES} variables, and the cohort has "
            f"{len(cohort.variables):,}. Name the markers to use."
        )
    _, risk = checked_design(cohort, "efron")
    if not 2 <= min(folds, inner_folds) <= max(folds, inner_folds) <= cohort.event.sum():
        raise ValueError(
            f"Use from 2 folds up to one for each of the cohort's {cohort.event.sum()} events, "
            f"not {folds} outer and {inner_folds} inner folds."
        )
    credits = np.array([tie_credit(rule) for rule in rules])
    return _Problem(risk, cohort.event, cohort.stratum, None, inner_folds, credits, seed)


def _outer_fold(
    shared: tuple[_Problem, FoldDesigns, list[np.ndarray]], task: tuple[int, int]
) -> list[tuple[list[float], np.ndarray, np.ndarray]]:
    """For each tie rule: test and training scores, stability, and counts of flagged fits."""
    (problem, design_for, deals), (repeat, fold) = shared, task
    training = deals[repeat] != fold
    design, rng = design_for(training), generator(problem.seed, "inner folds", repeat, fold)
    train, x, variable = subset(problem.risk, training), design.x, design.variable
    votes, status = _choose(problem, design, train, training, rng)
    # The full model, then each rule's. The rules mostly choose alike.
    models = [np.ones(len(variable)), *votes[:, 0, variable]]
    coef, fits = np.zeros((len(models), len(variable))), dict[bytes, Fit]()
    for own, kept in zip(coef, models, strict=True):
        columns = np.flatnonzero(kept)
        if (key := kept.tobytes()) not in fits:
            fits[key] = newton(x, train, columns, *np.zeros((2, len(columns))))
        own[columns] = fits[key].coef
    tested, trained = (
        held_out_aucs(x, problem.risk, rows, coef, problem.credits)
        for rows in (~training, training)
    )
    status = np.vstack([status, fits[models[0].tobytes()].status])
    firsts = np.searchsorted(variable, np.arange(variable[-1] + 1))
    sat_out = np.logical_and.reduceat(status == ALIASED, firsts, axis=1)
    unbounded = np.logical_or.reduceat(status == UNBOUNDED, firsts, axis=1)
    flags = np.array([sat_out.sum(axis=0), unbounded.sum(axis=0)])
    return [
        ([tested[k, 0], tested[k, k + 1], trained[k, 0], trained[k, k + 1]], vote, flags)
        for k, vote in enumerate(votes)
    ]


def _choose(
    problem: _Problem,
    design: Design,
    risk: RiskSets,
    training: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Each tie rule's vote, and each column's status in each inner fold."""
    fold = np.full(len(training), -1)
    patient = None if problem.patient is None else problem.patient[training]
    fold[training] = balanced_folds(
        problem.event[training], problem.stratum[training], problem.inner_folds, rng, patient
    )
    scores, held, status = best_reduced_models(
        design.x, risk, design.variable, fold, problem.inner_folds, problem.credits
    )
    return _votes(scores, held), status


def _votes(scores: np.ndarray, held: np.ndarray) -> np.ndarray:
    """For each rule and variable: 1 if it is chosen, its plain stability, and its weighted one."""
    scored = scores[0] >= 0
    if not scored.any():
        raise ValueError("No inner fold has an event to score. Use fewer folds or larger strata.")
    held, weights = held.compress(scored, 1), scores.compress(scored, 1)
    weights = weights + ~weights.any(axis=1, keepdims=True)
    weighted = (held * weights[..., None]).sum(axis=1) / weights.sum(axis=1, keepdims=True)
    rank = np.argsort(-weighted, kind="stable").argsort()
    chosen = rank < [[_rounded(size)] for size in weighted.sum(axis=1)]
    return np.array([chosen, held.sum(axis=1) / held.shape[1], weighted]).swapaxes(0, 1)


def _rounded(size: float) -> int:
    return int(size + 0.5)
