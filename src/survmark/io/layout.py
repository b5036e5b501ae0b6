"""Find the header among a table's first rows, and check that the rows below it line up."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice, takewhile

from survmark.cohort.cells import MISSING, as_number
from survmark.cohort.names import fold
from survmark.io.records import JOIN, SAMPLE_ROWS, Rows

_UNIT = re.compile(r"[(\[][^\d].*[)\]]")
_SUMMARIES = {"total", "totals", "grand total", "sum"}
_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")


def find_header(rows: Rows, expect: Collection[str]) -> int:
    """Return the number of the early row with the most expected names, or else the likeliest."""
    if not rows:
        return 0
    sample, wanted, ranks = list(islice(rows.values(), SAMPLE_ROWS)), set(map(fold, expect)), []
    for row in sample:
        cells = row.lstrip("#").split(JOIN) if _mentions(row, wanted) else ()
        ranks.append((len(wanted.intersection(map(fold, cells))), row[0] != "#"))
        if wanted and ranks[-1] == (len(wanted), True):
            break
    place = ranks.index(max(ranks)) if max(ranks)[0] else _guess_header(sample)
    return next(islice(rows, place, None))


def _mentions(row: str, names: Collection[str]) -> bool:
    """A quick test, as folding every cell of a wide table's rows is slow."""
    return any(name.split(" ")[0] in row.casefold() for name in names)


def _guess_header(sample: Sequence[str]) -> int:
    """Return the position of the first row that spans the table, passing over titles."""
    rows = {i: row.split(JOIN) for i, row in enumerate(sample) if row[0] != "#"}
    if not rows:
        return 0
    filled = {i: sum(map(bool, map(str.strip, cells))) for i, cells in rows.items()}
    width = Counter(len(cells) for cells in reversed(rows.values())).most_common(1)[0][0]
    used = max(filled[i] for i, cells in rows.items() if len(cells) == width)
    # A blank first name is that of a column of row labels.
    spans = (i for i in rows if 2 * (filled[i] + (not rows[i][0].strip())) > used)
    header = next(i for i in spans if len(rows[i]) >= width - 1)
    below = rows.get(header + 1)
    if below and filled[header + 1] > filled[header] + 1 and not _has_number(below):
        return header + 1  # the first named groups of columns
    above = sample[header - 1] if header else ""
    if above.startswith("#") and above.count(JOIN) + 1 == width and _has_number(rows[header]):
        return header - 1
    return header


def take_header(rows: Rows, header: int, separator: str | None) -> list[str]:
    """Remove the rows down to the header, and return its names: empty for a column with none."""
    line = rows.get(header, " ")
    for number in range(header + 1):
        rows.pop(number, None)
    names = [" ".join(name.split()) for name in line.split(JOIN)]
    names[0] = names[0].lstrip("# ") if line[0] == "#" and names[0] != "#" else names[0]
    below = [row for row in islice(rows.values(), SAMPLE_ROWS) if row[0] != "#"]
    longer = separator == "\t" and all(row.count(JOIN) == len(names) for row in below)
    # R's write.table gives its row labels no name.
    return ["", *names] if longer and not all(row.endswith(JOIN) for row in below) else names


def numbered(names: Sequence[str]) -> list[str]:
    """Return the names with those that repeat written ``NAME (1)``, ``NAME (2)``."""
    total, seen, distinct = Counter(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        distinct.append(f"{name} ({seen[name]})" if name and total[name] > 1 else name)
    return distinct


def align(rows: Rows, names: Sequence[str]) -> None:
    """Remove remarks and units, and give each other row one cell for every name."""
    width, marked, first = len(names), [], next(iter(rows), 0)
    needed = max((i + 1 for i, name in enumerate(names) if name), default=1)
    for number in [n for n, row in rows.items() if row[0] == "#" or row.count(JOIN) + 1 != width]:
        if "\n" in (row := rows[number]):  # see bulk_rows
            continue
        cells, trimmed = row.count(JOIN) + 1, row.rstrip(JOIN + " ")
        used = trimmed.count(JOIN) + 1
        if row[0] == "#" and not row.startswith(_SPREADSHEET_ERRORS):
            if cells < needed or used == 1:
                del rows[number]
                continue
            marked.append(number)
        if (cells < needed or used > width) and not (number == first and _is_units(row)):
            raise ValueError(
                f"Row {number} (starting {row.split(JOIN)[0][:30]!r}) has {cells} cells, but the "
                f"header has {width}. Mend or delete that row; a cell that holds the separator "
                "needs quotes."
            )
        rows[number] = trimmed + JOIN * (width - used)
    for number in list(takewhile(lambda number: _is_units(rows[number]), rows)):
        del rows[number]
    if marked and any(row[0] != "#" for row in rows.values()):  # else ids are written #1, #2
        problem = "starts with '#' but is a full row of data. Delete the row, or the '#'."
        raise ValueError(f"Row {marked[0]} {problem}")
    if rows and _is_total(next(reversed(rows.values()))) and not _is_total(rows[min(rows)]):
        raise ValueError(f"Row {max(rows)} holds totals, not a patient. Delete it.")


def _is_units(row: str) -> bool:
    """Say whether a row holds only bracketed units and the dashes that stand for none."""
    cells = (fold(cell) for cell in row.split(JOIN))
    return all(
        cell in ("", "-") or (_UNIT.fullmatch(cell) and cell not in MISSING) for cell in cells
    )


def _is_total(row: str) -> bool:
    return fold(row.strip().partition(JOIN)[0]).rstrip(":") in _SUMMARIES


def _has_number(cells: Sequence[str]) -> bool:
    return any(as_number(fold(cell).replace(",", ".")) is not None for cell in cells[:200])
