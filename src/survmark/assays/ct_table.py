"""Reading a table of qPCR threshold cycles, long or wide, into one row per well."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from survmark.assays.instruments import instrument_tables
from survmark.cohort.cells import MISSING, as_number, bad_cell, categories, numbers
from survmark.cohort.names import absent_column, bare, fold, listing
from survmark.io.files import naming
from survmark.io.table import read_table

SAMPLE, STANDARD, NO_TEMPLATE, NO_RT = "sample", "standard", "no template", "no RT"

# In order of preference; case and punctuation do not count. StepOne's Ct has a Cyrillic t.
_SPELLINGS = {
    "ct": "ct|cq|cp|cт|crt|ct value|cq value|threshold cycle",
    "sample": "sample|sample name|sample id|patient|patient id|specimen|id|name",
    "gene": "gene|gene name|gene symbol|target|target name|detector|detector name|assay|primer",
    "role": "role|task|content|type|sample type|prep",
    "quantity": "quantity|starting quantity (sq)|starting quantity|sq|dilution|concentration",
    "omit": "omit|omitted",
}
_NOT_GENES = "well wellposition pos position plate run date rep replicate group note notes comment"
_ROLES = {
    NO_TEMPLATE: r"ntc\b.*|no ?template.*|neg(ative)? ?(ctrl|control).*|water|h2o|blank",
    NO_RT: r"nrt\b.*|no ?rt\b.*|- ?rt|rt ?-",
    STANDARD: r"(std|standard)\b.*",
    SAMPLE: r"(unkn|unknown|sample|pos(itive)?)\b.*",
}
_UNDETERMINED = re.compile(r"undet.*|no ?(ct|cq|cp|amp).*|n\.?d\.?|not detected|> ?[\d.]+|999")
_REPLICATE = re.compile(r"(.+?)[ ._(-]+(?:rep(?:licate)?|ct|cq|r)?[ _]?(\d)\)?", re.IGNORECASE)
_MOST_CYCLES = 60


def read_ct(
    path: str | Path | Sequence[str | Path],
    *,
    columns: Mapping[str, str | None] | None = None,
    cycles: float = 40,
) -> pd.DataFrame:
    """Read a long or wide table of Ct values.

    Args:
        path: A table or an instrument's export, or several. The reference page on assay files
            lists the layouts.
        columns: Headers that are not recognised, by meaning: ``ct``, ``sample``, ``gene``,
            ``role``, ``quantity`` or ``omit``. None says that there is no such column.
        cycles: The length of the run. A Ct that reaches it means that nothing amplified.

    Returns:
        A row per well, with ``sample``, ``gene``, ``role``, ``quantity``, ``ct`` (NaN where
        undetermined) and the ``limit`` of the run.
    """
    if not 10 <= cycles <= _MOST_CYCLES:
        raise ValueError(f"cycles must be between 10 and {_MOST_CYCLES}, not {cycles}.")
    columns, paths = columns or {}, [path] if isinstance(path, str | Path) else path
    # Kept as written: sample 007 is not sample 7, and a Ct of 23,456 has a decimal comma.
    spelt = [(columns.get(key) or _SPELLINGS[key]).split("|") for key in ("sample", "ct")]
    written = [name.replace(" ", gap) for names in spelt for name in names for gap in " _."]
    parts = []
    for file in map(Path, paths):
        tables = instrument_tables(file, spelt[1], written)
        expect = [name for name in columns.values() if name]
        for table in tables or [read_table(file, text=written, expect=expect)]:
            with naming(file):
                found = _find_columns(table, columns)
                gene = file.stem if len(paths) > 1 else "target"
                parts.append(_wells(table, found, cycles, gene, instrument=bool(tables)))
    wells = pd.concat(parts).assign(limit=float(cycles))
    if wells["ct"].isna().all():
        raise ValueError(f"{', '.join(Path(file).name for file in paths)}: No well has a Ct value.")
    return wells


def _find_columns(table: pd.DataFrame, given: Mapping[str, str | None]) -> dict[str, str]:
    if unknown := given.keys() - _SPELLINGS.keys():
        raise ValueError(f"columns takes {', '.join(_SPELLINGS)}, not {listing(sorted(unknown))}.")
    headers = {bare(header): header for header in table.columns}
    found = {}
    for meaning, spellings in _SPELLINGS.items():
        if name := given.get(meaning):
            if name not in table and bare(name) not in headers:
                raise absent_column(name, table.columns)
            found[meaning] = name if name in table else headers[bare(name)]
        elif meaning not in given:
            matches = [headers[s] for s in map(bare, spellings.split("|")) if s in headers]
            if matches:
                found[meaning] = matches[0]
    if "ct" not in found and "gene" in found and table[found["gene"]].dtype.kind in "fiu":
        del found["gene"]  # A column of numbers headed "target" is a gene's Ct values.
    return found


def _wells(
    table: pd.DataFrame, found: dict[str, str], cycles: float, gene: str, *, instrument: bool
) -> pd.DataFrame:
    if "omit" in found:
        table = table[~table[found["omit"]].astype(str).map(fold).isin(["true", "yes", "1", "1.0"])]
    labels = pd.DataFrame(
        {key: _labels(table, found.get(key)) for key in ("sample", "gene", "role")}, table.index
    )
    labels["quantity"] = np.nan
    stated, implied = _roles(labels["role"].replace("NT", "NTC")), _roles(labels["sample"])
    role = stated.where(stated.notna(), implied.where(implied != SAMPLE))
    if "role" in found:  # An instrument's UNKNOWN, a patient's sample, is read as a gap.
        role = role.where(role.notna() | labels["role"].notna(), SAMPLE)
    if "quantity" in found:
        # Instruments also print a quantity for unknowns, which they read off the curve.
        possible = role.isna() | (role == STANDARD)
        labels.loc[possible, "quantity"] = numbers(table.loc[possible, found["quantity"]])
        impossible = np.isinf(labels["quantity"]) | (labels["quantity"] < 0)
        if not instrument:  # It exports wells of a standard for targets that have no curve.
            impossible |= (role == STANDARD) & labels["quantity"].isna()
        if impossible.any():
            problem = "is not a quantity. Give each standard's amount of template."
            raise bad_cell(table[found["quantity"]].astype(str), impossible.to_numpy(), problem)
        role = role.mask(role.isna() & (labels["quantity"] > 0), STANDARD)
    labels["role"] = role.where(role.notna(), SAMPLE)

    if "ct" in found:
        wells = labels.assign(ct=_ct_values(table[found["ct"]]))
        if "gene" not in found:
            wells["gene"] = gene
    else:
        across = "sample" if "gene" in found else "gene"
        names = _measured_columns(table, found)
        wells = pd.concat(
            labels.assign(ct=_ct_values(table[header]), **({across: name} if name else {}))
            for header, name in names.items()
        )
        if "sample" not in found and across == "sample":
            wells["role"] = [role or SAMPLE for role in _roles(wells["sample"])]
        elif "sample" not in found:
            wells["sample"] = "row " + wells.index.astype(str)
    # An instrument leaves a well blank if nothing amplified; a person, if it was not measured.
    if not instrument:
        wells = wells[wells["ct"].notna() | (wells["role"] != SAMPLE)]
    return _named_wells(wells.assign(ct=wells["ct"].where(wells["ct"] < cycles)))


def _named_wells(wells: pd.DataFrame) -> pd.DataFrame:
    unnamed = {
        "gene": wells["gene"].isna(),
        "sample": wells["sample"].isna() & (wells["role"] == SAMPLE),
    }
    for meaning, blank in unnamed.items():
        if len(rows := wells.index[blank & wells["ct"].notna()].unique()):
            raise ValueError(
                f"Rows {listing(rows)} have a Ct but no {meaning}. Name it in every row, or say "
                f"which column does: columns={{'{meaning}': HEADER}}."
            )
    wells = wells[~(unnamed["gene"] | unnamed["sample"])]
    wells = wells.assign(sample=[name or "" for name in wells["sample"]])
    wells = wells.rename_axis("row").sort_index(kind="stable")
    return wells[["sample", "gene", "role", "quantity", "ct"]]


def _labels(table: pd.DataFrame, header: str | None) -> np.ndarray:
    """A column's text, with one spelling for cells that differ only in case or spacing."""
    if header is None:
        return np.full(len(table), None)
    codes, levels = categories(table[header])
    return np.array([*levels, None], dtype=object)[codes]


