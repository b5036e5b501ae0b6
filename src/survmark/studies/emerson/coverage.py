"""Measure the bias and interval coverage of each way of handling gaps, on simulated cohorts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.special import stdtrit

from survmark.cohort.cohort import Cohort
from survmark.cohort.simulate import mask, simulate
from survmark.datasets.spec import Spec
from survmark.imputation.multiple import FORMS
from survmark.imputation.single import fill_nearest
from survmark.metrics.estimate import Z95
from survmark.model.cox import fit_cox
from survmark.model.pooled import PooledCox, pooled_cox
from survmark.model.steps import fill_median
from survmark.plots.theme import REFERENCE, label_rows, new_figure
from survmark.resampling.loops import run_tasks
from survmark.resampling.seeds import derive

_MARKER = "M1"
_SINGLE = {
    "Complete cases": Cohort.complete_cases,
    "Median": fill_median,
    "Nearest neighbours": fill_nearest,
}
METHODS = ("Complete data", *_SINGLE, *FORMS.values())
_SHAPES = "osD^v"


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
    All methods see the same ``replicates``. Gaps are likelier where the column ``depends_on``, such
    as ``"event"`` or ``"M2"``, is high; by default they are missing completely at random.

    Returns:
        A row for each ``effect`` and ``method``: ``bias`` as a share of the effect, the
        ``coverage`` of the 95% interval, their Monte Carlo errors ``bias_se`` and
        ``coverage_se``, the interval's mean ``width``, and the ``replicates`` that could be fitted.
    """
    if replicates < 2 or imputations < 2:
        raise ValueError("replicates and imputations must each be 2 or more.")
    if not len(effects) or not all(effects):
        raise ValueError("Give at least one effect, and none of zero: bias is a share of it.")

    def estimates(spec: Spec, task: tuple[float, int]) -> list[np.ndarray]:
        key = derive(seed, "coverage", repr(task[0]), task[1])
        complete = simulate(replace(spec, effects={_MARKER: task[0]}), seed=key)
        masked = mask(complete, missing, seed=key, depends_on=depends_on)
        return [
            _estimate(complete, fit_cox),
            *(_estimate(masked, fit_cox, fill) for fill in _SINGLE.values()),
            *(
                _estimate(masked, partial(pooled_cox, form=form, imputations=imputations, seed=key))
                for form in FORMS
            ),
        ]

    spec = Spec(patients=patients, markers=5, correlation=0.3, event_share=0.47)
    tasks = [(float(effect), k) for effect in effects for k in range(replicates)]
    found = run_tasks(estimates, spec, tasks, n_jobs=n_jobs, label="Coverage")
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


def bias_and_coverage(study: pd.DataFrame) -> Figure:
    """The result of ``coverage_study``, with 95% Monte Carlo intervals."""
    methods, effects = study.index.unique("method"), study.index.unique("effect")
    rows = np.arange(len(methods))
    figure, panels = new_figure(1, 2, height=1.4 + 0.42 * len(methods), sharey=True)
    measures = (("bias", 0, "Bias, as a share of the effect"), ("coverage", 0.95, "Coverage"))
    for axes, (measure, target, title) in zip(panels, measures, strict=True):
        axes.axvline(target, **REFERENCE)
        for k, effect in enumerate(effects):
            own = study.loc[effect].loc[methods]
            axes.errorbar(
                own[measure],
                rows + 0.6 * ((k + 0.5) / len(effects) - 0.5),
                xerr=Z95 * own[f"{measure}_se"],
                fmt=_SHAPES[k % len(_SHAPES)],
                ms=4.5,
                lw=1,
                label=f"Log hazard ratio {effect:g}",
            )
        axes.set(xlabel=title)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    label_rows(panels[0], methods)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    figure.set_label(
        "Bias and interval coverage of seven ways to handle gaps, at each true effect."
    )
    return figure


def _estimate(
    cohort: Cohort, fit: Callable[..., Any], fill: Callable[..., Any] | None = None
) -> np.ndarray:
    """The estimate and its interval; NaN if there is no fit, as on too few complete cases."""
    try:
        model = fit(fill(cohort) if fill else cohort)
    except ValueError:
        return np.full(3, np.nan)
    reach = stdtrit(model.df[_MARKER], 0.975) if isinstance(model, PooledCox) else Z95
    return model.coef[_MARKER] + model.se[_MARKER] * np.array([0, -reach, reach])
