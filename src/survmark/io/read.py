"""Read a cohort from a user's files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import pandas as pd

from survmark.cohort.cells import CellError, as_list, is_numeric
from survmark.cohort.cohort import Cohort
from survmark.cohort.events import time_columns
from survmark.cohort.limits import check_size
from survmark.cohort.names import (
    Names,
    absent_column,
    as_names,
    fold,
    is_pattern,
    listing,
    matching,
    resolve,
    respell,
)
from survmark.cohort.patients import require_distinct_ids
from survmark.cohort.reading import codes_for, without_codes
from survmark.cohort.rows import kept_rows, parse_conditions
from survmark.cohort.units import unit_name
from survmark.io.dates import follow_up
from survmark.io.gdc import require_both_times
from survmark.io.geo import is_series_matrix
from survmark.io.labelled import as_labels
from survmark.io.marker_file import match_samples, offered_ids, read_markers
from survmark.io.portals import read_export
from survmark.io.samples import id_key
from survmark.io.table import PathLike, naming


def read_cohort(
    path: PathLike,
    *,
    time: str | Sequence[str] | Mapping[str, str],
    event: str,
    markers: Names | None = None,
    marker_file: PathLike | None = None,
    annotation: PathLike | None = None,
    sheet: str | None = None,
    time_unit: str | None = None,
    **keywords: Any,
) -> Cohort:
    """Read a cohort from a table of patients, or a download from Xena, GDC, cBioPortal or GEO.

    The table may be delimited text, a workbook, Parquet, or a file of SPSS, Stata or SAS. Where a
    download has several rows a patient, ``flow`` says how they became one.

    Args:
        path: The patients' file.
        time: As for ``Cohort``, or two columns of dates as ``[start, end]``.
        markers: Names or ``*`` patterns. With a ``marker_file``, the default is all of its markers.
        marker_file: A second file with the markers in its rows or columns, joined by ``id``.
            Patients who are not in it are left out, and counted in ``flow``.
            A GEO series matrix is its own marker file.
        annotation: A GEO platform's annotation, which turns the marker file's probes into genes.
        sheet: Which sheet of a workbook holds the patients, where several would do.
        time_unit: The unit of the times. Between dates it is days, unless you ask for weeks,
            months or years.
        keywords: The other keywords of :class:`~survmark.cohort.cohort.Cohort`.

    Raises:
        ValueError: Naming the file, column and row at fault, and the remedy.

    Example:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "patients.csv")
        ...     _ = path.write_text("months;status;ER\\n12,5;dead;0,3\\n60;alive;1,2\\n")
        ...     read_cohort(path, time="months", event="status", markers="ER")
        <Cohort 'patients.csv': 2 patients, 1 events, 1 markers, 0 clinical variables>
    """
    by_status = isinstance(time, Mapping)
    times = time_columns(time) if by_status else as_names(time)
    if not (by_status or len(times) in (1, 2)) or not isinstance(event, str):
        raise ValueError(
            "Give time (a column, or two columns of dates as [start, end]) and event (a column)."
        )
    time_unit = unit_name(time_unit) if time_unit else None
    ids, missing = as_names(keywords.get("id")), keywords.get("missing")
    written = [*ids, *as_names(keywords.get("levels"))]  # where "unknown" need not be a gap
    written += [event] if keywords.get("censored") or keywords.get("competing") else []
    conditions = [str(row) for row in as_list(keywords.pop("rows", ()))]
    named = [*times, event, *ids, *as_names(keywords.get("clinical"))]
    used = [*named, *as_names(keywords.get("strata")), *as_names(keywords.get("batch"))]
    used += [name for name in as_names(markers) if not (marker_file and is_pattern(name))]
    asked = [*used, *(name for either in parse_conditions(conditions) for name, _, _ in either)]
    export = read_export(path, asked, text=written, expect=[*times, event], sheet=sheet)
    marker_file, table = _marker_table(path, marker_file, annotation, markers, ids)
    measured = offered_ids(table) if table is not None and export.ids(export.frame) else set()
    as_labels(keywords, export.frame, event)
    with naming(path):
        frame, kept = kept_rows(export.frame, conditions, event=event, missing=missing)
        frame, chosen = export.patients(frame, used, measured)
        flow, keys = [*export.opening(), *kept[1:], *chosen], export.ids(frame)
        keywords["id"] = keywords.get("id") or export.patient or export.sample
        frame = respell(frame, named)
        for name in (*times, event, *ids):
            if name not in frame.columns:
                raise absent_column(name, frame.columns)
        if len(times) == 1:
            require_both_times(frame, times[0], event)
        if len(times) == 2 and not by_status:
            time_unit = time_unit or "days"
            dates = without_codes(frame[times], codes_for(missing, times))
            frame = frame.drop(columns=times)
            name = f"{times[0]} to {times[1]}" if "time" in frame.columns else "time"
            frame[name], times = follow_up(dates[times[0]], dates[times[1]], time_unit), [name]
    notes, own = "", frame.columns
    if marker_file is not None and table is not None:
        with naming(path):
            keywords["id"] = keywords["id"] or _id_column(frame, table)
            require_distinct_ids(frame[keywords["id"]])
        matched = (key for key in keys if not measured.isdisjoint(map(id_key, key)))
        by = next(matched, frame[keywords["id"]])
        frame, markers, step, notes = _joined(frame, by, table, markers, path, marker_file)
        if flow[-1][1] < flow[0][1]:
            step = step.replace("no patient", "no row above")
        flow += [(step, len(frame))] if marker_file != path else []
    try:
        clock = cast(Mapping[str, str], time) if by_status else times[0]
        cohort = Cohort(frame, time=clock, event=event, markers=markers or (), **keywords)
    except ValueError as error:
        if (
            marker_file
            and isinstance(error, CellError)
            and error.column in frame.columns[len(own) :]
        ):
            where = f"Marker {error.column!r} of patient {frame.at[error.row, keywords['id']]!r}"
            raise ValueError(f"{Path(marker_file).name}: {where}: {error.fault}") from error
        raise ValueError(f"{Path(path).name}: {error}") from error
    return cohort.labelled(
        name=Path(path).name, time_unit=time_unit, description=notes, flow=(*flow, *cohort.flow[1:])
    )


def _marker_table(
    path: PathLike,
    marker_file: PathLike | None,
    annotation: PathLike | None,
    markers: Names | None,
    ids: list[str],
) -> tuple[PathLike | None, pd.DataFrame | None]:
    """The file that holds the markers and its table, unless the patients' table does."""
    source = marker_file or (path if is_series_matrix(Path(path).expanduser()) else None)
    if source is None:
        if annotation is not None:
            raise ValueError("annotation goes with a series matrix, or a marker_file of probes.")
        if markers is None:
            raise ValueError("Name the markers, as a list or a pattern, or give a marker_file.")
        return None, None
    table = read_markers(source, annotation, ids)
    if table.empty and (marker_file or markers is None):
        raise ValueError(
            f"{Path(source).name}: It holds no expression, as is usual for sequencing series. "
            "Give one of the series' supplementary files as marker_file."
        )
    return source, None if table.empty else table


