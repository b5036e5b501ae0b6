"""Draw gaps that agree with a Cox model of the outcome (Bartlett and others, 2015).

Given coefficients and a baseline hazard, moving a patient's linear predictor by s multiplies
their likelihood by ``exp(event * s - expected * (exp(s) - 1))``, where ``expected`` is their
cumulative hazard before the move.
"""

from typing import NamedTuple

import numpy as np

from survmark.compiled import kernel
from survmark.cox.algebra import cholesky
from survmark.cox.engine import Fit
from survmark.cox.likelihood import (
    ETA,
    SHARE,
    evaluate,
    expected_by_row,
    fast_exp,
    gather_centred,
    room_to_evaluate,
    share_out,
)
from survmark.cox.risk_sets import RiskSets
from survmark.imputation.conditional import Gaps, move, whiten

# The scale of the Cauchy prior on standardised coefficients. A flat prior would write the chance
# effects of many weak markers into the gaps, and so amplify them; heavy tails spare strong ones.
PRIOR_SCALE = 0.35


class CoxState(NamedTuple):
    """One draw of the Cox model. Imputation keeps ``expected`` up to date as values move."""

    coef: np.ndarray  # for every row of the standardised design
    event: np.ndarray
    expected: np.ndarray


@kernel
def draw_model(
    x: np.ndarray,
    risk: RiskSets,
    columns: np.ndarray,
    fit: Fit,
    penalty: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The ``coef`` and ``expected`` of a posterior draw around this ``fit`` of ``columns``.

    Their ``penalty`` is redrawn too. A Cauchy prior is a normal prior whose precision is
    chi-squared(1) / scale². So a ridge fit, with its penalties redrawn at each step, samples under
    the Cauchy prior.
    """
    factor, coef, eta = fit.covariance.copy(), np.zeros(len(x)), np.zeros(x.shape[1])
    cholesky(factor, np.zeros(columns.size))
    for b in range(columns.size):
        noise = rng.standard_normal()
        coef[columns[b]] += fit.coef[b]
        for a in range(b, columns.size):
            coef[columns[a]] += factor[a, b] * noise
    for j in columns:
        value = coef[j]
        penalty[j] = 2.0 * rng.standard_exponential() / (PRIOR_SCALE**2 + value * value)
        for i in range(eta.size):
            eta[i] += value * x[j, i]
    return coef, draw_expected(eta, risk, rng)


@kernel
def draw_expected(eta: np.ndarray, risk: RiskSets, rng: np.random.Generator) -> np.ndarray:
    """Each patient's cumulative hazard, under a posterior draw of the baseline hazard.

    Each event's step in the baseline is exponential, with the usual estimate as its mean.
    """
    work = room_to_evaluate(risk)
    gather_centred(eta, risk, work[ETA])
    evaluate(work[ETA], risk, work)
    for k in range(risk.before.size):
        work[SHARE, k] *= rng.standard_exponential()
    share_out(risk, work)
    return expected_by_row(risk, work, eta.size)


@kernel
def fill_compatibly(
    z: np.ndarray,
    gaps: Gaps,
    mean: np.ndarray,
    precision: np.ndarray,
    outcome: CoxState,
    rng: np.random.Generator,
) -> None:
    """Draw each patient's gaps from their conditional normal times their Cox likelihood.

    The likelihood sees the gaps through one direction only. So the normal draw stands in every
    other direction, and the rejection step has one dimension however many gaps there are.
    """
    patients, starts, columns, repeats = gaps
    coef, event, expected = outcome
    factor, shift, row = np.empty_like(precision), np.empty_like(mean), np.empty_like(mean)
    direction = np.empty_like(mean)
    for k in range(patients.size):
        patient = patients[k]
        first, count = np.int64(starts[k]), np.int64(starts[k + 1]) - np.int64(starts[k])
        whiten(z, patient, columns, first, count, repeats[k], mean, precision, factor, shift, row)
        centre = variance = drawn = 0.0
        for a in range(count):
            value = coef[columns[np.uint32(first + a)]]
            for b in range(a):
                value -= factor[a, b] * direction[b]
            direction[a] = value = value * factor[a, a]
            centre, variance = centre + value * shift[a], variance + value * value
            shift[a] += rng.standard_normal()
            drawn += value * shift[a]
        if variance > 1e-200:
            change = draw_change(centre, variance, event[patient], expected[patient], rng)
            expected[patient] *= fast_exp(change)
            for a in range(count):
                shift[a] += direction[a] * (change - drawn) / variance
        move(z, patient, columns, first, count, factor, shift)


@kernel
def draw_change(
    centre: float, variance: float, event: int, expected: float, rng: np.random.Generator
) -> float:
    """Draw s with density proportional to ``normal(s) * exp(event * s - expected * exp(s))``.

    Replacing ``exp(s)`` by its tangent gives a normal envelope. Any tangent is exact, and the
    one at the mode accepts most proposals even for a patient whose outcome is a surprise.
    """
    centre += variance * event
    if not expected * variance > 0.0:
        return centre + np.sqrt(variance) * rng.standard_normal()
    # The mode lies w below the centre, where w + log(w) = level.
    level = np.log(expected * variance) + centre
    w = level - np.log(level) if level > 1.0 else fast_exp(level) / (1.0 + fast_exp(level))
    for _ in range(2 if level > -2.0 else 0):
        w *= (1.0 + level - np.log(w)) / (1.0 + w)
    touch = centre - w
    slope = fast_exp(level - w) / variance
    while True:
        change = centre - variance * slope + np.sqrt(variance) * rng.standard_normal()
        excess = slope * (fast_exp(change - touch) - 1.0 - (change - touch))
        if not rng.standard_exponential() < excess:
            return change
