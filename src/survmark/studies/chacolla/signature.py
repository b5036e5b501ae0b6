"""Judge a gene signature: in sets of patients, across search settings, and on shuffled outcomes."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from survmark.assays.batch import Method
from survmark.cohort.cohort import Cohort
from survmark.metrics.concordance import NoComparablePairs, concordance_interval, harrell_c
from survmark.model.finish import finish_cox
from survmark.model.model import Model
from survmark.model.strategy import Selector, Strategy
from survmark.resampling.loops import require_positive, run_tasks
from survmark.resampling.seeds import derive, generator
from survmark.selection.lasso import lasso_coef
from survmark.selection.panel import panel_coef, top_markers_coef
from survmark.selection.ridge import ridge_coef
from survmark.selection.sign_average import sign_average_coef
from survmark.selection.swarm.search import SwarmSearch, swarm_coef
from survmark.studies.chacolla.holdout import Holdout, hold_out, random_splits
from survmark.studies.chacolla.random_sets import random_set_coef
from survmark.studies.chacolla.swarm_core import core_coef
from survmark.validation.groups import compare_groups

#: The three procedures of `selection_bias`, the honest one last.
PROCEDURES = ("Choose and score on all", "Choose on all, then split", "Split, then choose")


def signature_methods(
    prefilters: Sequence[int], size: int = 10, core_size: int = 4, models: int = 10, **search: Any
) -> dict[str, Selector]:
    """The swarm methods and their rivals by name, each taking training patients and a seed.

    Small panels hold ``size`` markers. A swarm search has ``models`` swarms, but each of the
    completed core's many searches has a third as many. Other keywords go to ``swarm_search``.
    """
    core = partial(core_coef, prefilters=prefilters, core_size=core_size)
    search["size"] = size
    return {
        "Best swarm": partial(swarm_coef, models=models, keep="best", **search),
        "Most frequent in swarms": partial(swarm_coef, models=models, keep="frequent", **search),
        "Completed core": partial(core, models=max(1, models // 3), **search),
        "Top genes, refitted": partial(top_markers_coef, size=size),
        "Sign average": partial(sign_average_coef, size=size),
        "Lasso": lasso_coef,
        "Ridge": ridge_coef,
        "Random genes": partial(random_set_coef, size=size),
    }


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
            c = concordance_interval(outcome, model.predict(patients))
        except NoComparablePairs:
            continue
        groups = compare_groups(outcome, model.risk_group(patients))
        row.update(c_index=c.value, c_low=c.low, c_high=c.high, p=groups.p)
        row.update(hazard_ratio=groups.hazard_ratio, low=groups.low, high=groups.high)
    columns = ["patients", "events", "c_index", "c_low", "c_high", "hazard_ratio", "low", "high"]
    return pd.DataFrame(list(rows.values()), list(rows), [*columns, "p"])


def readable_assessment(table: pd.DataFrame, heading: str = "Set") -> pd.DataFrame:
    """The result of :func:`assess` with each estimate and its interval written as one cell."""

    def written(columns: list[str], digits: int) -> list[str]:
        pattern = "{0:.{3}f} ({1:.{3}f} to {2:.{3}f})"
        return [
            "not estimable" if np.isnan(row).any() else pattern.format(*row, digits)
            for row in table[columns].to_numpy(float)
        ]

    columns = {
        "Patients": table["patients"],
        "Events": table["events"],
        "C (95% CI)": written(["c_index", "c_low", "c_high"], 3),
        "Hazard ratio (95% CI)": written(["hazard_ratio", "low", "high"], 2),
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
    fit: Selector,
    *,
    permutations: int = 20,
    adjust: Method | None = "standardise",
    seed: int = 0,
    n_jobs: int = 1,
) -> pd.DataFrame:
    """The C that three procedures report when outcomes are shuffled, so that the truth is 0.5.

    The first chooses markers and scores them on all the patients. The second keeps those
    markers, but refits them on one half and scores them on the other. The third, the honest
    one, also chooses on the first half alone.

    Args:
        cohort: Raw patients, each of whom appears once.
        fit: Takes training patients and a seed, and returns coefficients for a few markers.
        permutations: Shuffles of the outcome within strata; each is a row of the result.
        adjust: As in ``hold_out``.
        seed: Fixes the split, the shuffles and the fits.
        n_jobs: Cores to use.
    """
    require_positive(permutations=permutations)
    (test,) = random_splits(cohort, 1, seed=seed).values()
    sides = hold_out(cohort, test, adjust)
    # The preparation never reads the outcome, so one serves every shuffle.
    values = np.empty_like(cohort.values)
    values[:, ~test], values[:, test] = sides.train.values, sides.test.values
    shared = (cohort.with_values(values), sides, test, fit, seed)
    rows = run_tasks(_three_ways, shared, range(permutations), n_jobs=n_jobs, label="Shuffles")
    return pd.DataFrame(rows, columns=PROCEDURES)


def _three_ways(
    shared: tuple[Cohort, Holdout, np.ndarray, Selector, int], permutation: int
) -> tuple[float, float, float]:
    cohort, sides, held, fit, seed = shared
    everyone = cohort.permuted(generator(seed, "selection bias", permutation))
    train = sides.train.with_outcome(everyone.time[~held], everyone.event[~held])
    test = sides.test.with_outcome(everyone.time[held], everyone.event[held])
    seed = derive(seed, "selection bias fit", permutation)
    strategy = Strategy("Signature", fit)
    leaky = strategy.fit(everyone, seed)
    refitted = finish_cox(train, panel_coef(train, leaky.markers))
    return (
        harrell_c(everyone.outcome, leaky.predict(everyone)),
        harrell_c(test.outcome, refitted.predict(test)),
        harrell_c(test.outcome, strategy.fit(train, seed).predict(test)),
    )
