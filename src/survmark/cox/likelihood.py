"""The partial likelihood of a linear predictor, and the events that it expects."""

import math

import numpy as np

from survmark.compiled import inlined, inner, kernel, leaf
from survmark.cox.risk_sets import RiskSets
from survmark.cox.vectors import LINE, load, repeated, store, sums_before
from survmark.cox.workspace import aligned_empty

# exp of this, times any count of patients or any sane value, still fits in a float.
PREDICTOR_LIMIT = 600.0
# For each position: exp(eta), its stratum's running sum before and through it, and the expected
# events. For each event: one over its risk set's sum. Then room for eta, and three spare rows.
HAZARD, EARLIER, TOTAL, EXPECTED, SHARE, ETA, SPARE = range(7)

_LOG_2 = math.log(2.0)
_TAYLOR = tuple(1.0 / math.factorial(power) for power in range(11, -1, -1))
_MANTISSA = (1 << 52) - 1
_EXPONENT_BIAS = 1023
_SAFE_PRODUCT = 1000  # this many mantissas, each under 2, cannot overflow


@inlined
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


@leaf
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
    for i in range(order.size, risk.place.shape[1]):
        out[i] = 0.0


@kernel
def centred_rows(x: np.ndarray, risk: RiskSets, rows: np.ndarray) -> np.ndarray:
    """The ``z`` of the engine's kernels: these rows, gathered and padded to whole vectors."""
    z = aligned_empty(rows.size, risk.place.shape[1])
    for j in range(rows.size):
        gather_centred(x[rows[j]], risk, z[j])
    return z


@inner
def room_to_evaluate(risk: RiskSets) -> np.ndarray:
    """The ``work`` of `evaluate`."""
    return aligned_empty(SPARE + 3, risk.place.shape[1])


@leaf
def evaluate(eta: np.ndarray, risk: RiskSets, work: np.ndarray) -> float:
    """The partial log-likelihood of a centred linear predictor in risk-set order.

    It fills the rows of ``work`` that are named above.
    """
    event = risk.event
    hazard, earlier, total, share = work[HAZARD], work[EARLIER], work[TOTAL], work[SHARE]
    patients, events, padded, forwards = event.size, risk.before.size, hazard.size, risk.place[0]
    loglik, carry = 0.0, repeated(0.0)
    for i in range(patients):
        value = eta[i] if eta[i] < PREDICTOR_LIMIT else PREDICTOR_LIMIT
        loglik += event[i] * (value if value > -PREDICTOR_LIMIT else -PREDICTOR_LIMIT)
        hazard[i] = fast_exp(value)
    for i in range(patients, padded):
        hazard[i] = 0.0
    for i in range(0, padded, LINE):
        sums, carry = sums_before(load(hazard, i), carry, forwards, i)
        store(earlier, i, sums)
        store(total, i, sums + load(hazard, i))
    mix_sums(total, risk, share)

    # One logarithm serves a thousand events: multiply the mantissas and add the exponents.
    for first in range(0, events, _SAFE_PRODUCT):
        product, exponent = 1.0, np.int64(0)
        for k in range(np.uint32(first), np.uint32(min(first + _SAFE_PRODUCT, events))):
            bits = np.float64(share[k]).view(np.int64)
            exponent += (bits >> 52) - _EXPONENT_BIAS
            product *= np.int64(bits & _MANTISSA | _EXPONENT_BIAS << 52).view(np.float64)
            share[k] = 1.0 / share[k]
        loglik -= np.log(product) + exponent * _LOG_2
    share_out(risk, work)
    return loglik


@leaf
def mix_sums(running: np.ndarray, risk: RiskSets, out: np.ndarray) -> None:
    """Each event's sum over its risk set, from the ``running`` sums through each position."""
    before, through = risk.before, risk.through
    for k in range(through.size):
        out[k] = risk.through_share[k] * running[through[k]]
    for tie in risk.ties:
        for k in range(tie, np.uint32(tie + through[tie] - before[tie])):
            out[k] += risk.before_share[k] * running[before[tie]]


@leaf
def share_out(risk: RiskSets, work: np.ndarray) -> None:
    """The expected events: each hazard, times the shares of the events for which it was at risk."""
    before, through, ties, backwards = risk.before, risk.through, risk.ties, risk.place[1]
    before_share, through_share, share = risk.before_share, risk.through_share, work[SHARE]
    hazard, expected, steps, padded = work[HAZARD], work[EXPECTED], work[SPARE], work.shape[1]
    carry = repeated(0.0)
    for i in range(0, padded, LINE):
        store(steps, i, carry)
    for k in range(before.size):
        steps[np.uint32(padded - 1 - through[k])] += through_share[k] * share[k]
    for tie in ties:
        step = 0.0
        for k in range(tie, np.uint32(tie + through[tie] - before[tie])):
            step += before_share[k] * share[k]
        steps[np.uint32(padded - 1 - before[tie])] += step
    for i in range(0, padded, LINE):
        sums, carry = sums_before(load(steps, i), carry, backwards, i)
        store(steps, i, sums + load(steps, i))
    later = steps[::-1]
    for i in range(padded):
        expected[i] = hazard[i] * later[i]


def partial_loglik(eta: np.ndarray, risk: RiskSets) -> float:
    """The partial log-likelihood of a linear predictor in the caller's order of patients."""
    return evaluate_unsorted(eta, risk)[0]


def expected_events(eta: np.ndarray, risk: RiskSets) -> np.ndarray:
    """Each patient's event less their martingale residual; zero for one outside ``risk``."""
    return evaluate_unsorted(eta, risk)[1]


@kernel
def evaluate_sorted(eta: np.ndarray, risk: RiskSets) -> np.ndarray:
    """The ``work`` of `evaluate`, which needs no centring of ``eta``."""
    work = room_to_evaluate(risk)
    evaluate(eta, risk, work)
    return work


@kernel
def evaluate_unsorted(eta: np.ndarray, risk: RiskSets) -> tuple[float, np.ndarray]:
    """`partial_loglik` and `expected_events` from one pass."""
    work = room_to_evaluate(risk)
    gather_centred(eta, risk, work[ETA])
    return evaluate(work[ETA], risk, work), expected_by_row(risk, work, eta.size)


@inner
def expected_by_row(risk: RiskSets, work: np.ndarray, rows: int) -> np.ndarray:
    """The expected events in ``work``, in the caller's order of patients."""
    expected = np.zeros(rows)
    for i in range(risk.order.size):
        expected[risk.order[i]] = work[EXPECTED, i]
    return expected
