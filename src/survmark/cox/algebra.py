"""Small dense linear algebra, where LAPACK's call overhead would outweigh the work."""

from typing import Any

import numpy as np

from survmark.compiled import inlined, inner, leaf


@leaf
def add_cross_products(z: np.ndarray, weight: np.ndarray, out: np.ndarray) -> None:
    """Add the lower triangle of ``z diag(weight) z'`` to that of ``out``.

    Sixteen sums share each eight loads, which keeps the multipliers busy.
    """
    rows = len(out)
    for a in range(0, rows, 4):
        a0, a1, a2, a3 = four_from(a, rows)
        for b in range(0, a + 1, 4):
            b0, b1, b2, b3 = four_from(b, rows)
            s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = 0.0
            s20 = s21 = s22 = s23 = s30 = s31 = s32 = s33 = 0.0
            for i in range(weight.size):
                w = weight[i]
                v0, v1, v2, v3 = z[b0, i] * w, z[b1, i] * w, z[b2, i] * w, z[b3, i] * w
                u = z[a0, i]
                s00, s01, s02, s03 = s00 + u * v0, s01 + u * v1, s02 + u * v2, s03 + u * v3
                u = z[a1, i]
                s10, s11, s12, s13 = s10 + u * v0, s11 + u * v1, s12 + u * v2, s13 + u * v3
                u = z[a2, i]
                s20, s21, s22, s23 = s20 + u * v0, s21 + u * v1, s22 + u * v2, s23 + u * v3
                u = z[a3, i]
                s30, s31, s32, s33 = s30 + u * v0, s31 + u * v1, s32 + u * v2, s33 + u * v3
            sums = (
                s00, s01, s02, s03, s10, s11, s12, s13, s20, s21, s22, s23, s30, s31, s32, s33,
            )  # fmt: skip
            for r in range(4):
                for c in range(4):
                    if b + c <= a + r < rows:
                        out[np.uint64(a + r), np.uint64(b + c)] += sums[4 * r + c]


@inlined
def four_from(first: int, count: int) -> tuple[Any, ...]:
    """Four positions from ``first`` on. The last of ``count`` stands in for any beyond it."""
    one, two, three = (
        min(first + 1, count - 1),
        min(first + 2, count - 1),
        min(first + 3, count - 1),
    )
    return np.uint64(first), np.uint64(one), np.uint64(two), np.uint64(three)


@leaf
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


@leaf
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
