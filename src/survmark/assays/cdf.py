"""Reading an Affymetrix CDF file: which cells of a chip make up each probe set."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from survmark.assays.binary import Fields
from survmark.io.files import opened

_PERFECT_MATCHES = {b"AT", b"TA", b"CG", b"GC"}
_BINARY_PROBE = np.dtype(
    [("atom", "<i4"), ("x", "<u2"), ("y", "<u2"), ("position", "<i4"), ("bases", "S2")]
)
#: A probe set's name, and each cell's x, y, and probe and target bases.
_Block = tuple[str, list[tuple[int, int, bytes]]]
_BLOCK_HEADING = re.compile(r"^\[Unit\d+_Block\d+\]$", re.MULTILINE)


@dataclass(frozen=True)
class Layout:
    """A chip's design. A cell is numbered ``y * columns + x``.

    Attributes:
        chip: The chip's name.
        shape: Rows and columns of cells.
        probe_sets: Names, in the file's order.
        sizes: The number of perfect-match probes in each probe set.
        perfect: The perfect-match cells, one probe set after another.
        mismatch: The mismatch cells.
    """

    chip: str
    shape: tuple[int, int]
    probe_sets: tuple[str, ...]
    sizes: np.ndarray
    perfect: np.ndarray
    mismatch: np.ndarray


def read_cdf(path: str | Path) -> Layout:
    """Read a text or binary (XDA) CDF file, gzipped or not."""
    with opened(path) as handle:
        content = handle.read()
        if content.startswith(b"C\0\0\0"):
            fields = Fields(content, "<", 4)
            version, columns, rows = fields.unpack("IHH")
            if version != 1:
                raise ValueError(f"this binary CDF is version {version}, not an expression chip's.")
            chip = re.sub(r"(?i)\.cdf(\.gz)?$", "", Path(path).name)  # The file holds no name.
            return _layout(chip, rows, columns, _binary_blocks(fields))
        text = content.decode("utf-8-sig", "replace").replace("\r\n", "\n")
        if not text.startswith("[CDF]"):
            raise ValueError("this is not a CDF file, either text or binary (XDA).")
        header, *blocks = _BLOCK_HEADING.split(text)
        rows, columns, units = (_count(header, key) for key in ("Rows", "Cols", "NumberOfUnits"))
        if len(blocks) < units:
            raise ValueError(
                f"the file is truncated: it holds {len(blocks):,} of {units:,} probe sets."
            )
        return _layout(_entry(header, "Name"), rows, columns, map(_text_block, blocks))


def _layout(chip: str, rows: int, columns: int, blocks: Iterator[_Block]) -> Layout:
    probe_sets: dict[str, list[int]] = {}
    mismatch: list[int] = []
    for name, cells in blocks:
        for x, y, bases in cells:
            if not (0 <= x < columns and 0 <= y < rows):
                raise ValueError(f"the file is damaged: probe set {name!r} lies off the chip.")
            perfect = bases.upper() in _PERFECT_MATCHES
            (probe_sets.setdefault(name, []) if perfect else mismatch).append(y * columns + x)
    if not probe_sets:
        raise ValueError("it defines no perfect-match probes; it is not an expression chip.")
    return Layout(
        chip,
        (rows, columns),
        tuple(probe_sets),
        np.array([len(cells) for cells in probe_sets.values()]),
        np.concatenate(list(probe_sets.values())),
        np.array(mismatch, dtype=int),
    )


def _binary_blocks(fields: Fields) -> Iterator[_Block]:
    units, controls = fields.unpack("II")
    fields.counted()  # A reference sequence.
    fields.take(64 * units + 4 * controls)  # The units' names, and where the controls lie.
    for start in fields.array("<u4", units).tolist():
        fields.position = start
        for _ in range(fields.unpack("7xI9x")[0]):
            count, name = fields.unpack("4xI10x64s")
            cells = fields.array(_BINARY_PROBE, count)[["x", "y", "bases"]]
            yield name.partition(b"\0")[0].decode("latin-1"), cells.tolist()


def _text_block(block: str) -> _Block:
    name = _entry(block, "Name")
    try:
        header = _entry(block, "CellHeader").split("\t")
        probe, target = header.index("PBASE"), header.index("TBASE")
        lines = (line.split("\t") for line in re.findall(r"\nCell\d+=(.*)", block))
        cells = [(int(f[0]), int(f[1]), (f[probe] + f[target][0]).encode()) for f in lines]
        if len(cells) == _count(block, "NumCells"):
            return name, cells
    except (ValueError, IndexError):
        pass
    raise ValueError(f"the file is truncated or damaged in the cells of probe set {name!r}.")


def _entry(section: str, key: str) -> str:
    found = re.search(rf"\n{key}=(.*)", section)
    if not found:
        raise ValueError(f"the file is truncated or damaged: a section lacks {key}.")
    return found[1].strip()


def _count(section: str, key: str) -> int:
    value = _entry(section, key)
    if not re.fullmatch(r"[0-9]{1,8}", value):
        raise ValueError(f"the file is damaged: {key} is {value!r}, not a count.")
    return int(value)
