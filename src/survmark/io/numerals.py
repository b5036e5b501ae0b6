"""Turn a file's columns of text into numbers, whether it writes 1,234.5 or 1.234,5."""

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survmark.cohort.cells import MISSING, gap_spellings, key

_SPACES = " '’\u00a0\u202f"
_GROUPING = {".": "," + _SPACES, ",": "." + _SPACES}


def typed_columns(
    columns: Mapping[str, pa.ChunkedArray],
    rows: np.ndarray,
    separator: str | None,
    text: Collection[str],
) -> dict[str, np.ndarray]:
    """Return each column as integers, floats or text; those in ``text`` stay as written.

    ``separator`` is the file's, or None for a workbook.
    """
    cells = {name: column for name, column in columns.items() if name not in text}
    values, limited = {}, {}
    for name, column in cells.items():
        if (found := _cast(column)) is None:
            cells[name] = column = tidy(column)
            found = _cast(pc.replace_substring(column, "−", "-"))
        if found is not None:
            values[name] = found
    if separator == ";" or len(values) < len(cells):
        mark = "." if separator is None else _decimal_mark(cells, values)
        for name, column in cells.items():
            if name in values and mark != "." and (mark == ",") != (separator == ";"):
                _refuse_ambiguous(name, column, rows, mark)
            elif mark == "," or name not in values:
                used = mark or ("," if separator == ";" else None)
                if used and _fits(column, used):
                    plain = _with_points(column, used)
                    if (found := _cast(plain)) is not None:
                        values[name] = found
                    elif pc.any(pc.match_substring(column, ",")).as_py():
                        limited[name] = plain  # such as <0,1, which the cohort reads at its limit
    spelt = [n for n in cells.keys() - values.keys() if cells[n].null_count > columns[n].null_count]
    cells |= {name: _tidy_words(columns[name]) for name in spelt} | limited
    cells |= {name: tidy(columns[name], [""]) for name in text}
    return {name: _typed(cells[name], values.get(name)) for name in columns}


def tidy(column: pa.ChunkedArray, gaps: Collection[str] = MISSING) -> pa.ChunkedArray:
    """Return text without outer spaces, and with every spelling of a gap made null."""
    column = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.is_in(pc.utf8_lower(column), pa.array(list(gaps))), None, column)


def _tidy_words(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Tidy a column of text, in which a dash may be a result: the opposite of a plus."""
    distinct = pc.unique(column).drop_null()[:1000].to_pylist()
    return tidy(column, gap_spellings([key(cell) for cell in distinct]))


def _cast(column: pa.ChunkedArray) -> np.ndarray | None:
    try:
        if len(column) > 400:
            column[:8].cast(pa.float64())  # Arrow is slow to fail on a long column of words
        return column.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def _fits(column: pa.ChunkedArray, mark: str) -> bool:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{_GROUPING[mark]}]\d{{3}})+)"
    pattern = rf"^([<>≤≥]=? ?)?[-+−]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    return bool(pc.all(pc.match_substring_regex(column, pattern)).as_py())


def _with_points(column: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    if mark == "." or not pc.all(pc.string_is_ascii(column)).as_py() or _has_grouping(column):
        column = pc.replace_substring_regex(column, f"[{_GROUPING[mark]}]", "")
        column = pc.replace_substring(column, "−", "-")
    return pc.replace_substring(column, mark, ".")


def _has_grouping(column: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.match_substring_regex(column, "[. ']")).as_py())


def _decimal_mark(
    cells: Mapping[str, pa.ChunkedArray], values: Mapping[str, np.ndarray]
) -> str | None:
    """Return the mark that some column cannot be read without, or None if none settles it."""
    odd = [column for name, column in cells.items() if name not in values]
    comma = any(_fits(column, ",") and not _fits(column, ".") for column in odd)
    dotted = (c for c in cells.values() if pc.any(pc.match_substring(c, ".")).as_py())
    if any(_fits(column, ".") and not _fits(column, ",") for column in dotted):
        return "."
    return "," if comma else None


def _refuse_ambiguous(
    name: str, column: pa.ChunkedArray, rows: np.ndarray, mark: str | None
) -> None:
    """Refuse 1.234 where only one sign, semicolons or decimal commas, points to thousands."""
    dotted = pc.match_substring(column, ".")
    if pc.any(dotted).as_py() and (mark or not pc.all(dotted).as_py()):
        first = pc.index(dotted, True).as_py()
        raise ValueError(
            f"Column {name!r}, row {rows[first]}: the point in {column[first].as_py()!r} may mark "
            "decimals or thousands. Save the file without thousands separators, or as xlsx."
        )


def _typed(column: pa.ChunkedArray, values: np.ndarray | None) -> np.ndarray:
    if values is not None:
        if any((own > np.floor(own)).any() for own in (values[:100], values)):
            return values
        # Codes such as 007, or of more digits than a float holds, are not quantities.
        if not pc.any(pc.match_substring_regex(pc.unique(column), r"^(0\d+|\d{16,})$")).as_py():
            return values.astype(np.int64) if (np.abs(values) < 2**53).all() else values
    return column.to_numpy()
