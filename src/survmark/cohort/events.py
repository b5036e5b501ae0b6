"""Read follow-up times and events, never guessing what a value means."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from survmark.cohort.cells import (
    MISSING,
    NO,
    YES,
    as_list,
    bad_cell,
    categories,
    is_numeric,
    key,
    label,
    numbers,
)
from survmark.cohort.names import listing
from survmark.cohort.outcome import Outcome
from survmark.cohort.suspects import require_no_codes

CENSORED, EVENT, COMPETING = 0, 1, 2
# Each set spells one kind of event. Two kinds in a column may be competing outcomes.
_EVENTS = (
    {"dead", "deceased", "died", "death"},
    {"event"},
    {"relapse", "relapsed", "recurrence", "recurred"},
    {"progression", "progressed"},
)
_EVENT_WORDS = set().union(*_EVENTS)
_NO_EVENT = {"alive", "living", "censor", "censored"} | {
    f"{negation} {word}" for negation in ("no", "not") for word in _EVENT_WORDS
}
# In a column with such a name, 1 may well mark the patients who had no event.
_SURVIVOR_COLUMN = re.compile(r"(?<!li)cens|cnsr|alive|living|surviv(ed|or)|free$|^no[ _.]")
_ZERO_SAID = re.compile(r"\b0 ?[=:] ?(cens|alive|living)")  # as in "Event (0=censored; 1=relapse)"


def time_columns(time: Any) -> list[str]:
    """The columns that the ``time`` keyword names."""
    if isinstance(time, str):
        return [time]
    if isinstance(time, Mapping) and time.keys() - {"competing"} == {"event", "censored"}:
        return list(dict.fromkeys(map(str, time.values())))
    raise ValueError(
        "time must name one column, or one for each status, as "
        "{event: days_to_death, censored: days_to_last_follow_up}."
    )


def read_outcome(
    frame: pd.DataFrame, time: Any, event: str, stated: Sequence[Any], settled: Collection[str]
) -> tuple[Outcome, np.ndarray, dict[str, tuple[str, ...]]]:
    """Return the outcome, which rows have one, and the values that were read as each state.

    ``stated`` holds the keywords ``censored``, ``event_value`` and ``competing``, in that order.
    """
    offer = " or ".join(f"{name} >= 0" for name in time_columns(time))
    status = _read_events(frame[event], [as_list(given) for given in stated])
    times = _read_times(frame, time, status, offer)
    _require_both_groups(time, event, times, status, offer)
    if isinstance(time, str):
        require_no_codes(times[None], [time], frame, settled)
    known, meanings = ~np.isnan(times + status), {}
    for state, name in enumerate(("censored", "event", "competing event")):
        cells = frame[event].array[known & (status == state)].unique()
        meanings[name] = tuple(sorted({"empty" if pd.isna(c) else label(c) for c in cells}))
    status = status[known]
    return Outcome.of(times[known], status == EVENT, competing=status == COMPETING), known, meanings


def _read_times(frame: pd.DataFrame, time: Any, status: np.ndarray, offer: str) -> np.ndarray:
    """Return follow-up times with NaN for gaps, each from the column for the patient's status."""
    if isinstance(time, str):
        return _times(frame[time], offer)
    times = np.full(len(frame), np.nan)
    # A death from another cause may be dated in either column, unless it is given its own.
    other = [time["competing"]] if "competing" in time else [time["event"], time["censored"]]
    for state, names in enumerate([[time["censored"]], [time["event"]], other]):
        for name in names:
            wanted = (status == state) & np.isnan(times)
            times[wanted] = _times(frame[str(name)][wanted], offer)
    return times


def _times(column: pd.Series, offer: str) -> np.ndarray:
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(days=1)
    if column.dtype.kind == "M":
        raise ValueError(
            f"Column {column.name!r} holds dates. Give read_cohort both dates, as "
            "time=[start, end], or give the length of follow-up."
        )
    time = numbers(column, limits=False)
    if (wrong := (time < 0) | np.isinf(time)).any():
        problem = (
            "is negative or infinite, so not a follow-up time. Mend it, name it in missing, or "
            f"leave such patients out with rows=[{offer!r}]."
        )
        raise bad_cell(column, wrong, problem)
    return time


