"""Do the markers add anything to the clinical variables? One test, for one marker or a genome."""

from dataclasses import dataclass, replace

import numpy as np

from survmark.assays.matrix import batches_of
from survmark.cohort.cohort import Cohort
from survmark.cohort.design import expand
from survmark.cohort.ranks import normal_scores
from survmark.cox.inference import written_p
from survmark.model.clinical import clinical_design, within_batches
from survmark.resampling.seeds import generator
from survmark.validation.confounders import confounders
from survmark.validation.null_model import FEWEST_EVENTS, NullModel, as_extreme, relative_to_mean

LEVEL = 0.05
SIMULATIONS = (199, 999)  # the rest only if the first leave the answer in doubt
_PLAINLY_LARGE = 0.2
_OUT_OF_REACH = 16  # mean excesses over the 90th percentile: a chance of 1 in 10^8 a simulation
_SUSPECTS = 4
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class AddedValue:
    """The evidence that markers add to the clinical variables. Printed, it is a sentence.

    Attributes:
        p: The p-value, at least 0.001; NaN if the cohort allows no test.
        patients: Those tested: all who have every clinical variable.
        events: Their events.
        left_out: Those with a gap in a clinical variable.
        markers: How many markers were tested.
        adjusted: Whether there were clinical variables to add to.
    """

    p: float
    patients: int
    events: int
    left_out: int
    markers: int
    adjusted: bool

    @property
    def evidence(self) -> bool:
        """Whether ``p`` is 0.05 or less. False does not mean that the markers have no effect."""
        return self.p <= LEVEL

    def __str__(self) -> str:
        subject, s = ("the marker", "s") if self.markers == 1 else ("the markers", "")
        claim = (
            f"{subject} add{s} prognostic information to the clinical variables"
            if self.adjusted
            else f"{subject} hold{s} prognostic information"
        )
        who = f"{self.patients:,} patients"
        who += " who have every clinical variable" if self.left_out else ""
        basis = f"{self.events:,} events in {who}"
        if np.isnan(self.p):
            lack = f"there are only {basis}" if self.markers else "no marker varies on its own"
            return f"Whether {claim} could not be tested: {lack}."
        figure = written_p(self.p) if self.p > 0.001 else "p ≤ 0.001"  # the simulations' floor
        if self.evidence:
            strength = "clear" if self.p <= 0.01 else "some"
            return f"There is {strength} evidence that {claim} ({figure}; {basis})."
        return (
            f"This cohort gives too little evidence to say that {claim} ({figure}; {basis}). "
            "That does not show that there is no effect."
        )

    __repr__ = __str__


def added_value(cohort: Cohort, *, seed: int = 0) -> AddedValue:
    """Test whether the markers, taken together, add to the clinical variables.

    The clinical model gives each measurement a curve, and is fitted to the patients who have
    every clinical variable. It gains any threshold or interaction that the outcome and the leading
    markers both follow. Each marker's normal scores are set against its martingale residuals.
    Two summaries, one for many weak markers (Goeman 2005) and one for a single strong marker, are
    judged against up to 999 outcomes simulated from that model. Patients are compared only within a
    stratum and a batch. A marker counts for the patients who have it. With a competing event, the
    test is of the cause-specific hazard.

    This measures evidence, not size: `compare` says how much better the predictions become.

    >>> from survmark import added_value, load_cohort
    >>> added_value(load_cohort("gbsg")).evidence
    True
    """
    rng, given = generator(seed, "added value"), len(cohort)
    complete = ~np.isnan(cohort.values[: len(cohort.clinical)]).any(axis=0)
    cohort = cohort if complete.all() else cohort.take(complete)
    names = cohort.variables[len(cohort.clinical) :]
    events, adjusted = int(cohort.event.sum()), bool(cohort.clinical)
    result = AddedValue(np.nan, len(cohort), events, given - len(cohort), len(names), adjusted)
    if events < FEWEST_EVENTS or not names:
        return result
    markers, terms, outcome = _ranked(cohort), clinical_design(cohort).x, within_batches(cohort)
    null = NullModel(terms, outcome)
    if adjusted and (further := confounders(cohort, _suspects(markers, null))):
        null = NullModel(np.vstack([terms, *further.values()]), outcome)
    for count in SIMULATIONS:
        null.simulate(count, rng)
        total, largest = _summaries(markers, null)
        if not total.any():
            return replace(result, markers=0)
        if _out_of_reach(total) and _out_of_reach(largest):
            return replace(result, p=1 / (SIMULATIONS[-1] + 1))
        # The smaller of the two p-values is the statistic, and the larger breaks its ties.
        smaller, larger = np.sort([as_extreme(total), as_extreme(largest)], axis=0)
        rank = smaller * (count + 2) + larger
        if (p := float(np.mean(rank <= rank[0]))) > _PLAINLY_LARGE:
            break
    return replace(result, p=p)


def _ranked(cohort: Cohort) -> np.ndarray:
    """The markers' normal scores within each batch."""
    own = slice(len(cohort.clinical), None)
    markers = expand(cohort.values[own], cohort.variables[own], cohort.levels).x.copy()
    for rows in batches_of(cohort).values():
        for block in _blocks(markers):
            block[:, rows] = normal_scores(block[:, rows], axis=1)
    return markers


def _blocks(markers: np.ndarray) -> list[np.ndarray]:
    step = max(1, _CELLS_AT_ONCE // max(markers.shape[1], SIMULATIONS[-1]))
    return np.split(markers, range(step, len(markers), step))


def _suspects(markers: np.ndarray, null: NullModel) -> np.ndarray:
    """What a claim would rest on: all the markers weighted by their scores, and the best few."""
    combined, strengths = np.zeros(markers.shape[1]), []
    for block in _blocks(markers):
        parts = null.own_parts(block)
        scores = parts @ null.residuals[0]
        combined += scores @ np.nan_to_num(block)
        strengths.append(scores**2 / (np.square(parts).sum(axis=1) + 1e-9))
    best = np.argsort(-np.concatenate(strengths).round(9), kind="stable")[:_SUSPECTS]
    return np.vstack([combined, markers[best]]) if len(markers) > 1 else markers


def _summaries(markers: np.ndarray, null: NullModel) -> tuple[np.ndarray, np.ndarray]:
    """For each outcome, the sum of the markers' squared scores and the largest standardised."""
    total, largest = np.zeros((2, len(null.residuals)))
    for block in _blocks(markers):
        squares = null.squared_scores(block)
        total += squares.sum(axis=0)
        largest = np.maximum(largest, relative_to_mean(squares).max(axis=0))
    return total, largest


def _out_of_reach(summary: np.ndarray) -> bool:
    """Whether no more simulations would match the real outcome: squares have exponential tails."""
    tail = np.sort(summary[1:])[-len(summary) // 10 :]
    return bool(summary[0] - tail[0] > _OUT_OF_REACH * (tail[1:] - tail[0]).mean() > 0)
