"""Rank markers by backward selection in random blocks (Emerson et al. 2009, Figure 1)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

from survmark.cohort.cohort import Cohort
from survmark.cohort.outcome import Outcome
from survmark.cox.elimination import eliminate
from survmark.cox.inputs import require_an_event
from survmark.cox.risk_sets import RiskSets, risk_sets
from survmark.imputation.gaps import require_observed
from survmark.imputation.normal import impute_normal
from survmark.imputation.single import fill_nearest
from survmark.model.steps import fill_median
from survmark.resampling.loops import require_positive, run_tasks
from survmark.resampling.seeds import generator
from survmark.selection.blocks.tally import DEGREES, RETAINED, SAT_OUT, UNBOUNDED_FIT, T, tally

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Missing = Literal["multiple", "deletion", "median", "knn"]

_STEPS = 5  # of data augmentation between imputations
_MAX_TASKS = 200  # each task returns a row for every marker, so this bounds the memory
_PATIENTS_PER_COLUMN = 3  # with fewer, the normal model needs a prior to stay proper


@dataclass(frozen=True, repr=False, eq=False)
class BlockSelection:
    """How each marker fared over the random blocks.

    Attributes:
        table: A row for each marker, largest absolute ``mean_t_zero`` first. ``retained`` is the
            share of fits that kept it; ``mean_t_retained`` is its mean t over those fits, and
            ``mean_t_zero`` over all fits, with zero when dropped. ``retained_se`` and
            ``mean_t_se`` are Monte Carlo errors. ``sat_out`` is the share of fits in which the
            marker was constant, a copy of others or without events, and ``unbounded`` the share
            in which it separated the events; both count as t = 0. A category of three or more
            levels has no sign: its t is the positive normal value with the same Wald p-value.
        allocations: The number of random allocations.
        missing: How gaps were handled.
    """

    table: pd.DataFrame
    allocations: int
    missing: str

    def top(self, count: int = 15) -> tuple[str, ...]:
        """The best markers, by absolute mean t with zero when dropped."""
        require_positive(count=count)
        return tuple(self.table.index[:count])

    def picks(self, threshold: float = 2.0, *, by: str = "mean_t_zero") -> tuple[str, ...]:
        """The markers whose mean t exceeds ``threshold`` in absolute value."""
        return tuple(self.table.index[self.table[by].abs() > threshold])

    def plot(self, shortlist: int = 15) -> "Figure":
        """Draw the best markers' retention and mean t, with a line below the shortlist."""
        from survmark.plots.imputation import block_ranking

        return block_ranking(self, shortlist)

    def __repr__(self) -> str:
        return f"{self._heading()}\n{self.table.head(15).to_string(float_format='{:.3f}'.format)}"

    def _repr_html_(self) -> str:
        table = self.table.head(15).to_html(float_format="{:.3f}".format)
        return f"<p>{self._heading()}</p>{table}"

    def _heading(self) -> str:
        return f"The best of {len(self.table):,} markers over {self.allocations:,} allocations"


@dataclass(frozen=True)
class _Study:
    x: np.ndarray
    variable: np.ndarray  # for each row of x
    forced: int  # the number of clinical variables, which come first
    blocks: int
    risks: list[RiskSets]  # one for each outcome
    imputations: int
    deletion: bool
    seed: int


def block_selection(
    cohort: Cohort,
    *,
    allocations: int = 1000,
    imputations: int = 10,
    block_size: int = 9,
    missing: Missing = "multiple",
    seed: int = 0,
    n_jobs: int = 1,
) -> BlockSelection:
    """Rank markers as Emerson et al. (2009) did.

    Each allocation deals the markers into blocks at random. Each block is imputed, with the
    clinical variables and without the outcome, and each completed set goes through backward
    selection by AIC. Clinical variables always stay, and a category leaves whole.

    The mean t is a ranking device and no test: it ignores the selection, the number of markers
    and the variation between imputations.

    Args:
        cohort: Training patients. Gaps are allowed; without any, nothing is imputed.
        allocations: Random allocations of the markers to blocks.
        imputations: Completed sets for each block.
        block_size: The most markers in a block.
        missing: ``"multiple"`` imputation as published; casewise ``"deletion"`` within each
            block; or one fill of the whole table by the ``"median"`` or by ``"knn"``, the mean of
            the ten nearest patients. One seed gives all four the same blocks.
        seed: The result depends on this alone.
        n_jobs: Cores to use.

    >>> from survmark import block_selection, load_cohort
    >>> block_selection(load_cohort("gbsg"), allocations=5).top(1)
    ('pr',)
    """
    settings = allocations, imputations, block_size, missing, seed, n_jobs
    return block_selections(cohort, [cohort.outcome], *settings)[0]


