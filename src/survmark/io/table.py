"""Read a table as people save it: delimited text, a workbook, Parquet, SPSS, Stata or SAS."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from survmark.cohort.limits import check_size
from survmark.cohort.names import fold, listing
from survmark.io.files import PathLike, decoding, open_bytes, reading
from survmark.io.labelled import FORMATS, read_labelled
from survmark.io.layout import aligned, column_names, find_header
from survmark.io.numerals import tidy, typed_columns
from survmark.io.records import (
    JOIN,
    RUN,
    SAMPLE_ROWS,
    Record,
    text_lines,
    text_records,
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
    path = Path(path).expanduser()
    with reading(path):
        frame = _read_any_format(path, text, expect, sheet)
        if frame.empty:
            raise ValueError("It is empty, or has no rows of data below its header.")
        return frame


def _read_any_format(
    path: Path, text: Collection[str], expect: Collection[str], sheet: str | None
) -> pd.DataFrame:
    with open_bytes(path) as file:
        signature = file.read(4)
        file.seek(0)
        if not signature:
            return pd.DataFrame()
        if signature in SIGNATURES:
            records = pick_sheet(file.read(), sheet, expect).table(expect)
            return _from_records(iter(records), None, text, expect)
        if sheet is not None:
            raise ValueError("It is not a workbook, so leave sheet unset.")
        if signature == b"PAR1":
            return _from_parquet(file)
        if (ending := Path(path.name.lower().removesuffix(".gz")).suffix) in FORMATS:
            return read_labelled(file, path, ending)
    lines = text_lines(path)
    separator = usual_separator(lines)
    return _from_records(text_records(lines, separator, runs=True), separator, text, expect)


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


def _from_records(
    records: Iterator[Record], separator: str | None, text: Collection[str], expect: Collection[str]
) -> pd.DataFrame:
    sample = list(islice(records, SAMPLE_ROWS))
    if not sample:
        return pd.DataFrame()
    header = find_header(sample, expect) if separator else 0
    names = column_names(sample[header][1], sample[header + 1 :], separator)
    return as_frame(names, aligned(chain(sample[header + 1 :], records), names), separator, text)


def as_frame(
    names: list[str], records: Iterable[Record], separator: str | None, text: Collection[str]
) -> pd.DataFrame:
    """Return rows with one cell for every name as typed columns, indexed by row number."""
    numbers: list[int] = []
    body, text = bytearray(), {fold(name) for name in text}
    for number, row in records:
        if "\n" in row:
            numbers += range(number, number + RUN)
        else:
            numbers.append(number)
        body += f"{row}\n".encode()
    if not numbers:
        return pd.DataFrame()
    check_size(len(numbers), len(names))
    rows, columns = np.array(numbers), _named(names, _text_columns(body, len(names)))
    del body
    typed = typed_columns(columns, rows, separator, [c for c in columns if fold(c) in text])
    del columns
    pa.default_memory_pool().release_unused()
    # Copying joins the columns into blocks, which pays only where they are many.
    return pd.DataFrame(typed, index=rows, copy=len(typed) > 30)


def _named(names: list[str], cells: list[pa.ChunkedArray]) -> dict[str, pa.ChunkedArray]:
    """Pair names with columns, leaving out any that has neither a name nor a value."""
    columns = {}
    for place, (name, column) in enumerate(zip(names, cells, strict=True), start=1):
        if name in columns:
            raise ValueError(f"It has more than one column named {listing([name])}. Rename one.")
        if name or tidy(column).null_count < len(column):
            columns[name or f"{UNNAMED_COLUMN} {place}"] = column
    return columns


def _text_columns(body: bytearray, width: int) -> list[pa.ChunkedArray]:
    names = [str(place) for place in range(width)]
    block = min(max(1 << 22, width << 16), 1 << 26)  # small ones reuse memory, but split columns
    table = pyarrow.csv.read_csv(
        pa.py_buffer(body),
        pyarrow.csv.ReadOptions(column_names=names, block_size=block, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=JOIN, quote_char=False),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=["", "NA", "NaN", "nan"],
            strings_can_be_null=True,
        ),
    )
    return table.columns
