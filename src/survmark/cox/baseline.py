"""The baseline hazard that goes with a linear predictor."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survmark.cohort.cohort import Cohort
from survmark.cox.likelihood import evaluate
from survmark.cox.risk_sets import risk_sets


def baseline_hazard(
    cohort: Cohort, linear_predictor: ArrayLike, ties: str = "efron"
) -> dict[str, pd.Series]:
    """Each stratum's cumulative hazard for a patient whose linear predictor is zero.

    A series is indexed by the stratum's event times, then its last follow-up time if that is
    later. Tied events follow ``ties``, as in R's ``survfit``. Centre the predictor first.
    """
    risk = risk_sets(cohort.outcome, ties)
    hazard, jump, expected = np.empty((3, len(cohort)))
    evaluate(np.asarray(linear_predictor, dtype=float)[risk.order], risk, hazard, jump, expected)
    jumps = np.bincount(risk.through, jump[: len(risk.through)], minlength=len(cohort))
    curves = {}
    for start, stop in zip(risk.starts[:-1], risk.starts[1:], strict=True):
        time, step = risk.time[start:stop][::-1], jumps[start:stop][::-1]
        shown = step > 0
        shown[-1] |= not shown[time == time[-1]].any()
        label = cohort.outcome.stratum_labels[cohort.stratum[risk.order[start]]]
        curves[label] = pd.Series(
            step.cumsum()[shown], pd.Index(time[shown], name="time"), name="cumulative_hazard"
        )
    return curves
