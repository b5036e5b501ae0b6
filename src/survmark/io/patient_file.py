"""Bring a file to one row a patient, and put the markers of a second file beside them."""

from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from survmark.cohort.cells import is_numeric
from survmark.cohort.names import (
    as_names,
    fold,
    is_pattern,
    listing,
    matching,
    resolve,
    with_columns,
)
from survmark.cohort.patients import require_distinct_ids
from survmark.io import gdc
from survmark.io.files import PathLike, naming
from survmark.io.geo import is_series_matrix
from survmark.io.marker_file import match_samples, possible_ids, read_markers
from survmark.io.portals import read_export
from survmark.io.samples import id_key, one_sample_each, patients_of


class PatientFile:
    """A file's rows on their way to patients: call ``one_row_each``, and then ``join``.

    ``names`` are all the columns that will be asked for. The other arguments are those of
    ``read_table`` and ``read_cohort``.

    Attributes:
        frame: The rows so far.
        id: The column of patients' ids, if it is known.
        flow: Each step so far, with the number of rows that remained.
        marker_file: The file that holds the markers, unless the patients' table does.
    """

    def __init__(
        self,
        path: PathLike,
        names: Collection[str],
        *,
        text: Collection[str],
        expect: Collection[str],
        sheet: str | None,
        id: str | None,
        marker_file: PathLike | None,
        annotation: PathLike | None,
    ) -> None:
        self.path = Path(path).expanduser()
        self.frame, self._patient, self._sample = read_export(self.path, text, expect, sheet)
        listed = len(self.frame)
        if self._patient and self._patient == gdc.case_column(self.frame):
            with naming(path):
                self.frame, self._patient = gdc.primary_disease(self.frame, self._patient, names)
        self.id, self._keys = id or self._patient or self._sample, self._portal_ids()
        people = self._keys[-1].nunique() + self._keys[-1].isna().sum() if self._keys else listed
        rows = f"{'Samples' if self._sample else 'Rows'} of {people:,} patients"
        self.flow = [("Patients in the table" if people == listed else rows, listed)]
        if len(self.frame) < listed:
            self.flow.append(("Of the primary disease", len(self.frame)))

        source = marker_file or (is_series_matrix(path) and path)
        self._markers = read_markers(source, annotation, as_names(id)) if source else pd.DataFrame()
        self._measured = possible_ids(self._markers) if source and self._keys else set()
        self.marker_file = Path(source).expanduser() if source and self._markers.size else None
        if marker_file and not self.marker_file:
            raise ValueError(
                f"{Path(marker_file).name}: It holds no expression, as is usual for sequencing "
                "series. Give one of the series' supplementary files as marker_file."
            )
        if annotation is not None and not self.marker_file:
            raise ValueError("annotation goes with a series matrix or a marker_file of probes.")

    def one_row_each(self, used: Sequence[str]) -> None:
        """Choose among a patient's samples, or merge her rows, which must agree where ``used``."""
        if self._sample:
            samples, patients = self._portal_ids()
            self.frame, steps = one_sample_each(self.frame, samples, patients, self._measured)
            self.flow += steps
        elif self._patient and self.frame[self._patient].duplicated().any():
            self.frame = gdc.one_row_each(self.frame, self._patient, used)
            self.flow.append(("Patients, each from all of their rows", len(self.frame)))
        self._keys = self._portal_ids()

    def join(self, wanted: list[str] | None) -> tuple[list[str], str]:
        """Add markers from their own file; return all their names, and what to tell the user."""
        if self.marker_file is None:
            return wanted or [], ""
        with naming(self.path):
            self.id = self.id or _id_column(self.frame, self._markers)
            frame = with_columns(self.frame, [self.id])
            require_distinct_ids(frame[self.id])
        known = (ids for ids in self._keys if not self._measured.isdisjoint(map(id_key, ids)))
        with naming(self.marker_file):
            cells, matched, counts = match_samples(self._markers, next(known, frame[self.id]))
            outside, inside, repeated = _split_markers(wanted, list(cells), frame.columns)
        cells = cells[list(outside.values())]
        cells.index, cells.columns = frame.index[matched], pd.Index(outside)
        # A gene that was never measured is no marker, unless it was asked for by name.
        empty = cells.columns[cells.isna().all().to_numpy() & ~cells.columns.isin(wanted or ())]
        cells = cells.drop(columns=empty) if len(empty) else cells
        self.frame = pd.concat([frame[matched], cells], axis=1)  # copy=False would be slower

        notes = [f"Markers are from {self.marker_file.name}."]
        if len(empty):
            notes.append(f"Left out, as they have no values: {listing(empty)}.")
        if repeated:
            notes.append(
                f"Left out, as {self.path.name} has such columns too: {listing(repeated)}."
            )
        if self.marker_file != self.path:
            self.flow.append((f"With markers in {self.marker_file.name} ({counts})", len(cells)))
        return [*inside, *cells.columns], " ".join(notes)

    def _portal_ids(self) -> list[pd.Series]:
        """A download's own ids: its samples', if it has such, and then their patients'."""
        samples = [self.frame[self._sample]] if self._sample else []
        patients = [self.frame[self._patient]] if self._patient else map(patients_of, samples)
        return [*samples, *patients]


def _id_column(frame: pd.DataFrame, table: pd.DataFrame) -> str:
    """Return the column to join on, where the files leave no doubt. Row numbers never are."""
    shared = [name for name in frame.columns if fold(name) == fold(table.columns[0])]
    if shared or not is_numeric(frame.dtypes.iloc[0]):
        return str(shared[0] if shared else frame.columns[0])
    raise ValueError("Give id, the column by which patients are matched to the marker_file.")


def _split_markers(
    wanted: list[str] | None, offered: list[str], own: pd.Index
) -> tuple[dict[str, str], list[str], list[str]]:
    """Split the markers between the two files.

    Returns those in the marker file (as asked for, and as written there), those in the patients'
    file, and those passed over for being in both, which may be copies of the outcome.
    """
    taken, exact = {fold(name) for name in own}, dict.fromkeys(offered)
    written = {fold(name): name for name in offered}
    outside, inside, repeated = {}, [], []
    for name in ["*"] if wanted is None else wanted:
        if fold(name) in written:
            if fold(name) in taken:
                raise ValueError(f"Both files have a column {name!r}. Rename one.")
            outside[name] = name if name in exact else written[fold(name)]
        elif fold(name) in taken or (is_pattern(name) and _matches_only(name, own, exact)):
            inside.append(name)
        else:
            for match in resolve([name], exact):
                if fold(match) in taken:
                    repeated.append(match)
                else:
                    outside[match] = match
    once = {there: name for name, there in outside.items()}
    return {name: there for there, name in once.items()}, inside, repeated


def _matches_only(pattern: str, own: pd.Index, offered: dict[str, None]) -> bool:
    return not matching(pattern, offered) and bool(matching(pattern, own))