def _joined(
    frame: pd.DataFrame,
    ids: pd.Series,
    table: pd.DataFrame,
    markers: Names | None,
    path: PathLike,
    marker_file: PathLike,
) -> tuple[pd.DataFrame, list[str], str, str]:
    """The patients beside their markers; the markers' names, a step of the flow, and notes."""
    wanted = None if markers is None else as_names(markers)
    with naming(marker_file):
        found = match_samples(table, ids)
        outside, inside, repeated = _pick(wanted, found.names, frame.columns)
        check_size(len(frame), len(outside))
        matched = found.sample >= 0
        cells = found.read(list(outside.values()), found.sample[matched])
    cells.index, cells.columns = frame.index[matched], pd.Index(outside)
    # A gene that was never measured is no marker, unless it was asked for by name.
    empty = cells.columns[cells.isna().all().to_numpy() & ~cells.columns.isin(wanted or ())]
    cells = cells.drop(columns=empty) if len(empty) else cells

    source = Path(marker_file).name
    notes = [f"Markers are from {source}."]
    if len(empty):
        notes.append(f"Left out, as they have no values: {listing(empty)}.")
    if repeated:
        notes.append(f"Left out, as {Path(path).name} has such columns too: {listing(repeated)}.")
    step = f"With markers in {source} ({found.counts})"
    joined = pd.concat([frame[matched], cells], axis=1, copy=False)
    return joined, [*inside, *cells.columns], step, " ".join(notes)


def _id_column(frame: pd.DataFrame, table: pd.DataFrame) -> str:
    """Return the column to join on, where the files leave no doubt. Row numbers never are."""
    shared = [name for name in frame.columns if fold(name) == fold(table.columns[0])]
    if shared or not is_numeric(frame.dtypes.iloc[0]):
        return str(shared[0] if shared else frame.columns[0])
    raise ValueError("Give id, the column by which patients are matched to the marker_file.")


def _pick(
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
