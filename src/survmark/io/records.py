"""Split a text file into numbered rows of cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from statistics import median_low
from typing import IO

from survmark.cohort.limits import check_bytes, check_size

#: Cells stay joined by ASCII's unit separator, so that a row is one string however wide it is.
JOIN = "\x1f"
#: The rows that are not empty, by their number in the file.
Rows = dict[int, str]
SAMPLE_ROWS = 60
SEPARATORS = "\t;|,"  # the first wins a tie, as a comma may also be a decimal mark


def read_text(file: IO[bytes]) -> str:
    """Return a file's text, whatever its encoding and line ends."""
    from bs4 import UnicodeDammit

    file.seek(0)
    _refuse_oversized(file)
    file.seek(0)
    text = UnicodeDammit(file.read(), user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text or JOIN in text:
        raise ValueError("This is not plain text. Save it as CSV (UTF-8), xlsx or Parquet.")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _refuse_oversized(file: IO[bytes]) -> None:
    """Count lines in small pieces, so that a file past a limit is never held in memory."""
    lines, size, columns = -1, 0, 0
    while chunk := file.read(1 << 23):
        if not columns:
            first = chunk.split(b"\n" if b"\n" in chunk else b"\r", SAMPLE_ROWS)[:SAMPLE_ROWS]
            columns = 1 + median_low(max(map(line.count, SEPARATORS.encode())) for line in first)
        lines, size = lines + chunk.count(b"\n"), size + len(chunk)
        check_size(lines, columns)
        check_bytes(size)


def usual_separator(text: str) -> str:
    """Return the separator that splits the most rows into the same number of cells."""
    lines = (line[0] for line in re.finditer(r"(?m)^(?!#)(?=.*?\S).+", text))
    sample = ["".join(line.split('"')[::2]) for line in islice(lines, SAMPLE_ROWS)]

    def agreement(separator: str) -> int:
        widths = Counter(line.count(separator) for line in sample if separator in line)
        return max(widths.values(), default=0)

    best = max(SEPARATORS, key=agreement)
    return best if agreement(best) else ","


def text_rows(text: str, separator: str) -> Rows:
    """Return the rows of delimited text. One with a cell of several lines has its first number."""
    lines = [*text.replace(separator, JOIN).split("\n"), ""]
    for start, line in enumerate(lines if '"' in text else ()):
        if '"' in line and line[0] != "#":
            rest = (f"{lines[place]}\n" for place in range(start, len(lines)))
            reader = csv.reader(rest, delimiter=JOIN, skipinitialspace=True)
            try:
                cells = [cell.replace(JOIN, separator) for cell in next(reader)]
            except csv.Error:
                cells = []
            end = start + reader.line_num
            # A stray quote would swallow the rows after it into one cell.
            if not cells or end == len(lines) or (end > start + 1 and _has_row(cells, separator)):
                raise ValueError(
                    f"Row {start + 1} opens a quote that it does not close. Remove it."
                )
            lines[start:end] = [JOIN.join(cells).replace("\n", " "), *[""] * (end - start - 1)]
    return filled_rows(lines)


def filled_rows(lines: Iterable[str]) -> Rows:
    """Number the lines, and leave out those whose cells are all empty."""
    return {number: line for number, line in enumerate(lines, start=1) if line.strip()}


def _has_row(cells: list[str], separator: str) -> bool:
    return max(cell.count(separator) for cell in cells) >= max(len(cells) - 1, 2)
