"""The one held-out loop: predictions for each patient from models that never saw her."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survmark.assays.batch import SMALLEST_BATCH
from survmark.assays.matrix import batches_of
from survmark.assays.repeats import find_repeats
from survmark.cohort.cohort import Cohort
from survmark.cohort.outcome import Outcome
from survmark.metrics.concordance import harrell_c
from survmark.model.model import Model
from survmark.model.strategy import Fitter
from survmark.resampling.folds import balanced_folds
from survmark.resampling.loops import require_positive, run_tasks
from survmark.resampling.seeds import derive, generator
from survmark.selection.strategies import Adjust, BuiltIn
from survmark.validation.entrants import Entrant, Entrants, Ranker, entrants

NEVER_TESTED = -1
_MEMORY = 2.5e9  # bytes for the folds that run at once, unless n_jobs is a number
_MANY_CELLS = 500_000
_COPIES = 8  # of the cohort's values, that a fold may hold
_WORKER = 2.5e8  # bytes for a worker process's own libraries
#: Scores, risks and groups (a row each), and the markers of the model.
Predicted: TypeAlias = tuple[np.ndarray, tuple[str, ...]]


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation:
    """The result of :func:`cross_validate`. Predictions are strategy by repeat by patient.

    Attributes:
        names: The strategies.
        outcome: The patients' follow-up.
        fold: Each patient's test fold in each repeat; -1 for one who was only trained on.
        patient: A label that the rows of one patient share. They never straddle a split.
        at: The time of ``risk``.
        score: Held-out risk scores.
        risk: Held-out absolute risks; NaN where a model has none.
        high: Whether the model put the patient in its high-risk group.
        panels: For each strategy, the markers in each fold's model.
        failed: Why each strategy that was dropped failed.
    """

    names: tuple[str, ...]
    outcome: Outcome
    fold: np.ndarray
    patient: np.ndarray
    at: float
    score: np.ndarray
    risk: np.ndarray
    high: np.ndarray
    panels: list[list[tuple[str, ...]]]
    failed: dict[str, str]

    @cached_property
    def stacked(self) -> tuple[Outcome, np.ndarray, np.ndarray]:
        """The outcome, repeat and row of each prediction.

        Two folds' scores share no zero, so each fold's part of a stratum is a stratum of its own.
        """
        repeat, row = np.nonzero(self.fold != NEVER_TESTED)
        own, fold = self.outcome.take(row), repeat * (self.fold.max() + 1) + self.fold[repeat, row]
        block = fold * len(own.stratum_labels) + own.stratum
        return Outcome.of(own.time, own.event, strata=block), repeat, row

    @cached_property
    def c_index(self) -> pd.Series:
        """Each strategy's Harrell's C over all the folds. A competing event counts as censoring."""
        outcome, repeat, row = self.stacked
        values = [harrell_c(outcome, score[repeat, row]) for score in self.score]
        return pd.Series(values, pd.Index(self.names, name="strategy"), name="c_index")

    def __repr__(self) -> str:
        return f"Held-out C\n{self.c_index.to_string(float_format='{:.3f}'.format)}"

    def _repr_html_(self) -> str:
        return self.c_index.to_frame("Held-out C").to_html(float_format="{:.3f}".format)


def cross_validate(
    cohort: Cohort,
    strategies: Entrants,
    *,
    repeats: int = 5,
    folds: int = 5,
    by_study: bool = False,
    test: ArrayLike | None = None,
    at: float | None = None,
    adjust: Adjust = "standardise",
    strict: bool = True,
    seed: int = 0,
    n_jobs: int = 1,
) -> CrossValidation:
    """Fit every strategy afresh on the raw training rows of every fold, and score the rest.

    Args:
        cohort: Raw patients, with or without gaps.
        strategies: Names of built-in strategies, :class:`Strategy` objects, or scikit-learn style
            survival estimators, which are given the design after the usual steps. A pair of a
            name and one of these, or a mapping, says what to call it.
        repeats: Random partitions into folds, balanced on events and strata.
        folds: Folds in each.
        by_study: Leave out one stratum at a time, in place of random folds.
        test: One split in place of folds: true for each patient to hold out. Or several such rows.
        at: The time for absolute risks; by default a round one that every stratum reaches.
        adjust: How the named strategies put the markers of different batches on one scale.
        strict: Stop if a strategy fails in a fold. If false, drop it and say why in ``failed``.
        seed: Fixes the result, whatever ``n_jobs`` is.
        n_jobs: Cores to use; -1 means as many as 2.5 GB of memory will serve, and at least two.

    >>> from survmark import cross_validate, load_cohort
    >>> cross_validate(load_cohort("gbsg"), ["clinical", "smooth"], repeats=1).c_index.idxmax()
    'smooth'
    """
    require_positive(repeats=repeats, folds=folds)
    if at is not None and not 0 < at < np.inf:
        raise ValueError(f"The time for absolute risks must be above zero, not {at}.")
    entered, patient = entrants(strategies, adjust), find_repeats(cohort).groups
    if test is not None:
        fold = _splits(cohort, test)
    elif by_study:
        fold = _studies(cohort)
    else:
        fold = _random_folds(cohort, patient, repeats, folds, seed)
    at = at or cohort.outcome.usual_horizon()
    splits = list(np.ndindex(len(fold), fold.max() + 1))
    job = _Job(cohort, entered, fold, patient, by_study or test is not None, at, strict, seed)
    # Threads start at once and share the cohort, but unless it is large they wait for each other.
    threads = cohort.values.size >= _MANY_CELLS and all(isinstance(e, BuiltIn) for e in entered)
    cores = _cores_within_memory(cohort, threads) if n_jobs == -1 else n_jobs
    results = run_tasks(_predict_fold, job, splits, n_jobs=cores, label="Folds", threads=threads)
    values, failed = np.full((3, len(entered), *fold.shape), np.nan), {}
    panels: list[list[tuple[str, ...]]] = [[] for _ in entered]
    for (repeat, held), outcomes in zip(splits, results, strict=True):
        for k, found in enumerate(outcomes):
            if isinstance(found, str):
                failed[entered[k].name] = found
            else:
                values[:, k, repeat][:, fold[repeat] == held] = found[0]
                panels[k].append(found[1])
    kept = [k for k, one in enumerate(entered) if one.name not in failed]
    names, (score, risk, high) = tuple(entered[k].name for k in kept), values[:, kept]
    panels = [panels[k] for k in kept]
    return CrossValidation(
        names, cohort.outcome, fold, patient, at, score, risk, high > 0, panels, failed
    )


def _cores_within_memory(cohort: Cohort, threads: bool) -> int:
    from joblib import cpu_count

    each = _COPIES * cohort.values.nbytes + (0 if threads else _WORKER)
    return min(cpu_count(), max(2, int(_MEMORY / each)))


def _splits(cohort: Cohort, test: ArrayLike) -> np.ndarray:
    masks = np.atleast_2d(test)
    if masks.dtype != bool or masks.shape[1:] != (len(cohort),):
        raise ValueError(f"test must be true or false for each of {len(cohort):,} patients.")
    if masks.all(axis=1).any() or not masks.any(axis=1).all():
        raise ValueError("test must hold out some of the patients, and not all.")
    return np.where(masks, 0, NEVER_TESTED)


def _studies(cohort: Cohort) -> np.ndarray:
    if len(np.unique(cohort.stratum[cohort.event == 1])) < 2:
        raise ValueError(
            "Leaving one study out needs strata that name two or more studies with events."
        )
    return np.unique(cohort.stratum, return_inverse=True)[1][None]


def _random_folds(
    cohort: Cohort, patient: np.ndarray, repeats: int, folds: int, seed: int
) -> np.ndarray:
    if cohort.event.sum() < 2 * folds:
        raise ValueError(
            f"{cohort.event.sum()} events are too few for {folds} folds: each needs at least two."
        )
    streams = (generator(seed, "compare", repeat) for repeat in range(repeats))
    return np.array(
        [balanced_folds(cohort.event, cohort.stratum, folds, s, patient) for s in streams]
    )


class _Job(NamedTuple):
    cohort: Cohort
    entered: Sequence[Entrant]
    fold: np.ndarray
    patient: np.ndarray
    whole_studies: bool
    at: float
    strict: bool
    seed: int


def _predict_fold(job: _Job, split: tuple[int, ...]) -> list[Predicted | str]:
    """Each entrant's predictions, or the reason for its failure."""
    tested = job.fold[split[0]] == split[1]
    trained = ~np.isin(job.patient, job.patient[tested])
    fitter, test = Fitter(job.cohort.take(trained)), job.cohort.take(tested)
    known, new = np.ones(len(tested), bool), np.zeros(len(tested), bool)
    for rows in batches_of(job.cohort).values() if job.cohort.batch else ():
        if not trained[rows].any():
            known[rows], new[rows] = (
                False,
                job.whole_studies and tested[rows].sum() >= SMALLEST_BATCH,
            )
    found: list[Predicted | str] = []
    for entrant in job.entered:
        try:
            fitted = entrant.fit_on(fitter, derive(job.seed, "fit", *split))
            found.append(_predicted(fitted, test, known[tested], new[tested], job.at))
        except Exception as error:  # a user's strategy may raise anything
            if job.strict:
                raise
            found.append(str(error) or type(error).__name__)
    return found


def _predicted(
    fitted: Model | Ranker, test: Cohort, known: np.ndarray, new: np.ndarray, at: float
) -> Predicted:
    """A model is calibrated to the ``new`` batches. In any other unseen one, a patient scores 0."""
    inputs = fitted if isinstance(fitted, Model) else fitted.inputs
    if inputs.batch and new.any():
        fitted = fitted.calibrated_to(test.take(new))  # this reads markers, and never outcomes
    scored = known | new | (not inputs.batch)
    predicted = np.tile([[0.0], [np.nan], [0.0]], len(test))
    test = test if scored.all() else test.take(scored)
    if isinstance(fitted, Model):
        predicted[:, scored] = fitted.assess(test, at)
    else:
        predicted[0, scored] = fitted.predict(test).to_numpy()
    if not np.isfinite(predicted[0]).all():
        raise ValueError("It gave a held-out patient a score that is not a number.")
    return predicted, tuple(name for name in inputs.variables if name not in test.clinical)
