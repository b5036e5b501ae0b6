"""Work out follow-up from two columns of dates."""

import numpy as np
import pandas as pd

from survmark.cohort.cells import MISSING, bad_cell, key
from survmark.cohort.units import DAYS

# Each pattern and its replacement, which bring a date to three parts between spaces.
_TIDYING = {
    r"(?<=\d)[ t]\d\d?:\d\d.*": "",
    r"^(\d{4})(\d\d)(\d\d)$": r"\1 \2 \3",
    r"(?<=\d)(st|nd|rd|th)\b": "",
    r"([a-z]{3})[a-z]*": r" \1 ",
    r"[-/., ]+": " ",
}
_SERIAL = r"^([1-6]\d{4})(?:\.\d+)?$"  # a spreadsheet's day count, from 1927 to 2091
_DAY_ZERO = pd.Timestamp("1899-12-30")


def follow_up(start: pd.Series, end: pd.Series, unit: str) -> np.ndarray:
    """Return the time from one date to the other, with NaN where either is missing.

    Dates such as 01/02/2020 are read only if some date in the two columns shows whether the
    day or the month comes first. The time of day is ignored.
    """
    if unit not in DAYS:
        raise ValueError(f"With two dates, time_unit must be one of {', '.join(DAYS)}.")
    columns, readings = (start, end), [_day_numbers(start), _day_numbers(end)]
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


def _day_numbers(column: pd.Series) -> np.ndarray:
    """Return day numbers read day first and month first: NaN for a gap, infinity for no date."""
    codes, cells = pd.factorize(column)
    text = written = pd.Series([key(cell) for cell in cells], dtype=object)
    for pattern, replacement in _TIDYING.items():
        text = text.str.replace(pattern, replacement, regex=True)

    def days(form: str) -> pd.Series:
        dates = pd.to_datetime(text.str.strip(), format=form, errors="coerce")
        # 1900-01-01 and 9999-12-31 are databases' ways of writing "no date", not follow-up.
        return (dates.where(dates.dt.year.between(1901, 2199)) - _DAY_ZERO).dt.days

    certain = written.str.extract(_SERIAL)[0].astype(float)
    for form in ("%Y %m %d", "%d %b %Y", "%b %d %Y"):
        certain = certain.fillna(days(form))
    either = [certain.fillna(days(form)).fillna(np.inf) for form in ("%d %m %Y", "%m %d %Y")]
    return np.array([[*order.mask(written.isin(MISSING)), np.nan] for order in either])[:, codes]
