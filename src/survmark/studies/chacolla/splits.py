"""The splits on which a signature is judged, and the preparation that a training set teaches."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial

import numpy as np
import pandas as pd

from survmark.assays.batch import Method
from survmark.assays.matrix import batches_of
from survmark.cohort.cohort import Cohort
from survmark.metrics.concordance import NoComparablePairs, concordance_gain, harrell_c
from survmark.metrics.estimate import Estimate
from survmark.model.finish import finish_cox
from survmark.model.model import Model
from survmark.model.step import Learner, Step, prepared
from survmark.model.steps import BatchRescale, Fill, splines_for
from survmark.resampling.folds import balanced_folds
from survmark.resampling.seeds import generator
from survmark.selection.panel import panel_coef
from survmark.studies.common import require_straight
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
    """The steps that a cohort needs: one scale for its batches, medians, and clinical splines."""
    require_straight(cohort, cohort.variables[len(cohort.clinical) :])
    steps: list[Learner] = []
    if adjust and cohort.batch:
        steps.append(partial(BatchRescale.learn, method=adjust))
    if np.isnan(cohort.values).any():
        steps.append(Fill.learn)
    return steps + [_next_spline] * list(cohort.transform.values()).count("spline")


def _next_spline(cohort: Cohort) -> Step | None:
    return next(iter(splines_for(cohort)), None)


class Holdout:
    """Patients either side of a split, with steps that are learnt from the training side.

    A batch with nobody in training is calibrated from its own markers, never its outcomes.

    Attributes:
        train: The training patients after the steps, for searching.
        test: Those under the mask ``held``, after the same steps.
        raw: Both sets as recorded, by name. A model of ``train`` runs the steps for itself.
        learners: What learns the steps, for use on other splits.
        new_batches: Whether any batch had to be calibrated.
    """

    def __init__(
        self, cohort: Cohort, held: np.ndarray, adjust: Method | None = "standardise"
    ) -> None:
        if not (cohort.event[held].any() and cohort.event[~held].any()):
            raise ValueError(
                "The training and the test patients both need events. Check test_rows."
            )
        self.cohort, self.held = cohort, held
        self.raw = {"Training set": cohort.take(~held), "Test set": cohort.take(held)}
        self.learners = array_steps(cohort, adjust)
        self.train = prepared(self.raw["Training set"], self.learners)
        self.steps = self.train.unprepared()[1]
        new = [rows for rows in batches_of(cohort).values() if held[rows].all()]
        self.new_batches = bool(new and adjust)
        if self.new_batches:
            every_term = finish_cox(self.train, pd.Series(1.0, list(self.train.design().columns)))
            self.steps = every_term.calibrated_to(cohort.take(np.concatenate(new))).steps
            self.train = self.train.after(self.steps, self.raw["Training set"])
        self.test = prepared(self.raw["Test set"], self.steps)

    @cached_property
    def everyone(self) -> Cohort:
        """All the patients, after the steps."""
        return prepared(self.cohort, self.steps)

    def model(self, genes: Sequence[str] | pd.Series, name: str = "Swarm signature") -> Model:
        """A Cox model of these genes in the training set; or the model with these coefficients."""
        coef = genes if isinstance(genes, pd.Series) else panel_coef(self.train, genes)
        return finish_cox(self.train, coef, name=name)

    def test_c(self, model: Model) -> float:
        """A model's concordance in the test set."""
        return harrell_c(self.test.outcome, model.predict(self.raw["Test set"]))

    def gain(self, model: Model, other: Model) -> Estimate:
        """One model's test concordance less another's."""
        first, second = (own.predict(self.raw["Test set"]) for own in (model, other))
        return concordance_gain(self.test.outcome.cause_specific(), first, second)


def c_by_split(result: CrossValidation) -> pd.DataFrame:
    """Held-out C with a row for each ``test`` mask; NaN if no two patients can be compared."""
    table = pd.DataFrame(np.nan, range(len(result.fold)), list(result.names))
    for split, tested in enumerate(result.fold != NEVER_TESTED):
        outcome = result.outcome.take(np.flatnonzero(tested))
        with suppress(NoComparablePairs):
            table.loc[split] = [harrell_c(outcome, s) for s in result.score[:, split, tested]]
    return table
