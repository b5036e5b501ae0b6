"""A tuned lasso and ridge, against ``cv.glmnet``, with the C of each in new patients."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.clock import Measured, measure
from benchmarks.inputs import Shape, draw
from benchmarks.race import race
from benchmarks.results import Row
from benchmarks.rscript import run_baseline
from survmark import Cohort
from survmark.metrics.concordance import harrell_c
from survmark.selection.lasso import lasso_coef
from survmark.selection.ridge import ridge_coef

SELECTORS = {"lasso": lasso_coef, "ridge": ridge_coef}
_TRAINING, _NEW = 600, 3000
_LOWER_C = 0.005  # by which ours may fall short before the two count as different answers


def run(smoke: bool) -> Iterator[Row]:
    for markers in [10] if smoke else [50, 500, 2000, 10_000]:
        training, new = halves(markers)
        for name, selector in SELECTORS.items():
            ours = measure(partial(selector, training), answer=partial(c_index, new))
            peer = partial(_in_r, training, new, name, ours.answer)
            work = f"Tuned `{name}`, {_TRAINING} × {markers:,}"
            yield from race(work, "plain", ours, {"R cv.glmnet": peer}, _LOWER_C)


def halves(markers: int, *seed: int) -> tuple[Cohort, Cohort]:
    """Training patients, and new ones."""
    everyone = draw(Shape(_TRAINING + _NEW, markers, clinical=True), *seed)
    first = np.arange(len(everyone)) < _TRAINING
    return everyone.take(first), everyone.take(~first)


def c_index(new: Cohort, coef: np.ndarray) -> float:
    return harrell_c(new.outcome, np.asarray(coef) @ new.design().x)


def glmnet(training: Cohort, name: str) -> np.ndarray:
    """The CPU seconds of ``cv.glmnet``, then its coefficients."""
    with TemporaryDirectory() as folder:
        columns = np.vstack([training.time, training.event, training.design().x])
        columns.tofile(Path(folder, "input.bin"))
        settings = len(training), len(training.clinical), int(name == "lasso")
        run_baseline("glmnet.R", folder, *settings, needs=("survival", "glmnet"))
        return np.fromfile(Path(folder, "output.bin"))


def _in_r(training: Cohort, new: Cohort, name: str, ours: float) -> Measured:
    output = glmnet(training, name)
    theirs = c_index(new, output[1:])
    print(f"  C in new patients: ours {ours:.4f}, glmnet's {theirs:.4f}")
    return Measured(float(output[0]), answer=max(theirs, ours))  # ours may be the higher
