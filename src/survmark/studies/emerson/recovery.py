"""Count the true and false markers that selection rules pick in simulated cohorts.

The design is that of Emerson et al. (2009), Table 4.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cohort.simulate import mask, simulate
from survmark.datasets.panels import EMERSON_MARKERS
from survmark.datasets.spec import Spec
from survmark.metrics.estimate import Estimate
from survmark.resampling.loops import require_positive, run_tasks
from survmark.resampling.seeds import derive, generator
from survmark.selection.bayesian.inclusion import bayesian_selection
from survmark.selection.blocks.ranking import BlockSelection, block_selection

_EVENT_SHARE = 110 / 236
_TOTALS = ["true picks", "false picks", "data sets with a pick"]


@dataclass(frozen=True)
class Rule:
    """A way to choose markers.

    Attributes:
        select: Takes a cohort and a seed, and returns the names of the markers that it picks.
        complete: In a simulation, show it the values before any are hidden.
    """

    select: Callable[[Cohort, int], Sequence[str]]
    complete: bool = False


@dataclass(frozen=True, repr=False, eq=False)
class Recovery:
    """What each rule picked.

    Attributes:
        picks: A row for each ``dataset`` and ``rule``. A column for each true effect holds 1 if
            its marker was picked; then come ``true picks``, ``false picks`` and
            ``data sets with a pick``.
    """

    picks: pd.DataFrame

    @property
    def table(self) -> pd.DataFrame:
        """Each rule's totals over the data sets."""
        return self.picks.groupby("rule", sort=False).sum()

    @property
    def errors(self) -> pd.DataFrame:
        """The Monte Carlo standard errors of ``table``."""
        by_rule = self.picks.groupby("rule", sort=False)
        return by_rule.std() * np.sqrt(by_rule.count())

    def ratio(self, column: str, rule: str, other: str) -> Estimate:
        """One rule's picks over another's, with the delta method's interval for paired counts."""
        picks = self.picks[column].unstack()
        scale = picks[other].mean() or np.nan
        ratio = picks[rule].mean() / scale
        return Estimate.normal(ratio, (picks[rule] - ratio * picks[other]).sem() / scale)

    def __repr__(self) -> str:
        return self.table.to_string()


def marker_recovery(
    rules: Mapping[str, Rule],
    *,
    effects: Sequence[float] = (4, 2, 1, 0.5),
    datasets: int = 50,
    missing: float = 0.2,
    patients: int = 236,
    seed: int = 0,
    n_jobs: int = 1,
) -> Recovery:
    """Give every rule the same simulated cohorts, and count what it picks.

    Args:
        rules: The rules, by name.
        effects: The true markers' log hazard ratios per standard deviation; none for the null.
        datasets: Cohorts to simulate. Each has its own true markers.
        missing: The share of marker values hidden, completely at random.
        patients: In each cohort.
        seed: The result depends on this alone.
        n_jobs: Cores to use.
    """
    require_positive(datasets=datasets, patients=patients)
    if not rules:
        raise ValueError("Give at least one rule.")
    shared = (dict(rules), tuple(effects), missing, patients, seed)
    rows = run_tasks(_one_dataset, shared, range(datasets), n_jobs=n_jobs, label="Data sets")
    names = [f"β = {effect:g}" for effect in effects]
    if len(set(names)) < len(names):
        names = [f"{name} ({number})" for number, name in enumerate(names, start=1)]
    index = pd.MultiIndex.from_product([range(datasets), list(rules)], names=["dataset", "rule"])
    return Recovery(pd.DataFrame(np.concatenate(rows), index, names + _TOTALS))


def simulated_cohort(effects: Sequence[float], *, patients: int = 236, seed: int) -> Cohort:
    """A cohort without gaps, in which markers chosen at random have these effects.

    Its 42 markers are normal and correlate as their genes do in GSE1992. Survival is Weibull, and
    47% of patients have an event, as in the paper's training cohort.
    """
    if len(effects) > len(EMERSON_MARKERS) or not all(0 < abs(e) < np.inf for e in effects):
        raise ValueError(f"effects must be at most {len(EMERSON_MARKERS)} numbers other than 0.")
    spec = Spec(
        patients=patients,
        markers=EMERSON_MARKERS,
        effects=dict(zip(_placement(seed), effects, strict=False)),
        event_share=_EVENT_SHARE,
    )
    return simulate(spec, seed=seed)


def blocks_rule(
    *, threshold: float = 2.0, by: str = "mean_t_zero", complete: bool = False, **settings: Any
) -> Rule:
    """Pick markers whose mean t passes ``threshold``. ``settings`` go to ``block_selection``."""
    return Rule(partial(_blocks_picks, threshold=threshold, by=by, **settings), complete)


def published_rules(allocations: int = 20) -> dict[str, Rule]:
    """The four rules of Table 4 under the paper's names, and the same rule with no gaps."""
    handling = {"stepMI": "multiple", "Drop": "deletion", "Median": "median", "KNN": "knn"}
    rules = {
        name: blocks_rule(allocations=allocations, missing=way) for name, way in handling.items()
    }
    return rules | {"Complete data": blocks_rule(allocations=allocations, complete=True)}


def bayesian_rule(**settings: Any) -> Rule:
    """Pick markers with inclusion above 0.5. ``settings`` go to ``bayesian_selection``."""
    return Rule(partial(_bayesian_picks, **settings))


def _blocks_picks(
    cohort: Cohort, seed: int, *, threshold: float, by: str, **settings: Any
) -> Sequence[str]:
    return _searched(cohort, seed, **settings).picks(threshold, by=by)


@lru_cache(maxsize=8)  # rules that differ only in how they read one search share it
def _searched(cohort: Cohort, seed: int, **settings: Any) -> BlockSelection:
    return block_selection(cohort, seed=seed, **settings)


def _bayesian_picks(cohort: Cohort, seed: int, **settings: Any) -> Sequence[str]:
    return bayesian_selection(cohort, seed=seed, **settings).panel


def _placement(seed: int) -> list[str]:
    return generator(seed, "placement").permutation(EMERSON_MARKERS).tolist()


def _one_dataset(
    shared: tuple[dict[str, Rule], tuple[float, ...], float, int, int], dataset: int
) -> list[list[int]]:
    rules, effects, missing, patients, seed = shared
    seed = derive(seed, "recovery", dataset)
    complete = simulated_cohort(effects, patients=patients, seed=seed)
    masked, true = mask(complete, missing, seed=seed), _placement(seed)[: len(effects)]
    rows = []
    for rule in rules.values():
        picked = set(rule.select(complete if rule.complete else masked, seed))
        found = [int(marker in picked) for marker in true]
        rows.append([*found, sum(found), len(picked) - sum(found), int(bool(picked))])
    return rows
