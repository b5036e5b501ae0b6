"""The one held-out loop: predictions for each patient from models that never saw her."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survmark.assays.matrix import batches_of
from survmark.assays.repeats import find_repeats
from survmark.cohort.cohort import Cohort
from survmark.cohort.outcome import Outcome
from survmark.metrics.concordance import concordance
from survmark.model.model import Model
from survmark.resampling.folds import balanced_folds
from survmark.resampling.loops import require_positive, run_tasks
from survmark.resampling.seeds import derive, generator
from survmark.selection.strategies import Adjust
from survmark.validation.entrants import Entrant, Entrants, entrants

NEVER_TESTED = -1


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

    @cached_property
    def c_index(self) -> pd.Series:
        """Each strategy's Harrell's C over all the folds."""
        values = self.c_among(np.arange(len(self.outcome)))
        return pd.Series(values, pd.Index(self.names, name="strategy"), name="c_index")

    def c_among(self, rows: np.ndarray) -> np.ndarray:
        """The same among some patients. Two folds' scores share no zero, so no pair spans them."""
        repeat, place = np.nonzero(self.fold[:, rows] != NEVER_TESTED)
        rows = rows[place]
        own, fold = (
            self.outcome.take(rows),
            repeat * (self.fold.max() + 1) + self.fold[repeat, rows],
        )
        block = fold * len(own.stratum_labels) + own.stratum
        return np.array(
            [concordance(own.time, own.event, s[repeat, rows], strata=block) for s in self.score]
        )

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
        seed: Fixes the result, whatever ``n_jobs`` is.
        n_jobs: Cores to use.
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
    tasks = [
        (s, r, f) for r, f in np.ndindex(len(fold), fold.max() + 1) for s in range(len(entered))
    ]
    shared = (cohort, entered, fold, patient, by_study or test is not None, at, seed)
    results = run_tasks(_predict_fold, shared, tasks, n_jobs=n_jobs, label="Strategies")
    values = np.full((3, len(entered), *fold.shape), np.nan)
    panels: list[list[tuple[str, ...]]] = [[] for _ in entered]
    for (strategy, repeat, held), (predicted, panel) in zip(tasks, results, strict=True):
        values[:, strategy, repeat][:, fold[repeat] == held] = predicted
        panels[strategy].append(panel)
    names, (score, risk, high) = tuple(one.name for one in entered), values
    return CrossValidation(names, cohort.outcome, fold, patient, at, score, risk, high > 0, panels)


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


def _predict_fold(
    shared: tuple[Cohort, Sequence[Entrant], np.ndarray, np.ndarray, bool, float, int],
    task: tuple[int, int, int],
) -> tuple[np.ndarray, tuple[str, ...]]:
    (cohort, entered, fold, patient, whole_studies, at, seed), (strategy, repeat, held) = (
        shared,
        task,
    )
    tested = fold[repeat] == held
    training, test = cohort.take(~np.isin(patient, patient[tested])), cohort.take(tested)
    fitted = entered[strategy].fit(training, derive(seed, "fit", repeat, held))
    inputs = fitted if isinstance(fitted, Model) else fitted.inputs
    # A patient alone in her batch has no scale, and nobody to be compared with.
    scored = np.ones(len(test), bool)
    if inputs.batch:
        known = batches_of(training)
        for label, rows in batches_of(cohort).items():
            scored[np.isin(np.flatnonzero(tested), rows)] = label in known
    if whole_studies and not scored.all():
        # This reads the new study's markers, never its outcomes.
        fitted, scored[:] = fitted.calibrated_to(test.take(~scored)), True
    predicted, test = np.tile([[0.0], [np.nan], [0.0]], len(test)), test.take(scored)
    predicted[0, scored] = score = fitted.predict(test).to_numpy()
    if isinstance(fitted, Model):
        predicted[1:, scored] = fitted.absolute_risk(test, at), score > fitted.cut
    return predicted, tuple(name for name in inputs.variables if name not in cohort.clinical)
