"""Selection in random blocks, against a hand loop over ``norm`` and ``coxph.fit`` in R."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.clock import Measured, measure
from benchmarks.inputs import Shape, draw, kinds, table_of
from benchmarks.race import per, race
from benchmarks.results import Row
from benchmarks.rscript import run_baseline
from survmark import Cohort, block_selection

_WORK = "`block_selection`, one allocation, 236 × 42"
_ERRORS = 5  # Monte Carlo standard errors by which a marker's mean t may differ
_LEAST_SPREAD = 0.1  # a marker that is seldom kept has a spread that few allocations underrate


def run(smoke: bool) -> Iterator[Row]:
    ours_count, their_count = (20, 2) if smoke else (100, 10)
    for kind, shape in kinds(Shape(236, 9 if smoke else 42, clinical=True, missing=0.2)).items():
        cohort = draw(shape)
        ours = measure(
            partial(block_selection, cohort, allocations=ours_count),
            budget=0 if smoke else 2.5,
            answer=lambda result: result.table.sort_index(),
        )
        spread = np.maximum(ours.answer["mean_t_se"] * np.sqrt(ours_count), _LEAST_SPREAD)
        tolerance = _ERRORS * spread.to_numpy() * np.sqrt(1 / ours_count + 1 / their_count)
        ours = per(ours, ours_count)._replace(answer=ours.answer["mean_t_zero"])
        peers = {"R block_selection.R": partial(_in_r, cohort, their_count)}
        yield from race(_WORK, kind, ours, peers, tolerance)


def _in_r(cohort: Cohort, allocations: int) -> Measured:
    with TemporaryDirectory() as folder:
        data, prefix = Path(folder, "data.csv"), Path(folder, "result")
        table_of(cohort).to_csv(data, index=False)
        arguments = (data, allocations, "loop", 1, prefix)
        printed = run_baseline("block_selection.R", *arguments, needs=("survival", "norm", "MASS"))
        table = pd.read_csv(f"{prefix}_loop.csv", index_col="marker").sort_index()
    return Measured(float(re.findall(r"loop: (\S+)", printed)[0]), answer=table["mean_t_zero"])
