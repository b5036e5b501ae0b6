"""Fitting both causes and predicting every patient's risk, against riskRegression.

Run as ``python -m benchmarks.studies.competing_speed``.
"""

import time
import timeit
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.rscript import run_baseline
from benchmarks.studies.record import write_study
from survmark import Cohort, fit_cox

SIZES, VARIABLES, AT = (200, 2_000, 20_000), 5, 0.6


def patients(size: int) -> pd.DataFrame:
    """About a third each are censored, have the event and have the competing one."""
    rng = np.random.default_rng(size)
    x = rng.normal(size=(size, VARIABLES))
    times = rng.exponential(np.exp(-0.5 * np.column_stack([np.zeros(size), x[:, :2]])))
    frame = pd.DataFrame(x).add_prefix("x")
    return frame.assign(time=times.min(axis=1), status=times.argmin(axis=1))


def row(size: int) -> tuple[str, str, str, str]:
    frame = patients(size)
    cohort = Cohort(frame, time="time", event="status", event_value=1, competing=2, markers="x*")
    risk = fit_cox(cohort).absolute_risk(cohort, AT)
    timer = timeit.Timer(
        lambda: fit_cox(cohort).absolute_risk(cohort, AT),
        "import gc; gc.enable()",
        time.process_time,
    )
    seconds: list[float] = []
    while sum(seconds) < 2:  # the best single call in two seconds, as in R
        seconds.append(timer.timeit(1))
    ours = min(seconds)
    with TemporaryDirectory() as folder:
        data, result = Path(folder, "data.csv"), Path(folder, "result.csv")
        frame.to_csv(data, index=False)
        printed = run_baseline("competing.R", data, AT, result, needs=("riskRegression",))
        apart = (pd.read_csv(result)["risk"] - risk).abs().mean()
    theirs = float(printed.split()[-1])
    return (
        f"Both causes fitted and every risk predicted, for {size:,} patients",
        "20 times as fast as riskRegression",
        f"{theirs / ours:.0f} times: {1000 * ours:.1f} ms against {1000 * theirs:,.0f} ms",
        f"Best CPU time of fit_cox and absolute_risk on a cohort in memory with {VARIABLES} "
        f"variables, and of CSC and predictRisk. R's product-limit risks differ by {apart:.0e} on "
        "average.",
    )


if __name__ == "__main__":
    write_study("competing_speed", map(row, SIZES))
