"""Write files whole or not at all, and tables that are safe to open in a spreadsheet."""

import os
import re
from pathlib import Path
from uuid import uuid4

import pandas as pd

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_text(text: str, path: str | Path) -> None:
    """Write UTF-8 text. An earlier file is replaced only once the new one is complete."""
    target = Path(path).resolve()
    partial = target.with_name(f".{uuid4().hex}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists() and not target.is_file():
            raise ValueError(f"Cannot write {path}: it is not a plain file. Give a file name.")
        with partial.open("w", encoding="utf-8", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            partial.chmod(target.stat().st_mode)
        partial.replace(target)
    except OSError as error:
        raise ValueError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if partial.exists():
            partial.unlink()


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a table without its index, at full precision.

    Text that a spreadsheet would run as a formula, such as ``=1+1``, gets a leading apostrophe.
    Negative numbers stay numbers.
    """
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            cells = [_inert(cell) for cell in frame.iloc[:, position]]
            safe.isetitem(position, pd.array(cells, dtype=object))
    header = [str(_inert(name)) for name in frame.columns]
    # RFC 4180's line ending also makes the writer quote a cell that holds a lone carriage return.
    write_text(safe.to_csv(index=False, header=header, lineterminator="\r\n"), path)


def _inert(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return cell if _NUMBER.fullmatch(cell) else f"'{cell}"
    return cell
