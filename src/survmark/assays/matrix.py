"""A cohort's markers as a plain matrix: their rows, their batches, and centring round gaps."""

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cohort.outcome import stratum_rows
from survmark.cohort.patients import read_groups


def numeric_markers(cohort: Cohort) -> tuple[pd.Index, np.ndarray]:
    """Return the markers that are not categories, and their rows in ``cohort.values``."""
    markers = pd.Index([name for name in cohort.markers if name not in cohort.levels])
    return markers, pd.Index(cohort.variables).get_indexer(markers)


def batches_of(cohort: Cohort) -> dict[str, np.ndarray]:
    """Return the patients' positions in each batch; without a batch column, all are in one."""
    if cohort.batch is None:
        return {"all": np.arange(len(cohort))}
    codes, labels = read_groups(cohort.column(cohort.batch).set_axis(cohort.row_labels), "batch")
    return {labels[codes[rows[0]]]: rows for rows in stratum_rows(codes) if len(rows)}


def centre_rows(block: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Centre each row in place, making gaps zero. Return its count, mean and sum of squares."""
    total = block.sum(axis=1)
    if not np.isnan(total).any():
        block -= (mean := total / max(block.shape[1], 1))[:, None]
        return np.full(len(block), block.shape[1]), mean, np.einsum("ij,ij->i", block, block)
    gaps = np.isnan(block)
    block[gaps] = 0.0
    count = block.shape[1] - gaps.sum(axis=1)
    mean = block.sum(axis=1) / np.maximum(count, 1)
    block -= mean[:, None]
    block[gaps] = 0.0
    return count, mean, np.einsum("ij,ij->i", block, block)
