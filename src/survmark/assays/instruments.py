"""The results tables that QuantStudio, CFX, LightCycler and Rotor-Gene software exports."""

import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from survmark.cohort.names import bare
from survmark.io.sections import Section, find_tables

_POSITIONS = {"well", "wellposition", "pos", "position", "no"}
_EXPORTS = {
    ".eds": "In QuantStudio or Design & Analysis, export Results as xlsx or text",
    ".pcrd": "In CFX Maestro, export Quantification Cq Results as CSV",
    ".ixo": "In the LightCycler software, export the table of Cp values as text",
    ".rex": "In the Rotor-Gene software, save the run as an Excel Analysis Sheet",
}
_ANY_EXPORT = "From the instrument's software, export the table of results as CSV or xlsx"


def instrument_tables(
    path: Path, ct_headers: Collection[str], text: Collection[str]
) -> list[pd.DataFrame]:
    """Each table of wells and Ct values in a file, with its maker's habits undone; or none."""
    suffix = path.suffix.lower()
    if suffix in (".rdml", ".rdm", *_EXPORTS):
        kind = "a run file" if suffix in _EXPORTS else "RDML"
        raise ValueError(
            f"{path.name}: This is {kind}, which is not read. {_EXPORTS.get(suffix, _ANY_EXPORT)}, "
            "with a row for each well that gives its sample, target and Cq."
        )
    wanted = set(map(bare, ct_headers))

    def is_header(row: list[str]) -> bool:
        names = set(map(bare, row))
        return bool(names & wanted and names & _POSITIONS)

    found = [] if suffix == ".parquet" else find_tables(path, is_header, text=text)
    return [_plain_table(section) for section in found]


def _plain_table(section: Section) -> pd.DataFrame:
    table = section.frame
    named = {bare(header): header for header in table.columns}
    # Rotor-Gene has a table for each target, and names it only in the title.
    for line in section.above:
        if title := re.match(r"Quantitat\w+ analysis of (?:.*?\((.+)\)|(.+))", " ".join(line)):
            table = table.assign(Target=title[1] or title[2])
    for name, header in named.items():
        if name.startswith("givenconc"):
            table = table.rename(columns={header: "Quantity"})
    # CFX leaves the target blank if the plate was set up by dye alone.
    if "fluor" in named and ("target" not in named or table[named["target"]].isna().all()):
        table = table.assign(**{named.get("target", "Target"): table[named["fluor"]]})
    # LightCycler's Concentration is read off the curve. What a standard held is under Standard.
    if {"include", "standard"} <= named.keys():
        omit = table[named["include"]].astype(str).str.casefold().isin(["false", "0"])
        table = table.assign(Quantity=table[named["standard"]], Omit=omit)
    return table
