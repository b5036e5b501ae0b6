"""Do the markers add anything to the clinical variables? One test, for one marker or a genome."""

from dataclasses import dataclass, replace

import numpy as np

from survmark.assays.matrix import batches_of
from survmark.cohort.cohort import Cohort
from survmark.cohort.design import expand
from survmark.cohort.ranks import normal_scores
from survmark.cox.inference import written_p
from survmark.resampling.seeds import generator
from survmark.validation.null_model import (
    FEWEST_EVENTS,
    NullModel,
    as_extreme,
    relative_to_mean,
    with_clinical,
)

LEVEL = 0.05
SIMULATIONS = (199, 999)  # the second only if the first leaves the answer in doubt
_PLAINLY_LARGE = 0.2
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
    every clinical variable. Each marker's normal scores are set against its martingale residuals.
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
    cohort = with_clinical(cohort)
    names = cohort.variables[len(cohort.clinical) :]
    events, adjusted = int(cohort.event.sum()), bool(cohort.clinical)
    result = AddedValue(np.nan, len(cohort), events, given - len(cohort), len(names), adjusted)
    if events < FEWEST_EVENTS or not names:
        return result
    for count in SIMULATIONS:
        total, largest = _summaries(cohort, NullModel(cohort, count, rng))
        if not total.any():
            return replace(result, markers=0)
        # The smaller of the two p-values is the statistic, and the larger breaks its ties.
        smaller, larger = np.sort([as_extreme(total), as_extreme(largest)], axis=0)
        rank = smaller * (count + 2) + larger
        if (p := float(np.mean(rank <= rank[0]))) > _PLAINLY_LARGE:
            break
    return replace(result, p=p)


def _summaries(cohort: Cohort, null: NullModel) -> tuple[np.ndarray, np.ndarray]:
    """For each outcome, the sum of the markers' squared scores and the largest standardised."""
    own = slice(len(cohort.clinical), None)
    markers = expand(cohort.values[own], cohort.variables[own], cohort.levels).x
    batches = batches_of(cohort).values()
    total, largest = np.zeros((2, len(null.residuals)))
    step = max(1, _CELLS_AT_ONCE // max(null.residuals.shape))
    for first in range(0, len(markers), step):
        scores = markers[first : first + step].copy()
        for rows in batches:
            scores[:, rows] = normal_scores(scores[:, rows], axis=1)
        squares = null.squared_scores(scores)
        total += squares.sum(axis=0)
        largest = np.maximum(largest, relative_to_mean(squares).max(axis=0))
    return total, largest
