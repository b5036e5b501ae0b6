"""Write files whole or not at all, and tables that are safe to open in a spreadsheet."""

import os
from pathlib import Path
from uuid import uuid4

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_SIGNED_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def write_bytes(content: bytes, path: str | Path) -> None:
    """Write a file. An earlier file is replaced only once the new one is complete."""
    target = Path(path).resolve()
    partial = target.with_name(f".{uuid4().hex}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists() and not target.is_file():
            raise ValueError(f"Cannot write {path}: it is not a plain file. Give a file name.")
        with partial.open("wb") as file:
            file.write(content)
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
    columns = [_csv_cells(frame.iloc[:, place]) for place in range(frame.shape[1])]
    head = ",".join(_csv_cells(pd.Series(list(map(str, frame.columns)), dtype=object)).to_pylist())
    body = [pc.binary_join_element_wise(*columns, ",")] if frame.size else []
    rows = pa.concat_arrays([pa.array([head]), *body, pa.array([""])])
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "\r\n")[0]
    write_bytes(text.as_buffer(), path)


def _csv_cells(column: pd.Series) -> pa.Array:
    """A column as CSV text. Arrow spells numbers much faster than pandas does."""
    if column.dtype.kind in "fiu":
        return pa.array(column, from_pandas=True).cast(pa.string()).fill_null("")
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = pa.array(column.cat.codes, mask=column.isna().to_numpy())
        return _csv_cells(column.cat.categories.to_series()).take(codes).fill_null("")
    text = pa.array(column.astype(str), pa.string(), mask=column.isna().to_numpy()).fill_null("")
    formula = pc.match_substring_regex(pc.utf8_ltrim_whitespace(text), "^[-=+@]")
    if pc.any(formula).as_py():
        formula = pc.and_not(formula, pc.match_substring_regex(text, _SIGNED_NUMBER))
        text = pc.if_else(formula, pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, '[",\r\n]'), quoted, text)
