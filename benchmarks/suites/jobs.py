"""The whole ``marker`` and ``compare`` jobs, against a plain R script, and as commands."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.clock import Measured, measure
from benchmarks.inputs import Shape, draw, table_of
from benchmarks.race import as_row, race
from benchmarks.results import Row
from benchmarks.rscript import run_baseline
from benchmarks.suites.chapters import run_chapter
from survmark import Cohort, compare
from survmark.cohort.describe import cohort_table
from survmark.validation.groups import compare_groups
from survmark.validation.marker.groups import value_groups
from survmark.validation.marker.study import MarkerStudy

_IN_R_TOO = ["clinical", "full", "lasso", "ridge"]
_NEEDS = ("survival", "mice", "glmnet", "riskRegression")


def run(smoke: bool) -> Iterator[Row]:
    # Each job's settings as a command, its markers, and how far the two answers may lie apart.
    jobs = {
        "marker": (_marker, {"subgroups": ["grade"]}, 3, 0.08),
        "compare": (_compare, {"strategies": _IN_R_TOO}, 20, 0.03),
    }
    for name, (job, settings, markers, tolerance) in jobs.items():
        for patients in [] if smoke else [300, 3000]:
            shape = Shape(patients, markers, clinical=True, missing=0.3 / markers)
            cohort, size = draw(shape), f"{patients:,} × {markers}"
            ours = measure(partial(job, cohort), budget=3, answer=np.asarray)
            peers = {"R jobs.R": partial(_in_r, name, cohort)}
            yield from race(f"The `{name}` job, {size}", "plain", ours, peers, tolerance)
            command = run_chapter(name, shape, settings)
            yield as_row(f"`survmark run {name}`, that job with its report", size, command)
        if smoke:
            cohort = draw(Shape(150, 3, clinical=True, missing=0.1))
            yield as_row(f"The `{name}` job", "plain", measure(partial(job, cohort), budget=0))


def _marker(cohort: Cohort) -> np.ndarray:
    study = MarkerStudy(cohort)
    _ = cohort_table(cohort), study.relation, study.analyses, study.full_model
    _ = study.proportional_hazards, study.subgroups(["grade"])
    for name in cohort.markers:
        study.shape(name)
        groups = value_groups(cohort, name)
        compare_groups(cohort.outcome.take(groups.codes >= 0), groups.dropna())
    _compare(cohort, ["clinical", "smooth"], repeats=2, bootstraps=200)
    return study.effects["coef"].to_numpy()


def _compare(cohort: Cohort, strategies: list[str] = _IN_R_TOO, **settings: int) -> np.ndarray:
    result = compare(cohort, strategies=strategies, at=5, **settings)
    _ = result.evidence, result.gains
    return result.summary["c_index"][strategies].to_numpy()


def _in_r(job: str, cohort: Cohort) -> Measured:
    with TemporaryDirectory() as folder:
        table_of(cohort).to_csv(data := Path(folder, "data.csv"), index=False)
        seconds, *answer = map(float, run_baseline("jobs.R", job, data, needs=_NEEDS).split())
    return Measured(seconds, answer=answer)
