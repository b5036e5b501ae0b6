"""The partial likelihood of a linear predictor, and the events that it expects."""

import math

import numpy as np

from survmark.compiled import inner, kernel
from survmark.cox.risk_sets import RiskSets

# exp of this, times any count of patients or any sane value, still fits in a float.
PREDICTOR_LIMIT = 600.0

_LOG_2 = math.log(2.0)
_TAYLOR = tuple(1.0 / math.factorial(power) for power in range(11, -1, -1))
_MANTISSA = (1 << 52) - 1
_EXPONENT_BIAS = 1023
_SAFE_PRODUCT = 1000  # this many mantissas, each under 2, cannot overflow


@inner
def fast_exp(value: float) -> float:
    """``exp`` to 14 digits, clamped at ``PREDICTOR_LIMIT``. Unlike libm's, it vectorises."""
    value = value if value < PREDICTOR_LIMIT else PREDICTOR_LIMIT
    value = value if value > -PREDICTOR_LIMIT else -PREDICTOR_LIMIT
    power = np.floor(value / _LOG_2 + 0.5)
    rest = value - power * _LOG_2
    series = 0.0
    for coefficient in _TAYLOR:
        series = series * rest + coefficient
    return series * np.int64((np.int32(power) + _EXPONENT_BIAS) << 52).view(np.float64)


@kernel
def gather_centred(values: np.ndarray, risk: RiskSets, out: np.ndarray) -> None:
    """Copy one variable into risk-set order, less its stratum's mean, which no fit can see."""
    order, starts = risk.order, risk.starts
    for s in range(starts.size - 1):
        total = 0.0
        for i in range(starts[s], starts[s + 1]):
            out[i] = values[order[i]]
            total += out[i]
        mean = total / (starts[s + 1] - starts[s])
        for i in range(starts[s], starts[s + 1]):
            out[i] -= mean


@kernel
def evaluate(
    eta: np.ndarray, risk: RiskSets, hazard: np.ndarray, share: np.ndarray, expected: np.ndarray
) -> float:
    """The partial log-likelihood of a centred linear predictor in risk-set order.

    Fills ``hazard`` with exp(eta), ``share`` with one over each event's risk-set total, and
    ``expected`` with each patient's expected number of events.
    """
    event, starts, before, through = risk.event, risk.starts, risk.before, risk.through
    before_share, through_share = risk.before_share, risk.through_share
    patients, events = event.size, before.size
    loglik = 0.0
    for i in range(patients):
        value = eta[i] if eta[i] < PREDICTOR_LIMIT else PREDICTOR_LIMIT
        loglik += event[i] * (value if value > -PREDICTOR_LIMIT else -PREDICTOR_LIMIT)
        hazard[i] = fast_exp(value)

    running = expected
    for s in range(starts.size - 1):
        total = 0.0
        for i in range(starts[s], starts[s + 1]):
            total += hazard[i]
            running[i] = total
    for k in range(events):
        share[k] = before_share[k] * running[before[k]] + through_share[k] * running[through[k]]

    # One logarithm serves a thousand events: multiply the mantissas and add the exponents.
    for first in range(0, events, _SAFE_PRODUCT):
        product, exponent = 1.0, np.int64(0)
        for k in range(np.uint32(first), np.uint32(min(first + _SAFE_PRODUCT, events))):
            bits = np.float64(share[k]).view(np.int64)
            exponent += (bits >> 52) - _EXPONENT_BIAS
            product *= np.int64(bits & _MANTISSA | _EXPONENT_BIAS << 52).view(np.float64)
            share[k] = 1.0 / share[k]
        loglik -= np.log(product) + exponent * _LOG_2

    # The running sums in reverse give each patient's cumulative baseline hazard.
    for i in range(patients):
        expected[i] = 0.0
    for k in range(events):
        expected[before[k]] += before_share[k] * share[k]
        expected[through[k]] += through_share[k] * share[k]
    for s in range(starts.size - 1):
        total = 0.0
        for back in range(np.int64(starts[s + 1]) - np.int64(starts[s])):
            row = np.uint32(starts[s + 1] - 1 - back)
            total += expected[row]
            expected[row] = total * hazard[row]
    return loglik


def partial_loglik(eta: np.ndarray, risk: RiskSets) -> float:
    """The partial log-likelihood of a linear predictor in the caller's order of patients."""
    return evaluate_unsorted(eta, risk)[0]


def expected_events(eta: np.ndarray, risk: RiskSets) -> np.ndarray:
    """Each patient's event less their martingale residual; zero for one outside ``risk``."""
    return evaluate_unsorted(eta, risk)[1]


@kernel
def evaluate_unsorted(eta: np.ndarray, risk: RiskSets) -> tuple[float, np.ndarray]:
    """`partial_loglik` and `expected_events` from one pass."""
    work = np.empty((4, risk.order.size))
    gather_centred(eta, risk, work[0])
    loglik = evaluate(work[0], risk, work[1], work[2], work[3])
    expected = np.zeros(eta.size)
    for i in range(risk.order.size):
        expected[risk.order[i]] = work[3, i]
    return loglik, expected
