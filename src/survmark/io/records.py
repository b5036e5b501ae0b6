"""Split a text file into numbered rows of cells."""

import csv
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, repeat
from pathlib import Path
from statistics import median_low
from typing import IO

from survmark.cohort.limits import check_bytes, check_size
from survmark.io.files import open_bytes

#: Cells stay joined by ASCII's unit separator, so that a row is one string however wide it is.
JOIN = "\x1f"
SAMPLE_ROWS = 60
RUN = 500
Record = tuple[int, str]
SEPARATORS = "\t;|,"  # the first wins a tie, as a comma may also be a decimal mark
_BYTES_AT_ONCE = 1 << 23


def text_lines(path: Path) -> list[str]:
    """Return a text file's lines, whatever its encoding and line ends."""
    from bs4 import UnicodeDammit

    with open_bytes(path) as file:
        _refuse_oversized(file)
        file.seek(0)
        text = UnicodeDammit(file.read(), user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text or JOIN in text:
        raise ValueError("This is not plain text. Save it as CSV (UTF-8), xlsx or Parquet.")
    return (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).split("\n")


def _refuse_oversized(file: IO[bytes]) -> None:
    """Count lines in small pieces, so that a file past a limit is never held in memory."""
    chunk = file.read(_BYTES_AT_ONCE)
    first = chunk.split(b"\n" if b"\n" in chunk else b"\r", SAMPLE_ROWS)[:SAMPLE_ROWS]
    columns = 1 + median_low(max(map(line.count, SEPARATORS.encode())) for line in first)
    lines, size = -1, 0
    while chunk:
        lines, size = lines + chunk.count(b"\n"), size + len(chunk)
        check_size(max(lines, 0), columns)
        check_bytes(size)
        chunk = file.read(_BYTES_AT_ONCE)


def usual_separator(lines: list[str]) -> str:
    """Return the separator that splits the most rows into the same number of cells."""
    rows = (line for line in lines if line.strip() and not line.startswith("#"))
    sample = ["".join(line.split('"')[::2]) for line in islice(rows, SAMPLE_ROWS)]

    def agreement(separator: str) -> int:
        widths = Counter(line.count(separator) for line in sample if separator in line)
        return max(widths.values(), default=0)

    best = max(SEPARATORS, key=agreement)
    return best if agreement(best) else ","


def text_records(lines: list[str], separator: str, *, runs: bool = False) -> Iterator[Record]:
    """Yield the rows that are not empty, using up ``lines``.

    With ``runs``, ``RUN`` plain rows from the middle of a long file may come as one record.
    """
    lines.reverse()
    number, ended = 0, False

    def remaining() -> Iterator[str]:
        nonlocal number, ended
        while lines:  # each line is freed as it is read
            number += 1
            yield lines.pop()
        ended = True

    source = remaining()
    for line in source:
        start = number
        if runs and not number % RUN and (record := _plain_rows(line, lines, separator)):
            del lines[1 - RUN :]
            number += RUN - 1
        elif '"' not in line or line.startswith("#"):
            record = line.replace(separator, JOIN)
        else:
            pieces = (piece + " " * (piece.count('"') % 2) for piece in chain([line], source))
            try:
                cells = next(csv.reader(pieces, delimiter=separator, skipinitialspace=True))
            except csv.Error:
                cells = []
            record = JOIN.join(cells)
            # A stray quote would swallow the rows after it into one cell.
            if not cells or ended or (number > start and _holds_a_row(cells, separator)):
                raise ValueError(f"Row {start} opens a quote that it does not close. Remove it.")
        if record.strip():
            yield start, record


def _plain_rows(line: str, later: list[str], separator: str) -> str:
    """Join the next rows if they are equally wide, with no quote, comment or empty one."""
    if len(later) < 2 * RUN or len(line) > 2000:
        return ""
    rows = [line, *later[:-RUN:-1]]
    text = "\n".join(rows)
    plain = '"' not in text and "#" not in text and line.count(separator) > 0
    plain = plain and len(set(map(str.count, rows, repeat(separator)))) == 1
    text = text.replace(separator, JOIN) if plain else ""
    return text if all(map(str.strip, text.split("\n"))) else ""


def _holds_a_row(cells: list[str], separator: str) -> bool:
    return max(cell.count(separator) for cell in cells) >= max(len(cells) - 1, 2)
