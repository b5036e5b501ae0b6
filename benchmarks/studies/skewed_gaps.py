"""`pooled_cox` on a log-normal marker with gaps: ``python -m benchmarks.studies.skewed_gaps``."""

import sys
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.studies.record import write_study
from survmark import Cohort, fit_cox, pooled_cox
from survmark.resampling.seeds import generator

EFFECTS = pd.Series({"age": 0.5, "marker": 0.3})  # per unit as recorded; the marker's SD is 2.2
PATIENTS = 300


def simulated(rng: np.random.Generator) -> tuple[Cohort, Cohort]:
    """A cohort whole, and with 40% of its marker lost, mostly where a related variable is high."""
    age, own = rng.standard_normal((2, PATIENTS))
    marker = np.exp(0.85 * age + np.sqrt(1 - 0.85**2) * own)
    waiting = rng.standard_exponential(PATIENTS) / np.exp(EFFECTS.to_numpy() @ [age, marker])
    leaving = rng.exponential(0.7, PATIENTS)
    frame = pd.DataFrame({"time": np.minimum(waiting, leaving), "event": waiting <= leaving})
    frame = frame.assign(age=age, marker=marker)
    whole = Cohort(frame, time="time", event="event", markers="marker", clinical="age")
    lost = rng.random(PATIENTS) < 1 / (1 + np.exp(0.5 - 1.5 * age))
    return whole, whole.with_values([age, np.where(lost, np.nan, marker)])


def described(tables: list[pd.DataFrame]) -> str:
    table = pd.concat(tables)
    truth = EFFECTS[table.index].to_numpy()
    covered = (table["low"] < np.exp(truth)) & (np.exp(truth) < table["high"])
    bias = table["coef"] / truth - 1
    return "; ".join(
        f"{name}: coverage {covered[name].mean():.1%}, bias {bias[name].mean():+.1%}"
        for name in ("marker", "age")
    )


def main(replicates: int = 400) -> None:
    complete, pooled, normal = [], [], []
    for k in range(replicates):
        whole, gappy = simulated(generator(0, "skewed", k))
        complete.append(fit_cox(whole).table())
        pooled.append(pooled_cox(gappy, seed=k).table())
        with patch("survmark.imputation.sampler.log_scale", return_value=None):
            normal.append(pooled_cox(gappy, seed=k).table())
    method = (
        f"{replicates:,} simulated cohorts of {PATIENTS} patients. The log hazard is linear in age "
        "and in the marker as recorded, whose log follows age at 0.85. It is 40% missing, mostly "
        f"in the old; 20 imputations. With no gaps, {described(complete)}. With normal draws on "
        f"the recorded scale, {described(normal)}."
    )
    claim = "Default imputation gives honest intervals for a log-normal marker missing at random"
    write_study(
        "skewed_gaps", [(claim, "coverage 92-98%, bias under 10%", described(pooled), method)]
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
