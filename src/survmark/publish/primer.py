"""Fit any cohort to the primer's lessons, which need a few complete and estimable variables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from survmark.assays.matrix import numeric_markers
from survmark.cohort.cells import learn_column
from survmark.cohort.cohort import Cohort
from survmark.cohort.names import counted, listing
from survmark.cohort.units import written_time
from survmark.model.cox import fit_cox
from survmark.model.step import Step, prepared
from survmark.model.steps import BatchRescale
from survmark.plots.theme import readable
from survmark.publish.page import Page, text
from survmark.studies.common import require_straight

_MOST_DISCRETE_VALUES = 4
_MOST_CURVES = 8
_FEWEST_EVENTS = 10


class Lesson(Page):
    """A page of the primer, which says what it leaves out to fit a cohort to the lesson."""

    def __init__(self, parameters: Mapping[str, Any]) -> None:
        super().__init__(parameters)
        self.predict_at: float | None = parameters.get("predict_at")

    def open(self, source: str) -> Cohort:
        """Open the cohort, show how it was read, and note its ``unit`` of time."""
        cohort = self.cohort(source, **self.keywords)
        self.patients(cohort)
        if cohort.batch:
            self.say(
                "Where this lesson uses a measured marker, it is standardised within its batch, so "
                "its unit is one SD. Held-out patients have no part in those means and SDs."
            )
        self._time_unit, self.unit = cohort.time_unit, cohort.time_unit or "time units"
        return cohort

    def when(self, time: float) -> str:
        """A time with its unit, as Markdown."""
        return text(written_time(time, self._time_unit))

    def horizon(self, cohort: Cohort) -> float:
        """``predict_at`` if the follow-up supports it, or else a round time that many reach."""
        _require_events(cohort)
        predict_at = self.predict_at
        by_stratum = pd.Series(cohort.time).groupby(cohort.stratum)
        first, last = cohort.time[cohort.event == 1].min(), by_stratum.max().min()
        if predict_at is None:
            return cohort.outcome.usual_horizon()
        if not first <= predict_at <= last:
            raise ValueError(
                f"predict_at must lie between the first event ({first:g}) and the end of "
                f"follow-up ({last:g}{' in the shortest stratum' if cohort.strata else ''}), in "
                f"the cohort's own unit. It is {predict_at:g}."
            )
        return predict_at

    def without_gaps(self, cohort: Cohort, events: int = _FEWEST_EVENTS) -> Cohort:
        """Complete cases, once any variables that would cost half the patients are left out."""
        gaps = np.isnan(cohort.values)
        order = np.argsort(gaps.sum(axis=1), kind="stable")
        lost = np.logical_or.accumulate(gaps[order]).mean(axis=1)
        costly = {cohort.variables[row] for row in order[lost > 0.5]}
        if costly.issuperset(cohort.markers):
            fullest_first = (cohort.variables[row] for row in order)
            costly.remove(next(name for name in fullest_first if name in cohort.markers))
        kept = self._leave_out(cohort, costly, "have too many gaps").complete_cases()
        if len(kept) < len(cohort):
            self.warn(
                f"Patients with a missing value ({len(cohort) - len(kept):,} of {len(cohort):,}) "
                "are left out. The primer's chapter on missing data explains what that can cost."
            )
        _require_events(kept, events)
        return kept

    def small_model(self, cohort: Cohort, most: int = 10, events: int = _FEWEST_EVENTS) -> Cohort:
        """The complete cases, with the first few variables that a Cox model can estimate.

        Variables are taken in the order given, never by their link with the outcome.
        """
        _require_events(cohort, events)
        most = min(most, int(cohort.event.sum()) // 5)
        wanted = list(dict.fromkeys([*cohort.markers[:1], *cohort.variables]))
        reason = f"are beyond the {most} that this lesson's model takes"
        cohort = self.without_gaps(self._leave_out(cohort, set(wanted[most:]), reason), events)
        cohort = cohort.observed_levels()
        design, model = cohort.design(), fit_cox(rescaled(cohort), strict=False)
        failed = np.isin(design.columns, model.aliased + model.unbounded)
        unusable = {cohort.variables[variable] for variable in design.variable[failed]}
        if unusable.issuperset(cohort.variables):
            fit_cox(rescaled(cohort))  # raises the error that names the column
        return self._leave_out(cohort, unusable, "have no estimable coefficient")

    def _leave_out(self, cohort: Cohort, names: set[str], reason: str) -> Cohort:
        if not names:
            return cohort
        left_out = listing([name for name in cohort.variables if name in names])
        self.warn(f"Variables that {reason} are left out: {text(left_out)}.")
        return cohort.keep({*cohort.variables} - names)


def batch_step(training: Cohort) -> Step | None:
    """Learn the scales of any batches. A score of a few values keeps them, to form groups."""
    if not training.batch:
        return None
    names, rows = numeric_markers(training)
    changes = (np.diff(np.sort(training.values[rows])) > 0).sum(axis=1)
    measured = names[changes >= _MOST_DISCRETE_VALUES]
    return BatchRescale.learn(training.select(measured, ())) if len(measured) else None


def rescaled(cohort: Cohort, held_out: np.ndarray | bool = False) -> Cohort:
    """The cohort with any batches on one scale, which those ``held_out`` have no part in."""
    # Hidden, and not left out, so that a batch that is held out whole still gets a scale.
    step = cohort.batch and batch_step(
        cohort.with_values(np.where(held_out, np.nan, cohort.values))
    )
    return prepared(cohort, [step]).as_recorded(step.columns) if step else cohort


def train_and_test(cohort: Cohort, held_out: np.ndarray) -> tuple[Cohort, Cohort]:
    """The patients either side of a split, with any batches on the training patients' scale."""
    ready = rescaled(cohort, held_out)
    return ready.take(~held_out), ready.take(held_out)


