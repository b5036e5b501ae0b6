"""Batch effects, learnt from training patients as one centre and scale per batch and marker."""

from typing import Literal

import numpy as np
import pandas as pd

from survmark.assays.matrix import batches_of, centre_rows, numeric_markers
from survmark.cohort.cohort import Cohort
from survmark.cohort.names import listing

Method = Literal["standardise", "combat"]
SMALLEST_BATCH = 3


def learn_batches(
    cohort: Cohort, method: Method = "standardise"
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the centres and scales that ``BatchRescale`` holds: a row a batch, a column a marker.

    A marker that is constant within a batch, or has under three values there, is centred and
    divided by its pooled SD. So a small batch, which a fold may make smaller, stops nothing.
    Batches of one or two patients are pooled, as their own centres would publish their values.

    Args:
        cohort: The training patients. The outcome is never read, and gaps are passed over.
        method: ``"standardise"`` uses each batch's own mean and SD. ``"combat"`` shrinks them
            towards those of the batch's other markers (Johnson, Li and Rabinovic 2007), which
            helps in small batches.
    """
    if method not in ("standardise", "combat"):
        raise ValueError(f"method is {method!r}; choose 'standardise' or 'combat'.")
    (markers, rows), named = numeric_markers(cohort), batches_of(cohort)
    centre, scale = batch_scales(cohort.values, rows, named, method)
    return pd.DataFrame(centre, list(named), markers), pd.DataFrame(scale, list(named), markers)


def batch_scales(
    values: np.ndarray,
    rows: np.ndarray,
    named: dict[str, np.ndarray],
    method: Method = "standardise",
) -> tuple[np.ndarray, np.ndarray]:
    """:func:`learn_batches` for these ``rows`` of an array, from each batch's positions in it."""
    batches, pool = _pooled(named)
    count, mean, squares = _moments(values, rows, batches)
    total, flat = np.maximum(count.sum(axis=0), 1), (squares == 0) | (count < SMALLEST_BATCH)
    grand, pooled = (count * mean).sum(axis=0) / total, np.sqrt(squares.sum(axis=0) / total)
    pooled[pooled == 0] = 1.0
    centre = np.where(count > 0, mean, grand)
    scale = np.where(flat, pooled, np.sqrt(squares / np.maximum(count - 1, 1)))
    if method == "combat":
        large = np.flatnonzero(count.max(axis=1) >= SMALLEST_BATCH)
        varies = ~flat[large].any(axis=0)
        if varies.sum() < 3:
            raise ValueError(
                "ComBat borrows from other markers, so it needs at least 3 that vary in every "
                f"batch; there are {varies.sum()}. Use method='standardise'."
            )
        for batch in large:
            shift, variance = _shrink(
                ((centre[batch] - grand) / pooled)[varies],
                ((scale[batch] / pooled) ** 2)[varies],
                count[batch, varies],
            )
            centre[batch, varies] = grand[varies] + pooled[varies] * shift
            scale[batch, varies] = pooled[varies] * np.sqrt(variance)
    return centre[pool], scale[pool]


def _pooled(batches: dict[str, np.ndarray]) -> tuple[dict[str, np.ndarray], list[int]]:
    """Join the small batches, and the largest if they are still too few; and each one's place."""
    small = [label for label, own in batches.items() if len(own) < SMALLEST_BATCH]
    if not small:
        return batches, list(range(len(batches)))
    if sum(len(batches[label]) for label in small) < SMALLEST_BATCH:
        small = list(dict.fromkeys([*small, max(batches, key=lambda label: len(batches[label]))]))
    joined = {label: own for label, own in batches.items() if label not in small}
    place = {label: row for row, label in enumerate(joined)}
    joined[small[0]] = np.concatenate([batches[label] for label in small])
    return joined, [place.get(label, len(place)) for label in batches]


def batch_notes(cohort: Cohort) -> list[str]:
    """What a report should say of batches in which markers cannot be put on the common scale."""
    if cohort.batch is None:
        return []
    (markers, rows), batches = numeric_markers(cohort), batches_of(cohort)
    small = np.array([len(patients) < SMALLEST_BATCH for patients in batches.values()])
    constant = markers[(_moments(cohort.values, rows, batches)[2][~small] == 0).any(axis=0)]
    notes = []
    if small.any():
        notes.append(
            f"Batches of one or two patients ({listing(np.array(list(batches))[small].tolist())}) "
            "cannot be told from those patients. They are scaled as one batch or, if still under "
            "three, with the largest."
        )
    if len(constant):
        notes.append(f"Constant within a batch, and so zero there: {listing(constant)}.")
    return notes


def _moments(values: np.ndarray, rows: np.ndarray, batches: dict[str, np.ndarray]) -> np.ndarray:
    """Counts, means and sums of squares, each with a row per batch and a column per marker."""
    count, mean, squares = moments = np.zeros((3, len(batches), len(rows)))
    for start in range(0, len(rows), 256):  # a few markers at a time stay in the cache
        block = values[rows[start : start + 256]]
        for batch, patients in enumerate(batches.values()):
            moments[:, batch, start : start + 256] = centre_rows(block.take(patients, axis=1))
    squares[squares <= count * (1e-12 * mean) ** 2] = 0.0  # Rounding error is not variation.
    return moments


def _shrink(
    shift: np.ndarray, variance: np.ndarray, count: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Posterior means of one batch's shifts and variances (Johnson et al., equation 3.1).

    The normal and inverse-gamma priors match the moments over markers. The inverse gamma's
    parameters are multiplied through by ``spread``, so that a spread of zero is no special case.
    """
    prior_shift, shift_spread = shift.mean(), shift.var(ddof=1)
    typical, spread = variance.mean(), variance.var(ddof=1)
    posterior = variance
    for _ in range(500):
        weight = count * shift_spread / (count * shift_spread + posterior)
        shrunk = prior_shift + weight * (shift - prior_shift)
        squares = (count - 1) * variance + count * (shift - shrunk) ** 2
        previous = posterior
        posterior = (spread * (squares / 2 + typical) + typical**3) / (
            spread * (count / 2 + 1) + typical**2
        )
        if np.allclose(posterior, previous, rtol=1e-10, atol=0):
            break
    return shrunk, posterior
