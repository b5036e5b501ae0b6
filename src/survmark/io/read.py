"""Read a cohort from a user's files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import pandas as pd

from survmark.cohort.cells import CellError, is_numeric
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
from survmark.cohort.rows import kept_rows
from survmark.cohort.units import unit_name
from survmark.io.dates import follow_up
from survmark.io.marker_file import match_samples
from survmark.io.table import PathLike, naming, read_table


def read_cohort(
    path: PathLike,
    *,
    time: str | Sequence[str] | Mapping[str, str],
    event: str,
    markers: Names | None = None,
    marker_file: PathLike | None = None,
    time_unit: str | None = None,
    **keywords: Any,
) -> Cohort:
    """Read a cohort from a CSV, TSV, xlsx or Parquet file with one row a patient.

    Args:
        path: The patients' file.
        time: As for ``Cohort``, or two columns of dates as ``[start, end]``.
        markers: Names or ``*`` patterns. With a ``marker_file``, the default is all of its markers.
        marker_file: A second file with the markers in its rows or columns, joined by ``id``.
            Patients who are not in it are left out, and counted in ``flow``.
        time_unit: The unit of the times. Between dates it is days, unless you ask for weeks,
            months or years.
        keywords: The other keywords of :class:`~survmark.cohort.cohort.Cohort`.

    Raises:
        ValueError: Naming the file, column and row at fault, and the remedy.
    """
    by_status = isinstance(time, Mapping)
    times = time_columns(time) if by_status else as_names(time)
    if not (by_status or len(times) in (1, 2)) or not isinstance(event, str):
        raise ValueError(
            "Give time (a column, or two columns of dates as [start, end]) and event (a column)."
        )
    if markers is None and marker_file is None:
        raise ValueError("Name the markers, as a list or a pattern, or give a marker_file.")
    time_unit = unit_name(time_unit) if time_unit else None
    ids, missing = as_names(keywords.get("id")), keywords.get("missing")
    written = [*ids, *as_names(keywords.get("levels"))]  # where "unknown" need not be a gap
    written += [event] if keywords.get("censored") or keywords.get("competing") else []
    frame = read_table(path, text=written, expect=[*times, event])
    with naming(path):
        frame = respell(frame, [*times, event, *ids, *as_names(keywords.get("clinical"))])
        for name in (*times, event, *ids):
            if name not in frame.columns:
                raise absent_column(name, frame.columns)
        frame, flow = kept_rows(frame, keywords.pop("rows", ()), event=event, missing=missing)
        if len(times) == 2 and not by_status:
            time_unit = time_unit or "days"
            dates = without_codes(frame[times], codes_for(missing, times))
            frame = frame.drop(columns=times)
            name = f"{times[0]} to {times[1]}" if "time" in frame.columns else "time"
            frame[name], times = follow_up(dates[times[0]], dates[times[1]], time_unit), [name]
    notes, own = "", frame.columns
    if marker_file is not None:
        frame, markers, step, notes = _joined(frame, path, marker_file, markers, keywords)
        flow.append((step, len(frame)))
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


def _joined(
    frame: pd.DataFrame,
    path: PathLike,
    marker_file: PathLike,
    markers: Names | None,
    keywords: dict[str, Any],
) -> tuple[pd.DataFrame, list[str], str, str]:
    """The patients beside their markers; the markers' names, a step of the flow, and notes."""
    wanted = None if markers is None else as_names(markers)
    table = read_table(marker_file, text=as_names(keywords.get("id")))
    with naming(path):
        keywords["id"] = id = keywords.get("id") or _id_column(frame, table)
        require_distinct_ids(frame[id])
    with naming(marker_file):
        found = match_samples(table, frame[id])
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
    step = f"With markers in {source} (ids there that match no patient: {found.unmatched:,})"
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
