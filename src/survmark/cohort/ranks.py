"""Normal scores: a scale on which skew, outliers and units make no difference."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

_RANKED_AT_ONCE = 1 << 18


def normal_scores(values: ArrayLike, axis: int = 0) -> np.ndarray:
    """The normal quantile of (rank - 1/2) / n, ranking along ``axis``: down each column.

    Tied values share their mean rank. A gap stays a gap, and is not counted in n.
    """
    lines = np.moveaxis(np.asarray(values, dtype=float), axis, -1)
    if not lines.size:
        return np.moveaxis(lines, -1, axis)
    flat = lines.reshape(-1, lines.shape[-1])
    scores = np.empty(flat.shape)
    step = max(1, _RANKED_AT_ONCE // flat.shape[1])
    for start in range(0, len(flat), step):
        scores[start : start + step] = _of_rows(np.ascontiguousarray(flat[start : start + step]))
    return np.moveaxis(scores.reshape(lines.shape), -1, axis)


def _of_rows(rows: np.ndarray) -> np.ndarray:
    length = rows.shape[1]
    order = np.argsort(rows, axis=1) + length * np.arange(len(rows))[:, None]
    ascending = rows.take(order)
    starts_run = np.ones(rows.shape, dtype=bool)
    starts_run[:, 1:] = ascending[:, 1:] != ascending[:, :-1]
    starts = np.flatnonzero(starts_run)
    sizes = np.diff(starts, append=rows.size)
    # The places before a run of ties and those up to its end add up to twice its rank, less one.
    doubled = np.repeat(2 * (starts % length) + sizes, sizes).reshape(rows.shape)
    ranked = ndtri(np.arange(2 * length) / (2 * length))[doubled]
    gappy = np.isnan(ascending[:, -1])
    if gappy.any():
        known = (~np.isnan(ascending[gappy])).sum(axis=1, keepdims=True)
        ranked[gappy] = ndtri(doubled[gappy] / np.maximum(2 * known, 0.5))
    scores = np.empty(rows.size)
    scores[order] = ranked
    return scores.reshape(rows.shape)
