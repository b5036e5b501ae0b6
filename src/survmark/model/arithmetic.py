"""Sums and moments over a wide table, without a loop over its columns."""

import numpy as np
from numpy.typing import ArrayLike

from survmark.assays.matrix import centre_rows

_LANES = 64
_PATIENTS = 8192  # at a time, so that the work stays in the cache


def weighted_sum(values: np.ndarray, weights: ArrayLike, centres: ArrayLike) -> np.ndarray:
    """Each patient's sum of ``weight * (value - centre)``; ``values`` has a column per patient.

    BLAS and ``np.sum`` choose their order of addition by the array's shape, so a patient's last
    bit would depend on how many others there are. Here the order is fixed.
    """
    weight = np.asarray(weights, float)[:, None]
    centre = np.asarray(centres, float)[:, None]
    total = np.empty(values.shape[1])
    for first in range(0, len(total), _PATIENTS):
        own = values[:, first : first + _PATIENTS]
        lanes = np.zeros((max(1, min(len(own), _LANES)), own.shape[1]))
        for start in range(0, len(own), _LANES):
            rows = slice(start, start + _LANES)
            terms = own[rows] - centre[rows]
            terms *= weight[rows]
            lanes[: len(terms)] += terms
        for lane in lanes[1:]:
            lanes[0] += lane
        total[first : first + _PATIENTS] = lanes[0]
    return total


def moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The count, mean and sample SD of each row's observed values.

    The SD is 0 for a row that is empty or varies only by rounding, and an empty row's mean is 0.
    """
    count, mean, squares = np.empty((3, len(values)))
    for start in range(0, len(values), _LANES):
        rows = slice(start, start + _LANES)
        count[rows], mean[rows], squares[rows] = centre_rows(values[rows].astype(float))
    sd = np.sqrt(squares / np.maximum(count - 1, 1))
    sd[sd <= 1e-12 * np.abs(mean)] = 0.0
    return count, mean, sd
