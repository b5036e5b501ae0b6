"""Read GEO's series matrix, and make a column of each key among samples' characteristics."""

import codecs
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from survmark.cohort.cells import numbers
from survmark.io.files import PathLike, opened
from survmark.io.records import JOIN
from survmark.io.table import as_frame

ACCESSION = "geo_accession"
_FIELDS = ("title", "source_name_ch1", "description")
_CHARACTERISTICS = re.compile(r"characteristics_ch([12])(\.\d+)?")  # R numbers the repeats
_BRACKETS = re.compile(r"[(\[](?:[^()\[\]]|\([^()]*\))*[)\]]")
_TRUNCATED = "the file is truncated: it ends before {}. Download it again."


def is_series_matrix(path: PathLike) -> bool:
    """Say whether a file opens as a series matrix does."""
    with opened(path) as file:
        return file.read(16).removeprefix(codecs.BOM_UTF8).lower().startswith(b"!series_")


def read_matrix(
    path: PathLike, *, expression: bool = True
) -> tuple[dict[str, str], pd.DataFrame, pd.DataFrame]:
    """Return each header line's first cell, a row per sample, and a row per feature."""
    with opened(path, text=True) as handle:
        lines = enumerate(handle, start=1)
        header = _read_header(lines)
        accessions = next(iter(header.get("!sample_geo_accession", [])), [])
        if not accessions or len(set(accessions)) < len(accessions):
            raise ValueError("its !Sample_geo_accession line must name each sample once.")
        about = {name: next((c for row in rows for c in row), "") for name, rows in header.items()}
        values = _read_expression(lines, accessions) if expression else pd.DataFrame()
        return about, _samples(header, accessions), values


def unpacked(table: pd.DataFrame) -> pd.DataFrame:
    """Return a series' samples, as R's GEOquery saves them, with a column for each key."""
    lines = [
        (found[1], table[name].fillna("").astype(str).tolist())
        for name in table.columns
        if (found := _CHARACTERISTICS.fullmatch(name))
    ]
    if not lines:
        return table
    keyed = _characteristics(lines, len(table)).set_axis(table.index)
    return table.drop(columns=keyed.columns, errors="ignore").join(keyed)


def _samples(header: dict[str, list[list[str]]], accessions: list[str]) -> pd.DataFrame:
    def lines(field: str) -> Iterator[list[str]]:
        for cells in header.get(f"!sample_{field}", []):
            if len(cells) > len(accessions):
                raise ValueError(f"a !Sample_{field} line has more cells than there are samples.")
            yield cells + [""] * (len(accessions) - len(cells))

    plain = {
        field.removesuffix("_ch1"): ["; ".join(filter(None, own)) or np.nan for own in cells]
        for field in _FIELDS
        if (cells := list(zip(*lines(field), strict=True)))
    }
    both = [(channel, line) for channel in "12" for line in lines(f"characteristics_ch{channel}")]
    keyed = _characteristics(both, len(accessions))
    table = pd.DataFrame(plain | dict(keyed.items()), index=keyed.index)
    return table.set_axis(pd.Index(accessions, name="sample"))


def _characteristics(lines: Iterable[tuple[str, list[str]]], count: int) -> pd.DataFrame:
    """Match values by key, since a sample that lacks one has its later ones a line early."""
    found: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for channel, cells in lines:
        for sample, cell in enumerate(cells):
            for name, value in _keys_and_values(cell):
                if channel == "2":
                    name = f"{name} (ch2)" if name else "characteristics_ch2"
                if value:
                    found[name or "characteristics"].append((sample, value))
    inner = {name: _inner_keys(values) for name, values in found.items()}
    uses = Counter([*found, *(name for group in inner.values() for name in group)])
    columns = {}
    for outer, group in inner.items():
        named = {n if uses[n] == 1 else f"{outer}: {n}": values for n, values in group.items()}
        for name, values in (named or {outer: found[outer]}).items():
            joined: dict[int, str] = {}
            for sample, value in values:
                joined[sample] = f"{joined[sample]}; {value}" if sample in joined else value
            columns[name] = pd.Series(joined)
    return pd.DataFrame(columns, index=pd.RangeIndex(count))


def _keys_and_values(cell: str) -> list[tuple[str, str]]:
    """Split ``Age: 73; Subtype: A`` into keys and values. Marks within brackets are text."""
    masked = _BRACKETS.sub(lambda found: "_" * len(found[0]), cell)
    colon = ": " if ": " in masked else ":"
    first, *later = re.finditer(rf"^|[;,](?=[^;,:]*[^\W\d][^;,:]*(?:{colon}|:$))", masked)
    starts = [first, *(mark for mark in later if colon in masked[: mark.start()])]
    pairs = []
    for mark, end in zip(starts, [*(m.start() for m in starts[1:]), len(cell)], strict=True):
        split = (masked[:end] + " ").find(colon, mark.end())
        name, value = (cell[mark.end() : split], cell[split + 1 : end]) if split > 0 else ("", cell)
        pairs.append((name.strip(), value.strip(" ;")))
    return pairs


def _inner_keys(values: list[tuple[int, str]]) -> dict[str, list[tuple[int, str]]]:
    """Return the keys within a key such as ``Clinical info``; none if its values are plain."""
    inner = defaultdict(list)
    for sample, text in values:
        name, value = _keys_and_values(text)[0]
        if not (name[:1].isalpha() and ": " in f"{text} "):
            return {}
        inner[name].append((sample, value))
    # "histology: ductal: mixed" holds one value a sample, and no key.
    several = len({sample for sample, _ in values}) < len(values)
    return inner if several or len(inner) == 1 else {}


def _read_header(lines: Iterator[tuple[int, str]]) -> dict[str, list[list[str]]]:
    header: dict[str, list[list[str]]] = {}
    for _, line in lines:
        # Cells are split at tabs alone, since submitters' text holds unbalanced quotes.
        name, *cells = (cell.strip().strip('"').strip() for cell in line.split("\t"))
        name = name.lower()
        if name == "!series_matrix_table_begin":
            return header
        if name and not header and not name.startswith("!series_"):
            break
        if name:
            while cells and not cells[-1]:
                cells.pop()
            header.setdefault(name, []).append(cells)
    if header:
        raise ValueError(_TRUNCATED.format("its expression table"))
    raise ValueError("this is not a GEO series matrix, which starts with !Series_title.")


def _read_expression(lines: Iterator[tuple[int, str]], accessions: list[str]) -> pd.DataFrame:
    rows = {n: line.strip("\n").replace('"', "").replace("\t", JOIN) for n, line in lines}
    end = next((n for n in rows if rows[n][:24].lower() == "!series_matrix_table_end"), None)
    if end is None:
        raise ValueError(_TRUNCATED.format("!series_matrix_table_end"))
    names = [name.strip() for name in rows.pop(min(rows)).rstrip().split(JOIN)]
    if sorted(names[1:]) != sorted(accessions):
        raise ValueError("the table's columns are not the samples of !Sample_geo_accession.")
    rows = {n: row for n, row in rows.items() if n < end and row.strip()}
    if not rows:
        return pd.DataFrame(columns=accessions, dtype=float)
    table = as_frame(["feature", *names[1:]], rows, None, ["feature"]).set_index("feature")
    if table.index.has_duplicates:
        raise ValueError(f"feature {table.index[table.index.duplicated()][0]!r} has two rows.")
    values = np.column_stack([numbers(table[name]) for name in accessions])
    values[np.isinf(values)] = np.nan  # The submitter's log of zero.
    return pd.DataFrame(values, table.index, accessions)
