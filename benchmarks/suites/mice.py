"""Imputation, Cox fits and pooling, against R's ``mice``."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.clock import Measured, measure
from benchmarks.inputs import Shape, draw, kinds, table_of
from benchmarks.race import race
from benchmarks.results import Row
from benchmarks.rscript import run_baseline
from survmark import Cohort, pooled_cox

_IMPUTATIONS = 20
_ERRORS = 5  # Monte Carlo standard errors by which a pooled coefficient may differ


def run(smoke: bool) -> Iterator[Row]:
    fit = partial(pooled_cox, imputations=_IMPUTATIONS, form="outcome")
    for kind, shape in kinds(Shape(236, 2 if smoke else 9, clinical=True, missing=0.2)).items():
        cohort = draw(shape)
        tolerance = _ERRORS * fit(cohort).estimates.sem().to_numpy() * np.sqrt(2)
        ours = measure(partial(fit, cohort), answer=lambda pooled: pooled.coef)
        peers = {"R mice": partial(_in_r, cohort)}
        yield from race("`pooled_cox`, 20 imputations, 236 × 12", kind, ours, peers, tolerance)


def _in_r(cohort: Cohort) -> Measured:
    with TemporaryDirectory() as folder:
        data, result = Path(folder, "data.csv"), Path(folder, "result.csv")
        table_of(cohort).to_csv(data, index=False)
        printed = run_baseline("mice.R", data, _IMPUTATIONS, result, needs=("survival", "mice"))
        seconds = float(re.findall(r"seconds: (\S+)", printed)[0])
        return Measured(seconds, answer=pd.read_csv(result)["estimate"])
