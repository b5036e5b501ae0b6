"""Read a table as people save it: delimited text, a workbook, Parquet, SPSS, Stata or SAS."""

from collections.abc import Collection
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from survmark.cohort.limits import check_size
from survmark.cohort.names import fold, listing
from survmark.io.files import PathLike, decoding, opened
from survmark.io.labelled import FORMATS, read_labelled
from survmark.io.layout import align, find_header, take_header
from survmark.io.numerals import tidy, typed_columns
from survmark.io.records import (
    JOIN,
    Rows,
    bulk_rows,
    read_text,
    row_numbers,
    text_rows,
    usual_separator,
)
from survmark.io.workbook import SIGNATURES, pick_sheet

UNNAMED_COLUMN = "unnamed column"


def read_table(
    path: PathLike,
    *,
    text: Collection[str] = (),
    expect: Collection[str] = (),
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet, SPSS, Stata or SAS file, gzipped or not.

    The separator, the decimal mark and the header are found from the file. Titles, ``#`` lines
    and empty rows are passed over, and the usual spellings of a missing value become gaps.

    Args:
        path: The file.
        text: Columns to keep as written even if they look like numbers, such as ids.
        expect: Names that the header should hold. They pick the header row and the sheet.
        sheet: Which sheet of a workbook to read, where several would do.

    Returns:
        The table, indexed by each row's number in the file, so that messages can point at it.

    Raises:
        ValueError: The file is unreadable, ambiguous or past a limit.
    """
    with opened(path) as file:
        signature, ending = file.read(4), Path(str(path).lower().removesuffix(".gz")).suffix
        file.seek(0)
        if signature in SIGNATURES:
            rows, header = pick_sheet(file.read(), sheet, expect)
            frame = as_frame(take_header(rows, header, None), rows, None, text)
        elif sheet is not None:
            raise ValueError("It is not a workbook, so leave sheet unset.")
        elif signature == b"PAR1":
            frame = _from_parquet(file)
        elif ending in FORMATS:
            frame = read_labelled(file, Path(path).expanduser(), ending)
        else:
            try:
                frame = _from_text(file, text, expect, bulk=True)
            except pa.ArrowInvalid:  # the rows differ in width, so look at each
                frame = _from_text(file, text, expect, bulk=False)
        if frame.empty:
            raise ValueError("It is empty, or has no rows of data below its header.")
        return frame


def _from_text(
    file: IO[bytes], text: Collection[str], expect: Collection[str], *, bulk: bool
) -> pd.DataFrame:
    separator = usual_separator(content := read_text(file))
    rows = (bulk and bulk_rows(content, separator)) or text_rows(content, separator)
    del content
    return as_frame(take_header(rows, find_header(rows, expect), separator), rows, separator, text)


def _from_parquet(file: IO[bytes]) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile

    with decoding("Parquet"):
        parquet = ParquetFile(file)
    check_size(parquet.metadata.num_rows, parquet.metadata.num_columns)
    with decoding("Parquet"):
        frame = parquet.read().to_pandas()
    pa.default_memory_pool().release_unused()
    labels = [name for name in frame.index.names if name is not None and name not in frame]
    if labels:
        frame = pd.concat([frame.index.to_frame()[labels], frame], axis=1, copy=False)
    frame.columns = frame.columns.astype(str)
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    return frame


def as_frame(
    names: list[str], rows: Rows, separator: str | None, text: Collection[str] = ()
) -> pd.DataFrame:
    """Return the rows below a header as typed columns, indexed by number. ``rows`` is used up."""
    align(rows, names)
    if not rows:
        return pd.DataFrame()
    numbers, text, columns = row_numbers(rows), set(map(fold, text)), {}
    check_size(len(numbers), len(names))
    for place, (name, column) in enumerate(zip(names, _split(rows, len(names)), strict=True), 1):
        if name in columns:
            raise ValueError(f"It has more than one column named {listing([name])}. Rename one.")
        if name or tidy(column).null_count < len(column):
            columns[name or f"{UNNAMED_COLUMN} {place}"] = column
    typed = typed_columns(columns, numbers, separator, {c for c in columns if fold(c) in text})
    del columns, column
    pa.default_memory_pool().release_unused()
    # Copying joins the columns into blocks, which pays only where they are many.
    return pd.DataFrame(typed, index=numbers, copy=len(typed) > 30)


def _split(rows: Rows, width: int) -> list[pa.ChunkedArray]:
    body, names = "\n".join([*rows.values(), ""]).encode(), list(map(str, range(width)))
    rows.clear()
    block = min(max(1 << 22, width << 16), 1 << 26)  # small ones reuse memory, but split columns
    return pyarrow.csv.read_csv(
        pa.py_buffer(body),
        pyarrow.csv.ReadOptions(column_names=names, block_size=block, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=JOIN, quote_char=False),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=["", "NA", "NaN", "nan"],
            strings_can_be_null=True,
        ),
    ).columns
