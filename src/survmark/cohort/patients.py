"""Check patients' identifiers and read their strata."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survmark.cohort.cells import MISSING, bad_cell, categories, is_numeric, key
from survmark.cohort.names import listing
from survmark.cohort.suspects import mostly_alone

_WHO = "pat|patient|subj|subject|sample|case|record|hospital|nhs"
_ID_HEADER = re.compile(
    rf"(?i)((.*[ _.])?(id|mrn|ssn|pid)|({_WHO})([ _.]?(id|no|nr|num|number))?"
    r"|unnamed column 1|unnamed: 0)\.*"
)


def id_keys(column: pd.Series) -> pd.Series:
    """Return identifiers without stray case and spaces; a gap stays a gap."""
    return (
        column.astype(object).map(key, na_action="ignore").where(lambda keys: ~keys.isin(MISSING))
    )


def require_distinct_ids(column: pd.Series) -> None:
    """Raise a ValueError that names a patient who appears twice."""
    if _plainly_distinct(column):
        return
    keys = column if is_numeric(column.dtype) else id_keys(column)
    repeated = (keys.duplicated() & keys.notna()).to_numpy()
    if repeated.any():
        first = int(np.argmax(repeated))
        rows = column.index[keys.isin([keys.iloc[first]]).to_numpy()]
        raise ValueError(
            f"Column {column.name!r} holds the id {listing([column.iloc[first]])} more than once "
            f"(rows {listing(rows)}). Keep one row for each patient."
        )


def _plainly_distinct(column: pd.Series) -> bool:
    """A quick test of many ids, which ignores more than ``key`` does and so misses no repeat."""
    if pd.api.types.infer_dtype(column) != "string":
        return False
    text = pa.array(column, pa.string(), from_pandas=True).drop_null()
    bare = pc.replace_substring_regex(pc.ascii_lower(text), r"[^!-~]|\.0+\W*$", "")
    return pc.all(pc.string_is_ascii(text)).as_py() and len(pc.unique(bare)) == len(text)


def read_groups(column: pd.Series, group: str) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return each patient's ``group``, a stratum or a batch, as a code, and the labels."""
    codes, labels = categories(column)
    if (codes < 0).any():
        problem = f"leaves the patient without a {group}. Fill it in, or remove the row."
        raise bad_cell(column, codes < 0, problem)
    return codes, labels


def require_groups(column: pd.Series) -> None:
    """Refuse strata or batches that are mostly of one patient: a model would keep their labels."""
    if mostly_alone(categories(column)[0]):
        raise ValueError(
            f"Most patients have a value of their own in column {column.name!r}, so it cannot "
            "give strata or batches. If it identifies patients, give it as id."
        )


def require_no_ids(names: Sequence[str], listed: Collection[str], frame: pd.DataFrame) -> None:
    """Refuse a column of numbers that a pattern has picked, and that seems to number patients."""
    for name in filter(_ID_HEADER.fullmatch, names):
        if name not in listed and frame[name].is_unique:
            raise ValueError(
                f"A pattern picks column {name!r}, which seems to identify patients. Give it as "
                "id, or narrow the pattern. If it is a variable, list it by name."
            )
