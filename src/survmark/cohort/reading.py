"""What the user said of a column's cells: its codes for a gap, its levels and its form."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd

from survmark.cohort.cells import as_list, bad_cell, categories, holds, key, label, numbers
from survmark.cohort.names import fold, listing, matching, resolve

Form: TypeAlias = Literal["log", "spline", "linear"]


@dataclass(frozen=True)
class Reading:
    """The ``missing``, ``levels`` and ``transform`` of a cohort, which its models keep.

    Attributes:
        missing: Each column's codes for a gap.
        levels: Each declared category's levels in order, with the values that each one takes in.
        transform: Each variable's form, where it was fixed.
        zeros: For each variable whose log is taken, the number that stands in for zero.
    """

    __pydantic_config__ = {"extra": "forbid", "allow_inf_nan": False}  # noqa: RUF012

    missing: dict[str, tuple[str, ...]] = field(default_factory=dict)
    levels: dict[str, dict[str, tuple[str, ...]]] = field(default_factory=dict)
    transform: dict[str, Form] = field(default_factory=dict)
    zeros: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        logs = {name for name, form in self.transform.items() if form == "log"}
        if logs != self.zeros.keys() or min(self.zeros.values(), default=1) <= 0:
            raise ValueError("zeros needs a positive number for each log, and for nothing else")

    def of(self, names: Collection[str | None]) -> "Reading":
        """The part that concerns these columns."""
        wanted = set(names) if any(vars(self).values()) else ()
        parts = vars(self).values()
        return Reading(*({n: own for n, own in part.items() if n in wanted} for part in parts))

    def recoded(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The frame with gaps for its codes, and its declared levels. Twice is the same as once."""
        frame = without_codes(frame, self.missing)
        declared = [name for name in self.levels if name in frame]
        return _replaced(frame, {n: _merged(frame[n], self.levels[n]) for n in declared})

    def require_same_merges(self, model: "Reading") -> None:
        """Refuse levels that are named as a model's are, but take in other values."""
        for name in self.levels.keys() & model.levels.keys():
            theirs = {key(v): key(to) for to, own in model.levels[name].items() for v in (to, *own)}
            for level, values in self.levels[name].items():
                to = theirs.get(key(level))
                if to and any(theirs.get(key(v), to) != to for v in values):
                    raise ValueError(
                        f"Level {level!r} of {name!r} is merged differently in the model. Read "
                        "the patients without levels for this column: the model has its own."
                    )

    def take_logs(self, values: np.ndarray, names: Sequence[str], frame: pd.DataFrame) -> None:
        """Take the logs, in place, among the values of these columns of the frame."""
        for row, name in enumerate(names if self.zeros else ()):
            if name in self.zeros:
                if (negative := values[row] < 0).any():
                    problem = "is negative, so it has no log. Are the values logs already?"
                    raise bad_cell(frame[name], negative, problem)
                values[row] = np.log(np.where(values[row] == 0, self.zeros[name], values[row]))

    def recorded(self, name: str, values: np.ndarray) -> np.ndarray:
        """A variable's values on the scale on which they were written down."""
        if name not in self.zeros:
            return values
        # Thirteen digits undo the rounding of log and exp, so that 10 comes back as 10.
        shift = 10.0 ** np.clip(12 - np.floor(values / math.log(10)), 0, 300)
        zero = np.abs(values - math.log(self.zeros[name])) < 1e-14
        return np.where(zero, 0.0, np.rint(np.exp(values) * shift) / shift)


def missing_codes(
    missing: Any, columns: Collection[str], id: str | None = None
) -> tuple[dict[str, tuple[str, ...]], set[str]]:
    """Each column's codes for a gap, and the columns in which no other value is to be doubted."""
    if not isinstance(missing, Mapping):
        missing = {"*": missing} if as_list(missing) else {}
    codes, settled = {}, set()
    for name, given, by_name in _by_column("missing", missing, columns, columns):
        if name != id:
            codes[name] = tuple(map(label, as_list(given)))
        if by_name or not as_list(given):
            settled.add(name)
    return codes, settled


