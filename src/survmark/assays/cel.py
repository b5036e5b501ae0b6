"""Reading the cell intensities of an Affymetrix CEL file, text, binary or Calvin."""

import re
import struct
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd

from survmark.assays.binary import Fields
from survmark.io.files import opened

_BINARY_CELL = np.dtype([("mean", "<f4"), ("sd", "<f4"), ("pixels", "<i2")])
_CALVIN_FLOAT = 6


@dataclass(frozen=True)
class Scan:
    """One scanned array.

    Attributes:
        intensity: Each cell's intensity, indexed ``[y, x]``.
        chip: The chip type that the header names, such as ``HG-U133A``, or ``""``.
    """

    intensity: np.ndarray
    chip: str


def read_cel(path: str | Path) -> Scan:
    """Read a CEL file, gzipped or not. Masked and outlying cells are kept."""
    with opened(path) as handle:
        content = handle.read()
        if content.startswith(struct.pack("<ii", 64, 4)):
            chip, intensity = _read_binary(Fields(content, "<", 20))
        elif content.startswith(b"\x3b\x01"):
            chip, intensity = _read_calvin(Fields(content, ">", 6))
        elif content.startswith(b"[CEL]"):
            chip, intensity = _read_text(content)
        elif content.startswith(b"CCEL\r\n"):
            raise ValueError("this is a compact CEL file. Convert it with apt-cel-convert.")
        else:
            raise ValueError("this is not a CEL file of version 3 (text), 4 (binary) or Calvin.")
        unusable = np.argwhere(~np.isfinite(intensity) | (intensity < 0))
        if len(unusable):
            y, x = unusable[0]
            raise ValueError(f"the file is damaged: cell x={x}, y={y} has no valid intensity.")
    return Scan(intensity.astype(float), chip)


def _read_binary(fields: Fields) -> tuple[str, np.ndarray]:
    header, _algorithm, _parameters = (fields.counted() for _ in range(3))
    fields.take(16)  # The cell margin, and the numbers of outliers, masks and sub-grids.
    # Writers disagree on the order of the two binary dimensions; the text header is unambiguous.
    rows, columns = _dimensions(header)
    return _chip(header), fields.array(_BINARY_CELL, rows * columns)["mean"].reshape(rows, columns)


def _read_calvin(fields: Fields) -> tuple[str, np.ndarray]:
    """Command Console's generic format: a header, then groups of named tables."""
    first_group = fields.count()
    if fields.counted() != b"affymetrix-calvin-intensity":
        raise ValueError("this Command Console file holds no single channel of intensities.")
    _id, _date, _locale = (fields.counted(width) for width in (1, 2, 2))
    header = _calvin_parameters(fields)
    rows, columns = (
        int.from_bytes(header.get(f"affymetrix-cel-{side}", b"")[:4]) for side in ("rows", "cols")
    )
    fields.position = first_group + 4
    fields.position = fields.count()  # of the group's first table
    start, _next_table = fields.unpack("II")
    name = _wide(fields.counted(2))
    _calvin_parameters(fields)
    width, _column, (kind, _size, cells) = fields.count(), fields.counted(2), fields.unpack("BII")
    if (name, width, kind) != ("Intensity", 1, _CALVIN_FLOAT) or not 0 < cells == rows * columns:
        raise ValueError("the file is damaged: its first table is not an intensity for each cell.")
    fields.position = start
    chip = _wide(header.get("affymetrix-array-type", b""))
    return chip, fields.array(">f4", cells).reshape(rows, columns)


def _calvin_parameters(fields: Fields) -> dict[str, bytes]:
    triples = ([fields.counted(width) for width in (2, 1, 2)] for _ in range(fields.count()))
    return {_wide(name): value for name, value, _type in triples}


def _wide(text: bytes) -> str:
    return text.decode("utf-16-be", "replace").partition("\0")[0]


def _chip(header: bytes) -> str:
    named = re.search(rb"([\w.-]{1,100})\.1sq", header)
    return named[1].decode() if named else ""


def _read_text(content: bytes) -> tuple[str, np.ndarray]:
    header, _, rest = content.partition(b"CellHeader=")
    if not rest:
        raise ValueError("the file is truncated: it ends before its intensities.")
    rows, columns = _dimensions(header)
    table = rest.partition(b"\n")[2].partition(b"[")[0]
    table = table[: table.rfind(b"\n") + 1].rstrip()  # A line without its end may be cut short.
    if (held := table.count(b"\n") + bool(table)) != rows * columns:
        raise ValueError(
            f"the file is {'truncated' if held < rows * columns else 'damaged'}: it holds "
            f"{held:,} of {rows * columns:,} cells. Download or copy it again."
        )
    try:
        cells = pd.read_csv(BytesIO(table), sep=r"\s+", header=None, usecols=[0, 1, 2], dtype=float)
    except ValueError as error:
        raise ValueError(f"the intensities are damaged ({error}).") from None
    x, y, mean = cells.to_numpy().T
    if not ((x >= 0) & (x < columns) & (y >= 0) & (y < rows)).all():
        raise ValueError(f"the file is damaged: a cell lies outside its {columns} x {rows} grid.")
    intensity = np.full((rows, columns), np.nan)
    intensity[y.astype(int), x.astype(int)] = mean
    return _chip(header), intensity


def _dimensions(header: bytes) -> tuple[int, int]:
    found = dict(re.findall(rb"^(Rows|Cols)=([1-9]\d{0,5})\s*$", header, re.MULTILINE))
    if len(found) < 2:
        raise ValueError("the header is damaged: it does not give Rows and Cols.")
    return int(found[b"Rows"]), int(found[b"Cols"])
