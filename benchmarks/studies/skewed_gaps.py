"""`pooled_cox` on a log-normal marker with gaps: ``python -m benchmarks.studies.skewed_gaps``."""

import sys

import numpy as np
import pandas as pd

from benchmarks.studies.record import write_study
from survmark import Cohort, fit_cox, pooled_cox
from survmark.resampling.seeds import generator

EFFECT = 0.25  # per unit of the marker as recorded, whose SD is 2.2
PATIENTS = 300


def simulated(rng: np.random.Generator) -> tuple[Cohort, Cohort]:
    """A cohort whole, and with 40% of its marker lost, mostly where a related variable is high."""
    age, own = rng.standard_normal((2, PATIENTS))
    marker = np.exp(0.6 * age + 0.8 * own)
    waiting = rng.standard_exponential(PATIENTS) / np.exp(EFFECT * marker + 0.5 * age)
    leaving = rng.exponential(0.7, PATIENTS)
    frame = pd.DataFrame({"time": np.minimum(waiting, leaving), "event": waiting <= leaving})
    frame = frame.assign(age=age, marker=marker)
    whole = Cohort(frame, time="time", event="event", markers="marker", clinical="age")
    lost = rng.random(PATIENTS) < 1 / (1 + np.exp(0.5 - age))
    return whole, whole.with_values([age, np.where(lost, np.nan, marker)])


def main(replicates: int = 1000) -> None:
    tables = []
    for k in range(replicates):
        whole, gappy = simulated(generator(0, "skewed", k))
        fits = {"pooled": pooled_cox(gappy, seed=k), "whole": fit_cox(whole)}
        tables += [fit.table().loc["marker"].rename(name) for name, fit in fits.items()]
    found = {}
    for name, table in pd.DataFrame(tables).groupby(level=0):
        covered = (table["low"] < np.exp(EFFECT)) & (np.exp(EFFECT) < table["high"])
        found[name] = (
            f"coverage {covered.mean():.1%}, bias {table['coef'].mean() / EFFECT - 1:+.1%}"
        )
    method = (
        f"{replicates:,} simulated cohorts of {PATIENTS} patients. The log hazard is linear in the "
        "marker as recorded, which is 40% missing, mostly where a correlated variable is high; 20 "
        f"imputations. On the same cohorts with no gaps: {found['whole']}."
    )
    claim = "Default imputation gives honest intervals for a log-normal marker missing at random"
    write_study(
        "skewed_gaps", [(claim, "coverage 92-98%, bias under 10%", found["pooled"], method)]
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
