"""One swarm, against a compiled fitter making one fit for each particle and epoch."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.clock import measure
from benchmarks.fitters import TOLERANCE, fitters, in_time_order
from benchmarks.inputs import Shape, draw, kinds
from benchmarks.race import per, race
from benchmarks.results import Row
from benchmarks.targets import COMPILED
from survmark import Cohort, fit_cox, swarm_search
from survmark.selection.swarm.search import SwarmSearch

_SIZE, _PARTICLES, _EPOCHS = 10, 20, 200
_SAMPLE = 20  # gene sets that a peer fits: the swarms' best, and random ones


def run(smoke: bool) -> Iterator[Row]:
    models, budget = (1, 0.03) if smoke else (20, 0.3)
    search = partial(swarm_search, size=_SIZE, particles=_PARTICLES, epochs=_EPOCHS)
    for kind, shape in kinds(Shape(400, 200) if smoke else Shape(787, 22_277)).items():
        cohort = draw(shape)
        ours = measure(partial(search, cohort, models=models), budget=8 * budget, answer=_sample)
        sets, coefficients = ours.answer
        peers = fitters(COMPILED, in_time_order(cohort), sets, budget, _PARTICLES * _EPOCHS)
        ours = per(ours, models)._replace(answer=coefficients)
        yield from race("`swarm_search`, one swarm, 787 × 22,277", kind, ours, peers, TOLERANCE)


def _sample(search: SwarmSearch) -> tuple[np.ndarray, np.ndarray]:
    cohort, rng = search.cohort, np.random.default_rng(0)
    best = [cohort.markers.index(name) for name in search.best.variables]
    others = [rng.choice(len(cohort.markers), _SIZE, replace=False) for _ in range(_SAMPLE - 1)]
    coefficients = [search.best.coef, *(_coefficients(cohort, rows) for rows in others)]
    return np.array([best, *others]), np.ravel(coefficients)


def _coefficients(cohort: Cohort, rows: np.ndarray) -> np.ndarray:
    return fit_cox(cohort.select([cohort.markers[row] for row in rows])).coef.to_numpy()
