"""Judge a gene signature: in sets of patients, across search settings, and on shuffled outcomes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.metrics.concordance import NoComparablePairs, concordance_interval, harrell_c
from survmark.metrics.estimate import with_limits
from survmark.model.finish import finish_cox
from survmark.model.model import Model
from survmark.model.step import Learner
from survmark.model.strategy import Selector, Strategy
from survmark.resampling.loops import require_positive, run_tasks
from survmark.resampling.seeds import derive, generator
from survmark.selection.lasso import lasso_coef
from survmark.selection.panel import panel_coef, ranked_markers
from survmark.selection.ridge import ridge_coef
from survmark.selection.sign_average import sign_average_coef
from survmark.selection.swarm.search import SwarmSearch, swarm_panels
from survmark.studies.chacolla.random_sets import random_set_coef
from survmark.studies.chacolla.swarm_core import core_coef
from survmark.validation.groups import compare_groups

#: The three procedures of `selection_bias`, the honest one last.
PROCEDURES = ("Choose and score on all", "Choose on all, then split", "Split, then choose")


def signature_methods(
    steps: Sequence[Learner],
    prefilters: Sequence[int],
    *,
    size: int = 10,
    core_size: int = 4,
    models: int = 10,
    **search: Any,
) -> list[Strategy]:
    """The swarm methods and their rivals, each behind the same steps.

    Small panels hold ``size`` markers. A swarm search has ``models`` swarms, but each of the
    completed core's many searches has a third as many. Other keywords go to ``swarm_search``.
    """
    core = partial(core_coef, prefilters=prefilters, core_size=core_size, size=size, **search)
    swarms = _SharedSearch(partial(swarm_panels, size=size, models=models, **search))
    selectors: dict[str, Selector] = {
        "Best swarm": partial(swarms.coef, keep="best"),
        "Most frequent in swarms": partial(swarms.coef, keep="frequent"),
        "Completed core": partial(core, models=max(1, models // 3)),
        "Top genes, refitted": partial(top_markers_coef, size=size),
        "Sign average": partial(sign_average_coef, size=size),
        "Lasso": lasso_coef,
        "Ridge": ridge_coef,
        "Random genes": partial(random_set_coef, size=size),
    }
    return [Strategy(name, selector, steps=steps) for name, selector in selectors.items()]


@dataclass
class _SharedSearch:
    """Two methods read one search, which is run once for the same patients and seed."""

    search: Callable[[Cohort, int], dict[str, list[str]]]
    panels: dict[tuple[int, ...], dict[str, list[str]]] = field(default_factory=dict)

    def coef(self, cohort: Cohort, seed: int, *, keep: str) -> pd.Series:
        arrays = (cohort.values, cohort.time, cohort.event, cohort.stratum)
        key = (seed, *(crc32(np.ascontiguousarray(array).data) for array in arrays))
        if key not in self.panels:
            self.panels[key] = self.search(cohort, seed)
        return panel_coef(cohort, self.panels[key][keep])


def assess(model: Model, sets: Mapping[str, Cohort]) -> pd.DataFrame:
    """How well a frozen model sorts each named set of patients, within strata.

    Returns:
        A row for each set: ``patients``, ``events``, ``c_index`` with its limits ``c_low`` and
        ``c_high``, the ``hazard_ratio`` of the high-risk group with ``low`` and ``high``, and the
        log-rank ``p``. Groups divide at the training median. What cannot be estimated is NaN.
    """
    rows: dict[str, dict[str, Any]] = {}
    for name, patients in sets.items():
        outcome, event = patients.outcome, patients.event
        rows[name] = row = {"patients": len(patients), "events": event.sum()}
        if not event.any():
            continue
        try:
            c = concordance_interval(outcome.cause_specific(), model.predict(patients))
        except NoComparablePairs:
            continue
        groups = compare_groups(outcome, model.risk_group(patients))
        row.update(c_index=c.value, c_low=c.low, c_high=c.high, p=groups.p)
        row.update(hazard_ratio=groups.hazard_ratio, low=groups.low, high=groups.high)
    columns = ["patients", "events", "c_index", "c_low", "c_high", "hazard_ratio", "low", "high"]
    return pd.DataFrame(list(rows.values()), list(rows), [*columns, "p"])


def readable_assessment(table: pd.DataFrame, heading: str = "Set") -> pd.DataFrame:
    """The result of :func:`assess` with each estimate and its interval written as one cell."""

    def written(columns: list[str], spec: str) -> list[str]:
        return [
            "not estimable"
            if np.isnan([value, low, high]).any()
            else with_limits(value, low, high, spec)
            for value, low, high in table[columns].to_numpy(float)
        ]

    columns = {
        "Patients": table["patients"],
        "Events": table["events"],
        "C (95% CI)": written(["c_index", "c_low", "c_high"], ".3f"),
        "Hazard ratio (95% CI)": written(["hazard_ratio", "low", "high"], ".2f"),
        "p": table["p"],
    }
    return pd.DataFrame(columns).rename_axis(heading)


def sweep_scores(searches: Mapping[Any, SwarmSearch], test: Cohort) -> pd.DataFrame:
    """Score every model of several searches, which are keyed by the setting that they vary.

    Returns:
        A row for each model: its ``setting``, its ``likelihood_ratio``, and its C on the
        ``train`` patients whom the search saw and on the ``test`` patients.
    """
    frames = [
        pd.DataFrame(
            {
                "setting": setting,
                "likelihood_ratio": search.models["likelihood_ratio"],
                "train": search.concordance(search.cohort),
                "test": search.concordance(test),
            }
        )
        for setting, search in searches.items()
    ]
    return pd.concat(frames, ignore_index=True)


def selection_bias(
    cohort: Cohort,
    test: np.ndarray,
    fit: Selector,
    *,
    permutations: int = 20,
    seed: int = 0,
    n_jobs: int = 1,
) -> pd.DataFrame:
    """The C that three procedures report when outcomes are shuffled, so that the truth is 0.5.

    The first chooses markers and scores them on all the patients. The second keeps those
    markers, but refits them on the training patients and scores them on the rest. The third, the
    honest one, also chooses on the training patients alone.

    Args:
        cohort: Prepared patients. Preparation reads no outcome, so one serves every shuffle.
        test: True for each patient to hold out.
        fit: Takes training patients and a seed, and returns coefficients for a few markers.
        permutations: Shuffles of the outcome within strata; each is a row of the result.
        seed: Fixes the shuffles and the fits.
        n_jobs: Cores to use.
    """
    require_positive(permutations=permutations)
    shared = (cohort.as_recorded(), test, fit, seed)
    rows = run_tasks(_three_ways, shared, range(permutations), n_jobs=n_jobs, label="Shuffles")
    return pd.DataFrame(rows, columns=PROCEDURES)


def _three_ways(
    shared: tuple[Cohort, np.ndarray, Selector, int], permutation: int
) -> tuple[float, float, float]:
    cohort, held, fit, seed = shared
    everyone = cohort.permuted(generator(seed, "selection bias", permutation))
    train, test = everyone.take(~held), everyone.take(held)
    seed = derive(seed, "selection bias fit", permutation)
    strategy = Strategy("Signature", fit)
    leaky = strategy.fit(everyone, seed)
    refitted = finish_cox(train, panel_coef(train, leaky.markers))
    return (
        harrell_c(everyone.outcome, leaky.predict(everyone)),
        harrell_c(test.outcome, refitted.predict(test)),
        harrell_c(test.outcome, strategy.fit(train, seed).predict(test)),
    )


def top_markers_coef(cohort: Cohort, seed: int = 0, *, size: int = 10) -> pd.Series:
    """Coefficients of the clinical variables and the ``size`` markers with the smallest p."""
    require_positive(size=size)
    return panel_coef(cohort, ranked_markers(cohort).index[:size])
