"""Count a cohort's gaps, and refuse those that nothing could fill."""

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cohort.names import listing


def missingness(cohort: Cohort) -> pd.DataFrame:
    """The number (``missing``) and ``share`` of patients who lack each variable, worst first."""
    counts = pd.Series(np.isnan(cohort.values).sum(axis=1), index=list(cohort.variables))
    table = pd.DataFrame({"missing": counts, "share": counts / len(cohort)})
    return table.sort_values("missing", ascending=False, kind="stable").rename_axis("variable")


def require_observed(cohort: Cohort) -> None:
    """Raise a ValueError that names any variable with no value at all."""
    empty = [cohort.variables[i] for i in np.flatnonzero(np.isnan(cohort.values).all(axis=1))]
    if empty:
        subject = f"Column {empty[0]!r} is" if len(empty) == 1 else f"Columns {listing(empty)} are"
        raise ValueError(
            f"{subject} empty for all {len(cohort)} patients, so there is nothing to impute "
            f"from. Leave {'it' if len(empty) == 1 else 'them'} out."
        )


def discrete_values(cohort: Cohort, variable: int) -> np.ndarray | None:
    """The values seen in a category or a two-valued column; None for a continuous variable."""
    row = cohort.values[variable]
    seen = np.unique(row[~np.isnan(row)])
    return seen if len(seen) <= 2 or cohort.variables[variable] in cohort.levels else None


def incomplete_variables(cohort: Cohort) -> list[int]:
    """The positions of the variables that have gaps."""
    return np.flatnonzero(np.isnan(cohort.values).any(axis=1)).tolist()


def stratum_indicators(cohort: Cohort) -> np.ndarray:
    """An indicator row for each stratum but the first, to let strata differ in their means."""
    return (cohort.stratum == np.unique(cohort.stratum)[1:, None]).astype(np.float64)
