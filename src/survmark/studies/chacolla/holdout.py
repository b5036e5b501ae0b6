"""Hold patients out, prepare both sides from the training side alone, and score methods."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survmark.assays.batch import Method
from survmark.assays.matrix import batches_of
from survmark.cohort.cohort import Cohort
from survmark.metrics.concordance import NoComparablePairs, harrell_c
from survmark.model.model import Model
from survmark.model.step import Step, prepared
from survmark.model.steps import BatchRescale, Fill
from survmark.model.strategy import Selector, Strategy
from survmark.resampling.folds import balanced_folds
from survmark.resampling.loops import run_tasks
from survmark.resampling.seeds import derive, generator

Methods = Mapping[str, Selector]
Splits = Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Holdout:
    """Training and test patients, batch-adjusted and without gaps, and the steps that did it."""

    train: Cohort
    test: Cohort
    steps: tuple[Step, ...] = ()


def random_splits(cohort: Cohort, count: int, *, parts: int = 2, seed: int = 0) -> Splits:
    """Masks that each hold out one part in ``parts``, balanced on events and strata."""
    return {
        f"Split {k + 1}": balanced_folds(
            cohort.event, cohort.stratum, parts, generator(seed, "holdout", k)
        )
        == parts - 1
        for k in range(count)
    }


def study_splits(cohort: Cohort, count: int) -> Splits:
    """Masks that each hold out one stratum: the ``count`` with most events, if there are others."""
    events = np.bincount(cohort.stratum, cohort.event)
    largest = np.argsort(-events, kind="stable")[: min(count, np.count_nonzero(events))]
    if np.count_nonzero(events) < 2:
        return {}
    return {
        cohort.outcome.stratum_labels[code]: cohort.stratum == code for code in np.sort(largest)
    }


def hold_out(cohort: Cohort, test: np.ndarray, adjust: Method | None = "standardise") -> Holdout:
    """Split a cohort, and prepare both sides with what the training side teaches.

    Each stratum is a batch. One that is held out whole is put on the training scale from its own
    markers, without its outcomes. Gaps take the training median.

    Args:
        cohort: Raw patients, each of whom appears once.
        test: True for each patient to hold out.
        adjust: ``"standardise"``, ``"combat"``, or ``None`` to leave the markers as they are.
    """
    train, held = cohort.take(~test), cohort.take(test)
    steps: list[Step] = []
    if adjust is not None:
        step = BatchRescale.learn(train, adjust)
        for label, rows in batches_of(held).items():
            if label not in step.centres:
                new = BatchRescale.learn(held.take(rows))
                step.centres.update(new.centres)
                step.scales.update(new.scales)
        steps.append(step)
        train = prepared(train, steps)
    if np.isnan(cohort.values).any():
        steps.append(Fill.learn(train))
        train = prepared(train, steps[-1:])
    return Holdout(train, prepared(held, steps), tuple(steps))


def held_out_scores(
    cohort: Cohort,
    methods: Methods,
    splits: Splits,
    *,
    adjust: Method | None = "standardise",
    seed: int = 0,
    n_jobs: int = 1,
) -> pd.DataFrame:
    """Fit every method afresh on the training side of every split.

    Returns:
        A row for each ``split`` and ``method``: the ``markers`` kept, and Harrell's C within
        strata on the ``train`` and ``test`` sides (NaN if no two patients can be compared).
    """
    shared = (cohort, methods, adjust, seed)
    rows = run_tasks(_score_split, shared, splits.items(), n_jobs=n_jobs, label="Splits")
    columns = ["split", "method", "markers", "train", "test"]
    return pd.DataFrame([row for split in rows for row in split], columns=columns)


def _score_split(
    shared: tuple[Cohort, Methods, Method | None, int], task: tuple[str, np.ndarray]
) -> list[tuple[str, str, int, float, float]]:
    (cohort, methods, adjust, seed), (name, test) = shared, task
    sides, rows = hold_out(cohort, test, adjust), []
    for method, fit in methods.items():
        model = Strategy(method, fit).fit(sides.train, derive(seed, "holdout fit", name))
        markers = len(set(model.markers).difference(cohort.clinical))
        rows.append((name, method, markers, _score(model, sides.train), _score(model, sides.test)))
    return rows


def _score(model: Model, patients: Cohort) -> float:
    try:
        return harrell_c(patients.outcome, model.predict(patients))
    except NoComparablePairs:
        return np.nan
