"""Nested cross-validation, against plain R loops over ``coxph.fit`` on the same folds."""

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
from survmark import Cohort, nested_cv
from survmark.resampling.folds import balanced_folds
from survmark.resampling.seeds import generator

_FOLDS = 10
_COMPARED = ["full", "reduced", "size"]


def run(smoke: bool) -> Iterator[Row]:
    repeats = 1 if smoke else 5
    for kind, shape in kinds(Shape(200, 4) if smoke else Shape(509, 18)).items():
        drawn = draw(shape)
        cohort = Cohort(drawn.frame, **drawn.keywords | {"batch": None})  # R rescales none
        ours = measure(
            partial(nested_cv, cohort, repeats=repeats, ties="staircase"),
            budget=0 if smoke else 2,
            answer=lambda result: result.folds.loc[0, _COMPARED].to_numpy(),
        )
        peers = {"R nested_cv.R": partial(_in_r, cohort)}
        yield from race("`nested_cv`, one repeat, 509 × 18", kind, per(ours, repeats), peers, 1e-6)


def _in_r(cohort: Cohort) -> Measured:
    with TemporaryDirectory() as folder:
        data, folds, result = (Path(folder, f"{name}.csv") for name in ("data", "folds", "result"))
        table_of(cohort).to_csv(data, index=False)
        pd.DataFrame(_first_folds(cohort)).to_csv(folds, index=False)
        printed = run_baseline("nested_cv.R", data, 1, folds, result)
        seconds = float(re.findall(r"per repeat: (\S+)", printed)[0])
        return Measured(seconds, answer=pd.read_csv(result)[_COMPARED].to_numpy())


def _first_folds(cohort: Cohort) -> np.ndarray:
    """The folds of `nested_cv`'s first repeat, as the baseline reads them."""
    outer = balanced_folds(cohort.event, cohort.stratum, _FOLDS, generator(0, "outer folds", 0))
    labels = np.zeros((len(cohort), _FOLDS), dtype=int)
    for fold in range(_FOLDS):
        rows, rng = outer != fold, generator(0, "inner folds", 0, fold)
        inner = balanced_folds(cohort.event[rows], cohort.stratum[rows], _FOLDS, rng)
        labels[rows, fold] = inner + 1
    return labels
