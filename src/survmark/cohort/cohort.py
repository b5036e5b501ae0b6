"""The cohort: patients' outcomes and variables, checked once and then held as arrays."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survmark.cohort.block import Block, Columns, positions
from survmark.cohort.cells import limited
from survmark.cohort.design import Design, LevelsLike, expand, learn
from survmark.cohort.events import CENSORED, COMPETING, EVENT, read_outcome, time_columns
from survmark.cohort.limits import check_size
from survmark.cohort.names import Names, absent_column, as_names, listing, resolve, with_columns
from survmark.cohort.outcome import Outcome
from survmark.cohort.patients import (
    read_groups,
    require_distinct_ids,
    require_groups,
    require_no_ids,
)
from survmark.cohort.reading import (
    Form,
    Reading,
    declared_levels,
    learn_forms,
    missing_codes,
    without_codes,
)
from survmark.cohort.rows import kept_rows, meeting, parse_conditions


class Origin(NamedTuple):
    """What a prepared cohort was made from, so that a model of it can never lose its steps."""

    raw: "Cohort"
    steps: tuple[Any, ...]
    rows: np.ndarray | None = None  # the patients' positions in raw, if some were taken since

    def take(self, rows: np.ndarray) -> "Origin":
        return self._replace(rows=rows if self.rows is None else self.rows[rows])


class Cohort:
    """Patients with a time-to-event outcome, markers and clinical variables.

    A cohort never changes: each method returns a new one, and the frame given is not modified.
    Text columns are categories. Rows with no outcome are left out and counted in ``flow``.

    Args:
        frame: One row a patient.
        time: The column of follow-up times, or one for each status, as
            ``{"event": "days_to_death", "censored": "days_to_last_follow_up"}``.
        event: The column that says whether follow-up ended with the event.
        markers: Marker columns, as names or patterns such as ``"HS_*"``.
        clinical: Clinical columns. A column may be both clinical and a marker.
        strata: A column whose groups each get their own baseline hazard.
        batch: A column of technical batches, whose markers a strategy puts on one scale.
        id: A column of patient identifiers, which must differ.
        event_value: The value (or values) of ``event`` that marks the event, where not obvious.
        competing: Its values that end follow-up by another cause.
        censored: Its values that mean no event, where not obvious. ``"*"`` is all the rest, and
            ``""`` an empty cell.
        rows: Conditions such as ``"age >= 18"``. Other rows are left out before any check.
        missing: More codes for a gap, as ``[-999]`` or by column, as ``{"nodes": [-1]}``. An empty
            list says that a column's suspect values are real.
        levels: Categories with their levels, the reference first, as ``{"subtype": [1, 2, 3]}``,
            or merged, as ``{"stage": {"early": ["I", "II"], "late": ["III", "IV"]}}``.
        transform: Variables' forms: ``"log"``, ``"spline"`` or ``"linear"``. Under a log, zero is
            read as half the smallest positive value, cut to one digit.

    Attributes:
        variables: The clinical variables, then the other markers.
        values: Variables by patients. NaN is a gap, and a category is its level's position.
        levels: Each category's levels; the first is the reference.
        outcome: Times, events and strata.
        event_values: What the event column held for each state, such as ``"censored"``.
        origin: If steps have prepared ``values``, those steps and the cohort before them.
        flow: Each step that left patients out, with the number that remained.
        truth: A simulated cohort's true log hazard ratios.

    >>> import pandas as pd
    >>> frame = pd.DataFrame({"t": [3, 8, 5], "dead": [1, 0, 2], "stage": ["I", "III", "II"]})
    >>> merged = {"stage": {"early": ["I", "II"], "late": ["III"]}}
    >>> cohort = Cohort(frame, time="t", event="dead", markers="stage", competing=2, levels=merged)
    >>> cohort.column("stage").tolist(), cohort.outcome.competing.tolist()
    (['early', 'late', 'early'], [0, 0, 1])
    """

    outcome: Outcome
    time_column: str
    event_column: str
    event_values: dict[str, tuple[str, ...]]
    strata: str | None
    batch: str | None
    id: str | None
    markers: tuple[str, ...]
    clinical: tuple[str, ...]
    variables: tuple[str, ...]
    values: np.ndarray
    levels: dict[str, tuple[str, ...]]
    flow: tuple[tuple[str, int], ...]
    name: str = "cohort"
    description: str = ""
    simulated: bool = False
    origin: Origin | None = None
    truth: pd.Series | None = None
    _position: dict[str, int]
    _aside: Columns  # all but the outcome and the present variables

    def __init__(
        self,
        frame: pd.DataFrame,
        *,
        time: str | Mapping[str, str],
        event: str,
        markers: Names,
        clinical: Names | None = (),
        strata: str | None = None,
        batch: str | None = None,
        id: str | None = None,
        event_value: Any = None,
        competing: Any = None,
        censored: Any = None,
        rows: str | Sequence[str] | None = (),
        missing: Any = (),
        levels: Mapping[str, Any] | None = None,
        transform: Mapping[str, str] | None = None,
    ) -> None:
        if not isinstance(frame, pd.DataFrame):
            raise ValueError("Cohort takes a pandas DataFrame. To read a file, use read_cohort.")
        clocks = time_columns(time)
        if not isinstance(event, str) or event in clocks:
            raise ValueError("time and event must each name one column, and not the same one.")
        check_size(*frame.shape)
        roles = [name for name in (*clocks, event, strata, batch, id) if name is not None]
        markers, clinical = as_names(markers), as_names(clinical)
        frame = with_columns(frame, roles, (n for n in (*markers, *clinical) if "*" not in n))
        frame, flow = kept_rows(frame, rows, event=event, missing=missing)
        codes, settled = missing_codes(missing, frame.columns, id)
        frame = without_codes(frame, codes)
        columns = dict.fromkeys(name for name in frame.columns.tolist() if name not in clocks)
        clock = time if isinstance(time, str) else "follow-up time" if "time" in columns else "time"
        vars(self).update(time_column=clock, event_column=event, strata=strata, batch=batch, id=id)
        vars(self).update(self._name_variables(markers, clinical, {clock: None} | columns))
        if id is not None:
            require_distinct_ids(frame[id])

        outcome, known, meanings = read_outcome(
            frame, time, event, (censored, event_value, competing), settled
        )
        if not known.all():
            frame = frame[known]
            flow.append(("With a follow-up time and an outcome", len(frame)))
        declared = declared_levels(levels, columns, self.variables)
        frame = Reading(levels=declared).recoded(frame)
        values, found = learn(frame, self.variables, declared, settled)
        measurements = [name for name in self.variables if name not in found]
        reading = Reading(codes, declared, *learn_forms(transform, frame, measurements, found))
        reading.take_logs(values, self.variables, frame)
        require_no_ids(measurements, {*markers, *clinical}, frame)
        if strata is not None:
            stratum, labels = read_groups(frame[strata], "stratum")
            outcome = replace(outcome, stratum=stratum, stratum_labels=labels)
        for name in filter(None, (strata, batch)):
            require_groups(frame[name])
        # A measurement that was written as text is kept, to count its values at a limit.
        dtypes, gone = frame.dtypes.tolist(), {event, *clocks, *found}
        others = [
            place
            for place, name in enumerate(frame.columns.tolist())
            if name not in gone and (dtypes[place].kind == "O" or name not in self._position)
        ]
        cells = frame.take(others, axis=1)
        vars(self).update(
            outcome=outcome,
            values=values,
            levels=found,
            event_values=meanings,
            flow=tuple(flow),
            _aside=Columns((), cells, np.arange(len(frame)), reading, settled),
        )

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("A cohort cannot be changed; its methods return new cohorts.")

    def __len__(self) -> int:
        return len(self.time)

    def __contains__(self, column: object) -> bool:
        return column in self._columns()

    def __repr__(self) -> str:
        strata = f", {len(self.outcome.stratum_labels)} strata" if self.strata else ""
        return (
            f"<{'Simulated cohort' if self.simulated else 'Cohort'} {self.name!r}: "
            f"{len(self):,} patients, {self.event.sum():,} events, {len(self.markers):,} markers, "
            f"{len(self.clinical)} clinical variables{strata}>"
        )

    @property
    def time(self) -> np.ndarray:
        """Follow-up times."""
        return self.outcome.time

    @property
    def event(self) -> np.ndarray:
        """1 where follow-up ended with the event, and otherwise 0."""
        return self.outcome.event

    @property
    def stratum(self) -> np.ndarray:
        """Each patient's stratum, as a code."""
        return self.outcome.stratum

    @property
    def stratum_labels(self) -> tuple[str, ...]:
        """What each code stands for."""
        return self.outcome.stratum_labels

    @property
    def time_unit(self) -> str | None:
        """What the times are measured in, if that is known."""
        return self.outcome.unit

    @property
    def reading(self) -> Reading:
        """The ``missing``, ``levels`` and ``transform`` that made ``values`` from the cells."""
        return self._aside.reading

    @property
    def transform(self) -> dict[str, Form]:
        """The variables whose form was fixed. A log is already taken in ``values``."""
        return {n: form for n, form in self.reading.transform.items() if n in self._position}

    @property
    def keywords(self) -> dict[str, Any]:
        """What reads ``frame`` back as these patients: ``Cohort(cohort.frame, **keywords)``."""
        roles = {name: getattr(self, name) for name in ("markers", "clinical", "strata", "batch")}
        reading = self.reading.of(self._columns())
        return roles | {
            "time": self.time_column,
            "event": self.event_column,
            "id": self.id,
            "event_value": EVENT if self.event.any() else None,
            "competing": COMPETING if self.outcome.competing.any() else None,
            "censored": CENSORED,
            "missing": dict.fromkeys([self.time_column, *self.variables], ())
            | {n: codes for n, codes in reading.missing.items() if n != self.event_column},
            "levels": self.levels | reading.levels,
            "transform": reading.transform,
        }

    @property
    def frame(self) -> pd.DataFrame:
        """A new table of every column, variable or not, on the scale on which it was recorded.

        The event is 0 or 1, and 2 for a competing event. Codes are gaps, and levels are merged.
        """
        outcome = [self.column(name) for name in (self.time_column, self.event_column)]
        others, variables = self._held().frames()
        frame = pd.concat([others, *outcome, variables], axis=1, copy=False)
        frame.attrs = {"prepared": True} if self.origin else {}  # so no model prepares it again
        return frame

    @property
    def row_labels(self) -> pd.Index:
        """Each patient's label in the original table; for a file, the row number."""
        return self._aside.cells.index[self._aside.rows]

    def column(self, name: str) -> pd.Series:
        """Return one column of ``frame`` without building the rest."""
        if name in (self.time_column, self.event_column):
            status = self.event + COMPETING * self.outcome.competing
            outcome = self.time if name == self.time_column else status
            return pd.Series(outcome, name=name, copy=True)
        if (column := self._held().column(name)) is None:
            raise absent_column(name, self._columns())
        return column

    def at_limit(self, name: str) -> np.ndarray:
        """Which patients' values of a measurement were written as a limit, such as ``<0.1``."""
        if name in self.levels or name not in self._aside.cells.columns:
            return np.zeros(len(self), dtype=bool)
        return limited(self._aside.cells[name])[self._aside.rows]

    def design(self) -> Design:
        """Return the design matrix, with indicators for categories."""
        return expand(self.values, self.variables, self.levels)

    def take(self, rows: ArrayLike) -> "Cohort":
        """Return the patients at these positions (or under this mask); they may repeat."""
        picked = np.asarray(rows)
        picked = np.arange(len(self))[picked if picked.size else []]
        return self._with(
            outcome=self.outcome.take(picked),
            origin=self.origin and self.origin.take(picked),
            values=self.values.take(picked, axis=1),
            _aside=self._aside.take(picked),
        )

    def where(self, mask: ArrayLike, description: str) -> "Cohort":
        """Return the patients for whom ``mask`` is true, and note the step in ``flow``."""
        keep = pd.array(np.asarray(mask), dtype="boolean").to_numpy(bool, na_value=False)
        if len(keep) != len(self):
            raise ValueError(f"The mask has {len(keep)} entries for {len(self)} patients.")
        return self.take(keep)._with(flow=(*self.flow, (description, int(keep.sum()))))

    def subgroup(self, name: str, conditions: Sequence[str]) -> "Cohort":
        """Return the patients who meet every condition, written as for ``rows``."""
        keep = np.ones(len(self), dtype=bool)
        for alternatives in parse_conditions(conditions):
            keep = meeting(self.column, alternatives, keep)
        return self.where(keep, name)

    def select(self, markers: Names | None = None, clinical: Names | None = None) -> "Cohort":
        """Return the same patients with other variables; None keeps the present ones."""
        markers = self.markers if markers is None else as_names(markers)
        clinical = self.clinical if clinical is None else as_names(clinical)
        present = all(name in self._position for name in (*markers, *clinical))
        columns = self._position if present else self._columns()
        named = self._name_variables(markers, clinical, columns)
        values, levels = (held := self._held()).variables(named["variables"])
        return self._with(**named, values=values, levels=levels, _aside=held)

    def keep(self, names: Collection[str]) -> "Cohort":
        """Return the cohort with only these of its variables, each in the role that it had."""
        return self.select(
            *([n for n in role if n in names] for role in (self.markers, self.clinical))
        )

    def complete_cases(self) -> "Cohort":
        """Return the patients with no gap in any variable."""
        complete = ~np.isnan(self.values).any(axis=0)
        return self if complete.all() else self.where(complete, "With every variable measured")

    def observed_levels(self) -> "Cohort":
        """Return the cohort without levels that no patient has, as after taking a subgroup."""
        values, levels = self.values, dict(self.levels)
        for name, known in self.levels.items():
            codes = self.values[self._position[name]]
            present = np.unique(codes[~np.isnan(codes)])
            if 0 < len(present) < len(known):
                values = values.copy() if values is self.values else values
                values[self._position[name]] = np.where(
                    np.isnan(codes), np.nan, np.searchsorted(present, codes)
                )
                levels[name] = tuple(known[int(code)] for code in present)
        return self if values is self.values else self._with(values=values, levels=levels)

    def require_complete(self) -> None:
        """Raise a ValueError that names the column and rows if any variable has a gap."""
        if np.isnan(self.values.min(initial=0)):
            gaps = np.isnan(self.values)
            first, *rest = np.flatnonzero(gaps.any(axis=1))
            rows = listing(self.row_labels[gaps[first]])
            also = f" (so do {listing([self.variables[i] for i in rest], 4)})" if rest else ""
            raise ValueError(
                f"Column {self.variables[first]!r} has missing values in rows {rows}{also}. "
                "Use imputation (pooled_cox), or keep the complete cases (cohort.complete_cases())."
            )

    def censor(self, at: float | None) -> "Cohort":
        """Return the cohort with follow-up stopped at a time; an event at that time counts."""
        return self if at is None else self._with(outcome=self.outcome.censor(at))

    def with_outcome(
        self, time: ArrayLike, event: ArrayLike, competing: ArrayLike | None = None
    ) -> "Cohort":
        """Return the same patients, in the same strata, with other times and events (0 or 1)."""
        if not np.shape(time) == np.shape(event) == self.time.shape:
            raise ValueError(f"Give one time and one event for each of {len(self)} patients.")
        new = Outcome.of(time, event, competing=competing, unit=self.time_unit)
        labels = self.outcome.stratum_labels
        outcome = replace(new, stratum=self.stratum, stratum_labels=labels)
        return self._with(outcome=outcome, event_values={})

    def with_values(self, values: ArrayLike, levels: LevelsLike | None = None) -> "Cohort":
        """Return the same patients with other ``values``, such as imputed ones, and any levels."""
        array = np.require(values, np.float64, ["C", "W"])
        if array.shape != self.values.shape:
            raise ValueError(f"values must have shape {self.values.shape}, not {array.shape}.")
        return self._with(values=array, levels=levels or self.levels)

    def with_markers(
        self, names: Sequence[str], values: ArrayLike, levels: LevelsLike | None = None
    ) -> "Cohort":
        """Return the same patients with more markers, given as an array of markers by patients."""
        array, columns = np.require(values, np.float64, ["C", "W"]), self._columns()
        if array.shape != (len(names), len(self)):
            raise ValueError(f"values must have shape {len(names), len(self)}, not {array.shape}.")
        variables = (*self.variables, *names)
        position = positions(variables)
        if len(position) < len(variables) or not columns.keys().isdisjoint(names):
            twice = [name for name, count in Counter([*columns, *names]).items() if count > 1]
            raise ValueError(f"More than one column is named {listing(twice)}. Rename one.")
        return self._with(
            markers=(*self.markers, *names),
            variables=variables,
            _position=position,
            values=np.vstack([self.values, array]) if self.variables else array,
            levels={**self.levels, **(levels or {})},
        )

    def permuted(self, rng: np.random.Generator) -> "Cohort":
        """Return the cohort with outcomes shuffled within strata, so that nothing predicts them."""
        return self._with(outcome=self.outcome.permuted(rng), truth=None)

    def labelled(self, **labels: Any) -> "Cohort":
        """Return the cohort with another name, description, simulated, time_unit, truth or flow."""
        unknown = labels.keys() - {"name", "description", "simulated", "time_unit", "truth", "flow"}
        if unknown:
            raise TypeError(f"labelled() cannot set {listing(sorted(unknown))}.")
        if "time_unit" in labels:
            labels["outcome"] = replace(self.outcome, unit=labels.pop("time_unit"))
        return self._with(**labels)

    def after(self, steps: Sequence[Any], source: "Cohort") -> "Cohort":
        """Return the cohort, noting that these steps made its values from those of ``source``."""
        raw, earlier, rows = source.origin or Origin(source, ())
        return self._with(origin=Origin(raw, (*earlier, *steps), rows))

    def unprepared(self) -> tuple["Cohort", tuple[Any, ...]]:
        """Return these patients as they were before any step, and the steps since."""
        if self.origin is None:
            return self, ()
        raw, steps, rows = self.origin
        return (raw if rows is None else raw.take(rows))._with(outcome=self.outcome), steps

    def as_recorded(self, rescaled: Collection[str] = ()) -> "Cohort":
        """Return the cohort as if its present values were the recorded ones.

        A log that has been ``rescaled`` is no longer the log of anything, and is shown as it is.
        """
        reading = self.reading
        if logs := reading.zeros.keys() & rescaled:
            reading = reading.of(self._columns().keys() - logs)
        return self._with(origin=None, _aside=self._aside._replace(reading=reading))

    def _with(self, **changes: Any) -> "Cohort":
        other = object.__new__(Cohort)
        vars(other).update(vars(self), **changes)
        return other

    def _held(self) -> Columns:
        present = Block(self._position, self.values, self.levels)
        return self._aside._replace(blocks=(present, *self._aside.blocks))

    def _columns(self) -> dict[str, Any]:
        return dict.fromkeys([self.time_column, self.event_column, *self._held().names()])

    def _name_variables(
        self, markers: Sequence[str], clinical: Sequence[str], columns: Collection[str]
    ) -> dict[str, Any]:
        barred = (self.time_column, self.event_column, self.id)
        clinical = resolve(clinical, columns, (*barred, self.strata, self.batch))
        markers = resolve(markers, columns, {*barred, self.strata, self.batch, *clinical})
        variables = tuple(dict.fromkeys(clinical + markers))
        position = positions(variables)
        for name in barred:
            if name in position:
                raise ValueError(f"Column {name!r} is the outcome or id, so cannot be a variable.")
        return dict(markers=markers, clinical=clinical, variables=variables, _position=position)
