"""Turn a column's cells into numbers or categories, refusing what would be a guess."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from survmark.cohort.names import fold, listing

# "None" and "n.d." are absent on purpose: one is often a category, the other a low reading.
MISSING = frozenset(
    {"", ".", "-", "--", "–", "—", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null"}
    | {"missing", "unknown", "not available", "[not available]", "[not applicable]"}
    | {"[not evaluated]", "[unknown]", "[discrepancy]", "[pending]"}
    | {"'--", "not reported", "[not reported]", "not applicable", "not evaluated", "not assessed"}
    | {"not recorded", "not known", "not done", "#null!"}
)
YES, NO = {"1", "true", "t", "yes", "y"}, {"0", "false", "f", "no", "n"}
_DASHES = frozenset("-–—−")
_PLUS = re.compile(r"\d? ?\++|\+/-")
_LIMIT = re.compile(r"([<>]=?|[≤≥]) ?")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.ASCII)
_WHOLE = re.compile(r"(-?\d+)\.0+")
_CLASS_SCORE = re.compile(r"\d{1,2}(\.0)?|\d ?([a-d]\d?|\++)|\d[a-z]+[-+]")
_RANGE = re.compile(r"\d+ ?[-–] ?\d+")
_OPEN_RANGE = re.compile(r"[<>≤≥]=? ?\d+|\d+\+")
_MEASUREMENT = re.compile(r"[$€£]? ?[-+]?\d+([.,' ]\d+)* ?(?P<unit>%|[a-zμ/]*)")


def label(cell: Any) -> str:
    """Return a cell as text, so that 2, 2.0 and "2" are one category."""
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return " ".join(str(cell).split())


def as_list(values: Any) -> list[Any]:
    """Return one value, several or None as a list."""
    return list(values) if pd.api.types.is_list_like(values) else [] if values is None else [values]


def as_number(text: str) -> float | None:
    """Return the number that folded text spells, or None."""
    text = text.replace("−", "-")
    return float(text) if _NUMBER.fullmatch(text) else {"true": 1.0, "false": 0.0}.get(text)


def key(cell: Any) -> str:
    """Return what two spellings of one category have in common."""
    text = fold(cell if isinstance(cell, str) else label(cell))
    if text in _DASHES:
        return "-"
    return whole[1] if "." in text and (whole := _WHOLE.fullmatch(text)) else text


def is_numeric(dtype: Any) -> bool:
    """Say whether a column of this type already holds real numbers."""
    return dtype.kind in "fiub"


class CellError(ValueError):
    """A fault in a column's cells. A reader that has joined files can tell from which it came."""

    column: Any
    row: Any
    fault: str


def bad_cell(column: pd.Series, wrong: np.ndarray, problem: str) -> CellError:
    """Return an error that names the column, the first wrong cell and its row."""
    rows = np.flatnonzero(wrong)
    more = f" (also rows {listing(column.index[rows[1:]], 3)})" if len(rows) > 1 else ""
    row, fault = column.index[rows[0]], f"{label(column.iloc[rows[0]])[:60]!r} {problem}"
    error = CellError(f"Column {column.name!r}, row {row}{more}: {fault}")
    error.column, error.row, error.fault = column.name, row, fault
    return error


def holds(column: pd.Series, values: Sequence[str]) -> np.ndarray:
    """Return which cells hold one of these values, however a number or word is spelt."""
    keys = {key(value) for value in values}
    amounts = {amount for k in keys if (amount := as_number(k)) is not None}
    if is_numeric(column.dtype):
        return np.isin(numbers(column), list(amounts))
    codes, cells = pd.factorize(column)
    found = [k in keys or as_number(k) in amounts for k in map(key, cells)]
    return np.array([*found, False])[codes]


def gap_spellings(keys: Sequence[str]) -> frozenset[str]:
    """Return what means a gap among these texts: beside a plus, a dash is a negative result."""
    if _DASHES.isdisjoint(keys) or "0" in keys:
        return MISSING
    worded = {"pos", "positive"} & set(keys) and not {"neg", "negative"} & set(keys)
    return MISSING - _DASHES if worded or any(map(_PLUS.fullmatch, keys)) else MISSING


