"""Describe a cohort's patients, as the first table of a paper does."""

from collections.abc import Sequence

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
        other = cohort.outcome.competing
        follow_up = [_follow_up(cohort.time[m], (cohort.event + other)[m]) for m in masks]
        rows += [
            ("Patients", [f"{m.sum():,}" for m in masks]),
            ("Events", counts(cohort.event)),
            *([("Competing events", counts(other))] if other.any() else []),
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
            rows.append(
                (f"{name}, median (quartiles)", [_quartiles(values[m & ~gap]) for m in masks])
            )
        if gap.any():
            rows.append((f"{name}: missing", counts(gap)))
    index = pd.Index([name for name, _ in rows], name="Characteristic")
    return pd.DataFrame([cells for _, cells in rows], index, [name for name, _ in groups])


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


def _quartiles(values: np.ndarray) -> str:
    if not len(values):
        return "no values"
    low, middle, high = map(written_number, np.percentile(values, [25, 50, 75]))
    return f"{middle} ({low} to {high})"


def _follow_up(time: np.ndarray, event: np.ndarray) -> str:
    """The reverse Kaplan-Meier median, here because importing lifelines takes a second."""
    times, leaving = np.unique(time[event == 0], return_counts=True)
    followed = np.cumprod(1 - leaving / (len(time) - np.sort(time).searchsorted(times)))
    reached = times[followed <= 0.5 + 1e-12]
    return written_number(reached[0]) if len(reached) else "not reached"
