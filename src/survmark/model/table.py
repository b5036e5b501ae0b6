"""The working copy of patients' values that a model's steps change."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pandas as pd

from survmark.cohort import block
from survmark.cohort.cells import categories, key
from survmark.cohort.cohort import Cohort
from survmark.cohort.design import encode, expand
from survmark.cohort.names import listing, respell
from survmark.cohort.outcome import stratum_rows
from survmark.cohort.reading import Reading
from survmark.model.fields import Levels

Patients: TypeAlias = pd.DataFrame | Cohort
#: Stands for the reference level of a category, where a paper's terms do not name it.
UNNAMED = "(reference)"


@dataclass
class Table:
    """Values with a row per variable and a column per patient; a category is its level's index."""

    patients: Patients
    names: tuple[str, ...]
    values: np.ndarray
    levels: Levels
    reading: Reading = field(default_factory=Reading)

    @classmethod
    def of(
        cls,
        patients: Patients,
        names: tuple[str, ...],
        levels: Levels,
        reading: Reading | None = None,
    ) -> "Table":
        """Copy the named variables out of a frame or, much faster when it is wide, a cohort.

        Cells are read by ``reading``, once, whatever a cohort's own is. By default it is that one.
        """
        own = patients.reading if isinstance(patients, Cohort) else Reading()
        reading = own if reading is None else reading
        levels = with_references(levels, patients, reading)
        alike = reading is own or own.of(names) == reading.of(names)
        if not alike:
            own.require_same_merges(reading.of(names))
        if isinstance(patients, Cohort) and alike and set(names) <= set(patients.variables):
            coded = (set(levels) | set(patients.levels)).intersection(names)
            if all(patients.levels.get(name) == levels.get(name) for name in coded):
                values = patients.values[positions_in(patients.variables, names)]
                return cls(patients, names, values, levels, reading)
        values = encode(_frame(patients), names, levels, reading)
        return cls(patients, names, values, levels, reading)

    @property
    def row_labels(self) -> pd.Index:
        """What the user calls each patient's row, for messages."""
        patients = self.patients
        return patients.row_labels if isinstance(patients, Cohort) else patients.index

    def rows(self, names: Sequence[str]) -> np.ndarray | slice:
        """An index into ``values``; a slice, which copies nothing, if the names lie together."""
        rows = positions_in(self.names, names)
        if len(rows) and (np.diff(rows) == 1).all():
            return slice(rows[0], rows[-1] + 1)
        return rows

    def terms(self, terms: tuple[str, ...]) -> np.ndarray:
        """The terms' values, a row each, once the table has been through the steps."""
        design = expand(self.values, self.names, self.levels)
        rows = positions_in(design.columns, terms)
        values = design.x if terms == design.columns else design.x[rows]
        if not np.isfinite(values).all():
            term = (~np.isfinite(values)).any(axis=1).argmax()
            gaps = self.row_labels[~np.isfinite(values[term])]
            raise ValueError(
                f"Column {self.names[design.variable[rows[term]]]!r} has missing values in rows "
                f"{listing(gaps)}, and this model does not fill them. Supply the values, or leave "
                "those patients out."
            )
        return values

    def add(self, names: Sequence[str], values: np.ndarray) -> None:
        """Append new variables."""
        if taken := set(names).intersection(self.names):
            raise ValueError(f"A step would make {min(taken)!r}, which is already a variable.")
        self.names += tuple(names)
        self.values = np.concatenate([self.values, values])


def with_references(levels: Levels, patients: Patients, reading: Reading) -> Levels:
    """The levels, with each unnamed reference as the one other value that patients have."""
    found = dict(levels)
    for name, own in levels.items():
        if own[:1] == (UNNAMED,):
            named = own[1:]
            held = group_rows(patients, name, named, reading) or {}
            others = [label for label in held if label is not None and label not in named]
            if len(others) > 1:
                raise ValueError(
                    f"Column {name!r} holds {listing(others)}, which have no coefficient, and only "
                    f"one can be the reference. The model's terms name {listing(named)}. Mend the "
                    "spelling, or list every value under the model's levels."
                )
            found[name] = (*(others or [UNNAMED]), *named)
    return found


def positions_in(among: tuple[str, ...], names: Sequence[str]) -> np.ndarray:
    """Where each name stands in ``among``."""
    if among[: len(names)] == names:
        return np.arange(len(names))
    place = block.positions(among)
    try:
        return np.array([place[name] for name in names], np.int64)
    except KeyError as absent:
        raise ValueError(f"There is no variable or term called {absent}.") from None


def group_rows(
    patients: Patients, column: str, known: Sequence[str] = (), reading: Reading | None = None
) -> dict[str | None, np.ndarray] | None:
    """The rows of each batch or stratum (``None`` for a blank), or ``None`` without that column.

    A label that differs from a ``known`` one only in case or spacing takes its spelling.
    """
    reading = (reading or Reading()).of([column])
    recode = bool(reading.levels or reading.missing)
    if isinstance(patients, Cohort) and patients.strata == column and not recode:
        codes, labels = patients.stratum, patients.stratum_labels
    elif isinstance(patients, Cohort) and column in (patients.strata, patients.batch):
        codes, labels = categories(reading.recoded(patients.column(column).to_frame())[column])
    else:
        frame = respell(_frame(patients), [column])
        if column not in frame:
            return None
        codes, labels = categories(reading.recoded(frame[[column]])[column], known)
    spelling = {key(label): label for label in known}
    names = [*(spelling.get(key(label), label) for label in labels), None]
    return {names[codes[rows[0]]]: rows for rows in stratum_rows(codes) if len(rows)}


def _frame(patients: Patients) -> pd.DataFrame:
    if isinstance(patients, Cohort):
        return patients.frame.set_axis(patients.row_labels, copy=False)
    if not isinstance(patients, pd.DataFrame):
        raise ValueError("Give the patients as a Cohort, or as a DataFrame with a row for each.")
    return patients
