"""Put the markers of a second file beside their patients."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from survmark.cohort.cells import is_numeric
from survmark.cohort.limits import check_size
from survmark.cohort.names import Names, as_names, fold, is_pattern, listing, matching, resolve
from survmark.cohort.patients import require_distinct_ids
from survmark.io.files import PathLike, naming
from survmark.io.geo import is_series_matrix
from survmark.io.marker_file import match_samples, read_markers
from survmark.io.samples import barcode, id_key


class Joined(NamedTuple):
    """The patients who have markers, with those columns added, and what to tell the user."""

    frame: pd.DataFrame
    id: str
    markers: list[str]
    flow: list[tuple[str, int]]
    notes: str


@dataclass
class SecondFile:
    """The table of markers at ``path``, which goes with the file of ``patients``."""

    path: PathLike
    patients: PathLike
    table: pd.DataFrame

    def __contains__(self, sample: object) -> bool:
        return sample in self._ids

    @cached_property
    def _ids(self) -> set[str]:
        """Whatever may be an id in the table, and the patients in any barcodes."""
        labels = self.table.iloc[:, :4].select_dtypes(object).stack()
        keys = set(map(id_key, [*self.table.columns, *labels])) - {""}
        return keys | {found[0] for own in keys if (found := barcode(own))}

    def join(
        self, frame: pd.DataFrame, markers: Names | None, id: str | None, keys: list[pd.Series]
    ) -> Joined:
        """Match by the first of a download's own ``keys`` that the table knows, or else by id."""
        wanted = None if markers is None else as_names(markers)
        with naming(self.patients):
            id = id or _id_column(frame, self.table)
            require_distinct_ids(frame[id])
        ids = next((key for key in keys if any(id_key(cell) in self for cell in key)), frame[id])
        with naming(self.path):
            found = match_samples(self.table, ids)
            outside, inside, repeated = _split_markers(wanted, found.names, frame.columns)
            check_size(len(frame), len(outside))
            matched = found.sample >= 0
            cells = found.read(list(outside.values()), found.sample[matched])
        cells.index, cells.columns = frame.index[matched], pd.Index(outside)
        # A gene that was never measured is no marker, unless it was asked for by name.
        empty = cells.columns[cells.isna().all().to_numpy() & ~cells.columns.isin(wanted or ())]
        cells = cells.drop(columns=empty) if len(empty) else cells

        source = Path(self.path).name
        notes = [f"Markers are from {source}."]
        if len(empty):
            notes.append(f"Left out, as they have no values: {listing(empty)}.")
        if repeated:
            own = Path(self.patients).name
            notes.append(f"Left out, as {own} has such columns too: {listing(repeated)}.")
        step = f"With markers in {source} ({found.counts})", len(cells)
        joined = pd.concat([frame[matched], cells], axis=1)  # copy=False would merge blocks, slowly
        flow = [] if self.path == self.patients else [step]
        return Joined(joined, id, [*inside, *cells.columns], flow, " ".join(notes))


def second_file(
    patients: PathLike, path: PathLike | None, annotation: PathLike | None, id: str | None
) -> SecondFile | None:
    """Read the markers, unless the patients' table holds them. A series matrix brings its own."""
    if source := path or (is_series_matrix(patients) and patients):
        table = read_markers(source, annotation, as_names(id))
        if not table.empty:
            return SecondFile(source, patients, table)
        if path:
            raise ValueError(
                f"{Path(path).name}: It holds no expression, as is usual for sequencing series. "
                "Give one of the series' supplementary files as marker_file."
            )
    if annotation is not None:
        raise ValueError("annotation goes with a series matrix or a marker_file that holds probes.")
    return None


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
