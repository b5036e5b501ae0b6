"""Metropolis-Hastings moves between Cox models: add a marker, drop one, or swap two.

A model's evidence is the Laplace approximation to its partial likelihood, integrated over normal
priors whose precisions are part of the chain's state. A marker that enters draws its precision
from the prior, which makes its coefficient's prior Cauchy and cancels from the acceptance ratio.
"""

from typing import NamedTuple

import numpy as np

from survmark.compiled import inlined, inner, kernel
from survmark.cox.engine import Fit, challenge, linear_predictor, without
from survmark.cox.likelihood import ETA, EXPECTED, evaluate, fast_exp, room_to_evaluate
from survmark.cox.risk_sets import RiskSets
from survmark.imputation.compatible import PRIOR_SCALE

PRIOR_IN, PRIOR_OUT = 1.0, 4.0  # the Beta prior on the share of markers that matter
_ADD, _DROP = 0, 1  # anything else is a swap
_NOBODY = -1
# A Newton decrement at which the log evidence is right to about 0.001, well within Laplace's error.
_SETTLED = 1e-3


class ModelSpace(NamedTuple):
    """The models to choose from."""

    risk: RiskSets
    starts: np.ndarray  # each variable's first column, then the number of columns
    forced: int  # the first so many variables are in every model
    candidate: np.ndarray  # whether each variable may enter
    largest: int  # most markers in a model


@kernel
def move_models(
    z: np.ndarray,
    space: ModelSpace,
    members: np.ndarray,
    mode: np.ndarray,
    penalty: np.ndarray,
    moves: int,
    visits: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, Fit]:
    """Try ``moves`` moves from the model of the variables ``members``, forced ones first.

    ``mode`` and ``penalty`` hold a warm start and a prior precision for every column, and
    ``visits`` counts the moves after which each variable was in.

    Returns:
        The last model's variables, its columns and its fit.
    """
    forced, starts, candidates = space.forced, space.starts, 0
    for variable in range(space.candidate.size):
        candidates += space.candidate[variable]
    columns, fit, evidence = _weigh(z, space, members, mode, penalty, -np.inf)
    offers = np.empty(0)
    # The present model without a member is weighed only once: these are the ones known so far.
    smaller = [(np.int64(_NOBODY), columns, fit, evidence, offers)]
    for _move in range(moves):
        for variable in members:
            visits[variable] += 1
        size, kind = members.size - forced, int(3 * rng.random())
        if size == (min(space.largest, candidates) if kind == _ADD else 0):
            continue
        threshold = evidence - rng.standard_exponential()

        # Every move passes through a smaller model, whose residuals say which marker to offer.
        if kind == _ADD:
            if offers.size == 0:
                offers = _offers(z, space, members, columns, fit.coef)
            trial, trial_columns, trial_fit, weight = members, columns, fit, evidence
            chances = offers
            threshold += np.log(size + 1.0) - _log_prior_odds(size, candidates)
        else:
            leaving = members[forced + int(size * rng.random())]
            trial = _edited(members, leaving, _NOBODY)
            hurdle = -np.inf
            if kind == _DROP:
                # The chance of returning, which is not known yet, can only raise this.
                threshold += _log_prior_odds(size - 1, candidates) - np.log(size)
                hurdle = threshold
            known = 0
            while known < len(smaller) and smaller[known][0] != leaving:
                known += 1
            if known == len(smaller):
                first = 0
                while columns[first] != starts[leaving]:
                    first += 1
                width = starts[leaving + 1] - starts[leaving]
                rest, warm = without(columns, fit, first, first + width)
                _remember(rest, warm, mode)
                trial_columns, trial_fit, weight = _weigh(z, space, trial, mode, penalty, hurdle)
                if not weight > hurdle:
                    continue
                chances = _offers(z, space, trial, trial_columns, trial_fit.coef)
                smaller.append((leaving, trial_columns, trial_fit, weight, chances))
            _, trial_columns, trial_fit, weight, chances = smaller[known]
            threshold -= np.log(chances[leaving])
            if kind == _DROP:
                if weight > threshold:
                    members, columns, fit, evidence = trial, trial_columns, trial_fit, weight
                    offers = chances
                    smaller.clear()
                continue

        entering = _choose(chances, rng.random())
        if kind != _ADD and entering == leaving:
            continue
        _remember(trial_columns, trial_fit.coef, mode)
        for column in range(starts[entering], starts[entering + 1]):
            mode[column], penalty[column] = 0.0, (rng.standard_normal() / PRIOR_SCALE) ** 2
        trial = _edited(trial, _NOBODY, entering)
        origin = (entering, trial_columns, trial_fit, weight, chances)
        threshold += np.log(chances[entering])
        trial_columns, trial_fit, weight = _weigh(z, space, trial, mode, penalty, threshold)
        if weight > threshold:
            members, columns, fit, evidence = trial, trial_columns, trial_fit, weight
            offers, smaller = np.empty(0), [origin]
    _remember(columns, fit.coef, mode)
    return members, columns, fit