def codes_for(missing: Any, names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """The codes of a few columns, where the rest of the table may not have been read yet."""
    if isinstance(missing, Mapping):
        spelt = {fold(name) for name in names}
        missing = {
            name: codes
            for name, codes in missing.items()
            if fold(str(name)) in spelt or matching(str(name), names)
        }
    return missing_codes(missing, names)[0]


def declared_levels(
    levels: Any, columns: Collection[str], variables: Collection[str]
) -> dict[str, dict[str, tuple[str, ...]]]:
    """The ``levels`` keyword, checked, with every category written as a merged one is."""
    declared = {}
    for name, given, _ in _by_column("levels", levels, columns, variables):
        pairs = given.items() if isinstance(given, Mapping) else [(v, v) for v in as_list(given)]
        own = [(label(level), tuple(map(label, as_list(values)))) for level, values in pairs]
        # A level's name counts as one of its values, so that merged cells can be read again.
        spelt = pd.Index([k for level, values in own for k in {key(level), *map(key, values)}])
        if spelt.has_duplicates or not own:
            raise ValueError(
                f"levels puts {listing(spelt[spelt.duplicated()]) or 'nothing'} of {name!r} in two "
                "levels. List each value once, and name no level after another's value."
            )
        declared[name] = dict(own)
    return declared


def learn_forms(
    transform: Any, frame: pd.DataFrame, measurements: Collection[str], levels: Collection[str]
) -> tuple[dict[str, Form], dict[str, float]]:
    """The ``transform`` keyword, checked, and what stands in for zero under each log."""
    forms = {}
    for name, form, _ in _by_column("transform", transform, frame.columns, measurements):
        if form not in get_args(Form):
            raise ValueError(f"transform gives {name!r} {form!r}. Choose log, spline or linear.")
        if name in levels:
            raise ValueError(f"transform needs numbers, and {name!r} is a category.")
        forms[name] = form
    return forms, {n: _for_zero(numbers(frame[n])) for n, form in forms.items() if form == "log"}


def without_codes(frame: pd.DataFrame, missing: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """The frame with a gap wherever a column holds one of its codes."""
    coded = {n: holds(frame[n], codes) for n, codes in missing.items() if codes and n in frame}
    return _replaced(frame, {n: frame[n].mask(gap) for n, gap in coded.items() if gap.any()})


def _replaced(frame: pd.DataFrame, columns: dict[str, pd.Series]) -> pd.DataFrame:
    if not columns:
        return frame
    new = pd.DataFrame({name: column.array for name, column in columns.items()}, frame.index)
    return pd.concat([frame.drop(columns=list(columns)), new], axis=1)[frame.columns]


def _by_column(
    keyword: str, given: Any, columns: Collection[str], matched: Collection[str]
) -> list[tuple[str, Any, bool]]:
    """Each column, its entry, and whether it was named. Patterns pick among ``matched``."""
    if not isinstance(given, Mapping | None):
        raise ValueError(f"{keyword} maps columns to their settings, as {{column: ...}}.")
    if not given:
        return []
    spelt, named = {fold(column): column for column in columns}, {}
    patterned: dict[str, Any] = {}
    for name, entry in given.items():
        if (name := str(name)) in columns or fold(name) in spelt:
            named[name if name in columns else spelt[fold(name)]] = entry
            continue
        try:
            patterned |= dict.fromkeys(resolve([name], matched), entry)
        except ValueError as error:
            raise ValueError(f"In {keyword}: {error}") from None
    return [(name, entry, name in named) for name, entry in (patterned | named).items()]


def _merged(column: pd.Series, levels: dict[str, tuple[str, ...]]) -> pd.Series:
    values = [(v, place) for place, level in enumerate(levels) for v in (level, *levels[level])]
    codes, _ = categories(column, [value for value, _ in values])
    if (unlisted := codes >= len(values)).any():
        known = listing(dict.fromkeys(v for own in levels.values() for v in own), 12)
        problem = f"is not among its levels ({known}). Add it to levels, or to missing."
        raise bad_cell(column, unlisted, problem)
    places = np.array([place for _, place in values] + [-1])[codes]
    return pd.Series(pd.Categorical.from_codes(places, pd.Index(levels)), column.index)


def _for_zero(values: np.ndarray) -> float:
    """Half the smallest positive value, cut to one digit so that it is no patient's own."""
    half = values[(values > 0) & np.isfinite(values)].min(initial=np.inf) / 2
    digits, power = f"{half if half < np.inf else 0.5:.12e}".split("e")
    return float(f"{digits[0]}e{power}")
