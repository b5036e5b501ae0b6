"""The multivariate normal model with gaps: EM and data augmentation (Schafer 1997, chapter 5).

The ridge prior adds ``ridge`` imaginary patients in whom the columns are uncorrelated.
"""

import numpy as np

from survmark.compiled import inner, kernel
from survmark.cox.algebra import add_cross_products, cholesky, invert
from survmark.imputation.conditional import JITTER, Gaps, fill_gaps, find_gaps, move, whiten

# EM only has to start the sampler, whose first draw moves much further than this.
START_TOLERANCE = 5e-3
START_ITERATIONS = 100


@kernel
def impute_normal(
    x: np.ndarray, ridge: float, imputations: int, steps: int, rng: np.random.Generator
) -> np.ndarray:
    """Completed copies of ``x`` (columns by patients), ``steps`` steps of augmentation apart."""
    width, size = x.shape
    z, missing, centre, scale = standardise(x)
    gaps = find_gaps(missing)
    mean, precision, noise = np.zeros(width), np.zeros((width, width)), np.empty(gaps.columns.size)
    if noise.size:
        precision = precision_of(
            maximise(z, gaps, mean, ridge, START_TOLERANCE, START_ITERATIONS)[0]
        )
    completed = np.empty((imputations, width, size))
    for k in range(imputations):
        for _ in range(steps if noise.size else 0):
            for cell in range(noise.size):
                noise[cell] = rng.standard_normal()
            fill_gaps(z, gaps, mean, precision, noise)
            draw_parameters(z, ridge, rng, mean, precision)
        for j in range(width):
            for i in range(size):
                completed[k, j, i] = (
                    x[j, i] if x[j, i] == x[j, i] else centre[j] + scale[j] * z[j, i]
                )
    return completed


