"""The normal distribution of a patient's gaps, given their observed values.

With Q the precision matrix and m the missing columns, the gaps have precision Q[m, m] = L L',
and their mean lies ``-inverse(Q[m, m]) Q[m, :] (x - mean)`` from whatever now fills them.
So a patient costs one Cholesky factor the size of their gaps, however many values they have.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from survmark.compiled import inlined, kernel

# Added to a correlation matrix's diagonal, so that collinear columns can be inverted.
JITTER = 1e-9


class Gaps(NamedTuple):
    """Where the gaps are. Patients with as many gaps are adjacent, which keeps loops regular."""

    patients: np.ndarray  # those with at least one gap
    starts: np.ndarray  # where each one's entries in `columns` begin, then the total
    columns: np.ndarray
    repeats: np.ndarray  # whether each one has the same gaps as the one before


def conditional_means(x: ArrayLike, mean: ArrayLike, covariance: ArrayLike) -> np.ndarray:
    """Fill each gap with its expected value, given that patient's observed values alone.

    Args:
        x: A row for each column and a column for each patient, with NaN for a gap.
        mean: The mean of each column, which a patient with nothing observed receives.
        covariance: The covariance of the columns. It may be singular.

    Returns:
        A filled copy of ``x``.
    """
    values = np.array(x, dtype=np.float64, order="C")
    missing = np.isnan(values)
    if not missing.any():
        return values
    centre = np.asarray(mean, dtype=np.float64)[:, None]
    spread = np.asarray(covariance, dtype=np.float64)
    scale = np.sqrt(np.diag(spread))[:, None]
    scale[scale == 0] = 1.0
    precision = np.linalg.inv(spread / (scale * scale.T) + JITTER * np.eye(len(scale)))
    z = np.where(missing, 0.0, (values - centre) / scale)
    gaps = find_gaps(missing)
    fill_gaps(z, gaps, np.zeros(len(z)), precision, np.zeros(gaps.columns.size))
    return np.where(missing, centre + scale * z, values)


@kernel
def find_gaps(missing: np.ndarray) -> Gaps:
    """Index the true cells of a columns by patients mask."""
    width, size = missing.shape
    counts = np.zeros(size, np.int64)
    for j in range(width):
        for i in range(size):
            counts[i] += missing[j, i]
    incomplete = total = most = 0
    for i in range(size):
        incomplete, total = incomplete + (counts[i] > 0), total + counts[i]
        most = max(most, counts[i])
    patients, columns = np.empty(incomplete, np.uint32), np.empty(total, np.uint32)
    starts, repeats = np.zeros(incomplete + 1, np.uint32), np.zeros(incomplete, np.bool_)
    k = cell = 0
    for count in range(1, most + 1):
        for i in range(size):
            if counts[i] == count:
                repeats[k] = k > 0 and counts[patients[k - 1]] == count
                for j in range(width):
                    if missing[j, i]:
                        columns[cell] = j
                        repeats[k] = repeats[k] and columns[cell - count] == j
                        cell += 1
                patients[k], starts[k + 1] = i, cell
                k += 1
    return Gaps(patients, starts, columns, repeats)


@kernel
def fill_gaps(
    z: np.ndarray, gaps: Gaps, mean: np.ndarray, precision: np.ndarray, noise: np.ndarray
) -> None:
    """Overwrite the gaps in ``z``: a draw if ``noise`` is standard normal, the mean if zero."""
    patients, starts, columns, repeats = gaps
    factor, shift, row = np.empty_like(precision), np.empty_like(mean), np.empty_like(mean)
    for k in range(patients.size):
        first, count = np.int64(starts[k]), np.int64(starts[k + 1]) - np.int64(starts[k])
        whiten(
            z, patients[k], columns, first, count, repeats[k], mean, precision, factor, shift, row
        )
        for a in range(count):
            shift[a] += noise[np.uint32(first + a)]
        move(z, patients[k], columns, first, count, factor, shift)


@inlined
def whiten(
    z: np.ndarray,
    patient: int,
    columns: np.ndarray,
    first: int,
    count: int,
    repeat: bool,
    mean: np.ndarray,
    precision: np.ndarray,
    factor: np.ndarray,
    shift: np.ndarray,
    row: np.ndarray,
) -> None:
    """Find the coordinates in which one patient's gaps are independent standard normals.

    ``factor`` receives L, with its diagonal inverted, unless it holds it for a ``repeat`` of
    the same gaps. ``shift`` receives the conditional mean in those coordinates, measured from
    the present values. ``row`` is scratch space.
    """
    for j in range(row.size):
        row[j] = z[j, patient] - mean[j]
    for a in range(count):
        column = columns[np.uint32(first + a)]
        pull = 0.0
        for j in range(row.size):
            pull -= precision[column, j] * row[j]
        if not repeat:
            pivot = precision[column, column]
            for b in range(a):
                value = precision[column, columns[np.uint32(first + b)]]
                for c in range(b):
                    value -= factor[a, c] * factor[b, c]
                value *= factor[b, b]
                factor[a, b] = value
                pivot -= value * value
            factor[a, a] = 1.0 / np.sqrt(max(pivot, 1e-14 * precision[column, column]))
        for b in range(a):
            pull -= factor[a, b] * shift[b]
        shift[a] = pull * factor[a, a]


@inlined
def move(
    z: np.ndarray,
    patient: int,
    columns: np.ndarray,
    first: int,
    count: int,
    factor: np.ndarray,
    shift: np.ndarray,
) -> None:
    """Move one patient's gaps by ``shift``, given in the coordinates of `whiten`."""
    for back in range(count):
        a = np.uint32(count - 1 - back)
        step = shift[a] * factor[a, a]
        z[columns[np.uint32(first + a)], patient] += step
        for b in range(a):
            shift[b] -= factor[a, b] * step
