"""Measure the bias and interval coverage of each way of handling gaps, on simulated cohorts."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from survmark.cohort.cohort import Cohort
from survmark.cohort.simulate import mask, simulate
from survmark.datasets.spec import Spec
from survmark.imputation.multiple import FORMS
from survmark.imputation.single import fill_nearest
from survmark.metrics.estimate import Z95
from survmark.model.cox import CoxModel, fit_cox
from survmark.model.pooled import PooledCox, pooled_cox
from survmark.model.steps import fill_median
from survmark.resampling.loops import require_positive, run_tasks
from survmark.resampling.seeds import derive

MARKERS, CORRELATION, EVENT_SHARE = 5, 0.3, 0.47
_MARKER = "M1"
_SINGLE = {
    "Complete cases": Cohort.complete_cases,
    "Median": fill_median,
    "Nearest neighbours": fill_nearest,
}
METHODS = ("Complete data", *_SINGLE, *FORMS.values())


class _Simulation(NamedTuple):
    patients: int
    missing: float
    depends_on: str | None
    imputations: int
    seed: int


def coverage_study(
    effects: Sequence[float] = (0.5, 2.0),
    *,
    replicates: int = 1000,
    patients: int = 236,
    missing: float = 0.2,
    depends_on: str | None = None,
    imputations: int = 20,
    seed: int = 0,
    n_jobs: int = 1,
) -> pd.DataFrame:
    """Estimate one marker's known effect in many simulated cohorts, by every method.

    A cohort has five standard normal markers, each pair correlated at 0.3, and 47% events. Only
    the first marker has an effect, all five have gaps, and the Cox model holds all five.

    Args:
        effects: The first marker's true log hazard ratios; not zero.
        replicates: Cohorts for each effect. All methods see the same ones.
        patients: Patients in each cohort.
        missing: The share of marker values that are hidden.
        depends_on: A column, such as ``"event"`` or ``"M2"``, that makes gaps likelier where it
            is high. By default they are missing completely at random.
        imputations: For each form of multiple imputation.
        seed: Fixes the result, whatever ``n_jobs`` is.
        n_jobs: Cores to use.

    Returns:
        A row for each ``effect`` and ``method``: ``bias`` as a share of the effect, the
        ``coverage`` of the 95% interval, their Monte Carlo errors ``bias_se`` and
        ``coverage_se``, the interval's mean ``width``, and the ``replicates`` that could be fitted.
    """
    require_positive(replicates=replicates, patients=patients, imputations=imputations)
    if replicates < 2 or imputations < 2:
        raise ValueError("replicates and imputations must each be 2 or more.")
    if not len(effects) or not all(effects):
        raise ValueError("Give at least one effect, and none of zero: bias is a share of it.")
    study = _Simulation(patients, missing, depends_on, imputations, seed)
    tasks = [(float(effect), k) for effect in effects for k in range(replicates)]
    found = run_tasks(_replicate, study, tasks, n_jobs=n_jobs, label="Coverage")
    index = pd.MultiIndex.from_tuples(
        [(effect, method) for effect, _ in tasks for method in METHODS], names=["effect", "method"]
    )
    estimate, low, high = np.concatenate(found).T
    truth = index.get_level_values("effect").to_numpy()
    measures = {
        "bias": estimate / truth - 1,
        "coverage": np.where(np.isnan(estimate), np.nan, (low <= truth) & (truth <= high)),
        "width": high - low,
    }
    groups = pd.DataFrame(measures, index).groupby(["effect", "method"], sort=False)
    table = groups.mean().join(groups.sem(), rsuffix="_se")
    table = table[["bias", "bias_se", "coverage", "coverage_se", "width"]]
    return table.assign(replicates=groups["bias"].count())


def _replicate(study: _Simulation, task: tuple[float, int]) -> np.ndarray:
    """Each method's estimate and interval; NaN if it cannot fit, as on too few complete cases."""
    effect, replicate = task
    seed = derive(study.seed, "coverage", repr(effect), replicate)
    spec = Spec(
        patients=study.patients,
        markers=MARKERS,
        effects={_MARKER: effect},
        correlation=CORRELATION,
        event_share=EVENT_SHARE,
    )
    complete = simulate(spec, seed=seed)
    masked = mask(complete, study.missing, seed=seed, depends_on=study.depends_on)
    forms = {name: form for form, name in FORMS.items()}
    found = np.full((len(METHODS), 3), np.nan)
    for row, method in zip(found, METHODS, strict=True):
        with suppress(ValueError):
            if method in forms:
                pooled = pooled_cox(
                    masked, form=forms[method], imputations=study.imputations, seed=seed
                )
                row[:] = _interval(pooled, stdtrit(pooled.df[_MARKER], 0.975))
            else:
                filled = _SINGLE[method](masked) if method in _SINGLE else complete
                row[:] = _interval(fit_cox(filled), Z95)
    return found


def _interval(fit: CoxModel | PooledCox, reach: float) -> np.ndarray:
    return fit.coef[_MARKER] + fit.se[_MARKER] * np.array([0, -reach, reach])