def categories(column: pd.Series, known: Sequence[str] = ()) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return each cell's level (-1 for a gap) and the levels, ignoring case and spacing.

    Any ``known`` levels come first, even one that is spelt like a gap. A pandas categorical keeps
    its order. Other levels are sorted, numbers by value, with a lone dash first.
    """
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    try:
        codes, cells = pd.factorize(column, sort=declared)
    except TypeError:
        raise ValueError(f"Column {column.name!r} must hold one value a cell.") from None
    keys, spellings = [key(cell) for cell in cells], [label(cell) for cell in cells]
    counts = np.bincount(codes + 1, minlength=len(keys) + 1)[1:]
    commonest = {k: s for _, s, k in sorted(zip(counts.tolist(), spellings, keys, strict=True))}
    position = {key(level): i for i, level in enumerate(known)}
    for kind in (YES, NO):  # YAML turns an unquoted yes or no into a boolean
        for boolean in kind & {"true", "false"} & position.keys():
            position = dict.fromkeys(kind, position[boolean]) | position
    gaps = gap_spellings(keys)
    order = [k for k in dict.fromkeys(keys) if k not in gaps and k not in position]
    if not declared:
        order.sort(key=lambda k: (k != "-", re.sub(r"\d+", lambda run: run[0].zfill(20), k)))
    position |= {k: i for i, k in enumerate(order, start=len(known))}
    recode = np.array([position.get(k, -1) for k in keys] + [-1], dtype=np.int64)
    return recode[codes], (*known, *(commonest[k] for k in order))


def numbers(column: pd.Series, *, limits: bool = True) -> np.ndarray:
    """Return a column as floats with NaN for gaps, reading ``<0.1`` at its limit if ``limits``."""
    if is_numeric(column.dtype):
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    codes, cells = pd.factorize(column.astype(str))
    texts = [fold(cell) for cell in cells]
    read = _amount if limits else as_number
    parsed = [np.nan if text in MISSING else read(text) for text in texts]
    gap = column.isna().to_numpy()
    wrong = np.array([value is None for value in parsed], dtype=bool)[codes] & ~gap
    if wrong.any():
        raise bad_cell(
            column,
            wrong,
            "is not a number. If it is a gap, name it in missing; if it is too low to measure, "
            "write its limit, as <0.1; if the column holds categories, list them in levels.",
        )
    return np.where(gap, np.nan, np.array(parsed, dtype=np.float64)[codes])


def limited(column: pd.Series) -> np.ndarray:
    """Return which cells of a measurement give only a limit, such as ``<0.1``."""
    codes, cells = pd.factorize(column)
    return np.array([bool(_LIMIT.match(key(cell))) for cell in cells] + [False])[codes]


def _amount(text: str) -> float | None:
    return as_number(text[sign.end() :] if (sign := _LIMIT.match(text)) else text)


def _is_measurement(levels: tuple[str, ...]) -> bool:
    """Tell numbers, perhaps with stray text, from classes such as 1, 2a, 2b or 0, 1-3, >3."""
    texts = [fold(level) for level in levels]
    words = [text for text in texts if as_number(text) is None]
    if not words:
        return True
    if len(texts) <= 12:
        if all(_CLASS_SCORE.fullmatch(text) or not text.strip("+-") for text in texts):
            return False
        ranges = [text for text in texts if _RANGE.fullmatch(text)]
        ends = [text for text in texts if _OPEN_RANGE.fullmatch(text) or text in ("0", "1")]
        if len(words) == len(texts) == len(ends) or (ranges and len(ranges + ends) == len(texts)):
            return False
    if len(words) < len(texts) or all(_amount(text) is not None for text in texts):
        return True
    # Numbers in a form that cannot be read, such as 1,5 or 12 mm, are no categories either.
    units = Counter(found["unit"] for text in texts if (found := _MEASUREMENT.fullmatch(text)))
    return max(units.values(), default=0) > len(texts) / 2


def learn_column(column: pd.Series) -> tuple[np.ndarray, tuple[str, ...] | None]:
    """Return a column's values, and its levels if it holds categories."""
    if is_numeric(column.dtype):
        return numbers(column), None
    codes, levels = categories(column)
    if column.dtype.kind in "mc":
        raise ValueError(f"Column {column.name!r} holds {column.dtype}. Give it as plain numbers.")
    if not levels or (column.dtype != "category" and _is_measurement(levels)):
        return numbers(column), None
    return np.where(codes < 0, np.nan, codes), levels
