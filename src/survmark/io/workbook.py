"""Read the sheets of an Excel or OpenDocument workbook, and pick the one that holds the table."""

import re
from collections.abc import Collection, Iterator
from io import BytesIO
from typing import Any, NamedTuple
from zipfile import ZipFile

from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from survmark.cohort.cells import label
from survmark.cohort.limits import check_bytes, check_size
from survmark.cohort.names import fold, listing
from survmark.io.files import decoding
from survmark.io.layout import find_header
from survmark.io.records import JOIN, Rows, filled_rows

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # a zip archive, or the older xls
_BARE_FORMULA = re.compile(rb"(?:f>|<f [^>]*/>)(?:<v ?/>|<v></v>)?</c>")


class Sheet(NamedTuple):
    """A sheet's rows, and what their text does not show."""

    name: str
    rows: Rows
    merged: dict[int, int]  # the last row of each merged cell that spans rows, by its first
    faults: list[tuple[int, str]]  # the row and message of each cell that is no patient's value


def pick_sheet(content: bytes, name: str | None, expect: Collection[str]) -> tuple[Rows, int]:
    """Return the rows and header of the sheet of that name, or of the only one that would do."""
    found = list(read_sheets(content, name))
    headers = [_header_names(sheet.rows, expect) for sheet in found]
    # With no names to look for, the rivals of the first table are those with its columns.
    wanted = {fold(name) for name in expect} or next(filter(None, headers), set())
    held = [len(wanted & header) for header in headers]
    enough = max(*held, 1) if expect else len(wanted) // 2 + 1
    rivals = [sheet for sheet, count in zip(found, held, strict=True) if count >= enough]
    if len(rivals) > 1 and (not expect or enough == len(wanted)):
        sizes = ", ".join(f"{s.name!r} ({len(s.rows):,} rows)" for s in rivals)
        raise ValueError(
            f"More than one sheet could be the table: {sizes}. Name one with sheet, as in "
            f"sheet={rivals[-1].name!r}, or save it as a file of its own."
        )
    sheet = rivals[0] if rivals else max(found, key=lambda sheet: len(sheet.rows))
    header = find_header(sheet.rows, expect)
    header = sheet.merged.get(header, header)  # under names for groups of columns
    for row, problem in sheet.faults:
        if row > header:
            raise ValueError(f"Sheet {sheet.name!r}, row {row}: {problem}")
    return sheet.rows, header


def _header_names(rows: Rows, expect: Collection[str]) -> set[str]:
    names = rows[find_header(rows, expect)].split(JOIN) if len(rows) > 1 else []
    return set(map(fold, names)) - {""} if len(names) > 1 else set()


def read_sheets(content: bytes, name: str | None = None) -> Iterator[Sheet]:
    """Yield each visible sheet, or the one of this name."""
    parts = []
    if content.startswith(b"PK"):
        with decoding("a workbook"):
            parts = (archive := ZipFile(BytesIO(content))).infolist()
        check_bytes(sum(part.file_size for part in parts))
    with decoding("a workbook"):
        book = CalamineWorkbook.from_filelike(BytesIO(content))
        grids = [p for p in parts if re.fullmatch(r"xl/worksheets/[^/]*\.xml", p.filename)]
        unsaved = any(_BARE_FORMULA.search(archive.read(part)) for part in grids)
    sheets = [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
    if name is None:
        names = [s.name for s in sheets if s.visible == SheetVisibleEnum.Visible]
    else:
        names = [s.name for s in sheets if fold(s.name) == fold(str(name))]
    if not names:
        raise ValueError(f"Give sheet, as one of {listing([s.name for s in sheets], 20)}.")
    can_merge = all(part.filename != "content.xml" for part in parts)  # calamine's ods cannot
    for title in names:
        with decoding("a workbook"):
            sheet = book.get_sheet_by_name(title, load_merged_cells=can_merge)
        check_size(sheet.height - 1, sheet.width)
        with decoding("a workbook"):
            grid = sheet.to_python(False, preserve_errors=True, empty_as_none=True)
            faults = list(_unsaved_formulas(content, title, grid)) if unsaved else []
        yield _as_sheet(title, grid, can_merge and sheet.merged_cell_ranges, faults)


def _as_sheet(
    name: str, grid: list[list[Any]], ranges: Any, faults: list[tuple[int, str]]
) -> Sheet:
    merged: dict[int, int] = {}
    for (top, left), (bottom, _) in ranges or ():
        value = _cell(grid, top, left)
        if isinstance(value, str):
            for row in grid[top : bottom + 1]:
                row[left] = value
            merged[top + 1] = max(bottom + 1, merged.get(top + 1, 0))
        elif value is not None:  # a shared time would count one patient twice
            problem = f"{_text(value)!r} lies in merged cells. Unmerge them, and give each a value."
            faults.append((top + 1, problem))
    return Sheet(name, filled_rows(JOIN.join(map(_text, row)) for row in grid), merged, faults)


def _unsaved_formulas(
    content: bytes, name: str, grid: list[list[Any]]
) -> Iterator[tuple[int, str]]:
    """Find the formulas that a program wrote and no spreadsheet has worked out."""
    from openpyxl import load_workbook  # calamine sees only values

    sheet = load_workbook(BytesIO(content), read_only=True)[name]
    sheet.reset_dimensions()  # the stated ones are often wrong
    for cell in (cell for row in sheet.iter_rows() for cell in row if cell.data_type == "f"):
        if _cell(grid, cell.row - 1, cell.column - 1) is None:
            remedy = "Open the workbook in Excel or LibreOffice, and save it."
            yield cell.row, f"the formula in {cell.coordinate} has no saved value. {remedy}"


def _cell(grid: list[list[Any]], row: int, column: int) -> Any:
    return grid[row][column] if row < len(grid) and column < len(grid[row]) else None


def _text(cell: Any) -> str:
    return "" if cell is None else cell.value if isinstance(cell, CellError) else label(cell)
