"""Reading a table of qPCR threshold cycles, long or wide, into one row per well."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from survmark.cohort.cells import MISSING, as_number, bad_cell, categories, numbers
from survmark.cohort.names import absent_column, fold, listing
from survmark.io.table import naming, read_table

SAMPLE, STANDARD, NO_TEMPLATE, NO_RT = "sample", "standard", "no template", "no RT"

# In order of preference; case and punctuation do not count. StepOne's Ct has a Cyrillic t.
_HEADERS = {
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
    path: str | Path, *, columns: Mapping[str, str | None] | None = None, cycles: float = 40
) -> pd.DataFrame:
    """Read a long or wide table of Ct values.

    Args:
        path: A CSV, text or Excel file. The reference page on assay files lists the layouts.
        columns: Headers that are not recognised, by meaning: ``ct``, ``sample``, ``gene``,
            ``role``, ``quantity`` or ``omit``. None says that there is no such column.
        cycles: The length of the run. A Ct that reaches it means that nothing amplified.

    Returns:
        A row per well, with ``sample``, ``gene``, ``role``, ``quantity`` and ``ct`` (NaN where
        undetermined).
    """
    if not 10 <= cycles <= _MOST_CYCLES:
        raise ValueError(f"cycles must be between 10 and {_MOST_CYCLES}, not {cycles}.")
    columns = columns or {}
    # Kept as written: sample 007 is not sample 7, and a Ct of 23,456 has a decimal comma.
    spelt = [(columns.get(key) or _HEADERS[key]).split("|") for key in ("sample", "ct")]
    written = [name.replace(" ", gap) for names in spelt for name in names for gap in " _."]
    table = read_table(path, text=written, expect=[name for name in columns.values() if name])
    with naming(path):
        return _wells(table, _find_columns(table, columns), cycles)


def _bare(header: str) -> str:
    return re.sub(r"[\W_]", "", str(header).casefold())


def _find_columns(table: pd.DataFrame, given: Mapping[str, str | None]) -> dict[str, str]:
    if unknown := given.keys() - _HEADERS.keys():
        raise ValueError(f"columns takes {', '.join(_HEADERS)}, not {listing(sorted(unknown))}.")
    headers = {_bare(header): header for header in table.columns}
    found = {}
    for meaning, spellings in _HEADERS.items():
        if name := given.get(meaning):
            if name not in table and _bare(name) not in headers:
                raise absent_column(name, table.columns)
            found[meaning] = name if name in table else headers[_bare(name)]
        elif meaning not in given:
            matches = [headers[s] for s in map(_bare, spellings.split("|")) if s in headers]
            if matches:
                found[meaning] = matches[0]
    if "ct" not in found and "gene" in found and table[found["gene"]].dtype.kind in "fiu":
        del found["gene"]  # A column of numbers headed "target" is a gene's Ct values.
    return found


def _wells(table: pd.DataFrame, found: dict[str, str], cycles: float) -> pd.DataFrame:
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
        impossible |= (role == STANDARD) & labels["quantity"].isna()
        if impossible.any():
            problem = "is not a quantity. Give each standard's amount of template."
            raise bad_cell(table[found["quantity"]].astype(str), impossible.to_numpy(), problem)
        role = role.mask(role.isna() & (labels["quantity"] > 0), STANDARD)
    labels["role"] = role.where(role.notna(), SAMPLE)

    if "ct" in found:
        wells = labels.assign(ct=_cycles(table[found["ct"]], cycles))
        if "gene" not in found:
            wells["gene"] = "target"
    else:
        across = "sample" if "gene" in found else "gene"
        names = _measured_columns(table, found)
        wells = pd.concat(
            labels.assign(ct=_cycles(table[header], cycles), **({across: name} if name else {}))
            for header, name in names.items()
        )
        if "sample" not in found and across == "sample":
            wells["role"] = [role or SAMPLE for role in _roles(wells["sample"])]
        elif "sample" not in found:
            wells["sample"] = "row " + wells.index.astype(str)
    return _checked(wells)


def _checked(wells: pd.DataFrame) -> pd.DataFrame:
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
    if wells["ct"].isna().all():
        raise ValueError("No well has a Ct value.")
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
        and _bare(header) not in _NOT_GENES.split()
        and any(_cycle(cell) is not None for cell in table[header].dropna())
    ]
    if not headers:
        raise ValueError(
            f"No column holds Ct values; the columns are {listing(table.columns, 12)}. "
            "Head the column Ct, or name it: columns={'ct': HEADER}."
        )
    if "gene" in found and "sample" in found:
        if not all(re.fullmatch(r"(ct|cq|cp|r|rep|replicate)\d", _bare(h)) for h in headers):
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


def _cycle(cell: object) -> float | None:
    """A cell's number, NaN if it says that nothing amplified, or None if it is other text."""
    text = fold(str(cell))
    if text in MISSING or _UNDETERMINED.fullmatch(text.removesuffix(".0")):
        return np.nan
    return as_number(text.replace(",", "."))  # No Ct has a thousands separator.


def _cycles(column: pd.Series, cycles: float) -> np.ndarray:
    parsed = [np.nan if pd.isna(cell) else _cycle(cell) for cell in column]
    ct = np.array([np.inf if value is None else value for value in parsed], dtype=float)
    wrong = (ct > _MOST_CYCLES) | ((ct < 0) & (ct != -1))
    if wrong.any():
        raise bad_cell(
            column, wrong, f"is not a Ct. Give a cycle up to {_MOST_CYCLES}, or 'Undetermined'."
        )
    return np.where((ct > 0) & (ct < cycles), ct, np.nan)
