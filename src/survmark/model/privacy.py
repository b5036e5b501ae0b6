"""Keep any one patient's values out of a model, which gets published.

The covariance between a column and "is the one patient with X" is that patient's own value, less
the mean. So no matrix in a model may say how a very small group differs from the rest.
"""

from collections.abc import Sequence

import numpy as np

from survmark.cohort.design import LevelsLike, expand

SMALLEST_GROUP = 3  # a mean and a spread give back two values


def singles_out(values: np.ndarray) -> np.ndarray:
    """Which rows have one value, or a gap, for all but one or two patients."""
    ordered = np.sort(values, axis=1)  # gaps sort last
    seen = np.count_nonzero(~np.isnan(ordered), axis=1)
    middle = ordered[np.arange(len(ordered)), seen // 2]
    unusual = seen - np.count_nonzero(ordered == middle[:, None], axis=1)
    return (seen < SMALLEST_GROUP) | ((unusual > 0) & (unusual < SMALLEST_GROUP))


def has_small_group(values: np.ndarray, names: Sequence[str], levels: LevelsLike) -> bool:
    """Say whether any variable, or any level, sets one or two patients apart."""
    counts = [_counts(values[names.index(name)], levels[name]) for name in levels]
    rare = any(((own > 0) & (own < SMALLEST_GROUP)).any() for own in counts)
    return rare or bool(singles_out(values).any())


def without_small_groups(
    covariance: np.ndarray, values: np.ndarray, names: Sequence[str], levels: LevelsLike
) -> np.ndarray:
    """The design's covariance, as if the patients of each very small group were like the rest.

    A rare level is pooled with the commonest, and membership within the pool is taken as random.
    A number that singles patients out is taken as unrelated to the others. Means do not change.
    """
    covariance, owner = covariance.copy(), expand(values[:, :0], names, levels).variable
    alone = singles_out(values)
    for row, name in enumerate(names):
        own = np.flatnonzero(owner == row)
        counts = _counts(values[row], levels[name]) if name in levels else np.empty(0)
        pool = (counts > 0) & (counts < SMALLEST_GROUP)
        if alone[row] or (pool.any() and counts.max() < SMALLEST_GROUP):
            mixing, noise = np.zeros((len(own), len(own))), covariance[np.ix_(own, own)]
        elif pool.any():
            pool[counts.argmax()] = True
            share = pool * counts / counts[pool].sum()
            whole = np.diag(~pool) + np.outer(share, pool)
            mixing = whole[1:, 1:] - whole[1:, :1]  # the first level is one less the others
            within = np.diag(share) - np.outer(share, share)
            noise = within[1:, 1:] * counts[pool].sum() / counts.sum()
        else:
            continue
        covariance[own] = mixing @ covariance[own]
        covariance[:, own] = covariance[:, own] @ mixing.T
        covariance[np.ix_(own, own)] += noise
    return covariance


def _counts(codes: np.ndarray, levels: Sequence[str]) -> np.ndarray:
    return np.bincount(codes[~np.isnan(codes)].astype(np.int64), minlength=len(levels))
