"""How much imputation flattens a spline: ``python -m benchmarks.studies.spline_gaps``."""

import numpy as np
import pandas as pd

from benchmarks.studies.record import write_study
from survmark import Cohort, fit_cox, pooled_cox
from survmark.resampling.seeds import generator

REPLICATES, PATIENTS, MISSING = 200, 500, 0.3


def bends(seed: int) -> list[float]:
    """The score at ±1.5 SD less that at the middle: before the gaps, and pooled over them."""
    rng = generator(seed, "spline gaps")
    other, own = rng.standard_normal((2, PATIENTS))
    x = 0.5 * other + 0.75**0.5 * own
    waiting = rng.standard_exponential(PATIENTS) / np.exp(0.4 * x**2 + 0.5 * other)
    leaving = rng.uniform(0, 1.5, PATIENTS)
    frame = pd.DataFrame(
        {"x": x, "other": other, "time": np.minimum(waiting, leaving), "event": waiting <= leaving}
    )
    gappy = frame.assign(x=np.where(rng.random(PATIENTS) < MISSING, np.nan, x))
    whole, part = (
        Cohort(own, time="time", event="event", markers=["x", "other"], transform={"x": "spline"})
        for own in (frame, gappy)
    )
    new = pd.DataFrame({"x": [-1.5, 0, 1.5], "other": 0.0})
    models = fit_cox(whole), pooled_cox(part, imputations=10, seed=seed)
    return [model.predict(new) @ [0.5, -1, 0.5] for model in models]


def main() -> None:
    whole, pooled = np.transpose([bends(seed) for seed in range(REPLICATES)])
    lost = (whole - pooled) / whole.mean()
    row = (
        "`pooled_cox` keeps the bend of a `spline` variable that is 30% missing",
        "none set",
        f"{lost.mean():.1%} of the bend is lost (SE {lost.std() / REPLICATES**0.5:.1%})",
        f"{REPLICATES} simulated cohorts of {PATIENTS} patients, with a U-shaped log hazard of "
        "0.4 x² and gaps wholly at random. The bend is the mean score at ±1.5 SD less that at the "
        "middle, set against the fit before the gaps were made.",
    )
    write_study("spline_gaps", [row])


if __name__ == "__main__":
    main()
