"""Describe a cohort's patients, as the first table of a paper does."""

import numpy as np
import pandas as pd

from survmark.cohort.cells import categories, label
from survmark.cohort.cohort import Cohort
from survmark.cohort.names import Names, as_names

_FEW_VALUES = 5
_MOST_GROUPS = 20


def cohort_table(
    cohort: Cohort, by: str | None = None, *, variables: Names | None = None, outcome: bool = True
) -> pd.DataFrame:
    """Return patients, events, follow-up and each variable's distribution, as text.

    Measurements are shown as median (quartiles). Categories and scores are shown as count
    (percentage of all patients), and so are gaps. Median follow-up is the reverse Kaplan-Meier
    estimate, which early deaths do not shorten.

    Args:
        cohort: The patients.
        by: A column whose groups are shown beside the whole cohort.
        variables: The columns to describe; by default, the clinical variables.
        outcome: If false, leave out the rows of patients, events and follow-up.
    """
    chosen = cohort.select((), cohort.clinical if variables is None else as_names(variables))
    groups = [("All", np.ones(len(cohort), dtype=bool))]
    if by is not None:
        codes, levels = categories(cohort.column(by))
        if len(levels) > _MOST_GROUPS:
            raise ValueError(f"Column {by!r} has {len(levels)} values; by takes a few groups.")
        named = [*enumerate(levels), (-1, f"{by} missing")]
        groups += [(name, codes == code) for code, name in named if (codes == code).any()]
    masks = [mask for _, mask in groups]

    def counts(holds: np.ndarray) -> list[str]:
        return [f"{holds[m].sum():,} ({holds[m].sum() / max(m.sum(), 1):.0%})" for m in masks]

    rows = []
    if outcome:
        unit = f", {cohort.time_unit}" if cohort.time_unit else ""
        follow_up = [_follow_up(cohort.time[m], cohort.event[m]) for m in masks]
        rows += [
            ("Patients", [f"{m.sum():,}" for m in masks]),
            ("Events", counts(cohort.event)),
            (f"Median follow-up{unit}", follow_up),
        ]
    for name, values in zip(chosen.variables, chosen.values, strict=True):
        values, gap = chosen.reading.recorded(name, values), np.isnan(values)
        distinct = np.unique(values[~gap])
        if name in chosen.levels:
            rows += [
                (f"{name}: {chosen.levels[name][int(v)]}", counts(values == v)) for v in distinct
            ]
        elif len(distinct) <= _FEW_VALUES and (distinct == np.rint(distinct)).all():
            rows += [(f"{name}: {label(value)}", counts(values == value)) for value in distinct]
        else:
            rows.append((f"{name}, median (quartiles)", [_spread(values[m & ~gap]) for m in masks]))
        if gap.any():
            rows.append((f"{name}: missing", counts(gap)))
    index = pd.Index([name for name, _ in rows], name="Characteristic")
    return pd.DataFrame([cells for _, cells in rows], index, [name for name, _ in groups])


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _spread(values: np.ndarray) -> str:
    if not len(values):
        return "no values"
    low, middle, high = map(_rounded, np.percentile(values, [25, 50, 75]))
    return f"{middle} ({low} to {high})"


def _follow_up(time: np.ndarray, event: np.ndarray) -> str:
    from lifelines import KaplanMeierFitter

    median = KaplanMeierFitter().fit(time, 1 - event).median_survival_time_ if len(time) else np.inf
    return _rounded(median) if np.isfinite(median) else "not reached"
