"""Bootstrap out-of-fold predictions, to judge a winner without the luck that made it win.

This is the bias-corrected cross-validation of Tsamardinos et al. (2018): pick the best strategy
on a bootstrap sample of patients, and score it on those that the sample left out.
"""

from dataclasses import dataclass

import numpy as np

from survmark.compiled import kernel
from survmark.cox.risk_sets import RiskSets, risk_sets
from survmark.metrics.estimate import Estimate
from survmark.resampling.loops import run_tasks
from survmark.resampling.seeds import generator
from survmark.validation.cross_validation import CrossValidation

_AT_ONCE = 50  # samples whose pairs are counted in one pass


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
    outcome, repeat, row = scores.stacked
    risk, patients = risk_sets(outcome), scores.patient.max() + 1
    block = outcome.stratum[risk.order]
    ranks = [_ranks(own[repeat, row][risk.order], block, risk.starts) for own in scores.score]
    shared = risk, ranks, scores.patient[row][risk.order], patients, seed
    batches = [range(samples)[first : first + _AT_ONCE] for first in range(0, samples, _AT_ONCE)]
    found = run_tasks(_draw, shared, batches, n_jobs=n_jobs, label="Bootstrap", threads=True)
    c_index = np.concatenate(found, axis=2)
    drawn, left_out = c_index[:, :, np.isfinite(c_index).all(axis=(0, 1))].transpose(1, 2, 0)
    if len(drawn) < max(2, samples / 2):
        raise ValueError(
            "Too few patients share a fold and a stratum to compare strategies. Use fewer folds, "
            "or larger strata."
        )
    return Bootstrap(drawn, left_out)


def _ranks(score: np.ndarray, block: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """1 for the lowest score of each block, and so on up; ties share a rank."""
    order, ranks = np.lexsort((score, block)), np.empty(len(score), np.int64)
    rises = np.cumsum(np.diff(score[order], prepend=0) != 0)
    ranks[order] = 1 + rises - np.repeat(rises[starts[:-1]], np.diff(starts))
    return ranks


def _draw(
    shared: tuple[RiskSets, list[np.ndarray], np.ndarray, int, int], samples: range
) -> np.ndarray:
    """C by strategy, side (drawn, then left out) and sample; NaN where there is no pair."""
    risk, ranks, patient, patients, seed = shared
    draws = (generator(seed, "bootstrap", k).integers(patients, size=patients) for k in samples)
    counts = np.array([np.bincount(drawn, minlength=patients) for drawn in draws])
    weights = np.vstack([counts, counts == 0]).T.astype(np.float32, order="C")[patient]
    counted = np.array([_weighted_pairs(risk, own, weights) for own in ranks])
    with np.errstate(invalid="ignore"):
        return (counted[:, 0] / counted[:, 1]).reshape(len(ranks), 2, -1)


@kernel
def _weighted_pairs(risk: RiskSets, rank: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The concordant pairs and all the pairs, with each column of ``weights`` as patients' counts.

    A Fenwick tree over the ranks holds those followed for longer. Its sums are whole numbers, and
    so exact.
    """
    lanes, starts = weights.shape[1], risk.starts
    counted = np.zeros((2, lanes))
    for block in range(starts.size - 1):
        first, end = np.int64(starts[block]), np.int64(starts[block + 1])
        tree = np.zeros((end - first + 1, lanes), np.float32)
        later, twice, entered = np.zeros(lanes, np.float32), np.empty(lanes, np.float32), first
        for i in range(first, end):
            if not risk.event[i]:
                continue
            while entered < i and not (risk.event[entered] and risk.time[entered] == risk.time[i]):
                node = rank[entered]
                while node <= end - first:
                    for lane in range(lanes):
                        tree[node, lane] += weights[entered, lane]
                    node += node & -node
                for lane in range(lanes):
                    later[lane] += weights[entered, lane]
                entered += 1
            twice[:] = 0
            for node in (rank[i] - 1, rank[i]):  # lower scores count in both, and ties in one
                while node > 0:
                    for lane in range(lanes):
                        twice[lane] += tree[node, lane]
                    node -= node & -node
            for lane in range(lanes):
                counted[0, lane] += 0.5 * weights[i, lane] * twice[lane]
                counted[1, lane] += np.float64(weights[i, lane]) * later[lane]
    return counted