def _read_events(column: pd.Series, stated: list[list[Any]]) -> np.ndarray:
    """Return ``EVENT``, ``COMPETING`` or ``CENSORED`` for each cell, and NaN for a gap.

    A value that no keyword names must be plain in its meaning, or the second of only two.
    """
    inverted = _SURVIVOR_COLUMN.search(name := key(column.name)) and not _ZERO_SAID.search(name)
    if not any(stated) and is_numeric(column.dtype) and not inverted:
        event = numbers(column)
        if ((event == 0) | (event == 1) | np.isnan(event)).all():
            return event
    # A value such as "unknown" is a gap, unless it is given a meaning.
    claimed = [label(v) for given in stated for v in given if key(v) in MISSING - {""}]
    codes, levels = categories(column, claimed)
    keys = [key(level) for level in levels]
    meaning = _stated(stated, keys, f"column {column.name!r}, which holds {listing(levels, 10)}")
    named, rest = set(meaning.values()), [k for k in keys if k not in meaning]
    if EVENT in named and "*" in stated[CENSORED]:
        meaning |= dict.fromkeys(rest, CENSORED)
    plain_no = _NO_EVENT if inverted else _NO_EVENT | NO
    meaning |= {k: CENSORED for k in rest if k in plain_no or k.startswith("0:")}
    rest = [k for k in rest if k not in meaning]
    second = len(keys) == 2 and len(rest) == 1 and "" not in meaning
    if EVENT not in named:
        kinds = (*_EVENTS, set() if inverted else YES, {k for k in rest[:1] if k.startswith("1:")})
        if not (any(set(rest) <= kind for kind in kinds) or (second and named == {CENSORED})):
            doubt = " By its name, 1 may mean that there was none." if inverted else ""
            raise ValueError(
                f"Column {column.name!r} holds {listing(levels, 10)}. Which is the event?{doubt} "
                "Give it as event_value. If there are more than two states, name the others too, "
                "as competing or censored."
            )
        meaning |= dict.fromkeys(rest, EVENT)
    elif second and named == {EVENT} and rest[0] not in _EVENT_WORDS:
        meaning[rest[0]] = CENSORED
    elif rest:
        unknown = [level for level, k in zip(levels, keys, strict=True) if k in rest]
        raise ValueError(
            f"Column {column.name!r} also holds {listing(unknown, 10)}, with no meaning yet. Add "
            "each to event_value, competing (another cause ended follow-up), censored or missing. "
            "censored='*' takes all the rest."
        )
    return np.array([meaning.get(k, np.nan) for k in (*keys, "")], dtype=np.float64)[codes]


def _stated(stated: list[list[Any]], keys: list[str], where: str) -> dict[str, int]:
    """The meaning of each value that a keyword names; that of a gap is under the empty text."""
    meaning: dict[str, int] = {}
    for state, keyword in enumerate(("censored", "event_value", "competing")):
        for value in stated[state]:
            wanted = "" if value is None else key(value)
            # YAML turns an unquoted yes or no into a boolean, so these stand for one another.
            alike = next((kind for kind in (YES, NO) if wanted in kind), set())
            found = {wanted} & {*keys, ""} or alike & set(keys)
            found = found or {k for k in keys if wanted in k.split(":", 1)}
            if not found and state != CENSORED:
                raise ValueError(f"{keyword} {value!r} is not in {where}.")
            if any(meaning.setdefault(k, state) != state for k in found):
                raise ValueError(f"{label(value)!r} is given two meanings in {where}. Keep one.")
    return meaning


def _require_both_groups(
    time: Any, event: str, times: np.ndarray, status: np.ndarray, offer: str
) -> None:
    """Refuse to leave out patients without an outcome if that would take away an outcome group."""
    timed, blank = ~np.isnan(times), np.isnan(status)
    if not (timed & ~blank).any():
        raise ValueError(f"No row has both a time in {time!r} and an event in {event!r}.")
    if timed.all() and not blank.any():
        return
    if (blank & timed).any() and len(np.unique(status[~blank] == CENSORED)) == 1:
        raise ValueError(
            f"Column {event!r} is empty for {blank.sum():,} patients, and all the others have one "
            "outcome, so a whole group would be left out. If empty means no event, give "
            "censored=['']; if it means the event, event_value=['']. If it means unknown, keep "
            "the others with a condition on this column in rows."
        )
    groups = [timed[status == state] for state in (CENSORED, EVENT, COMPETING)]
    best = max(group.mean() for group in groups if len(group))
    for group, who in zip(groups, ("no event", "the event", "a competing event"), strict=True):
        if (~group).sum() >= (5 if group.any() else 2) and group.mean() < best / 2:
            remedy = f" If they are truly unknown, give rows=[{offer!r}]." if group.any() else ""
            raise ValueError(
                f"Of the {len(group):,} patients with {who} in {event!r}, {(~group).sum():,} have "
                f"no time in {time!r}, so that group would be left out. If their times are in "
                f"another column, give time={{event: one column, censored: the other}}.{remedy}"
            )