def em(
    x: np.ndarray, ridge: float, tolerance: float, iterations: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """The mean and covariance of ``x`` (columns by patients), and the iterations that it took.

    With no ridge these are the maximum-likelihood estimates. EM stops when no standardised
    parameter changes by more than ``tolerance``.
    """
    z, missing, centre, scale = standardise(x)
    mean = np.zeros(centre.size)
    covariance, used = maximise(z, find_gaps(missing), mean, ridge, tolerance, iterations)
    return centre + scale * mean, covariance * np.outer(scale, scale), used


@kernel
def standardise(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Standardised values with zero in the gaps, the gaps' mask, and the means and SDs used.

    A constant or empty row has SD 0, becomes all zero, and counts as having no gaps.
    """
    width, size = x.shape
    z, missing = np.zeros((width, size)), np.zeros((width, size), np.bool_)
    centre, scale = np.zeros(width), np.zeros(width)
    for j in range(width):
        seen, total, low, high = 0, 0.0, np.inf, -np.inf
        for i in range(size):
            if x[j, i] == x[j, i]:
                seen, total = seen + 1, total + x[j, i]
                low, high = min(low, x[j, i]), max(high, x[j, i])
        if not high > low:
            centre[j] = low if seen else 0.0
            continue
        centre[j], squares = total / seen, 0.0
        for i in range(size):
            missing[j, i] = x[j, i] != x[j, i]
            z[j, i] = 0.0 if missing[j, i] else x[j, i] - centre[j]
            squares += z[j, i] * z[j, i]
        scale[j] = np.sqrt(squares / seen)
        for i in range(size):
            z[j, i] /= scale[j]
    return z, missing, centre, scale


@kernel
def maximise(
    z: np.ndarray, gaps: Gaps, mean: np.ndarray, ridge: float, tolerance: float, iterations: int
) -> tuple[np.ndarray, int]:
    """EM on standardised values. Updates ``mean`` and the gaps; gives covariance and iterations."""
    width, size = z.shape
    covariance = _scatter(z, ridge + 1.0, mean)
    for a in range(width):
        for b in range(width):
            covariance[a, b] /= size + ridge + 1.0
    updated, used = np.empty(width), 0
    while used < iterations:
        used += 1
        unseen = _expect(z, gaps, mean, precision_of(covariance))
        scatter = _scatter(z, ridge, updated)
        change = 0.0
        for a in range(width):
            change, mean[a] = max(change, abs(updated[a] - mean[a])), updated[a]
            for b in range(a + 1):
                value = (scatter[a, b] + unseen[a, b]) / (size + ridge)
                change = max(change, abs(value - covariance[a, b]))
                covariance[a, b] = covariance[b, a] = value
        if change < tolerance:
            break
    return covariance, used


@kernel
def draw_parameters(
    z: np.ndarray, ridge: float, rng: np.random.Generator, mean: np.ndarray, precision: np.ndarray
) -> None:
    """Overwrite ``mean`` and ``precision`` with a posterior draw given the completed ``z``.

    With scatter matrix L L' and Bartlett's upper triangle U, the Wishart draw is M M', where
    L' M = U.
    """
    width, size = z.shape
    factor = _scatter(z, ridge, mean)
    for a in range(width):
        factor[a, a] += JITTER * size
    cholesky(factor, np.zeros(width))
    freedom = max(size - 1.0 + ridge, width + 0.0)
    root = np.zeros((width, width))
    for a in range(width):
        root[a, a] = np.sqrt(2.0 * rng.standard_gamma(0.5 * (freedom - width + 1 + a)))
        for b in range(a):
            root[b, a] = rng.standard_normal()
    for back in range(width):
        last = np.uint32(width - 1 - back)
        for j in range(width):
            root[last, j] /= factor[last, last]
        for b in range(last):
            weight = factor[last, b]
            for j in range(last, np.uint32(width)):
                root[b, j] -= weight * root[last, j]
    offset = np.empty(width)
    for a in range(width):
        value = rng.standard_normal() / np.sqrt(size)
        for b in range(a + 1):
            total = 0.0
            for j in range(width):
                total += root[a, j] * root[b, j]
            precision[a, b] = precision[b, a] = total
        for b in range(a):
            value -= root[b, a] * offset[b]
        offset[a] = value / root[a, a]
        mean[a] += offset[a]


@kernel
def _expect(z: np.ndarray, gaps: Gaps, mean: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Fill the gaps with their means, and sum their covariances into a lower triangle."""
    patients, starts, columns, repeats = gaps
    factor, shift, row = np.empty_like(precision), np.empty_like(mean), np.empty_like(mean)
    unseen, inverse = np.zeros((mean.size, mean.size)), np.empty_like(precision)
    for k in range(patients.size):
        first, count = np.int64(starts[k]), np.int64(starts[k + 1]) - np.int64(starts[k])
        whiten(
            z, patients[k], columns, first, count, repeats[k], mean, precision, factor, shift, row
        )
        move(z, patients[k], columns, first, count, factor, shift)
        for back in range(count):
            b = np.uint32(count - 1 - back)
            later = range(np.uint32(b + 1), np.uint32(count))
            column, diagonal = columns[np.uint32(first + b)], factor[b, b]
            for a in later:
                value = 0.0
                for c in later:
                    value -= inverse[a, c] * factor[c, b]
                value *= factor[b, b]
                inverse[a, b] = inverse[b, a] = value
                diagonal -= value * factor[a, b]
                unseen[columns[np.uint32(first + a)], column] += value
            inverse[b, b] = diagonal * factor[b, b]
            unseen[column, column] += inverse[b, b]
    return unseen


@inner
def _scatter(z: np.ndarray, ridge: float, mean: np.ndarray) -> np.ndarray:
    """Cross-products about the mean, which is written to ``mean``, plus the prior's share."""
    width, size = z.shape
    scatter, ones = np.zeros((width, width)), np.full(size, 1.0)
    add_cross_products(z, ones, scatter)
    for a in range(width):
        total = 0.0
        for i in range(size):
            total += z[a, i]
        mean[a] = total / size
        for b in range(a + 1):
            scatter[a, b] = scatter[b, a] = scatter[a, b] - size * mean[a] * mean[b]
        scatter[a, a] += ridge
    return scatter


@kernel
def precision_of(covariance: np.ndarray) -> np.ndarray:
    """The inverse of a standardised covariance matrix, which may be singular."""
    factor = covariance.copy()
    for a in range(len(factor)):
        factor[a, a] += JITTER
    cholesky(factor, np.zeros(len(factor)))
    return invert(factor)
