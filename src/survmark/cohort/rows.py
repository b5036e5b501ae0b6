"""Pick out rows by plain conditions, such as ``npi <= 4.4``."""

import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from survmark.cohort.cells import as_list, categories, holds, is_numeric, numbers
from survmark.cohort.names import listing, with_columns
from survmark.cohort.reading import codes_for, without_codes

_INEQUALITIES = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
# The column takes as much as it can, so its name may itself hold a sign of comparison.
_CONDITION = re.compile(r"(.*[^<>=!\s])\s*(<=|>=|==|!=|<|>)\s*([^<>=\s].*)")
_SPACED = re.compile(r"(.*\S)\s+(<=|>=|==|!=|<|>)\s+(\S.*)")
_OR = re.compile(r" or (?=(?:(?! or ).)*[<>=])")  # not the one in "Black or African American"

Condition = tuple[str, str, str]


def parse_conditions(conditions: Sequence[str]) -> list[list[Condition]]:
    """Each condition's alternatives as (column, comparison, value), or an error that shows how."""
    parsed = []
    for condition in conditions:
        parts = [part.strip() for part in _OR.split(condition)]
        matches = [_SPACED.fullmatch(part) or _CONDITION.fullmatch(part) for part in parts]
        if not all(matches) or re.search(r"[<>=].* (and|&) .*[<>=]", condition):
            raise ValueError(
                f"Cannot read the condition {condition!r}. Write a column, a comparison and a "
                "value, as in 'npi <= 4.4' or 'er == Positive or pr == Positive'. List "
                "conditions separately if all must hold."
            )
        parsed.append([(m[1], m[2], m[3].strip("'\"")) for m in matches if m])
    return parsed


def kept_rows(
    frame: pd.DataFrame, rows: Any, *, event: str, missing: Any = ()
) -> tuple[pd.DataFrame, list[tuple[str, int]]]:
    """The rows that meet every condition, and the patient flow with a line for each.

    Raises:
        ValueError: A condition leaves nobody or, without naming ``event``, only one outcome.
    """
    conditions, flow = [str(row) for row in as_list(rows)], [("Patients in the table", len(frame))]
    if not conditions:
        return frame, flow
    keep = np.ones(len(frame), dtype=bool)

    def column(name: str) -> pd.Series:
        own = frame.columns[with_columns(frame, [name]).columns.get_loc(name)]
        return without_codes(frame[[own]], codes_for(missing, [own]))[own]

    outcomes = column(event)
    for condition, alternatives in zip(conditions, parse_conditions(conditions), strict=True):
        before = categories(outcomes[keep])[1]
        keep = meeting(column, alternatives, keep)
        if not keep.any():
            raise ValueError(f"No row is left by the condition {condition!r}.")
        after = categories(outcomes[keep])[1]
        meant = any(column(name).name == outcomes.name for name, _, _ in alternatives)
        if len(after) == 1 < len(before) and not meant:
            raise ValueError(
                f"The condition {condition!r} leaves only patients with {after[0]!r} in {event!r}, "
                "so a whole outcome group would be left out. A gap meets no condition: if each "
                "group has its own time, give time={event: one column, censored: the other}."
            )
        flow.append((f"With {condition}", int(keep.sum())))
    return frame[keep], flow


def meeting(
    column: Callable[[str], pd.Series], alternatives: list[Condition], among: np.ndarray
) -> np.ndarray:
    """Which of the rows ``among`` meet any alternative. The others' cells need not be numbers."""
    met = np.zeros(len(among), dtype=bool)
    for name, comparison, value in alternatives:
        cells = column(name)
        if comparison in _INEQUALITIES:
            try:
                limit = float(value)
            except ValueError:
                problem = f"{comparison} compares numbers, and {value!r} is not one."
                raise ValueError(problem) from None
            met[among] |= _INEQUALITIES[comparison](numbers(cells[among]), limit)
            continue
        same, (codes, levels) = holds(cells, [value]), categories(cells)
        if not same.any():
            hint = "" if is_numeric(cells.dtype) else f" It holds {listing(levels, 10)}."
            raise ValueError(f"No patient has the value {value!r} in column {name!r}.{hint}")
        met |= same if comparison == "==" else ~same & (codes >= 0)
    return met & among
