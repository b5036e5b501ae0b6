"""Read follow-up times and events, never guessing which value is the event."""

import re
from typing import Any

import numpy as np
import pandas as pd

from survmark.cohort.cells import bad_cell, categories, is_numeric, key, numbers
from survmark.cohort.names import listing

_YES, _NO = {"1", "true", "t", "yes", "y"}, {"0", "false", "f", "no", "n"}
# Each set spells one kind of event. Two kinds in a column may be competing outcomes.
_EVENTS = (
    _YES,
    {"dead", "deceased", "died", "death"},
    {"event"},
    {"relapse", "relapsed", "recurrence", "recurred"},
    {"progression", "progressed"},
)
_CENSORED = {*_NO, "alive", "living", "censored"} | {
    f"{negation} {word}" for negation in ("no", "not") for word in set().union(*_EVENTS[1:])
}
# In a column with such a name, 1 may well mark the patients who had no event.
_SURVIVOR_COLUMN = re.compile(r"(is[ _.]?)?(alive|living|survived|censor(ed|ing)?|cnsr)")


def read_times(column: pd.Series) -> np.ndarray:
    """Return follow-up times with NaN for gaps; negative and infinite times are errors."""
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(days=1)
    if column.dtype.kind == "M":
        raise ValueError(
            f"Column {column.name!r} holds dates. Give read_cohort both dates, as "
            "time=[start, end], or give the length of follow-up."
        )
    time = numbers(column)
    wrong = (time < 0) | np.isinf(time)
    if wrong.any():
        raise bad_cell(column, wrong, "is negative or infinite, so not a follow-up time. Mend it.")
    return time


def read_events(column: pd.Series, event_value: Any = None) -> np.ndarray:
    """Return 1 for an event, 0 for censoring and NaN for a gap.

    ``event_value`` is the value, or list of values, that marks the event; any other is censoring.
    """
    inverted = _SURVIVOR_COLUMN.fullmatch(key(column.name))
    if event_value is None and is_numeric(column.dtype) and not inverted:
        event = numbers(column)
        if ((event == 0) | (event == 1) | np.isnan(event)).all():
            return event
    codes, levels = categories(column)
    keys = [key(level) for level in levels]
    if event_value is None:
        events = {k for k in keys if k not in _CENSORED and not k.startswith("0:")}
        coded = len(events) == 1 and min(events).startswith("1:")
        known = coded or any(events <= kind for kind in _EVENTS)
        if not known or (inverted and events <= _YES):
            raise ValueError(
                f"Column {column.name!r} holds {listing(levels, 10)}. Which is the event? "
                "Give it as event_value; every other value then counts as censored."
            )
    else:
        given = event_value if pd.api.types.is_list_like(event_value) else [event_value]
        events = set()
        for value in given:
            events |= _spellings(value, keys, column.name, levels)
    return np.array([k in events for k in keys] + [np.nan], dtype=np.float64)[codes]


def _spellings(value: Any, keys: list[str], name: Any, levels: tuple[str, ...]) -> set[str]:
    # YAML turns an unquoted yes or no into a boolean, so these stand for one another.
    wanted = key(value)
    alike = next((kind for kind in (_YES, _NO) if wanted in kind), set())
    found = {wanted} & set(keys) or alike & set(keys)
    found = found or {k for k in keys if wanted in k.split(":", 1)}
    if not found:
        raise ValueError(
            f"event_value {value!r} is not in column {name!r}, which holds {listing(levels, 10)}."
        )
    return found
