"""Read a cohort from a user's files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from survmark.cohort.cells import CellError, as_list
from survmark.cohort.cohort import Cohort
from survmark.cohort.events import time_columns
from survmark.cohort.names import Names, as_names, is_pattern, with_columns
from survmark.cohort.reading import codes_for, without_codes
from survmark.cohort.rows import kept_rows, parse_conditions
from survmark.cohort.units import unit_name
from survmark.io.dates import follow_up
from survmark.io.files import PathLike, naming
from survmark.io.gdc import require_both_times
from survmark.io.labelled import as_labels
from survmark.io.patient_file import PatientFile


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
    file = PatientFile(
        path,
        asked,
        text=written,
        expect=[*times, event],
        sheet=sheet,
        id=keywords.pop("id", None),
        marker_file=marker_file,
        annotation=annotation,
    )
    if markers is None and file.marker_file is None:
        raise ValueError("Name the markers, as a list or a pattern, or give a marker_file.")
    as_labels(keywords, file.frame, event)
    with naming(path):
        file.frame, kept = kept_rows(file.frame, conditions, event=event, missing=missing)
        file.flow += kept[1:]
        file.one_row_each(used)
        file.frame = own = with_columns(file.frame, [*times, event, *ids], named)
        if len(times) == 1:
            require_both_times(own, times[0], event)
        if not isinstance(time, Mapping):
            time = times[0]
        if len(times) == 2 and not by_status:
            time_unit = time_unit or "days"
            dates = without_codes(own[times], codes_for(missing, times))
            file.frame = own = own.drop(columns=times)
            time = " to ".join(times) if "time" in own.columns else "time"
            own[time] = follow_up(dates[times[0]], dates[times[1]], time_unit)
    markers, notes = file.join(None if markers is None else as_names(markers))
    try:
        cohort = Cohort(file.frame, time=time, event=event, markers=markers, id=file.id, **keywords)
    except ValueError as error:
        joined = file.frame.columns[own.shape[1] :]
        if file.marker_file and isinstance(error, CellError) and error.column in joined:
            where = f"Marker {error.column!r} of patient {own.at[error.row, file.id]!r}"
            raise ValueError(f"{file.marker_file.name}: {where}: {error.fault}") from error
        raise ValueError(f"{Path(path).name}: {error}") from error
    flow = (*file.flow, *cohort.flow[1:])
    return cohort.labelled(name=Path(path).name, time_unit=time_unit, description=notes, flow=flow)
