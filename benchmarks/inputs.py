"""Cohorts to time, drawn apart from the package's own simulator and from the book's data."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort

CLINICAL = ("age", "size", "grade")
_EFFECTS = (0.5, -0.4, 0.3)  # of the first markers, for one standard deviation
_FOLLOW_UP = 10.0


@dataclass(frozen=True)
class Shape:
    """The size of a cohort, and what makes it hard."""

    patients: int
    markers: int
    clinical: bool = False
    missing: float = 0.0
    strata: int = 1
    events: float = 0.5
    correlation: float = 0.2
    visits: int = 0  # if not zero, follow-up takes only this many values


def kinds(shape: Shape) -> dict[str, Shape]:
    """The shape itself, and four harder cohorts of the same size."""
    return {
        "plain": shape,
        "heavy ties": replace(shape, visits=10),
        "many strata": replace(shape, strata=max(2, shape.patients // 25)),
        "rare events": replace(shape, events=0.1),
        "strong correlation": replace(shape, correlation=0.9),
    }


def sizes_and_kinds(shape: Shape) -> dict[str, Shape]:
    """A small cohort, the five `kinds`, and ten times the patients or the markers."""
    small = replace(shape, patients=shape.patients // 4, markers=max(4, shape.markers // 4))
    return {
        "small": small,
        **kinds(shape),
        "10× patients": replace(shape, patients=10 * shape.patients),
        "10× markers": replace(shape, markers=10 * shape.markers),
    }


def draw(shape: Shape, seed: int = 2011) -> Cohort:
    """Equally correlated normal markers, exponential event times and uniform censoring."""
    rng, patients = np.random.default_rng(seed), shape.patients
    markers = rng.standard_normal((shape.markers, patients))
    markers *= np.sqrt(1 - shape.correlation)
    markers += np.sqrt(shape.correlation) * rng.standard_normal(patients)
    table = pd.DataFrame(
        {
            "age": rng.normal(58, 12, patients).round().clip(10),
            "size": rng.lognormal(0.8, 0.5, patients).round(1),
            "grade": rng.integers(1, 4, patients),
            "study": rng.permutation(patients) % shape.strata,
        }
    )
    predictor = sum(effect * values for effect, values in zip(_EFFECTS, markers, strict=False))
    onset = rng.exponential(size=patients) / np.exp(predictor + 0.3 * table["grade"])
    censoring = rng.uniform(0.1, 1, patients) * _FOLLOW_UP
    onset /= np.quantile(onset / censoring, shape.events)
    time = np.minimum(onset, censoring)
    # Times stay well apart or equal, as peers differ on whether a near miss is a tie.
    steps = shape.visits / _FOLLOW_UP or 1e5
    table["time"], table["event"] = np.ceil(time * steps) / steps, (onset <= censoring) * 1
    if shape.missing:
        markers[rng.random(markers.shape) < shape.missing] = np.nan
    cohort = Cohort(
        table,
        time="time",
        event="event",
        markers=(),
        clinical=CLINICAL,
        strata="study" if shape.strata > 1 else None,
        batch="study" if shape.strata > 1 else None,
    )
    names = [f"M{number + 1}" for number in range(shape.markers)]
    cohort = cohort if shape.clinical else cohort.select(clinical=())
    return cohort.with_markers(names, markers).labelled(time_unit="years")


def table_of(cohort: Cohort) -> pd.DataFrame:
    """The outcome and the variables, and no other column."""
    table = cohort.frame[["time", "event", *cohort.variables]]
    return table.assign(stratum=cohort.stratum + 1) if cohort.strata else table
