"""Choose markers by their posterior probability of belonging in the Cox model."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cox.inputs import require_an_event
from survmark.cox.risk_sets import risk_sets
from survmark.imputation.sampler import Sampler
from survmark.resampling.loops import require_positive, run_tasks
from survmark.resampling.seeds import derive
from survmark.selection.bayesian.chain import Chain, Settings, run_chain
from survmark.selection.bayesian.moves import ModelSpace

if TYPE_CHECKING:
    from matplotlib.figure import Figure

R_HAT_LIMIT = 1.1
_WATCHED = 0.1  # a rarer marker's R-hat is mostly noise, and it is far from being chosen
_MAX_MARKERS = 30
_WIDEST = 80  # columns in one imputation model, which every sweep redraws
_PANELS = 10


@dataclass(frozen=True, repr=False, eq=False)
class BayesianSelection:
    """Each marker's posterior probability of inclusion, and how far to trust it.

    Attributes:
        table: A row for each marker, likeliest first: ``inclusion``, its Monte Carlo standard
            error ``mc_error``, and split ``r_hat``, which is near 1 when the chains agree.
        by_chain: Inclusion as each chain alone estimates it.
        coef: Log hazard ratios of the design columns, averaged over models.
        panels: The most visited sets of ``markers``, with their ``size`` and posterior ``share``.
        panel_share: The posterior probability of exactly the chosen panel. A low value means
            that other panels explain the data about as well.
        trace: Model size and log-likelihood by chain and step. Steps up to 0 are warm-up.
        r_hat: The worst split R-hat of the traces and of the markers with inclusion above 0.1.
    """

    table: pd.DataFrame
    by_chain: pd.DataFrame
    coef: pd.Series
    panels: pd.DataFrame
    panel_share: float
    trace: pd.DataFrame
    r_hat: float

    @property
    def inclusion(self) -> pd.Series:
        """Each marker's posterior probability of being in the model, highest first."""
        return self.table["inclusion"].copy()

    @property
    def panel(self) -> tuple[str, ...]:
        """The markers more likely in than out (Barbieri and Berger 2004). There may be none."""
        return tuple(self.table.index[self.table["inclusion"] > 0.5])

    @property
    def converged(self) -> bool:
        """Whether ``r_hat`` is below 1.1. If not, run more sweeps."""
        return self.r_hat < R_HAT_LIMIT

    def plot(self) -> "Figure":
        """Draw the likeliest markers' inclusion, with each chain's own estimate."""
        from survmark.plots.imputation import inclusion_by_chain

        return inclusion_by_chain(self)

    def __repr__(self) -> str:
        return f"{self._heading()}\n{self.table.head(_PANELS).round(3).to_string()}"

    def _repr_html_(self) -> str:
        return f"<p>{self._heading()}</p>{self.table.head(_PANELS).round(3).to_html()}"

    def _heading(self) -> str:
        verdict = "agree" if self.converged else "disagree, so run more sweeps"
        return (
            f"Bayesian selection chose {len(self.panel)} of {len(self.table):,} markers. "
            f"The chains {verdict} (R-hat {self.r_hat:.2f})."
        )


