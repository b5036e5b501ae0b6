"""The splits on which a signature is judged, and the preparation that a training set teaches."""

from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from survmark.assays.batch import Method
from survmark.assays.matrix import batches_of
from survmark.cohort.cohort import Cohort
from survmark.metrics.concordance import NoComparablePairs, harrell_c
from survmark.model.finish import finish_cox
from survmark.model.step import Learner, prepared
from survmark.model.steps import BatchRescale, Fill
from survmark.resampling.folds import balanced_folds
from survmark.resampling.seeds import generator
from survmark.validation.cross_validation import NEVER_TESTED, CrossValidation


def random_splits(cohort: Cohort, count: int, *, parts: int = 2, seed: int = 0) -> list[np.ndarray]:
    """Masks that each hold out one part in ``parts``, balanced on events and strata."""
    streams = (generator(seed, "holdout", k) for k in range(count))
    return [balanced_folds(cohort.event, cohort.stratum, parts, s) == parts - 1 for s in streams]


def study_splits(cohort: Cohort, count: int) -> dict[str, np.ndarray]:
    """Masks that each hold out one stratum: the ``count`` with most events, if there are others."""
    events = np.bincount(cohort.stratum, cohort.event)
    if np.count_nonzero(events) < 2:
        return {}
    largest = np.argsort(-events, kind="stable")[: min(count, np.count_nonzero(events))]
    labels = cohort.stratum_labels
    return {labels[code]: cohort.stratum == code for code in np.sort(largest)}


def array_steps(cohort: Cohort, adjust: Method | None = "standardise") -> list[Learner]:
    """The steps that a cohort needs: one scale for its batches, and medians for its gaps."""
    steps: list[Learner] = []
    if adjust and cohort.batch:
        steps.append(partial(BatchRescale.learn, method=adjust))
    if np.isnan(cohort.values).any():
        steps.append(Fill.learn)
    return steps


def prepared_by(cohort: Cohort, training: np.ndarray, steps: list[Learner]) -> Cohort:
    """All the patients, after steps that are learnt from those under the mask ``training``.

    A batch with nobody in training is calibrated from its own markers, never its outcomes.
    """
    train = prepared(cohort.take(training), steps)
    learnt = train.origin.steps if train.origin else ()
    new = [rows for rows in batches_of(cohort).values() if not training[rows].any()]
    if new and any(isinstance(step, BatchRescale) for step in learnt):
        every_term = finish_cox(train, pd.Series(1.0, list(train.design().columns)))
        learnt = every_term.calibrated_to(cohort.take(np.concatenate(new))).steps
    return prepared(cohort, learnt)


def c_by_split(result: CrossValidation) -> pd.DataFrame:
    """Held-out C with a row for each ``test`` mask; NaN if no two patients can be compared."""
    table = pd.DataFrame(np.nan, range(len(result.fold)), list(result.names))
    for split, tested in enumerate(result.fold != NEVER_TESTED):
        outcome = result.outcome.take(np.flatnonzero(tested))
        with suppress(NoComparablePairs):
            table.loc[split] = [harrell_c(outcome, s) for s in result.score[:, split, tested]]
    return table
