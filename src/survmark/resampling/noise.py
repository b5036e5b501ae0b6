"""The check that a held-out score is honest: with outcomes shuffled, it must be 0.5."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from survmark.cohort.cohort import Cohort
from survmark.resampling.loops import run_tasks
from survmark.resampling.seeds import derive, generator

Scorer = Callable[[Cohort, int], float]


@dataclass(frozen=True)
class NoiseCheck:
    """Scores on cohorts whose outcomes were shuffled within strata."""

    scores: np.ndarray

    @property
    def mean(self) -> float:
        return float(self.scores.mean())

    @property
    def se(self) -> float:
        return float(self.scores.std(ddof=1) / np.sqrt(len(self.scores)))

    @property
    def passed(self) -> bool:
        """Whether the mean is within three standard errors of 0.5."""
        return abs(self.mean - 0.5) <= 3 * self.se

    def __str__(self) -> str:
        return f"{self.mean:.3f} (SE {self.se:.3f}, {len(self.scores)} permutations)"


def noise_check(
    score: Scorer, cohort: Cohort, *, permutations: int = 20, seed: int = 0, n_jobs: int = 1
) -> NoiseCheck:
    """Call ``score(cohort, seed)`` on copies of the cohort in which nothing predicts outcome."""
    if permutations < 2:
        raise ValueError("permutations must be 2 or more to give a standard error.")
    scores = run_tasks(
        _score_permuted, (score, cohort, seed), range(permutations), n_jobs=n_jobs, label="Noise"
    )
    return NoiseCheck(np.array(scores))


def _score_permuted(shared: tuple[Scorer, Cohort, int], permutation: int) -> float:
    score, cohort, seed = shared
    shuffled = cohort.permuted(generator(seed, "noise", permutation))
    return score(shuffled, derive(seed, "noise score", permutation))
