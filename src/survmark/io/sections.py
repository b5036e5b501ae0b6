"""Find the tables in an export that also holds settings, other sections and closing remarks."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import pandas as pd

from survmark.io.files import PathLike, opened
from survmark.io.layout import numbered
from survmark.io.records import JOIN, SEPARATORS, Rows, read_text, text_rows
from survmark.io.table import as_frame
from survmark.io.workbook import SIGNATURES, read_sheets

_MARK = re.compile(r"\[.*\]|[!^].*")  # [Results], or GEO's !platform_table_end


class Section(NamedTuple):
    """A table, typed as by ``read_table``, and the filled cells of the lines above it."""

    frame: pd.DataFrame
    above: list[list[str]]


def find_tables(
    path: PathLike, is_header: Callable[[list[str]], bool], *, text: Collection[str] = ()
) -> list[Section]:
    """Return each table whose header passes a test, from the first sheet that has any.

    A table ends at a line such as ``[Results]`` or ``!table_end``, or where an empty line is
    followed by a remark or another header. Short rows are padded, and repeated names numbered.
    """
    with opened(path) as file:
        splittings: Iterator[tuple[Rows, str | None]]
        if (signature := file.read(4)) in SIGNATURES:
            splittings = ((sheet.rows, None) for sheet in read_sheets(signature + file.read()))
        else:  # the settings may outnumber the rows, so the header decides on the separator
            content = read_text(file)
            splittings = ((text_rows(content, separator), separator) for separator in SEPARATORS)
        found = (list(_sections(rows, mark, is_header, text)) for rows, mark in splittings)
        return next(filter(None, found), [])


def _sections(
    rows: Rows, separator: str | None, is_header: Callable[[list[str]], bool], text: Collection[str]
) -> Iterator[Section]:
    records = list(rows.items())
    cells = [[" ".join(cell.split()) for cell in row.split(JOIN)] for _, row in records]
    filled = [list(filter(None, row)) for row in cells]
    headers = [place for place, row in enumerate(cells) if is_header(row)]

    def ends(place: int, width: int) -> bool:
        after_gap = records[place][0] > records[place - 1][0] + 1
        marked = len(filled[place]) == 1 and _MARK.fullmatch(filled[place][0])
        return bool(marked) or (after_gap and len(filled[place]) <= min(2, width // 2))

    start = 0
    for header, stop in zip(headers, [*headers[1:], len(records)], strict=False):
        names = numbered(cells[header])
        end = next((i for i in range(header + 1, stop) if ends(i, len(filled[header]))), stop)
        if body := {number: row + JOIN * len(names) for number, row in records[header + 1 : end]}:
            yield Section(as_frame(names, body, separator, text), filled[start:header])
        start = end