def block_selections(
    cohort: Cohort,
    outcomes: Sequence[Outcome],
    allocations: int,
    imputations: int,
    block_size: int,
    missing: Missing,
    seed: int,
    n_jobs: int = 1,
) -> list[BlockSelection]:
    """:func:`block_selection` for each outcome. The imputations read none, so they serve all."""
    require_positive(allocations=allocations, imputations=imputations, block_size=block_size)
    if missing not in get_args(Missing):
        raise ValueError(f"missing must be one of {get_args(Missing)}, not {missing!r}.")
    markers = candidate_markers(cohort)
    if missing in ("median", "knn"):
        cohort = fill_median(cohort) if missing == "median" else fill_nearest(cohort)
    design = cohort.design()
    study = _Study(
        x=_within_strata(design.x, cohort.stratum),
        variable=design.variable,
        forced=len(cohort.clinical),
        blocks=math.ceil(len(markers) / block_size),
        risks=[risk_sets(outcome) for outcome in outcomes],
        imputations=imputations,
        deletion=missing == "deletion",
        seed=seed,
    )
    batch = math.ceil(allocations / _MAX_TASKS)
    tasks = [range(allocations)[first : first + batch] for first in range(0, allocations, batch)]
    parts = run_tasks(_run, study, tasks, n_jobs=n_jobs, label="Random blocks", threads=True)
    tables = (_summary(sums, markers, allocations) for sums in reduce(np.add, parts))
    return [BlockSelection(table, allocations, missing) for table in tables]


def candidate_markers(cohort: Cohort) -> tuple[str, ...]:
    """The markers that are not also clinical variables, or an error if none can be chosen."""
    markers = cohort.variables[len(cohort.clinical) :]
    if not markers:
        raise ValueError("There are no markers to choose from, other than clinical variables.")
    require_an_event(cohort)
    require_observed(cohort)
    return markers


def _within_strata(x: np.ndarray, stratum: np.ndarray) -> np.ndarray:
    """Centre each stratum, so that gaps are filled at its level. A stratified fit is unchanged."""
    if (stratum == stratum[0]).all() or not np.isnan(x).any():
        return x
    values = pd.DataFrame(x.T)
    # The minimum goes first, so that a constant becomes exactly zero and not rounding error.
    for centre in ("min", "mean"):
        values = values - values.groupby(stratum).transform(centre)
    return np.ascontiguousarray(values.to_numpy().T)


def _run(study: _Study, allocations: range) -> np.ndarray:
    """For each outcome, the sums and sums of squares of each marker's means over allocations."""
    count = int(study.variable[-1]) + 1
    clinical = np.flatnonzero(study.variable < study.forced)
    block_of = np.full(count, -1)
    sums = np.zeros((len(study.risks), 2, DEGREES, count - study.forced))
    for allocation in allocations:
        dealt = generator(study.seed, "blocks", allocation).permutation(count - study.forced)
        block_of[study.forced :] = dealt % study.blocks
        rng = generator(study.seed, "block imputations", allocation)
        row_block = block_of[study.variable]
        by_block = np.argsort(row_block, kind="stable")
        edges = np.searchsorted(row_block[by_block], np.arange(study.blocks + 1))
        means = np.empty((len(study.risks), DEGREES, count))
        for block in range(study.blocks):
            rows = np.concatenate((clinical, by_block[edges[block] : edges[block + 1]]))
            means[..., study.variable[rows]] = _block_means(study, rows, rng)
        sums[:, 0] += means[..., study.forced :]
        sums[:, 1] += means[..., study.forced :] ** 2
    return sums


def _block_means(study: _Study, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each outcome's tally of these rows' variables, averaged over the block's completed sets."""
    x, variable = study.x[rows], study.variable[rows]
    gaps, sets = np.isnan(x), x[None]
    used = ~gaps.any(axis=0, keepdims=True)
    if not (study.deletion or used.all()):
        scarce = x.shape[1] - gaps.sum(axis=1).max() < _PATIENTS_PER_COLUMN * len(x)
        sets = impute_normal(x, float(len(x) * scarce), study.imputations, _STEPS, rng)
        used[:] = True
    paths = (eliminate(sets, risk, used, variable, study.forced, True) for risk in study.risks)
    counts = np.stack([tally(own, variable) for own in paths], 1)
    several = counts[DEGREES] > 1
    if several.any():
        p = chdtrc(counts[DEGREES][several], counts[T][several] ** 2)
        counts[T][several] = -ndtri(np.maximum(p, 1e-300) / 2)
    return counts[:DEGREES].sum(axis=2).swapaxes(0, 1) / len(sets)


def _summary(sums: np.ndarray, markers: tuple[str, ...], allocations: int) -> pd.DataFrame:
    mean, squares = sums / allocations
    with np.errstate(invalid="ignore", divide="ignore"):
        se = np.sqrt(np.maximum(squares - mean**2, 0) / (allocations - 1))
        when_retained = mean[T] / mean[RETAINED]
    columns = {
        "retained": mean[RETAINED],
        "mean_t_retained": when_retained,
        "mean_t_zero": mean[T],
        "retained_se": se[RETAINED],
        "mean_t_se": se[T],
        "sat_out": mean[SAT_OUT],
        "unbounded": mean[UNBOUNDED_FIT],
    }
    table = pd.DataFrame(columns, pd.Index(markers, name="marker"))
    return table.iloc[np.lexsort((mean[SAT_OUT], -mean[RETAINED], -np.abs(mean[T])))]
