"""Bootstrap out-of-fold predictions, to judge a winner without the luck that made it win.

This is the bias-corrected cross-validation of Tsamardinos et al. (2018): pick the best strategy
on a bootstrap sample of patients, and score it on those that the sample left out.
"""

from dataclasses import dataclass

import numpy as np

from survmark.metrics.concordance import NoComparablePairs
from survmark.metrics.estimate import Estimate
from survmark.resampling.loops import run_tasks
from survmark.resampling.seeds import generator
from survmark.validation.cross_validation import CrossValidation


@dataclass(frozen=True)
class Bootstrap:
    """Each strategy's C in each bootstrap sample (``drawn``) and among those ``left_out``."""

    drawn: np.ndarray
    left_out: np.ndarray

    def of_winner(self, among: list[int], less: int | None = None) -> Estimate:
        """The C to expect of whichever of these strategies looks best, or its gain over another."""
        winner = np.array(among)[self.drawn[:, among].argmax(axis=1)]
        values = self.left_out[np.arange(len(winner)), winner]
        values = values if less is None else values - self.left_out[:, less]
        low, high = np.quantile(values, [0.025, 0.975]).tolist()
        return Estimate(float(values.mean()), float(values.std(ddof=1)), low, high)


def bootstrap(scores: CrossValidation, samples: int, seed: int, n_jobs: int) -> Bootstrap:
    """Resample patients. A sample in which either side has no comparable pair is passed over."""
    draws = run_tasks(_draw, (scores, seed), range(samples), n_jobs=n_jobs, label="Bootstrap")
    usable = [draw for draw in draws if draw is not None]
    if len(usable) < max(2, samples / 2):
        raise ValueError(
            "Too few patients share a fold and a stratum to compare strategies. Use fewer folds, "
            "or larger strata."
        )
    return Bootstrap(*np.swapaxes(usable, 0, 1))


def _draw(shared: tuple[CrossValidation, int], sample: int) -> np.ndarray | None:
    scores, seed = shared
    patients = scores.patient.max() + 1
    drawn = generator(seed, "bootstrap", sample).integers(patients, size=patients)
    counts = np.bincount(drawn, minlength=patients)[scores.patient]
    sides = np.repeat(np.arange(len(counts)), counts), np.flatnonzero(counts == 0)
    try:
        return np.array([scores.c_among(rows) for rows in sides]) if len(sides[1]) else None
    except NoComparablePairs:
        return None
