"""Read a second file of markers, in either orientation, and match it to patients by id."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survmark.cohort.cells import is_numeric, key, label
from survmark.cohort.names import fold, listing
from survmark.io.layout import numbered
from survmark.io.table import UNNAMED

# TCGA ends a patient's id with 01 for the primary tumour, and 03 for a primary blood cancer.
_PRIMARY_SAMPLE = re.compile(r"(tcga-\w\w-\w{4})-0[13][a-z]?(-.*)?")
_ENTREZ = "entrez_gene_id"


@dataclass(frozen=True)
class MarkerFile:
    """A table of markers whose samples have been matched to a list of patients.

    Attributes:
        names: The markers.
        sample: For each patient, the position of their row or column in the table, or -1.
        unmatched: How many of the table's samples belong to no patient.
    """

    table: pd.DataFrame
    patients_in_rows: bool
    names: list[str]
    sample: np.ndarray
    unmatched: int

    def read(self, names: Sequence[str], samples: np.ndarray) -> pd.DataFrame:
        """Return the cells of these markers, as they are written, with a row for each sample."""
        if self.patients_in_rows:
            return self.table.take(samples)[list(names)]
        rows = pd.Index(self.names).get_indexer(pd.Index(names, dtype=object))
        table = self.table if list(names) == self.names else self.table.take(rows)
        cells = table.take(samples, axis=1).T
        # One word in a sample's column makes all of it text, so find each marker's numbers again.
        return cells.apply(_numeric) if (cells.dtypes == "O").any() else cells


def match_samples(table: pd.DataFrame, ids: pd.Series) -> MarkerFile:
    """Find the patients' ids down a column of the table or along its header."""
    patients = _keys(ids)
    known = set(patients) - {""}
    named = [column for column in table.columns if fold(column) == fold(str(ids.name))]
    labels = named or [
        column
        for place, (column, dtype) in enumerate(table.dtypes.iloc[:4].items())
        if place == 0 or not is_numeric(dtype)
    ]
    down = {column: _keys(table[column]) for column in labels}
    id_column = max(down, key=lambda column: len(known.intersection(down[column])))
    across = ["", *_keys(table.columns[1:])]
    shares = [np.mean([k in known for k in keys]) for keys in (down[id_column], across[1:] or [""])]
    if not any(shares):
        raise ValueError(
            f"None of the ids in {ids.name!r} ({listing(ids, 3)}) is in its column {id_column!r} "
            f"({listing(table[id_column], 3)}) or its header ({listing(table.columns, 4)}). "
            "Write the ids alike in both files."
        )
    if not (named and shares[0]) and min(shares) * 2 > max(shares):
        raise ValueError(
            "Patients' ids appear both in its first column and in its header. Put patients in "
            f"rows, and name their column {ids.name!r}."
        )
    in_rows = bool((named and shares[0]) or shares[0] > shares[1])
    if in_rows:
        samples, written = down[id_column], list(table[id_column])
        names = [c for c in table.columns if c != id_column and not c.startswith(UNNAMED)]
    else:
        # Columns that describe the genes are not samples.
        samples = [
            k if k in known or (is_numeric(dtype) and k != _ENTREZ) else ""
            for k, dtype in zip(across, table.dtypes, strict=True)
        ]
        written, names = list(table.columns), _row_names(table)
    counts = Counter(samples)
    if twice := [w for w, k in zip(written, samples, strict=True) if k in known and counts[k] > 1]:
        raise ValueError(f"It holds more than one sample of a patient: {listing(twice)}. Keep one.")
    place = {k: i for i, k in enumerate(samples) if k}
    sample = np.array([place.get(k, -1) for k in patients], dtype=np.int64)
    if len(set(sample[sample >= 0])) < np.count_nonzero(sample >= 0):
        alike = ids[(sample >= 0) & pd.Series(sample).duplicated(keep=False).to_numpy()]
        raise ValueError(f"The ids {listing(alike)} match the same sample. Keep one of each.")
    return MarkerFile(table, in_rows, names, sample, len(place.keys() - known))


def _numeric(cells: pd.Series) -> pd.Series:
    try:
        return cells.astype(float)
    except ValueError:
        return cells


def _keys(ids: Iterable[Any]) -> list[str]:
    """Return ids as they compare: without case, leading zeros or TCGA's sample suffix."""
    keys = ["" if pd.isna(cell) else key(cell) for cell in ids]
    keys = [k.lstrip("0") or "0" if k.isdigit() else k for k in keys]
    return [found[1] if (found := _PRIMARY_SAMPLE.fullmatch(k)) else k for k in keys]


def _row_names(table: pd.DataFrame) -> list[str]:
    """Name each row by its first cell, or else its Entrez id; repeated names are numbered."""
    names = table.iloc[:, 0].astype(object)
    for column in table.columns[1:3]:
        if fold(column) == _ENTREZ:
            names = names.where(names.notna(), table[column])
    return numbered([f"row {row}" if pd.isna(name) else label(name) for row, name in names.items()])
