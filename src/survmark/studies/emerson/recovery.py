"""Count the true and false markers that selection rules pick in simulated cohorts.

The design is that of Emerson et al. (2009), Table 4.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from survmark.cohort.cohort import Cohort
from survmark.cohort.simulate import mask, simulate
from survmark.datasets.panels import EMERSON_MARKERS
from survmark.datasets.spec import Spec
from survmark.io.layout import numbered
from survmark.metrics.estimate import Z95, Estimate
from survmark.plots.theme import PALETTE, figure_text, label_rows, new_figure
from survmark.resampling.loops import require_positive, run_tasks
from survmark.resampling.seeds import derive, generator
from survmark.selection.bayesian.inclusion import bayesian_selection
from survmark.selection.blocks.ranking import BlockSelection, Missing, block_selections

_EVENT_SHARE, _IMPUTATIONS, _BLOCK_SIZE = 110 / 236, 10, 9
_HANDLING: dict[str, Missing | None] = {
    "stepMI": "multiple",
    "Drop": "deletion",
    "Median": "median",
    "KNN": "knn",
    "Complete data": None,
}
_TOTALS = ["true picks", "false picks", "data sets with a pick"]


@dataclass(frozen=True)
class Blocks:
    """The rule that picks the markers whose mean t in ``block_selection`` passes a threshold.

    With ``missing=None`` it is shown the values before any are hidden.
    """

    missing: Missing | None
    allocations: int
    threshold: float = 2.0
    by: str = "mean_t_zero"


#: Any other rule takes a cohort and a seed, and returns the names of the markers that it picks.
Rule: TypeAlias = Blocks | Callable[[Cohort, int], Sequence[str]]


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
    *scenarios: Sequence[float],
    datasets: int = 50,
    missing: float = 0.2,
    patients: int = 236,
    seed: int = 0,
    n_jobs: int = 1,
) -> list[Recovery]:
    """Give every rule the same simulated cohorts, and count what it picks in each scenario.

    A scenario is the true markers' log hazard ratios per standard deviation; none for the null.
    Each of the ``datasets`` has its own true markers, and a share ``missing`` of its values hidden
    completely at random. Its scenarios differ only in their outcomes.
    """
    require_positive(datasets=datasets, patients=patients)
    count = partial(_one_dataset, missing=missing, patients=patients, scenarios=scenarios)
    seeds = [derive(seed, "recovery", dataset) for dataset in range(datasets)]
    rows = run_tasks(count, list(rules.values()), seeds, n_jobs=n_jobs, label="Data sets")
    index = pd.MultiIndex.from_product([range(datasets), list(rules)], names=["dataset", "rule"])
    return [
        Recovery(
            pd.DataFrame(np.vstack(own), index, numbered([f"β = {e:g}" for e in effects]) + _TOTALS)
        )
        for effects, own in zip(scenarios, zip(*rows, strict=True), strict=True)
    ]


def picks_by_rule(scenarios: Mapping[str, Recovery]) -> Figure:
    """True and false picks in a data set, with 95% intervals, for rules in every scenario."""
    tried = [recovery.table.index for recovery in scenarios.values()]
    rules = [rule for rule in tried[0] if all(rule in names for names in tried)]
    rows = np.arange(len(rules))
    figure, panels = new_figure(
        1, len(scenarios), height=1.5 + 0.42 * len(rules), sharey=True, squeeze=False
    )
    for axes, (title, recovery) in zip(panels[0], scenarios.items(), strict=True):
        datasets = len(recovery.picks) / len(recovery.table)
        for k, kind in enumerate(("true picks", "false picks")):
            mean, error = (
                part[kind][rules] / datasets for part in (recovery.table, recovery.errors)
            )
            style = {"color": PALETTE[k], "error_kw": {"lw": 0.9}, "label": kind.capitalize()}
            axes.barh(rows - 0.2 + 0.4 * k, mean, 0.38, xerr=Z95 * error.fillna(0), **style)
        axes.set(title=figure_text(title), xlabel="Markers per data set")
        axes.set_xlim(left=0)
    label_rows(panels[0, 0], rules)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    figure.set_label("Bars of true and false picks for each rule in each scenario.")
    return figure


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


def published_rules(allocations: int = 20) -> dict[str, Rule]:
    """The four rules of Table 4 under the paper's names, and the same rule with no gaps."""
    return {name: Blocks(missing, allocations) for name, missing in _HANDLING.items()}


def bayesian_panel(cohort: Cohort, seed: int, **settings: Any) -> Sequence[str]:
    """The rule that picks markers with inclusion above 0.5 in ``bayesian_selection``."""
    return bayesian_selection(cohort, seed=seed, **settings).panel


def _placement(seed: int) -> list[str]:
    return generator(seed, "placement").permutation(EMERSON_MARKERS).tolist()


def _one_dataset(
    rules: list[Rule],
    seed: int,
    scenarios: Sequence[Sequence[float]],
    missing: float,
    patients: int,
) -> list[list[list[int]]]:
    """The counts for each scenario and rule."""
    complete = [simulated_cohort(effects, patients=patients, seed=seed) for effects in scenarios]
    masked = [mask(cohort, missing, seed=seed) for cohort in complete]

    @cache  # rules that differ only in how they read a search share it
    def search(way: Missing | None, allocations: int) -> list[BlockSelection]:
        cohort, outcomes = (masked if way else complete)[0], [own.outcome for own in masked]
        return block_selections(
            cohort, outcomes, allocations, _IMPUTATIONS, _BLOCK_SIZE, way or "multiple", seed
        )

    def counts(rule: Rule, scenario: int) -> list[int]:
        if isinstance(rule, Blocks):
            ranking = search(rule.missing, rule.allocations)[scenario]
            picked = set(ranking.picks(rule.threshold, by=rule.by))
        else:
            picked = set(rule(masked[scenario], seed))
        found = [int(marker in picked) for marker in true[: len(scenarios[scenario])]]
        return [*found, sum(found), len(picked) - sum(found), int(bool(picked))]

    true = _placement(seed)
    return [[counts(rule, scenario) for rule in rules] for scenario in range(len(scenarios))]
