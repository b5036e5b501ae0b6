"""Describe a cohort's patients, as the first table of a paper does."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survmark.cohort.cells import categories, label
from survmark.cohort.cohort import Cohort
from survmark.cohort.names import Names

_FEW_VALUES = 5


def cohort_table(cohort: Cohort, *, variables: Names | None = None) -> pd.DataFrame:
    """Return patients, events, follow-up and each variable's distribution, as text.

    Measurements are shown as median (quartiles). Categories and scores are shown as count
    (percentage of all patients), and so are gaps. Median follow-up is the reverse Kaplan-Meier
    estimate, which early deaths do not shorten. By default the variables are the clinical ones.
    """
    rows = outcome_rows(cohort) | variable_rows(cohort, variables)
    return pd.DataFrame({"All": rows}).rename_axis("Characteristic")


def outcome_rows(cohort: Cohort) -> dict[str, str]:
    """The rows of :func:`cohort_table` for patients, events and follow-up."""
    rows, other = (
        {"Patients": f"{len(cohort):,}", "Events": _count(cohort.event)},
        cohort.outcome.competing,
    )
    if other.any():
        rows["Competing events"] = _count(other)
    unit = f", {cohort.time_unit}" if cohort.time_unit else ""
    return rows | {f"Median follow-up{unit}": _follow_up(cohort.time, cohort.event + other)}


def variable_rows(cohort: Cohort, variables: Names | None) -> dict[str, str]:
    """The rows of :func:`cohort_table` for these columns."""
    chosen = cohort.select((), variables)
    rows: dict[str, str] = {}
    for name, values in zip(chosen.variables, chosen.values, strict=True):
        values, gap = chosen.reading.recorded(name, values), np.isnan(values)
        distinct = np.unique(values[~gap])
        if name in chosen.levels:
            rows |= {
                f"{name}: {chosen.levels[name][int(v)]}": _count(values == v) for v in distinct
            }
        elif len(distinct) <= _FEW_VALUES and (distinct == np.rint(distinct)).all():
            rows |= {f"{name}: {label(value)}": _count(values == value) for value in distinct}
        else:
            low, middle, high = map(written_number, np.percentile(values[~gap], [25, 50, 75]))
            rows[f"{name}, median (quartiles)"] = f"{middle} ({low} to {high})"
        if gap.any():
            rows[f"{name}: missing"] = _count(gap)
    return rows


def columns_table(cohort: Cohort, most: int = 30) -> pd.DataFrame:
    """Return how each column was read, as text: its kind, range or levels, reference and gaps.

    Past the first ``most`` variables, the rest share one row.

    >>> from survmark import load_cohort
    >>> columns_table(load_cohort("gbsg", levels={"grade": [3, 2, 1]})).loc["grade"].tolist()
    ['clinical', 'category', '3 (161), 2 (444), 1 (81)', '3', '0', '0']
    """
    states = {"event": cohort.event, "competing event": cohort.outcome.competing}
    states["censored"] = 1 - cohort.event - cohort.outcome.competing
    written = cohort.event_values
    meanings = [
        f"{' or '.join(written[name]) + ' = ' if written.get(name) else ''}{name} ({held.sum():,})"
        for name, held in states.items()
        if held.any()
    ]
    rows = [
        (cohort.time_column, "time", cohort.time_unit or "number", _range(cohort.time), "", 0, 0),
        (cohort.event_column, "outcome", "status", "; ".join(meanings), "", 0, 0),
    ]
    for role in ("strata", "batch"):
        if name := getattr(cohort, role):
            codes, levels = categories(cohort.column(name))
            rows.append((name, role, "groups", _census(codes, levels), "", (codes < 0).sum(), 0))
    reading, shown = cohort.reading, max(most, len(cohort.clinical))
    for name, values in zip(cohort.variables[:shown], cohort.values, strict=False):
        role = "clinical" if name in cohort.clinical else "marker"
        if levels := cohort.levels.get(name, ()):
            merged = reading.levels.get(name, {})
            labels = [
                f"{level} = {' or '.join(own)}" if (own := merged.get(level, ()))[1:] else level
                for level in levels
            ]
            seen = values[~np.isnan(values)].astype(np.int64)
            read = "category", _census(seen, labels), levels[seen.min()] if len(seen) else ""
        else:
            values, form = reading.recorded(name, values), reading.transform.get(name)
            kind = f"number, {form}" if form else "number"
            if form == "log" and (values == 0).any():
                kind += f" (0 read as {reading.zeros[name]:g})"
            read = kind, _range(values), ""
        rows.append((name, role, *read, np.isnan(values).sum(), cohort.at_limit(name).sum()))
    if rest := cohort.variables[shown:]:
        coded, values = sum(name in cohort.levels for name in rest), cohort.values[shown:]
        logs = sum(name in reading.zeros for name in rest)
        counts = {"numbers": len(rest) - coded - logs, "logs": logs, "categories": coded}
        kind = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
        ends = np.transpose([end.reduce(values, axis=1) for end in (np.fmin, np.fmax)])
        ranges = [
            reading.recorded(n, e)
            for n, e in zip(rest, ends, strict=True)
            if n not in cohort.levels
        ]
        limits = sum(cohort.at_limit(name).sum() for name in rest)
        read = kind, _range(np.ravel(ranges)), ""
        rows.append((f"{len(rest):,} more", "marker", *read, np.isnan(values).sum(), limits))
    headings = ["Column", "Role", "Read as", "Range or levels", "Reference", "Gaps", "At a limit"]
    table = pd.DataFrame(rows, columns=headings).set_index("Column")
    return table.assign(**{name: table[name].map("{:,}".format) for name in headings[-2:]})


def _range(values: np.ndarray) -> str:
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) <= _FEW_VALUES:  # so that codes which were taken for amounts stand out
        return ", ".join(map(written_number, distinct)) or "no values"
    return f"{written_number(distinct[0])} to {written_number(distinct[-1])}"


def _census(codes: np.ndarray, levels: Sequence[str]) -> str:
    counts = np.bincount(codes[codes >= 0], minlength=len(levels))
    held = [f"{level} ({count:,})" for level, count in zip(levels, counts, strict=True) if count]
    return ", ".join(held[:12]) + (f" and {len(held) - 12:,} more" if len(held) > 12 else "")


def written_number(value: float) -> str:
    """Three significant digits, or a whole number from 100 up."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _count(holds: np.ndarray) -> str:
    return f"{holds.sum():,} ({holds.sum() / max(len(holds), 1):.0%})"


def _follow_up(time: np.ndarray, event: np.ndarray) -> str:
    """The reverse Kaplan-Meier median, here because importing lifelines takes a second."""
    times, leaving = np.unique(time[event == 0], return_counts=True)
    followed = np.cumprod(1 - leaving / (len(time) - np.sort(time).searchsorted(times)))
    reached = times[followed <= 0.5 + 1e-12]
    return written_number(reached[0]) if len(reached) else "not reached"
