"""Random marker sets: the yardstick that a signature has to beat."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from survmark.cohort.cohort import Cohort
from survmark.cox.inputs import checked_risk_sets
from survmark.metrics.concordance import harrell_c
from survmark.plots.theme import PALETTE, figure_text, new_figure
from survmark.resampling.loops import require_positive
from survmark.resampling.seeds import generator
from survmark.selection.panel import candidates, finite_fit, panel_coef, variable_positions


@dataclass(frozen=True)
class RandomSets:
    """The held-out C of a signature, and of each of many ``random`` sets of its size."""

    signature: float
    random: pd.Series

    @property
    def share_as_good(self) -> float:
        """The share of random sets that do at least as well as the signature."""
        return float((self.random >= self.signature - 1e-12).mean())


def against_random(
    markers: Sequence[str],
    splits: Iterable[tuple[Cohort, Cohort]],
    *,
    sets: int = 1000,
    seed: int = 0,
) -> RandomSets:
    """Fit a signature, and random sets of as many markers, in just the same way; score them all.
    C is averaged over ``splits``, pairs of training and test patients from one cohort, with the
    same sets in each. The test patients must have had no part in choosing the ``markers``.
    """
    require_positive(sets=sets)
    scores, rng = [], generator(seed, "random sets")
    panels: list[np.ndarray] = []
    for train, test in splits:
        risk, design, new = checked_risk_sets(train, "efron"), train.design(), test.design().x
        if not panels:
            pool, clinical = candidates(train), np.arange(len(train.clinical))
            own = np.setdiff1d(variable_positions(pd.Index(train.variables), markers), clinical)
            drawn = [rng.choice(pool, min(len(own), len(pool)), replace=False) for _ in range(sets)]
            starts = np.searchsorted(design.variable, np.arange(len(train.variables) + 1))
            panels = [
                np.array([row for v in (*clinical, *panel) for row in range(*starts[v : v + 2])])
                for panel in (own, *drawn)
            ]
        fitted = (finite_fit(design.x, risk, rows).coef @ new[rows] for rows in panels)
        scores.append([harrell_c(test.outcome, score) for score in fitted])
    mean = np.mean(scores, axis=0)
    return RandomSets(float(mean[0]), pd.Series(mean[1:], name="c_index"))


def random_set_coef(cohort: Cohort, seed: int = 0, *, size: int = 10) -> pd.Series:
    """Coefficients of the clinical variables and ``size`` markers drawn at random."""
    require_positive(size=size)
    cohort.require_complete()
    drawn = generator(seed, "random set").permutation(candidates(cohort))[:size]
    return panel_coef(cohort, [cohort.variables[k] for k in drawn])


def yardstick_histograms(panels: Mapping[str, RandomSets]) -> Figure:
    """The held-out C of random sets, with a line at the signature's; a panel for each."""
    figure, grid = new_figure(1, len(panels), 2.8, squeeze=False)
    for axes, (title, yardstick) in zip(grid[0], panels.items(), strict=True):
        axes.hist(yardstick.random, bins=30, color=PALETTE[5], label="Random sets")
        axes.axvline(yardstick.signature, color=PALETTE[1], linewidth=2, label="Signature")
        axes.set(title=figure_text(title), xlabel="Held-out concordance (C)", ylabel="Random sets")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    figure.set_label("Histogram of random gene sets' concordance, and the signature's.")
    return figure
