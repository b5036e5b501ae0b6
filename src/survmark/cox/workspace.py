"""Scratch memory that suits the engine's loops."""

import sys
from typing import Any

import numpy as np
from numba import types

from survmark.compiled import inlined, kernel
from survmark.cox.vectors import LINE

_HUGE_PAGE = 1 << 21
_MADV_HUGEPAGE = 14

if sys.platform == "linux":
    _madvise: Any = types.ExternalFunction(
        "madvise", types.intc(types.int64, types.int64, types.intc)
    )
else:

    @kernel
    def _madvise(address: int, length: int, advice: int) -> int:
        return 0


@inlined
def round_up(count: int, multiple: int) -> int:
    """The least multiple that is no smaller than ``count``."""
    return (count + multiple - 1) // multiple * multiple


@kernel
def aligned_empty(rows: int, width: int) -> np.ndarray:
    """An array whose rows start on cache lines: a vector load across two costs double."""
    buffer = np.empty(rows * width + LINE)
    address = np.int64(buffer.ctypes.data)
    if buffer.nbytes >= 2 * _HUGE_PAGE:
        # Ask for huge pages, as NumPy does: faults on small ones are a third of a tall fit.
        gap = -address % _HUGE_PAGE
        _madvise(address + gap, buffer.nbytes - gap, _MADV_HUGEPAGE)
    skip = -(address // 8) % LINE
    return buffer[skip : skip + rows * width].reshape((rows, width))
