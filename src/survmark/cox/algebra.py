"""Small dense linear algebra, where LAPACK's call overhead would outweigh the work."""

import numpy as np

from survmark.compiled import inner

BLOCK = 4  # rows that `cross_products` takes at a time
_CHUNK = 1024  # columns at a time, so that a tall cohort is read from memory once


@inner
def cross_products(z: np.ndarray, weight: np.ndarray, out: np.ndarray) -> None:
    """Write the lower triangle of ``z diag(weight) z'``. Rows come in multiples of ``BLOCK``.

    Sixteen sums share each eight loads, which keeps the multipliers busy.
    """
    rows, width = z.shape
    for a in range(rows):
        for b in range(rows):
            out[a, b] = 0.0
    for first in range(0, width, _CHUNK):
        for a in range(0, rows, BLOCK):
            for b in range(0, a + 1, BLOCK):
                s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = 0.0
                s20 = s21 = s22 = s23 = s30 = s31 = s32 = s33 = 0.0
                for i in range(np.uint32(first), np.uint32(min(first + _CHUNK, width))):
                    w = weight[i]
                    v0, v1, v2, v3 = z[b, i] * w, z[b + 1, i] * w, z[b + 2, i] * w, z[b + 3, i] * w
                    u = z[a, i]
                    s00, s01, s02, s03 = s00 + u * v0, s01 + u * v1, s02 + u * v2, s03 + u * v3
                    u = z[a + 1, i]
                    s10, s11, s12, s13 = s10 + u * v0, s11 + u * v1, s12 + u * v2, s13 + u * v3
                    u = z[a + 2, i]
                    s20, s21, s22, s23 = s20 + u * v0, s21 + u * v1, s22 + u * v2, s23 + u * v3
                    u = z[a + 3, i]
                    s30, s31, s32, s33 = s30 + u * v0, s31 + u * v1, s32 + u * v2, s33 + u * v3
                sums = (
                    s00, s01, s02, s03, s10, s11, s12, s13, s20, s21, s22, s23, s30, s31, s32, s33,
                )  # fmt: skip
                for r in range(BLOCK):
                    for c in range(BLOCK):
                        out[a + r, b + c] += sums[BLOCK * r + c]


@inner
def cholesky(a: np.ndarray, floor: np.ndarray) -> None:
    """Overwrite the lower triangle of the leading ``floor.size`` rows with its Cholesky factor.

    A column whose pivot is not above its ``floor`` depends on earlier ones. It becomes zero,
    and `solve` and `invert` then leave it out.
    """
    size = floor.size
    for j in range(size):
        pivot = a[j, j]
        for k in range(j):
            pivot -= a[j, k] * a[j, k]
        root = np.sqrt(pivot) if pivot > floor[j] else 0.0
        scale = 1.0 / root if root else 0.0
        a[j, j] = root
        for i in range(j + 1, size):
            value = a[i, j]
            for k in range(j):
                value -= a[i, k] * a[j, k]
            a[i, j] = value * scale


@inner
def solve(factor: np.ndarray, b: np.ndarray) -> None:
    """Overwrite ``b`` with the solution of ``factor factor' x = b``."""
    for i in range(b.size):
        value = b[i]
        for k in range(i):
            value -= factor[i, k] * b[k]
        b[i] = value / factor[i, i] if factor[i, i] else 0.0
    for i in range(b.size - 1, -1, -1):
        value = b[i] / factor[i, i] if factor[i, i] else 0.0
        b[i] = value
        for k in range(i):
            b[k] -= factor[i, k] * value


@inner
def invert(factor: np.ndarray) -> np.ndarray:
    """The inverse of ``factor factor'``, with zeros for the columns that were left out."""
    size = factor.shape[0]
    inverse = np.zeros((size, size))
    column = np.empty(size)
    # Takahashi's recurrence, from the last row up: each row needs only those below it.
    for j in range(size - 1, -1, -1):
        if factor[j, j]:
            scale = 1.0 / factor[j, j]
            later = range(np.uint32(j + 1), np.uint32(size))
            for k in later:
                column[k] = factor[k, j] * scale
            diagonal = scale * scale
            for i in later:
                value = 0.0
                for k in later:
                    value -= inverse[i, k] * column[k]
                inverse[i, j] = inverse[j, i] = value
                diagonal -= value * column[i]
            inverse[j, j] = diagonal
    return inverse
