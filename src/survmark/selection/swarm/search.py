"""Search for a marker set of fixed size with many independent particle swarms (Chacolla 2011)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cox.inputs import checked_risk_sets
from survmark.cox.likelihood import partial_loglik
from survmark.metrics.concordance import harrell_c
from survmark.model.cox import CoxModel, fit_cox
from survmark.resampling.loops import require_positive, run_tasks
from survmark.resampling.seeds import generator
from survmark.selection.panel import (
    candidates,
    finite_fit,
    largest_panel,
    panel_coef,
    ranked_markers,
    variable_positions,
)
from survmark.selection.swarm.flight import SearchSpace, fly

Fitness = Literal["likelihood", "residuals"]
MAX_STEPS = 10_000_000  # particles x epochs of one swarm, each of which it may have to remember


@dataclass(frozen=True, repr=False, eq=False)
class SwarmSearch:
    """The best marker set of each of many swarms.

    Attributes:
        cohort: The patients who were searched.
        frequency: The share of models that hold each marker, commonest first. Of two markers
            that are equally common, the one in the fitter model comes first.
        models: A row for each swarm, fittest first: its ``markers``, ``fitness`` and
            ``likelihood_ratio`` (of the whole model against none; inflated by the search, so no
            test), the different sets that it weighed (``fits``), and how many were set aside
            because a marker's coefficient was ``unbounded``.
        trace: Each swarm's best fitness (rows) after each epoch (columns).
        constant: Markers that sat out because they do not vary.
    """

    cohort: Cohort
    frequency: pd.Series
    models: pd.DataFrame
    trace: pd.DataFrame
    constant: tuple[str, ...]
    _fits: tuple[tuple[np.ndarray, np.ndarray], ...] = field(repr=False)

    @cached_property
    def best(self) -> CoxModel:
        """The fittest model. Its p-values and intervals ignore the search."""
        markers = list(self.models["markers"].iloc[0])
        return fit_cox(self.cohort.select(markers=markers), strict=False)

    def most_frequent(self, count: int) -> list[str]:
        """The ``count`` markers that the most models hold."""
        return self.frequency.index[:count].tolist()

    def concordance(self, patients: Cohort) -> pd.Series:
        """Each model's C, with its coefficients frozen, on patients with the same variables."""
        if (patients.variables, patients.levels) != (self.cohort.variables, self.cohort.levels):
            raise ValueError("These patients do not have the variables that were searched.")
        x = patients.design().x
        values = [harrell_c(patients.outcome, coef @ x[rows]) for rows, coef in self._fits]
        return pd.Series(values, self.models.index, name="c_index")

    def __repr__(self) -> str:
        top = self.frequency.head(10).to_string(float_format="{:.0%}".format, header=False)
        return (
            f"{len(self.models):,} swarms; best likelihood ratio "
            f"{self.models['likelihood_ratio'].iloc[0]:.1f}. Most frequent markers:\n{top}"
        )


