"""The Nottingham Prognostic Index."""

import numpy as np
from numpy.typing import ArrayLike


def nottingham_index(size: ArrayLike, grade: ArrayLike, nodes: ArrayLike) -> np.ndarray:
    """Return 0.2 x size in cm + grade + node stage (1: no nodes, 2: one to three, 3: more)."""
    count = np.asarray(nodes, dtype=np.float64)
    stage = np.where(np.isnan(count), np.nan, 1 + (count > 0) + (count > 3))
    # Rounded so that an index of exactly 4.4 falls on one side of that cut on any machine.
    return np.round(0.2 * np.asarray(size) + np.asarray(grade) + stage, 6)