def bayesian_selection(
    cohort: Cohort,
    *,
    chains: int = 4,
    sweeps: int = 200,
    max_markers: int | None = None,
    ties: str = "efron",
    seed: int = 0,
    n_jobs: int = 1,
) -> BayesianSelection:
    """Sample Cox models and gaps together, and count how often each marker is in the model.

    Every model holds the clinical variables, and a category enters or leaves whole. Standardised
    coefficients have Cauchy(0, 0.35) priors. The share of markers that matter has a Beta(1, 4)
    prior, so more candidates demand more evidence of each. Between moves the gaps are redrawn to
    suit the current model. A constant marker has inclusion zero.

    Args:
        cohort: The patients, with or without gaps. Markers may outnumber them.
        chains: Independent chains, started from different panels.
        sweeps: Kept from each chain, after a quarter as many of warm-up. A sweep is some 20 to 60
            moves and one redraw of the gaps.
        max_markers: The largest panel considered: by default 30, or half the events if fewer.
        ties: ``"efron"`` or ``"breslow"``.
        seed: Fixes the result, whatever ``n_jobs`` is.
        n_jobs: Cores to run the chains on.

    >>> from survmark import bayesian_selection, load_cohort
    >>> bayesian_selection(load_cohort("gbsg"), sweeps=40).panel
    ('pr',)
    """
    events = int(cohort.event.sum())
    largest = min(_MAX_MARKERS, max(events // 2, 1)) if max_markers is None else max_markers
    require_positive(chains=chains, sweeps=sweeps, max_markers=largest)
    if sweeps < 4:
        raise ValueError(f"sweeps must be 4 or more to judge convergence, not {sweeps}.")
    require_an_event(cohort)
    forced = len(cohort.clinical)
    if forced == len(cohort.variables):
        raise ValueError("There is no marker to choose from besides the clinical variables.")

    risk = risk_sets(cohort.outcome, ties)
    sampler, design = Sampler(cohort, widest=_WIDEST), cohort.design()
    scale = sampler.scale[: len(design.columns)]
    candidate = np.bincount(design.variable, scale) > 0
    candidate[:forced] = False
    starts = np.searchsorted(design.variable, np.arange(len(candidate) + 1))
    space = ModelSpace(risk, starts, forced, candidate, int(largest))
    settings = Settings(
        sampler, space, cohort.event, sweeps // 4, sweeps // 2, derive(seed, "selection")
    )
    runs = run_tasks(
        run_chain, settings, range(chains), n_jobs=n_jobs, label="Chains", threads=True
    )
    coef = np.mean([run.coef[: len(scale)] for run in runs], axis=0) / np.where(scale, scale, 1.0)
    return _summarise(cohort, runs, settings.warm_up, pd.Series(coef, design.columns, name="coef"))


def split_r_hat(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Gelman and Rubin's R-hat, from the mean and variance of each half chain (first axis)."""
    between, within = means.var(axis=0, ddof=1), variances.mean(axis=0)
    return np.sqrt(1 + between / np.maximum(within, 1e-12))


def _summarise(
    cohort: Cohort, runs: list[Chain], warm_up: int, coef: pd.Series
) -> BayesianSelection:
    forced = len(cohort.clinical)
    markers = pd.Index(cohort.variables[forced:], name="marker")
    halves = np.concatenate([run.inclusion[:, forced:] for run in runs])
    inclusion = halves.mean(axis=0)
    table = pd.DataFrame(
        {
            "inclusion": inclusion,
            "mc_error": halves.std(axis=0, ddof=1) / np.sqrt(len(halves)),
            "r_hat": split_r_hat(halves, halves * (1 - halves)),
        },
        markers,
    ).sort_values("inclusion", ascending=False, kind="stable")
    numbers = pd.RangeIndex(1, len(runs) + 1, name="chain")
    by_chain = pd.DataFrame((halves[::2] + halves[1::2]).T / 2, markers, numbers)

    history = np.array([[list(map(len, run.panels)), run.loglik] for run in runs]).swapaxes(1, 2)
    steps = pd.MultiIndex.from_product(
        [numbers, np.arange(history.shape[1]) + 1 - warm_up], names=["chain", "step"]
    )
    trace = pd.DataFrame(history.reshape(-1, 2), steps, ["Markers in the model", "Log-likelihood"])
    kept = history[:, warm_up:].reshape(len(halves), -1, 2)
    r_hats = [
        *split_r_hat(kept.mean(axis=1), kept.var(axis=1)),
        *table["r_hat"][table["inclusion"] > _WATCHED],
    ]

    visited = Counter(panel for run in runs for panel in run.panels[warm_up:])
    panels = pd.DataFrame(
        [
            (tuple(cohort.variables[k] for k in panel), len(panel), count / visited.total())
            for panel, count in visited.most_common(_PANELS)
        ],
        columns=["markers", "size", "share"],
    )
    chosen = tuple((forced + np.flatnonzero(inclusion > 0.5)).tolist())
    share = visited[chosen] / visited.total()
    return BayesianSelection(
        table, by_chain.loc[table.index], coef, panels, share, trace, float(max(r_hats))
    )
