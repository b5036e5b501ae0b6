"""Work out follow-up from two columns of dates."""

import calendar
import re
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd

from survmark.cohort.cells import MISSING, bad_cell, key
from survmark.cohort.units import DAYS

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = r"(?:[ t]\d\d?:\d\d.*)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d)){_CLOCK}")
_YEAR_LAST = re.compile(rf"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{{4}}){_CLOCK}")
_DAY, _NAME = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3})[a-z]*\.?"
_NAMED = [
    re.compile(rf"{first}[-/. ]*{second}[-/, ]*(?P<year>\d{{4}}){_CLOCK}")
    for first, second in ((_DAY, _NAME), (_NAME, _DAY))
]
_SERIAL = re.compile(r"([1-6]\d{4})(\.\d+)?")  # a spreadsheet's day count, from 1927 to 2091


def follow_up(start: pd.Series, end: pd.Series, unit: str) -> np.ndarray:
    """Return the time from one date to the other, with NaN where either is missing.

    Dates such as 01/02/2020 are read only if some date in the two columns shows whether the
    day or the month comes first. The time of day is ignored.
    """
    if unit not in DAYS:
        raise ValueError(f"With two dates, time_unit must be one of {', '.join(DAYS)}.")
    columns, readings = (start, end), [_readings(start), _readings(end)]
    for column, days in zip(columns, readings, strict=True):
        wrong = np.isinf(days).all(axis=0)
        if wrong.any():
            raise bad_cell(column, wrong, "is not a full date. Write it like 2020-01-31.")
    possible = [order for order in (0, 1) if not any(np.isinf(r[order]).any() for r in readings)]
    for column, days in zip(columns, readings, strict=True):
        differs = (days[0] != days[1]) & ~np.isnan(days[0])
        if not possible and np.isinf(days[0]).any():
            problem = "has the month first, but other dates have the day first."
            raise bad_cell(column, np.isinf(days[0]), f"{problem} Write them like 2020-01-31.")
        if len(possible) == 2 and differs.any():
            problem = "may have the day or the month first. Write the dates like 2020-01-31."
            raise bad_cell(column, differs, problem)
    length = readings[1][possible[0]] - readings[0][possible[0]]
    if (length < 0).any():
        raise bad_cell(end, length < 0, f"is before the date in {start.name!r}. Mend one of them.")
    return length / DAYS[unit]


def _readings(column: pd.Series) -> np.ndarray:
    """Return day numbers read day first and month first: NaN for a gap, infinity for no date."""
    codes, cells = pd.factorize(column)
    return np.array([*map(_read_date, cells), (np.nan, np.nan)])[codes].T


def _read_date(cell: Any) -> tuple[float, float]:
    text = key(cell)
    if text in MISSING:
        return np.nan, np.nan
    if found := _YEAR_LAST.fullmatch(text):
        first, second, year = map(int, found.groups())
        return _day_number(year, second, first), _day_number(year, first, second)
    day = np.inf
    if found := _YEAR_FIRST.fullmatch(text):
        day = _day_number(*(int(part) for part in found.groups() if part))
    elif found := _SERIAL.fullmatch(text):
        day = (date(1899, 12, 30) + timedelta(int(found[1]))).toordinal()
    elif (found := _NAMED[0].fullmatch(text) or _NAMED[1].fullmatch(text)) and (
        found["month"] in _MONTHS
    ):
        day = _day_number(int(found["year"]), _MONTHS.index(found["month"]) + 1, int(found["day"]))
    return day, day


def _day_number(year: int, month: int, day: int) -> float:
    # 1900-01-01 and 9999-12-31 are databases' ways of writing "no date", not follow-up.
    real = (
        1900 < year < 2200 and 1 <= month <= 12 and 1 <= day <= calendar.monthrange(year, month)[1]
    )
    return date(year, month, day).toordinal() if real else np.inf
