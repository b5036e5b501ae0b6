"""Merging series on their common features, with one scale of expression and one unit of time."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survmark.assays.matrix import numeric_markers
from survmark.cohort.cohort import Cohort
from survmark.cohort.units import (
    DAYS,
    LONGEST_LIFE_DAYS,
    MOST_FOLLOW_UP_RATIO,
    conversion,
    unit_name,
)

# No log2 intensity comes near this, and no array of raw intensities stays below it.
_LARGEST_LOG = 100.0


@dataclass(frozen=True)
class Merged:
    """Series as one cohort.

    Attributes:
        cohort: With columns ``id``, ``patient``, ``time``, ``event`` and ``study`` (its strata and
            batch), the common features as markers, and any other column that all the series have.
        series: A row per series: its size, and what was done to its scale and times.
    """

    cohort: Cohort
    series: pd.DataFrame

    def _repr_html_(self) -> str:
        return self.series.round(1).to_html()


def merge_series(series: Mapping[str, Cohort], *, time_unit: str | None = None) -> Merged:
    """Stack series on the features that all of them measured.

    A series whose 99th percentile is above 100 is not on a log scale, so it is floored at 1 and
    its log2 is taken. Batch effects and repeated patients are left for
    ``BatchRescale`` and :func:`~survmark.assays.repeats.find_repeats`.

    Args:
        series: Cohorts by study name.
        time_unit: ``days``, ``weeks``, ``months`` or ``years``; by default the first one stated.
            A series with no ``time_unit`` of its own is taken to use it, unless its follow-up
            is far from the others', which is an error.
    """
    if not series:
        raise ValueError("Give at least one series to merge.")
    features = _common_features(series)
    unit, factors = _time_factors(series, time_unit)
    values = np.empty((len(features), sum(map(len, series.values()))))
    patients, report, start = [], {}, 0
    for name, cohort in series.items():
        block = values[:, start : start + len(cohort)]
        block[:] = cohort.values[pd.Index(cohort.variables).get_indexer(features)]
        start += len(cohort)
        linear = np.count_nonzero(block > _LARGEST_LOG) > 0.01 * np.isfinite(block).sum()
        if linear:
            np.log2(np.maximum(block, 1.0), out=block)
        patients.append(_patients(name, cohort, factors[name]))
        report[name] = {
            "patients": len(cohort),
            "events": int(cohort.event.sum()),
            "features": len(cohort.markers),
            "scale": "linear: log2 taken" if linear else "log",
            "time unit": cohort.time_unit or "not stated",
            "longest follow-up": cohort.time.max() * factors[name],
        }
    table = pd.concat(patients, join="inner", ignore_index=True)
    table["id"] = table["id"].mask(
        table["id"].duplicated(keep=False), table["study"] + ":" + table["id"]
    )
    clinical = [
        name
        for name in next(iter(series.values())).clinical
        if name in table and all(name in cohort.clinical for cohort in series.values())
    ]
    cohort = Cohort(
        table,
        time="time",
        event="event",
        markers=(),
        clinical=clinical,
        strata="study",
        batch="study",
        id="id",
    ).with_markers(features, values)
    listed = sum(part.flow[0][1] for part in series.values())
    left_out = [("Kept in their series", len(cohort))] if listed > len(cohort) else []
    cohort = cohort.labelled(
        name=" + ".join(series),
        description=f"{len(series)} series merged on {len(features):,} common features.",
        simulated=any(part.simulated for part in series.values()),
        time_unit=unit,
        flow=(("Patients in the series", listed), *left_out),
    )
    return Merged(cohort, pd.DataFrame.from_dict(report, orient="index").rename_axis("study"))


def _common_features(series: Mapping[str, Cohort]) -> list[str]:
    common: list[str] = []
    for number, (name, cohort) in enumerate(series.items()):
        own = dict.fromkeys(numeric_markers(cohort)[0])
        shared = [feature for feature in common if feature in own] if number else list(own)
        if not shared:
            raise ValueError(
                f"Series {name!r} (features such as {list(own)[:3]}) has no feature in common "
                f"with those before it (such as {common[:3]}). Series from different platforms "
                "must first be renamed to one set of names, such as gene symbols."
            )
        common = shared
    return common


def _time_factors(
    series: Mapping[str, Cohort], wanted: str | None
) -> tuple[str | None, dict[str, float]]:
    stated = {name: unit_name(c.time_unit) for name, c in series.items() if c.time_unit}
    unit = unit_name(wanted) if wanted else next(iter(stated.values()), None)
    factors = dict.fromkeys(series, 1.0)
    for name, own in stated.items():
        factors[name] = conversion(own, unit or own)
        if series[name].time.max() * DAYS.get(own, 0) > LONGEST_LIFE_DAYS:
            raise ValueError(
                f"Series {name!r} has follow-up of {series[name].time.max():,.0f} {own}, longer "
                "than a life. Correct its time_unit."
            )
    longest = pd.Series({name: c.time.max() * factors[name] for name, c in series.items()})
    if len(stated) < len(series) and longest.max() > MOST_FOLLOW_UP_RATIO * longest.min():
        raise ValueError(
            f"Follow-up reaches {longest.max():,.4g} in {longest.idxmax()!r} but only "
            f"{longest.min():,.4g} in {longest.idxmin()!r}, so their time units seem to differ. "
            "State each one's, as in cohort.labelled(time_unit='months')."
        )
    return unit, factors


def _patients(study: str, cohort: Cohort, factor: float) -> pd.DataFrame:
    features = numeric_markers(cohort)[0]
    table = cohort.frame.drop(columns=[*features, cohort.time_column, cohort.event_column])
    numbers = pd.Series(np.arange(1, len(cohort) + 1))
    ids = (table[cohort.id].fillna(numbers) if cohort.id else numbers).astype(str)
    patient = (table["patient"].fillna(ids) if "patient" in table else ids).astype(str)
    # Most studies have a patient 1: a bare number names a patient only within its study.
    patient = patient.mask(patient.str.fullmatch(r"[\d.]+"), f"{study}:" + patient)
    return table.assign(
        id=ids, patient=patient, study=study, time=cohort.time * factor, event=cohort.event
    )