def _roles(labels: pd.Series) -> pd.Series:
    def role(text: str) -> str | None:
        words = fold(re.sub(r"_|(?<=[a-zA-Z]{3})(?=\d)", " ", text))
        return next((name for name, spelt in _ROLES.items() if re.fullmatch(spelt, words)), None)

    return pd.Series([role(text or "") for text in labels], labels.index, dtype=object)


def _measured_columns(table: pd.DataFrame, found: dict[str, str]) -> dict[str, str]:
    """A wide table's columns of Ct values, with the name of the gene or sample in each."""
    headers = [
        header
        for header in table.columns
        if header not in found.values()
        and bare(header) not in _NOT_GENES.split()
        and any(_as_ct(cell) is not None for cell in table[header].dropna())
    ]
    if not headers:
        raise ValueError(
            f"No column holds Ct values; the columns are {listing(table.columns, 12)}. "
            "Head the column Ct, or name it: columns={'ct': HEADER}."
        )
    if "gene" in found and "sample" in found:
        if not all(re.fullmatch(r"(ct|cq|cp|r|rep|replicate)\d", bare(h)) for h in headers):
            raise ValueError(
                f"There is a sample and a gene in each row, but which of {listing(headers)} "
                "holds the Ct? Name it: columns={'ct': HEADER}."
            )
        return dict.fromkeys(headers, "")
    # "Patient 1" and "Patient 2" are two samples, unless the headers speak of replicates.
    if "gene" in found and not all("rep" in header.lower() for header in headers):
        return {header: header for header in headers}
    return _without_replicate_numbers(headers)


