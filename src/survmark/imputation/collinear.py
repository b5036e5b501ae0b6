"""Find columns that determine one another, which imputation's noise would otherwise hide."""

import numpy as np

from survmark.cohort.design import Design
from survmark.cohort.names import listing
from survmark.cohort.outcome import stratum_rows
from survmark.imputation.normal import standardise

_SUSPECTS = 3
_SPARE_PATIENTS = 12  # beyond those who could satisfy any linear rule by chance


def require_varying(design: Design, stratum: np.ndarray) -> None:
    """Raise a ValueError if a column's observed values never differ within a stratum."""
    strata = [design.x[:, rows] for rows in stratum_rows(stratum)]
    varies = [np.fmax.reduce(x, axis=1) > np.fmin.reduce(x, axis=1) for x in strata]
    flat = np.flatnonzero(~np.any(varies, axis=0))
    if len(flat):
        within = " within each stratum" if len(strata) > 1 else ""
        raise ValueError(
            f"Column {design.columns[flat[0]]!r} is constant{within} wherever it is measured, "
            "so it has no coefficient. Leave it out."
        )


def require_independent(design: Design, covariance: np.ndarray) -> None:
    """Raise a ValueError if columns obey an exact linear rule wherever all are measured.

    There may be no complete case to test. So the directions of least variance in the fitted
    ``covariance`` name suspects, and the patients who have those columns settle it.
    """
    z, missing, _, scale = standardise(design.x)
    varying = np.flatnonzero(scale > 0)
    correlation = covariance[np.ix_(varying, varying)] / np.outer(scale[varying], scale[varying])
    for direction in np.linalg.eigh(correlation)[1].T[:_SUSPECTS]:
        suspects = varying[np.argsort(-np.abs(direction))]
        for size in np.unique(np.geomspace(2, max(len(suspects), 2), 12).round().astype(int)):
            # The second pass brings back patients who lack only the innocent columns.
            tied = _tied(z, missing, _tied(z, missing, suspects[:size]))
            if len(set(design.variable[tied])) > 1:
                raise ValueError(
                    f"Columns {listing([design.columns[row] for row in sorted(tied)])} are "
                    "collinear: one is a copy or an exact combination of the rest wherever "
                    "they are measured together. Leave one out."
                )


def _tied(z: np.ndarray, missing: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Those of ``rows`` that take part in an exact rule among the patients who have them all."""
    values = z[rows][:, ~missing[rows].any(axis=0)]
    if len(rows) < 2 or values.shape[1] < len(rows) + _SPARE_PATIENTS:
        return rows[:0]
    varying = np.ptp(values, axis=1) > 0
    if varying.sum() < 2:
        return rows[:0]
    variances, directions = np.linalg.eigh(np.corrcoef(values[varying]))
    return rows[varying][(np.abs(directions[:, variances < 1e-10]) > 1e-5).any(axis=1)]
