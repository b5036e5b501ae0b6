"""Read a second file of markers, in either orientation, and match it to patients by id."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from survmark.cohort.cells import is_numeric, key, label, numbers
from survmark.cohort.names import fold, listing
from survmark.io.files import PathLike
from survmark.io.geo import is_series_matrix, read_matrix
from survmark.io.layout import numbered
from survmark.io.platform import by_gene
from survmark.io.samples import LATER, NORMAL, barcode, choices, id_key
from survmark.io.table import UNNAMED_COLUMN, read_table

_ENTREZ = "entrez_gene_id"


def read_markers(
    path: PathLike, annotation: PathLike | None, text: Collection[str] = ()
) -> pd.DataFrame:
    """Read a table or a series matrix; with a platform's annotation, its probes become genes."""
    if is_series_matrix(path):
        values = read_matrix(path)[2]
    else:
        table = read_table(path, text=text)
        if annotation is None:
            return table
        values = table.set_index(table.iloc[:, 0].map(label)).iloc[:, 1:]
        values = values.apply(numbers)
    if annotation is not None and len(values):
        values = by_gene(values, annotation)
    table = values.rename_axis("feature").reset_index()
    return table.set_axis(pd.RangeIndex(1, len(table) + 1))


def possible_ids(table: pd.DataFrame) -> set[str]:
    """Whatever may be an id in the table, and the patients in any barcodes."""
    labels = table.iloc[:, :4].select_dtypes(object).stack()
    keys = set(map(id_key, [*table.columns, *labels])) - {""}
    return keys | {found[0] for own in keys if (found := barcode(own))}


def match_samples(table: pd.DataFrame, ids: pd.Series) -> tuple[pd.DataFrame, np.ndarray, str]:
    """Find the patients' ids down a column of the table or along its header.

    Returns a row of markers for each patient who is there, which patients those are, and what the
    flow says of samples that are not used, or were chosen among.
    """
    patients = [id_key(cell) for cell in ids]
    known = set(patients) - {""}
    if _keys(table.columns[:1], known)[0] in known:  # a sample, so the markers' names stand later
        words = table.columns[table.dtypes == "O"]
        words = words[[k not in known for k in _keys(words, known)]]
        if words.empty:
            raise ValueError("Its first column is a patient's. Put the markers' names before it.")
        table = table[[words[0], *table.columns.drop(words[0])]]
    named = [column for column in table.columns if fold(column) == fold(str(ids.name))]
    labels = named or [
        column
        for place, (column, dtype) in enumerate(table.dtypes.iloc[:4].items())
        if place == 0 or not is_numeric(dtype)
    ]
    down = {column: _keys(table[column], known) for column in labels}
    id_column = max(down, key=lambda column: len(known.intersection(down[column])))
    across = ["", *_keys(table.columns[1:], known)]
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
        names = [c for c in table.columns if c != id_column and not c.startswith(UNNAMED_COLUMN)]
    else:
        # Columns that describe the genes are not samples.
        samples = [
            k if k in known or (is_numeric(dtype) and k != _ENTREZ) else ""
            for k, dtype in zip(across, table.dtypes, strict=True)
        ]
        written, names = list(table.columns), _row_names(table)
    unused = sum(map(bool, samples))
    samples, chosen = _best_barcodes(samples, written, known)
    counts = Counter(samples)
    if twice := [w for w, k in zip(written, samples, strict=True) if k in known and counts[k] > 1]:
        raise ValueError(f"It holds more than one sample of a patient: {listing(twice)}. Keep one.")
    place = {k: i for i, k in enumerate(samples) if k}
    sample = np.array([place.get(k, -1) for k in patients], dtype=np.int64)
    matched = sample >= 0
    if len(alike := ids[matched & pd.Index(sample).duplicated(keep=False)]):
        raise ValueError(f"The ids {listing(alike)} match the same sample. Keep one of each.")
    cells = table.take(sample[matched], axis=0 if in_rows else 1)
    cells = cells[names] if in_rows else cells.T.set_axis(names, axis=1, copy=False)
    # One word in a sample's column makes all of it text, so find each marker's numbers again.
    if not in_rows and (cells.dtypes == "O").any():
        cells = cells.apply(lambda own: own.astype(float, errors="ignore"))
    said = [f"ids there that are not used: {unused - matched.sum():,}", chosen]
    return cells, matched, "; ".join(filter(None, said))


def _best_barcodes(
    samples: list[str], written: list[Any], known: set[str]
) -> tuple[list[str], str]:
    """Blank all but the best of each patient's barcodes, and count such choices."""
    offers = defaultdict(list)
    for place, (own, cell) in enumerate(zip(samples, written, strict=True)):
        if own in known and (found := barcode(id_key(cell))):
            offers[own].append((found[1], key(cell), place))
    samples, later = samples.copy(), 0
    for own, offered in offers.items():
        best, *others = sorted(offered)
        later += best[0] == LATER and not barcode(own)  # else the patients' table has counted it
        for _, cell, place in others:
            samples[place] = own if cell == best[1] else ""  # one barcode twice is an error
    return samples, choices(sum(len(offered) > 1 for offered in offers.values()), later)


def _keys(ids: Iterable[Any], known: set[str]) -> list[str]:
    """Return ids as they compare. A tumour's barcode stands for its patient, if need be."""
    keys = []
    for own in map(id_key, ids):
        found = own not in known and barcode(own)
        keys.append(found[0] if found and found[0] in known and found[1] != NORMAL else own)
    return keys


def _row_names(table: pd.DataFrame) -> list[str]:
    """Name each row by its first cell, or else its Entrez id; repeated names are numbered."""
    names = table.iloc[:, 0].astype(object)
    for column in table.columns[1:3]:
        if fold(column) == _ENTREZ:
            names = names.where(names.notna(), table[column])
    return numbered([f"row {row}" if pd.isna(name) else label(name) for row, name in names.items()])
