"""Find the header among a table's first rows, and check that the rows below it line up."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from survmark.cohort.cells import MISSING, as_number
from survmark.cohort.names import fold
from survmark.io.records import JOIN, RUN, Record

_UNIT = re.compile(r"[(\[][^\d].*[)\]]")
_SUMMARIES = {"total", "totals", "grand total", "sum"}
_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")


def find_header(sample: Sequence[Record], expect: Collection[str]) -> int:
    """Return the position of the header among a table's first rows."""
    named = _named_header(sample, expect)
    return _guess_header(sample) if named is None else named


def _named_header(sample: Sequence[Record], expect: Collection[str]) -> int | None:
    """Return the position of the row that holds the most expected names, if one holds any."""
    wanted, best, found = {fold(name) for name in expect}, (0, False, 0), None
    for position, (_, row) in enumerate(sample if wanted else ()):
        folded = row.casefold()
        if any(name.split(" ")[0] in folded for name in wanted):
            cells = {fold(cell) for cell in row.lstrip("#").split(JOIN)}
            rank = (len(wanted & cells), not row.startswith("#"), len(cells))
            if rank[0] and rank[:2] > best[:2]:
                best, found = rank, position
            if rank[:2] == (len(wanted), True):
                break
    return found


def _guess_header(sample: Sequence[Record]) -> int:
    """Return the position of the first row that spans the table, passing over titles."""
    rows = {i: row.split(JOIN) for i, (_, row) in enumerate(sample) if not row.startswith("#")}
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
    above = sample[header - 1][1] if header else ""
    if above.startswith("#") and above.count(JOIN) + 1 == width and _has_number(rows[header]):
        return header - 1
    return header


def column_names(header: str, below: Sequence[Record], separator: str | None) -> list[str]:
    """Return the header's names, with an empty one for a column that has none."""
    names = [" ".join(name.split()) for name in header.split(JOIN)]
    names[0] = names[0].lstrip("# ") if header.startswith("#") and names[0] != "#" else names[0]
    rows = [row for _, row in below if not row.startswith("#")]
    longer = rows and all(row.count(JOIN) == len(names) for row in rows)
    if separator == "\t" and longer and not all(row.endswith(JOIN) for row in rows):
        return ["", *names]  # R's write.table gives its row labels no name
    return names


def numbered(names: Sequence[str]) -> list[str]:
    """Return the names with those that repeat written ``NAME (1)``, ``NAME (2)``."""
    total, seen, distinct = Counter(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        distinct.append(f"{name} ({seen[name]})" if name and total[name] > 1 else name)
    return distinct


def aligned(records: Iterable[Record], names: Sequence[str]) -> Iterator[Record]:
    """Yield the data rows, each with one cell for every name."""
    width = len(names)
    needed = max((i + 1 for i, name in enumerate(names) if name), default=1)
    first, row, number = None, "", 0
    for number, row in records:
        if row[0] == "#" and not row.startswith(_SPREADSHEET_ERRORS):
            if row.count(JOIN) + 1 < needed or JOIN not in row.rstrip(JOIN):
                continue
            if first is not None and first[0] != "#":
                raise ValueError(
                    f"Row {number} starts with '#' but is a full row of data. "
                    "Delete the row, or the '#'."
                )
        elif first is not None and first[0] == "#" and not first.startswith(_SPREADSHEET_ERRORS):
            raise ValueError("The first row of data starts with '#'. Delete the row, or the '#'.")
        if first is None and _is_units(row):
            continue
        first = first or row
        cells = row.count(JOIN) + 1
        if cells != width and "\n" in row:  # a run of rows, all of one width
            if cells - 1 != RUN * (width - 1):
                yield from aligned(enumerate(row.split("\n"), number), names)
                continue
        elif cells != width:
            trimmed = row.rstrip(JOIN + " ")
            used = trimmed.count(JOIN) + 1
            if cells < needed or used > width:
                raise ValueError(
                    f"Row {number} (starting {row.split(JOIN)[0][:30]!r}) has {cells} cells, but "
                    f"the header has {width}. Mend or delete that row; a cell that holds the "
                    "separator needs quotes."
                )
            row = trimmed + JOIN * (width - used)
        yield number, row
    if first and _opening(row) in _SUMMARIES and _opening(first) not in _SUMMARIES:
        raise ValueError(f"Row {number} holds totals, not a patient. Delete it.")


def _is_units(row: str) -> bool:
    """Say whether a row holds only bracketed units and the dashes that stand for none."""
    cells = (fold(cell) for cell in row.split(JOIN))
    return all(
        cell in ("", "-") or (_UNIT.fullmatch(cell) and cell not in MISSING) for cell in cells
    )


def _opening(row: str) -> str:
    return fold(row.strip().partition(JOIN)[0]).rstrip(":")


def _has_number(cells: Sequence[str]) -> bool:
    return any(as_number(fold(cell).replace(",", ".")) is not None for cell in cells[:200])
