"""Units of follow-up time, and round times in them."""

import math

from survmark.cohort.names import fold, listing

DAYS = {"days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
LONGEST_LIFE_DAYS = 120 * DAYS["years"]
# Real studies' follow-up differs up to about fivefold; months against years is twelvefold.
MOST_FOLLOW_UP_RATIO = 8.0
_USUAL_YEARS = 5


def unit_name(unit: str) -> str:
    """Return a unit as ``DAYS`` spells it, so that "Year" is "years"; any other is unchanged."""
    plural = fold(unit).removesuffix("s") + "s"
    return plural if plural in DAYS else unit


def days_in(unit: str | None) -> float | None:
    """The length of ``"years"``, ``"Month"`` and so on, or ``None`` for any other unit."""
    return DAYS.get(unit_name(unit or ""))


def conversion(source: str, target: str) -> float:
    """What to multiply a time in the ``source`` unit by, to have it in the ``target`` unit."""
    if fold(source) == fold(target):
        return 1.0
    source_days, target_days = days_in(source), days_in(target)
    if source_days is None or target_days is None:
        raise ValueError(
            f"Times in {source!r} cannot be converted to {target!r}. "
            f"Give time units as one of {listing(DAYS)}."
        )
    return source_days / target_days


def usual_time(latest: float, unit: str | None) -> float:
    """A round time no later than ``latest``: five years, or as many whole years as fit."""
    if days := days_in(unit):
        year = DAYS["years"] / days
        if years := min(_USUAL_YEARS, math.floor(latest / year + 1e-9)):
            return min(years * year, latest)
    if latest <= 0:
        return 0.0
    power = 10.0 ** math.floor(math.log10(latest))
    return max((step * power for step in (1, 2, 3, 5) if step * power <= latest), default=latest)


def written_time(time: float, unit: str | None) -> str:
    """A time for a reader: ``5 years``, ``1 year``, or ``time 5`` if the unit is unknown."""
    if not unit:
        return f"time {time:g}"
    return f"{time:g} {unit.removesuffix('s') if time == 1 else unit}"
