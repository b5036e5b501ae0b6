"""The baseline hazard that goes with a linear predictor."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survmark.cohort.cohort import Cohort
from survmark.cohort.outcome import Outcome
from survmark.cox.likelihood import SHARE, evaluate_sorted
from survmark.cox.risk_sets import RiskSets, risk_sets


def baseline_hazard(
    cohort: Cohort, linear_predictor: ArrayLike, ties: str = "efron"
) -> dict[str, pd.Series]:
    """Each stratum's cumulative hazard for a patient whose linear predictor is zero.

    A series is indexed by the stratum's event times, then its last follow-up time if that is
    later. Tied events follow ``ties``, as in R's ``survfit``. Centre the predictor first.
    """
    curves, risk = {}, risk_sets(cohort.outcome, ties)
    for label, (time, total, last) in hazard_steps(cohort.outcome, risk, linear_predictor).items():
        if last not in time[-1:]:
            time, total = np.append(time, last), np.append(total, total.max(initial=0))
        curves[label] = pd.Series(total, pd.Index(time, name="time"), name="cumulative_hazard")
    return curves


def hazard_steps(
    outcome: Outcome, risk: RiskSets, linear_predictor: ArrayLike
) -> dict[str, tuple[np.ndarray, np.ndarray, float]]:
    """Each stratum's event times, the cumulative hazard at each, and its longest follow-up."""
    work = evaluate_sorted(np.asarray(linear_predictor, dtype=float)[risk.order], risk)
    jumps = np.bincount(risk.through, work[SHARE, : len(risk.through)], minlength=len(outcome))
    steps = {}
    for start, stop in zip(risk.starts[:-1], risk.starts[1:], strict=True):
        time, step = risk.time[start:stop][::-1], jumps[start:stop][::-1]
        label = outcome.stratum_labels[outcome.stratum[risk.order[start]]]
        steps[label] = time[step > 0], step[step > 0].cumsum(), float(time[-1])
    return steps