def swarm_search(
    cohort: Cohort,
    *,
    size: int = 10,
    models: int = 1000,
    particles: int = 20,
    epochs: int = 200,
    fitness: Fitness = "likelihood",
    prefilter: int | Sequence[str] | None = None,
    start: Sequence[str] | None = None,
    core: Sequence[str] = (),
    seed: int = 0,
    n_jobs: int = 1,
) -> SwarmSearch:
    """Find sets of ``size`` markers that fit well, by particle swarm optimisation.

    A particle is a set of markers. Each epoch, each of its slots takes a marker that it lacks
    from the particle's own best set (chance 0.2), from the swarm's best (0.7) or at random
    (0.03); a particle that has not moved swaps one marker at random. The thesis does not give
    its rule, so this one is a reconstruction. Every model holds the clinical variables and is
    stratified by the cohort's strata. With ``epochs=1`` this is a random search.

    The models fit these patients far better than they will fit others: judge them on patients
    whom the search never saw.

    Args:
        cohort: Training patients with no gaps.
        size: Markers in each model, counting the ``core``.
        models: Independent swarms, each of which gives one model.
        particles: Particles in each swarm.
        epochs: Sets that each particle tries, counting the one it starts from.
        fitness: The partial log-likelihood or, as in the thesis, minus the sum of squared
            deviance ``"residuals"``. They rank sets alike, and the first is faster.
        prefilter: Search only these markers, or this many with the smallest univariate p.
        start: Draw the particles' starting sets from these markers. They may move to any.
        core: Markers to keep in every model.
        seed: The result depends on this alone, never on ``n_jobs``.
        n_jobs: Cores to use.

    Example:
        >>> from survmark import load_cohort
        >>> search = swarm_search(load_cohort("gse7390", clinical=[]), size=3, models=5, epochs=20)
        >>> len(search.models), len(search.most_frequent(3))
        (5, 3)
    """
    require_positive(size=size, models=models, particles=particles, epochs=epochs)
    if fitness not in ("likelihood", "residuals"):
        raise ValueError(f"fitness must be 'likelihood' or 'residuals', not {fitness!r}.")
    if particles * epochs > MAX_STEPS:
        raise ValueError(f"particles x epochs may be at most {MAX_STEPS:,}. Run more models.")
    risk = checked_risk_sets(cohort, "efron")
    names = pd.Index(cohort.variables, dtype=object)
    kept, usable = variable_positions(names, core), candidates(cohort)
    pool = np.setdiff1d(usable, kept)
    if isinstance(prefilter, Iterable):
        pool = np.intersect1d(pool, variable_positions(names, prefilter))
    elif prefilter is not None:
        require_positive(prefilter=prefilter)
        top = ranked_markers(cohort).index[:prefilter]
        pool = np.intersect1d(pool, variable_positions(names, top))
    origin = np.flatnonzero(
        np.isin(pool, pool if start is None else variable_positions(names, start))
    )
    kept = kept[kept >= len(cohort.clinical)]
    slots = size - len(kept)
    if slots < 1:
        raise ValueError(f"size ({size}) must exceed the {len(kept)} markers of the core.")
    if slots > len(origin):
        raise ValueError(
            f"A model needs {slots} markers to choose, and only {len(origin)} can be: they must "
            "vary, not be clinical, and be within any prefilter and start. Lower size."
        )

    design = cohort.design()
    width = np.bincount(design.variable)
    space = SearchSpace(
        x=design.x,
        risk=risk,
        event=cohort.event,
        fixed=np.flatnonzero(
            (design.variable < len(cohort.clinical)) | np.isin(design.variable, kept)
        ),
        first=(np.cumsum(width) - width)[pool],
        width=width[pool],
        tag=generator(0, "swarm tags").integers(-(2**63), 2**63, len(pool)),
        origin=origin,
        by_residuals=fitness == "residuals",
    )
    shared = (space, slots, particles, epochs, seed)
    flights = run_tasks(
        _one_swarm, shared, range(models), n_jobs=n_jobs, label="Swarms", threads=True
    )
    # Rounding keeps swarms that found the same set in their own order on every machine.
    order = np.argsort([-round(flight.trace[-1], 6) for flight in flights], kind="stable")
    flights = [flights[k] for k in order if flights[k].trace[-1] > -np.inf]
    if not flights:
        raise ValueError(
            f"Every set of {size} markers that was tried separates the {cohort.event.sum()} "
            "events perfectly, so none has a finite fit. Lower size."
        )

    chosen = np.array([[*kept, *pool[np.sort(flight.markers)]] for flight in flights])
    index = pd.Index(order[: len(flights)], name="swarm")
    null = partial_loglik(np.zeros(len(cohort)), risk)
    table = {
        "markers": [tuple(row) for row in names.to_numpy()[chosen]],
        "fitness": [flight.trace[-1] for flight in flights],
        "likelihood_ratio": [2 * (flight.loglik - null) for flight in flights],
        "fits": [flight.counts[0] for flight in flights],
        "unbounded": [flight.counts[1] for flight in flights],
    }
    return SwarmSearch(
        cohort=cohort,
        frequency=_frequency(chosen, names, len(cohort.clinical)),
        models=pd.DataFrame(table, index),
        trace=pd.DataFrame(
            np.array([flight.trace for flight in flights]),
            index,
            pd.RangeIndex(1, epochs + 1, name="epoch"),
        ),
        constant=tuple(names.delete(usable)[len(cohort.clinical) :]),
        _fits=tuple((flight.rows, flight.coef) for flight in flights),
    )


def swarm_coef(
    cohort: Cohort,
    seed: int = 0,
    *,
    size: int = 10,
    models: int = 10,
    keep: Literal["frequent", "best"] = "frequent",
    **search: Any,
) -> pd.Series:
    """Coefficients of the clinical variables and the markers that a swarm search finds.

    It keeps the ``size`` most ``"frequent"`` markers, or those of the ``"best"`` swarm; all of
    them if there are no more than ``size``. It searches for at most one marker to every two
    events, as larger sets separate them perfectly. Other settings are `swarm_search`'s.
    """
    if keep not in ("frequent", "best"):
        raise ValueError(f"keep must be 'frequent' or 'best', not {keep!r}.")
    return panel_coef(cohort, swarm_panels(cohort, seed, size=size, models=models, **search)[keep])


def swarm_panels(cohort: Cohort, seed: int, *, size: int, **search: Any) -> dict[str, list[str]]:
    """The two panels that :func:`swarm_coef` may keep, from one search."""
    cohort.require_complete()
    usable = candidates(cohort)
    if len(usable) <= size:
        return {keep: [cohort.variables[k] for k in usable] for keep in ("frequent", "best")}
    size = largest_panel(cohort, size)
    found = swarm_search(cohort, size=size, seed=seed, **search)
    return {"frequent": found.most_frequent(size), "best": list(found.models["markers"].iloc[0])}


@dataclass(frozen=True)
class _Flight:
    markers: np.ndarray
    rows: np.ndarray
    coef: np.ndarray
    loglik: float
    trace: np.ndarray
    counts: np.ndarray


def _one_swarm(shared: tuple[SearchSpace, int, int, int, int], model: int) -> _Flight:
    space, slots, particles, epochs, seed = shared
    swarm = fly(space, slots, particles, epochs, generator(seed, "swarm", model))
    fit = finite_fit(space.x, space.risk, swarm.rows)
    return _Flight(swarm.leader, swarm.rows, fit.coef, fit.loglik, swarm.trace, swarm.counts)


def _frequency(chosen: np.ndarray, names: pd.Index, first_marker: int) -> pd.Series:
    count = np.bincount(chosen.ravel(), minlength=len(names))
    first_seen = np.zeros(len(names), np.int64)
    held, place = np.unique(chosen, return_index=True)
    first_seen[held] = place
    order = np.lexsort((first_seen, -count))
    order = order[order >= first_marker]
    return pd.Series(count[order] / len(chosen), names[order].rename("marker"), name="frequency")