def _without_replicate_numbers(headers: list[str]) -> dict[str, str]:
    """GAPDH_1 and GAPDH_2 are one gene only if several names are all numbered 1, 2, ..."""
    matches = [match for header in headers if (match := _REPLICATE.fullmatch(header))]
    counts = Counter(match[1] for match in matches)
    numbered = len(matches) == len(headers) and len(counts) > 1
    if numbered and all(counts[m[1]] >= max(int(m[2]), 2) for m in matches):
        return {match[0]: match[1] for match in matches}
    return {header: header for header in headers}


def _as_ct(cell: object) -> float | None:
    """A cell's number, NaN for a gap, the most cycles if nothing amplified, or else None."""
    text = fold(str(cell))
    if _UNDETERMINED.fullmatch(text.removesuffix(".0")):
        return _MOST_CYCLES
    # No Ct has a thousands separator.
    return np.nan if text in MISSING else as_number(text.replace(",", "."))


def _ct_values(column: pd.Series) -> np.ndarray:
    parsed = [np.nan if pd.isna(cell) else _as_ct(cell) for cell in column]
    ct = np.array([np.inf if value is None else value for value in parsed], dtype=float)
    wrong = (ct > _MOST_CYCLES) | ((ct < 0) & (ct != -1))
    if wrong.any():
        raise bad_cell(
            column, wrong, f"is not a Ct. Give a cycle up to {_MOST_CYCLES}, or 'Undetermined'."
        )
    return np.where(ct <= 0, _MOST_CYCLES, ct)
