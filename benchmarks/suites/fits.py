"""One Cox fit: inside a loop, as one call on a small cohort, and on a very tall one."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from benchmarks.clock import measure
from benchmarks.fitters import TOLERANCE, fitters, in_time_order
from benchmarks.inputs import Shape, draw, kinds
from benchmarks.race import per, race
from benchmarks.results import Row
from benchmarks.targets import COMPILED
from survmark import Cohort, fit_cox
from survmark.compiled import kernel
from survmark.cox.engine import CONVERGED, challenge
from survmark.cox.likelihood import centred_rows
from survmark.cox.risk_sets import RiskSets, risk_sets

_FITS = 50
_WHOLE_CALLS = ("R coxph", "lifelines", "scikit-survival")


def run(smoke: bool) -> Iterator[Row]:
    budget = 0.03 if smoke else 0.3
    for patients, markers in (236, 12), (412, 18):
        for kind, shape in kinds(Shape(patients, markers)).items():
            yield from _in_a_loop(f"Fit in a loop, {patients} × {markers}", kind, shape, budget)
    for kind, shape in kinds(Shape(236, 12)).items():
        yield from _one_call("`fit_cox`, 236 × 12", kind, draw(shape), _WHOLE_CALLS, budget)
    for kind, shape in kinds(Shape(2000 if smoke else 200_000, 20)).items():
        peers = (*COMPILED, *_WHOLE_CALLS) if kind == "plain" else COMPILED
        yield from _one_call("`fit_cox`, 200,000 × 20", kind, draw(shape), peers, 4 * budget)


def _in_a_loop(work: str, kind: str, shape: Shape, budget: float) -> Iterator[Row]:
    cohort = in_time_order(draw(shape))
    risk = risk_sets(cohort.outcome)
    columns = np.arange(shape.markers)
    call = partial(_fit_repeatedly, cohort.values, risk, columns)
    call()  # compiles here, where it is not timed
    ours = per(measure(call, budget=budget, answer=np.asarray), _FITS)
    return race(work, kind, ours, fitters(COMPILED, cohort, columns[None], budget), TOLERANCE)


@kernel
def _fit_repeatedly(x: np.ndarray, risk: RiskSets, columns: np.ndarray) -> np.ndarray:
    """The package's own loops are kernels too. Every fit starts from zero."""
    coef = zeros = np.zeros(columns.size)
    for _ in range(_FITS):
        coef = challenge(
            centred_rows(x, risk, columns),
            risk,
            np.arange(columns.size),
            zeros,
            zeros,
            -np.inf,
            CONVERGED,
        ).coef
    return coef


def _one_call(
    work: str, kind: str, cohort: Cohort, peers: Sequence[str], budget: float
) -> Iterator[Row]:
    ours = measure(lambda: fit_cox(cohort).coef, budget=budget, answer=np.asarray)
    sets = np.arange(len(cohort.variables))[None]
    return race(work, kind, ours, fitters(peers, cohort, sets, budget), TOLERANCE)
