"""One chain of the Bayesian rule: move between models, draw coefficients, redraw the gaps."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np

from survmark.imputation.compatible import (
    PRIOR_SCALE,
    CoxState,
    draw_coefficients,
    draw_expected,
    draw_ridge,
)
from survmark.imputation.sampler import Sampler
from survmark.resampling.seeds import generator
from survmark.selection.bayesian.moves import ModelSpace, move_models

_START = 4  # markers in a chain's first model, for each chain before it


class Settings(NamedTuple):
    """What every chain shares."""

    sampler: Sampler
    space: ModelSpace
    warm_up: int
    half: int  # sweeps in each half of what is kept
    seed: int


class Chain(NamedTuple):
    """What one chain saw."""

    inclusion: np.ndarray  # each variable's share of the moves, in each half of the chain
    coef: np.ndarray  # mean standardised coefficients, zero counted while a marker is out
    panels: list[tuple[int, ...]]  # the markers after each sweep, warm-up included
    loglik: list[float]


def run_chain(settings: Settings, chain: int) -> Chain:
    """Run the chain of this number. Chains start from random panels of different sizes."""
    sampler, space, warm_up, half, seed = settings
    sampler = deepcopy(sampler) if sampler.has_gaps else sampler
    x, rng = sampler.x, generator(seed, "bayesian", chain)
    candidates = np.flatnonzero(space.candidate)
    start = rng.permutation(candidates)[: min(_START * chain, space.largest)]
    members = np.concatenate([np.arange(space.forced), start])
    moves = max(12, round(4 * np.log2(len(candidates) + 1)))
    mode, penalty = np.zeros(len(x)), np.full(len(x), PRIOR_SCALE**-2)
    visits, total = np.zeros((3, len(space.candidate)), np.int64), np.zeros(len(x))
    panels, loglik = [], []
    for sweep in range(-warm_up, 2 * half):
        part = sweep // half if sweep >= 0 else 2
        members, columns, fit = move_models(
            x, space, members, mode, penalty, moves, visits[part], rng
        )
        drawn = draw_coefficients(fit.coef, fit.covariance, rng)
        mode[columns], penalty[columns] = fit.coef, draw_ridge(drawn, rng)
        if sampler.has_gaps:
            coef = np.zeros(len(x))
            coef[columns] = drawn
            expected = draw_expected(drawn @ x[columns], space.risk, rng)
            sampler.advance(rng, CoxState(coef, space.event, expected))
        if sweep >= 0:
            total[columns] += fit.coef
        panels.append(tuple(sorted(members[space.forced :].tolist())))
        loglik.append(fit.loglik)
    return Chain(visits[:2] / (half * moves), total / (2 * half), panels, loglik)
