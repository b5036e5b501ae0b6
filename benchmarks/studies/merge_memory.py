"""Peak memory and time to merge, normalise and screen series of the thesis's size."""

import resource
import sys
import time

import numpy as np
import pandas as pd

from benchmarks.studies.record import write_study
from survmark.assays.merge import merge_series
from survmark.assays.normalise import normalise_cohort
from survmark.assays.repeats import find_repeats
from survmark.cohort.cohort import Cohort
from survmark.cox.screen import screen
from survmark.model.step import prepared
from survmark.model.steps import BatchRescale

COMMON, U133A, U133_PLUS_2 = 22_277, 22_283, 54_675
SERIES = [(size, U133A) for size in (159, 286, 189, 249, 138, 198, 136)]
SERIES += [(size, U133_PLUS_2) for size in (87, 77, 55)]


def simulated_series(patients: int, features: int, rng: np.random.Generator) -> Cohort:
    """Linear intensities with a batch effect, and an outcome that they do not predict."""
    outcome = pd.DataFrame(
        {"time": rng.uniform(0, 15, patients), "event": rng.random(patients) < 0.35}
    )
    names = [f"{i}_at" if i < COMMON else f"{i}_{features}_at" for i in range(features)]
    values = 2 ** rng.normal(rng.normal(8, 1, (features, 1)), 1, (features, patients))
    return Cohort(outcome, time="time", event="event", markers=()).with_markers(names, values)


def main() -> None:
    rng = np.random.default_rng(0)
    series = {f"series {i}": simulated_series(*size, rng) for i, size in enumerate(SERIES)}
    screen(series["series 0"].select(["0_at"]))  # Compiling is not part of the time.
    start = time.process_time()
    merged = merge_series(series).cohort
    find_repeats(merged)
    normalised = normalise_cohort(merged)
    table = screen(prepared(normalised, [BatchRescale.learn(normalised, "combat")]))
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak * (1 if sys.platform == "darwin" else 1024) / 1e9
    row = (
        f"Merge, normalise and screen {len(merged):,} arrays of {len(table):,} probe sets",
        "Under 2 GB",
        f"{gigabytes:.2f} GB, {seconds:.0f} CPU seconds",
        "Peak resident memory of the whole process, with every stage kept: simulated series of "
        "the thesis's sizes and platforms, merging, the search for repeats, quantile "
        "normalisation, ComBat and a Cox model per gene.",
    )
    write_study("merge_memory", [row])


if __name__ == "__main__":
    main()
