"""How much a chosen panel changes when some patients are left out."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.resampling.folds import balanced_folds
from survmark.resampling.loops import require_positive, run_tasks
from survmark.resampling.seeds import derive, generator
from survmark.selection.blocks.panel import measured_markers

Select = Callable[[Cohort, int], Sequence[str]]
_FOLDS = 5


@dataclass(frozen=True, repr=False, eq=False)
class PanelStability:
    """The panels that each rule chose on the subsamples."""

    panels: dict[str, list[frozenset[str]]]

    @property
    def frequency(self) -> pd.DataFrame:
        """The share of each rule's panels that hold each marker, most often chosen first."""
        shares = {
            rule: pd.Series(Counter(m for panel in panels for m in panel), dtype=float)
            / len(panels)
            for rule, panels in self.panels.items()
        }
        table = pd.DataFrame(shares).fillna(0.0).sort_index().rename_axis("marker")
        return table.iloc[np.argsort(-table.sum(axis=1).to_numpy(), kind="stable")]

    @property
    def summary(self) -> pd.DataFrame:
        """For each rule: ``distinct`` panels, ``empty`` ones, their mean ``size``, and ``overlap``.

        Overlap is the share of two panels' markers that both hold (Jaccard's index), averaged
        over the pairs that hold any.
        """
        rows = {}
        for rule, panels in self.panels.items():
            overlaps = [len(a & b) / len(a | b) for a, b in combinations(panels, 2) if a | b]
            rows[rule] = {
                "distinct": len(set(panels)),
                "empty": panels.count(frozenset()),
                "size": np.mean([len(panel) for panel in panels]),
                "overlap": np.mean(overlaps) if overlaps else np.nan,
            }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("rule")

    def __repr__(self) -> str:
        return self.summary.to_string(float_format="{:.2f}".format)

    def _repr_html_(self) -> str:
        return self.summary.to_html(float_format="{:.2f}".format)


def panel_stability(
    cohort: Cohort,
    rules: Mapping[str, Select],
    *,
    repeats: int = 20,
    seed: int = 0,
    n_jobs: int = 1,
) -> PanelStability:
    """Choose the panel again on random four-fifths of the patients, by each rule.

    The subsamples share most of their patients, so a new cohort would agree less than they do.

    Args:
        cohort: The training patients.
        rules: By name, functions that take a cohort and a seed and return markers' names.
        repeats: Subsamples, the same for every rule.
        seed: The result depends on this alone.
        n_jobs: Cores to use.
    """
    require_positive(repeats=repeats)
    shared = (cohort, list(rules.values()), seed)
    chosen = run_tasks(_choose, shared, range(repeats), n_jobs=n_jobs, label="Subsamples")
    return PanelStability({rule: [row[k] for row in chosen] for k, rule in enumerate(rules)})


def _choose(shared: tuple[Cohort, list[Select], int], repeat: int) -> list[frozenset[str]]:
    cohort, rules, seed = shared
    folds = balanced_folds(
        cohort.event, cohort.stratum, _FOLDS, generator(seed, "stability", repeat)
    )
    # The first fold is dealt the first event, so leaving out the last never loses them all.
    subsample = measured_markers(cohort.take(folds < _FOLDS - 1))
    return [frozenset(select(subsample, derive(seed, "stability", repeat))) for select in rules]