@inlined
def _remember(columns: np.ndarray, coef: np.ndarray, mode: np.ndarray) -> None:
    for k in range(columns.size):
        mode[columns[k]] = coef[k]


@inlined
def _log_prior_odds(size: int, candidates: int) -> float:
    """The prior of a model with one more marker, against one with ``size`` markers."""
    return np.log((PRIOR_IN + size) / (PRIOR_OUT + candidates - size - 1))


@inner
def _weigh(
    z: np.ndarray,
    space: ModelSpace,
    members: np.ndarray,
    mode: np.ndarray,
    penalty: np.ndarray,
    hurdle: float,
) -> tuple[np.ndarray, Fit, float]:
    """A model's columns, fit and log evidence.

    Evidence never exceeds the penalised likelihood, so a fit that cannot reach ``hurdle`` stops
    early, with evidence of minus infinity.
    """
    starts, size = space.starts, 0
    for variable in members:
        size += starts[variable + 1] - starts[variable]
    columns, start, ridge = np.empty(size, np.int64), np.empty(size), np.empty(size)
    k = 0
    for variable in members:
        for column in range(starts[variable], starts[variable + 1]):
            columns[k], start[k], ridge[k] = column, mode[column], penalty[column]
            k += 1
    fit = challenge(z, space.risk, columns, start, ridge, hurdle, _SETTLED)
    evidence = fit.loglik - 0.5 * fit.log_det
    for k in range(size):
        evidence += 0.5 * (np.log(ridge[k]) - ridge[k] * fit.coef[k] ** 2)
    return columns, fit, evidence


@inner
def _offers(
    z: np.ndarray, space: ModelSpace, members: np.ndarray, columns: np.ndarray, coef: np.ndarray
) -> np.ndarray:
    """Each outside marker's chance of being proposed, from its score statistic.

    Blind proposals would seldom find the few good markers among thousands. The cap keeps one
    marker that looks better than it is from taking every turn.
    """
    starts, event, candidate = space.starts, space.risk.event, space.candidate
    work = room_to_evaluate(space.risk)
    residual = work[ETA]
    linear_predictor(z, columns, coef, residual)
    evaluate(residual, space.risk, work)
    for i in range(event.size):
        residual[i] = event[i] - work[EXPECTED, i]
    chances, half = np.zeros(candidate.size), 0.5 / space.risk.before.size
    for variable in range(candidate.size):
        for column in range(np.uint32(starts[variable]), np.uint32(starts[variable + 1])):
            score = 0.0
            for i in range(event.size):
                score += z[column, i] * residual[i]
            chances[variable] = max(chances[variable], half * score * score)
    for variable in range(candidate.size):
        chances[variable] = (
            min(fast_exp(chances[variable]), 5.0 * candidate.size) * candidate[variable]
        )
    for variable in members:
        chances[variable] = 0.0
    total = 0.0
    for variable in range(candidate.size):
        total += chances[variable]
    for variable in range(candidate.size):
        chances[variable] /= total
    return chances


@inlined
def _choose(chances: np.ndarray, uniform: float) -> int:
    chosen = 0
    for variable in range(chances.size):
        if chances[variable] > 0.0:
            chosen, uniform = variable, uniform - chances[variable]
            if uniform < 0.0:
                break
    return chosen


@inner
def _edited(members: np.ndarray, leaving: int, entering: int) -> np.ndarray:
    """``members`` without one variable or with one more; either may be nobody."""
    edited = np.full(members.size + (entering >= 0) - (leaving >= 0), entering)
    k = 0
    for variable in members:
        if variable != leaving:
            edited[k] = variable
            k += 1
    return edited
