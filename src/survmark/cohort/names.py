"""Find the columns that a user names, and name columns and rows in messages."""

import fnmatch
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from typing import Any

import pandas as pd

Names = str | Iterable[str]
# As East Asian keyboards type them. NFKC would do more harm: it makes 103 of ten cubed.
_FULL_WIDTH = {0xFEE0 + code: code for code in range(0x21, 0x7F)}


def fold(text: str) -> str:
    """Return text without the differences of case and spacing that people do not intend."""
    text = " ".join(text.split()).casefold()
    return text if text.isascii() else unicodedata.normalize("NFC", text.translate(_FULL_WIDTH))


def bare(name: object) -> str:
    """Return a name without case, spacing or punctuation."""
    return re.sub(r"[\W_]", "", str(name).casefold())


def counted(number: int, noun: str, plural: str | None = None, zero: str = "0") -> str:
    """Return a count with its noun, such as ``1 marker`` or ``1,200 markers``."""
    return f"{f'{number:,}' if number else zero} {noun if number == 1 else plural or noun + 's'}"


def listing(items: Iterable[Any], most: int = 6) -> str:
    """Return the first few items for a message, with text in quotes."""
    items = list(items)
    shown = ", ".join(repr(str(i)[:60]) if isinstance(i, str) else str(i) for i in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def as_names(names: Names | None) -> list[str]:
    """Return one name, several or none as a list."""
    if names is None:
        return []
    return [str(name) for name in names] if not pd.api.types.is_scalar(names) else [str(names)]


def is_pattern(name: str) -> bool:
    """Say whether a name holds a wildcard."""
    return "*" in name or "?" in name


def matching(pattern: str, columns: Iterable[str]) -> list[str]:
    """Return the columns that a pattern matches, in any case. Brackets stand for themselves."""
    matches = re.compile(fnmatch.translate(pattern.replace("[", "[[]")), re.IGNORECASE).match
    return list(filter(matches, columns))


def nearest_hint(name: object, options: Iterable[str]) -> str:
    """Return a sentence that offers the nearest of some names, if one is near."""
    folded = {fold(option): option for option in options}
    close = get_close_matches(fold(str(name)), folded, n=1)
    return f" Did you mean {folded[close[0]]!r}?" if close else ""


def absent_column(name: str, columns: Collection[str]) -> ValueError:
    """Return the error for a column that is not there, with the nearest name."""
    hint = nearest_hint(name, columns)
    return ValueError(f"There is no column {name!r}.{hint} The columns are {listing(columns, 12)}.")


def respell(frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Return the frame with columns renamed where only case or spacing differs from a name."""
    if frame.columns.inferred_type != "string":
        frame = frame.set_axis([str(column) for column in frame.columns], axis=1, copy=False)
    if not frame.columns.is_unique:
        twice = frame.columns[frame.columns.duplicated()].unique()
        raise ValueError(f"More than one column is named {listing(twice)}. Rename or remove one.")
    wanted, present = set(names), set(frame.columns)
    lost = {fold(name): name for name in wanted - present}
    if not lost:
        return frame
    columns = [c if c in wanted else lost.get(fold(c), c) for c in frame.columns]
    renamed = frame.set_axis(columns, axis=1, copy=False)
    if not renamed.columns.is_unique:
        twice = frame.columns[renamed.columns.duplicated(keep=False)]
        raise ValueError(f"Columns {listing(twice)} differ only in case or spacing. Rename one.")
    return renamed


def with_columns(
    frame: pd.DataFrame, required: Sequence[str], optional: Iterable[str] = ()
) -> pd.DataFrame:
    """Return the frame with these names respelt, or raise an error for a ``required`` one."""
    frame = respell(frame, [*required, *optional])
    for name in required:
        if not isinstance(name, str) or name not in frame.columns:
            raise absent_column(str(name), frame.columns)
    return frame


def resolve(
    names: Sequence[str], columns: Collection[str], reserved: Collection[str | None] = ()
) -> tuple[str, ...]:
    """Return the columns that names and ``*`` patterns pick; a pattern skips ``reserved``."""
    picked = []
    for name in names:
        if name in columns:
            picked.append(name)
        elif is_pattern(name):
            found = [column for column in matching(name, columns) if column not in reserved]
            if not found:
                raise ValueError(
                    f"No column matches {name!r}. The columns are {listing(columns, 12)}."
                )
            picked += found
        else:
            raise absent_column(name, columns)
    return tuple(dict.fromkeys(picked))
