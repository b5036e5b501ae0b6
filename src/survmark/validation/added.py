"""Do the markers add anything to the clinical variables? One test, for one marker or a genome."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cohort.design import expand
from survmark.cohort.outcome import stratum_rows
from survmark.cohort.ranks import normal_scores
from survmark.cox.redraw import null_residuals
from survmark.model.clinical import clinical_design
from survmark.resampling.seeds import generator

LEVEL = 0.05
SIMULATIONS = (199, 999)  # the second only if the first leaves the answer in doubt
_PLAINLY_LARGE = 0.2
FEWEST_EVENTS = 5
_RIDGE = 0.5  # on terms of unit variance: keeps a sparse level finite, and barely moves the rest
_CELLS_AT_ONCE = 2_000_000
_MOST_SWEEPS = 200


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
        figure = "p ≤ 0.001" if self.p <= 0.001 else f"p = {self.p:.{2 if self.p >= 0.1 else 3}f}"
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
    complete = ~np.isnan(cohort.values[: len(cohort.clinical)]).any(axis=0)
    cohort = cohort if complete.all() else cohort.take(complete)
    names = cohort.variables[len(cohort.clinical) :]
    events, adjusted = int(cohort.event.sum()), bool(cohort.clinical)
    result = AddedValue(np.nan, len(cohort), events, given - len(cohort), len(names), adjusted)
    if events < FEWEST_EVENTS or not names:
        return result

    group = _groups(cohort)
    basis = _orthonormal(_centred(clinical_design(cohort).x, group))
    outcome = replace(cohort.outcome, stratum=group)
    for count in SIMULATIONS:
        residuals = null_residuals(basis * np.sqrt(len(cohort)), outcome, _RIDGE, count, rng)
        total, largest = _summaries(cohort, basis, group, residuals)
        if not total.any():
            return replace(result, markers=0)
        # The smaller of the two p-values is the statistic, and the larger breaks its ties.
        smaller, larger = np.sort([_as_extreme(total), _as_extreme(largest)], axis=0)
        rank = smaller * (count + 2) + larger
        if (p := float(np.mean(rank <= rank[0]))) > _PLAINLY_LARGE:
            break
    return replace(result, p=p)


def _summaries(
    cohort: Cohort, basis: np.ndarray, group: np.ndarray, residuals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each outcome, the sum of the markers' squared scores and the largest standardised."""
    own = slice(len(cohort.clinical), None)
    markers = expand(cohort.values[own], cohort.variables[own], cohort.levels).x
    batches = stratum_rows(_batch_codes(cohort))
    total, largest = np.zeros((2, len(residuals)))
    step = max(1, _CELLS_AT_ONCE // max(residuals.shape))
    for first in range(0, len(markers), step):
        scores = markers[first : first + step].copy()
        for rows in batches:
            scores[:, rows] = normal_scores(scores[:, rows], axis=1)
        squares = _squared_scores(scores, basis, group, residuals)
        total += squares.sum(axis=0)
        standardised = squares / squares.mean(axis=1, keepdims=True)
        largest = np.maximum(largest, standardised.max(axis=0, initial=0.0))
    return total, largest


def _batch_codes(cohort: Cohort) -> np.ndarray:
    if cohort.batch is None:
        return np.zeros(len(cohort), np.int64)
    return pd.factorize(cohort.column(cohort.batch), use_na_sentinel=False)[0]


def _groups(cohort: Cohort) -> np.ndarray:
    """A code for each pair of stratum and batch."""
    return np.unique(cohort.stratum * len(cohort) + _batch_codes(cohort), return_inverse=True)[1]


def _centred(rows: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Each row less its mean in each group."""
    sizes = np.bincount(group)
    ordered = rows if len(sizes) == 1 else rows[:, np.argsort(group, kind="stable")]
    return rows - (np.add.reduceat(ordered, sizes.cumsum() - sizes, axis=1) / sizes)[:, group]


def _orthonormal(rows: np.ndarray) -> np.ndarray:
    """Rows of unit length, at right angles, that span the same space."""
    lengths = np.linalg.norm(rows, axis=1)
    varying = lengths > 1e-12 * np.sqrt(rows.shape[1])
    _, sizes, basis = np.linalg.svd(rows[varying] / lengths[varying, None], full_matrices=False)
    return basis[sizes > 1e-7]


def _squared_scores(
    scores: np.ndarray, basis: np.ndarray, group: np.ndarray, residuals: np.ndarray
) -> np.ndarray:
    """Markers by outcomes, without the markers that the clinical terms and groups account for."""

    def unexplained(rows: np.ndarray) -> np.ndarray:
        return _centred(rows - rows @ basis.T @ basis, group)

    known = ~np.isnan(scores)
    gappy = ~known.all(axis=1)
    scores = np.where(known, scores, 0.0)
    # Gaps may depend on the outcome. They then lend a marker no effect, provided that it is
    # regressed on the clinical terms among the patients who have it. Repeated sweeps do that.
    part, measured = scores[gappy], known[gappy]
    for _ in range(_MOST_SWEEPS):
        before, part = part, unexplained(part) * measured
        if np.square(part - before).sum() <= 1e-7 * np.square(part).sum():
            break
    scores[gappy] = part
    scores[~gappy] = unexplained(scores[~gappy])
    squares = np.square(scores @ residuals.T)
    if gappy.any():
        # Such gaps also change the score's variance, as when every patient with an event is
        # measured, but few of the rest.
        spread = np.square(residuals)
        share = measured @ spread.T / measured.sum(axis=1, keepdims=True).clip(1)
        squares[gappy] *= spread.mean(axis=1) / np.maximum(share, 1e-12)
    return squares[squares.mean(axis=1) > 1e-12]


def _as_extreme(values: np.ndarray) -> np.ndarray:
    """How many of the values are at least as large as each, to within rounding."""
    return len(values) - np.searchsorted(np.sort(values), values * (1 - 1e-7))