def six_patients() -> pd.DataFrame:
    """The invented patients whom every lesson works by hand. Times are in years."""
    columns = {
        "time": [1, 2, 3, 5, 6, 7],
        "event": [1, 0, 1, 1, 0, 0],
        "marker": [1, 0, 1, 0, 1, 0],
    }
    return pd.DataFrame(columns, pd.Index(list("ABCDEF"), name="patient"))


def lifelines_table(cohort: Cohort) -> pd.DataFrame:
    """A column for each coefficient, readably named, then ``time``, ``event`` and ``stratum``."""
    require_straight(cohort, cohort.variables)
    design = cohort.design()
    names = [readable(name) for name in design.columns]
    outcome = {"time": cohort.time, "event": cohort.event}
    outcome |= {"stratum": cohort.stratum} if cohort.strata else {}
    if len({*names, *outcome, "stratum"}) < len(names) + 3:
        names = [f"Variable {name}" for name in design.columns]
    return pd.DataFrame(design.x.T, columns=names).assign(**outcome)


def is_continuous(values: pd.Series) -> bool:
    """Whether a column is a measurement, as opposed to a category or a score of a few values."""
    return pd.api.types.is_numeric_dtype(values) and values.nunique() > _MOST_DISCRETE_VALUES


def as_groups(column: pd.Series) -> pd.Series:
    """A column's own few groups, or the halves either side of its median. Gaps stay gaps."""
    numbers, levels = learn_column(column)
    values, name = pd.Series(numbers), readable(column.name)
    if levels is None and is_continuous(values):
        cut = min(values.median(), values[values < values.max()].max())
        labels = [f"{name} ≤ {cut:.4g}", f"{name} > {cut:.4g}"]
        codes = (values > cut).astype(int).where(values.notna(), -1)
    else:
        codes, found = pd.factorize(values, sort=True)
        labels = [f"{name}: {levels[int(v)] if levels else format(v, 'g')}" for v in found]
    if not 2 <= len(labels) <= _MOST_CURVES:
        raise ValueError(
            f"Column {column.name!r} forms {counted(len(labels), 'group')}, and "
            f"this lesson compares 2 to {_MOST_CURVES}. Name another column."
        )
    return pd.Series(pd.Categorical.from_codes(codes, labels), name=name)


def _require_events(cohort: Cohort, fewest: int = _FEWEST_EVENTS) -> None:
    """Refuse a cohort with too few events to show anything."""
    if cohort.event.sum() < fewest:
        raise ValueError(
            f"This lesson needs at least {fewest} events, and the {len(cohort):,} patients that it "
            f"can use have {cohort.event.sum()} in column {cohort.event_column!r}. Check event, "
            "event_value and censor_at, or use a bundled cohort."
        )
