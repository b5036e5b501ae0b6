"""Split a text file into numbered rows of cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from statistics import median_low
from typing import IO

import numpy as np

from survmark.cohort.limits import check_bytes, check_size

#: Cells stay joined by ASCII's unit separator, so that a row is one string however wide it is.
JOIN = "\x1f"
#: The rows that are not empty, by their number in the file.
Rows = dict[int, str]
SAMPLE_ROWS = 60
_TALL, _ENDS = 20_000, 1000  # rows
_ODD_START = r"(?![^\s#])"  # of a remark, or of what may be an empty row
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


def bulk_rows(text: str, separator: str) -> Rows:
    """`text_rows` with the middle of a tall file as one entry; none if it has a row to look into.

    Whoever splits that entry must check that its rows are equally wide.
    """
    if (count := text.count("\n")) < _TALL or '"' in text:
        return {}
    *head, middle = text.replace(separator, JOIN).split("\n", _ENDS)
    middle, *tail = middle.rsplit("\n", _ENDS)
    first, last = filled_rows(head), filled_rows(tail)
    odd = re.match(_ODD_START, middle) or re.search(f"\n{_ODD_START}", middle)
    if odd or min(len(first), len(last)) < _ENDS // 2:
        return {}
    return first | {_ENDS + 1: middle} | {count + 1 - _ENDS + n: row for n, row in last.items()}


def filled_rows(lines: Iterable[str]) -> Rows:
    """Number the lines, and leave out those whose cells are all empty."""
    return {number: line for number, line in enumerate(lines, start=1) if line.strip()}


def row_numbers(rows: Rows) -> np.ndarray:
    """The number of every row, with those that `bulk_rows` keeps together."""
    numbers, more = np.fromiter(rows, int), rows.get(_ENDS + 1, "").count("\n")
    return np.sort(np.append(numbers, _ENDS + 2 + np.arange(more)), kind="stable")


def _has_row(cells: list[str], separator: str) -> bool:
    return max(cell.count(separator) for cell in cells) >= max(len(cells) - 1, 2)
