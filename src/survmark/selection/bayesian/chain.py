"""One chain of the Bayesian rule: move between models, draw coefficients, redraw the gaps."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np

from survmark.cox.likelihood import centred_rows
from survmark.imputation.compatible import PRIOR_SCALE, CoxState, draw_model
from survmark.imputation.sampler import Sampler
from survmark.resampling.seeds import generator
from survmark.selection.bayesian.moves import ModelSpace, move_models

_START = 4  # markers in a chain's first model, for each chain before it


class Settings(NamedTuple):
    """What every chain shares."""

    sampler: Sampler
    space: ModelSpace
    event: np.ndarray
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
    sampler, space, event, warm_up, half, seed = settings
    sampler = deepcopy(sampler) if sampler.has_gaps else sampler
    x, rng = sampler.x, generator(seed, "bayesian", chain)
    candidates = np.flatnonzero(space.candidate)
    start = rng.permutation(candidates)[: min(_START * chain, space.largest)]
    members = np.concatenate([np.arange(space.forced), start])
    moves = max(12, round(4 * np.log2(len(candidates) + 1)))
    mode, penalty = np.zeros(len(x)), np.full(len(x), PRIOR_SCALE**-2)
    visits, total = np.zeros((3, len(space.candidate)), np.int64), np.zeros(len(x))
    panels, loglik, every = [], [], np.arange(space.starts[-1])
    z = centred_rows(x, space.risk, every)
    for sweep in range(-warm_up, 2 * half):
        part = sweep // half if sweep >= 0 else 2
        members, columns, fit = move_models(
            z, space, members, mode, penalty, moves, visits[part], rng
        )
        coef, expected = draw_model(x, space.risk, columns, fit, penalty, rng)
        if sampler.has_gaps:
            sampler.advance(rng, CoxState(coef, event, expected))
            z = centred_rows(x, space.risk, every)
        if sweep >= 0:
            total[columns] += fit.coef
        panels.append(tuple(sorted(members[space.forced :].tolist())))
        loglik.append(fit.loglik)
    return Chain(visits[:2] / (half * moves), total / (2 * half), panels, loglik)
