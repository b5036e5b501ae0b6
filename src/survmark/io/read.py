"""Read a cohort from a user's files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survmark.cohort.cells import is_numeric
from survmark.cohort.cohort import Cohort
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
from survmark.cohort.units import unit_name
from survmark.io.dates import follow_up
from survmark.io.marker_file import match_samples
from survmark.io.table import PathLike, naming, read_table


def read_cohort(
    path: PathLike,
    *,
    time: str | Sequence[str],
    event: str,
    markers: Names | None = None,
    clinical: Names | None = (),
    strata: str | None = None,
    id: str | None = None,
    event_value: Any = None,
    marker_file: PathLike | None = None,
    time_unit: str | None = None,
) -> Cohort:
    """Read a cohort from a CSV, TSV, xlsx or Parquet file with one row a patient.

    Args:
        path: The patients' file.
        time: The column of follow-up times, or two columns of dates as ``[start, end]``.
        markers: Names or ``*`` patterns. With a ``marker_file``, the default is all of its markers.
        marker_file: A second file with the markers in its rows or columns, joined by ``id``.
            Patients who are not in it are left out, and counted in ``flow``.
        time_unit: The unit of the times. Between dates it is days, unless you ask for weeks,
            months or years.

    The other arguments are those of :class:`~survmark.cohort.cohort.Cohort`.

    Raises:
        ValueError: Naming the file, column and row at fault, and the remedy.
    """
    times = as_names(time)
    if len(times) not in (1, 2) or not isinstance(event, str):
        raise ValueError(
            "Give time (a column, or two columns of dates as [start, end]) and event (a column)."
        )
    if markers is None and marker_file is None:
        raise ValueError("Name the markers, as a list or a pattern, or give a marker_file.")
    wanted, clinical = None if markers is None else as_names(markers), as_names(clinical)
    time_unit = unit_name(time_unit) if time_unit else None
    frame = read_table(path, text=as_names(id), expect=[*times, event])
    with naming(path):
        roles = [*times, event, *as_names(strata), *as_names(id)]
        frame = respell(frame, [*roles, *clinical])
        for name in roles:
            if name not in frame.columns:
                raise absent_column(name, frame.columns)
        if len(times) == 2:
            time_unit = time_unit or "days"
            length = follow_up(frame[times[0]], frame[times[1]], time_unit)
            frame = frame.drop(columns=times)
            times = [f"{times[0]} to {times[1]}" if "time" in frame.columns else "time"]
            frame[times[0]] = length
    columns = dict(time=times[0], event=event, strata=strata, id=id, event_value=event_value)
    if marker_file is not None:
        cohort = _joined(frame, path, marker_file, wanted, clinical, columns)
    else:
        with naming(path):
            cohort = Cohort(frame, markers=wanted or (), clinical=clinical, **columns)
    return cohort.labelled(name=Path(path).name, time_unit=time_unit)


def _joined(
    frame: pd.DataFrame,
    path: PathLike,
    marker_file: PathLike,
    wanted: list[str] | None,
    clinical: list[str],
    columns: dict[str, Any],
) -> Cohort:
    table = read_table(marker_file, text=as_names(columns["id"]))
    with naming(path):
        columns["id"] = columns["id"] or _id_column(frame, table)
        require_distinct_ids(frame[columns["id"]])
    with naming(marker_file):
        found = match_samples(table, frame[columns["id"]])
        outside, inside, repeated = _pick(wanted, found.names, frame.columns)
        check_size(len(frame), len(outside))
    matched = found.sample >= 0
    with naming(path):
        cohort = Cohort(frame[matched], markers=inside, clinical=clinical, **columns)
    with naming(marker_file):
        samples = found.sample[frame.index.get_indexer(cohort.row_labels)]
        values, levels = found.read(list(outside.values()), samples)
        # A gene that was never measured is no marker, unless it was asked for by name.
        empty = np.isnan(values).all(axis=1) & ~pd.Index(outside).isin(wanted or ())
        names = np.array(list(outside), dtype=object)
        levels = {name: levels[own] for name, own in outside.items() if own in levels}
        cohort = cohort.with_markers(
            names[~empty], values[~empty] if empty.any() else values, levels
        )

    source = Path(marker_file).name
    notes = [f"Markers are from {source}."]
    if empty.any():
        notes.append(f"Left out, as they have no values: {listing(names[empty])}.")
    if repeated:
        notes.append(f"Left out, as {Path(path).name} has such columns too: {listing(repeated)}.")
    step = f"With markers in {source} (ids there that match no patient: {found.unmatched:,})"
    flow = (cohort.flow[0][0], len(frame)), (step, int(matched.sum())), *cohort.flow[1:]
    return cohort.labelled(description=" ".join(notes), flow=flow)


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
