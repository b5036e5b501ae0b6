"""Check patients' identifiers and read their strata."""

import numpy as np
import pandas as pd

from survmark.cohort.cells import MISSING, bad_cell, categories, is_numeric, key
from survmark.cohort.names import listing


def id_keys(column: pd.Series) -> pd.Series:
    """Return identifiers without stray case and spaces; a gap stays a gap."""
    return (
        column.astype(object).map(key, na_action="ignore").where(lambda keys: ~keys.isin(MISSING))
    )


def require_distinct_ids(column: pd.Series) -> None:
    """Raise a ValueError that names a patient who appears twice."""
    keys = column if is_numeric(column.dtype) else id_keys(column)
    repeated = (keys.duplicated() & keys.notna()).to_numpy()
    if repeated.any():
        first = int(np.argmax(repeated))
        rows = column.index[keys.isin([keys.iloc[first]]).to_numpy()]
        raise ValueError(
            f"Column {column.name!r} holds the id {listing([column.iloc[first]])} more than once "
            f"(rows {listing(rows)}). Keep one row for each patient."
        )


def read_strata(frame: pd.DataFrame, strata: str | None) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return each patient's stratum as a code, and the labels; no column means one stratum."""
    if strata is None:
        return np.zeros(len(frame), dtype=np.int64), ("all",)
    codes, labels = categories(frame[strata])
    if (codes < 0).any():
        problem = "leaves the patient without a stratum. Fill it in, or remove the row."
        raise bad_cell(frame[strata], codes < 0, problem)
    return codes, labels
