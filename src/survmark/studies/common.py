"""What the chapters of more than one study need."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cohort.names import listing
from survmark.cohort.units import written_time
from survmark.metrics.estimate import with_limits
from survmark.model.model import Model


def require_straight(cohort: Cohort, names: Collection[str | None]) -> None:
    """Refuse a spline of any of these columns, each of which must have one coefficient."""
    forms = cohort.reading.transform
    if curved := [name for name in forms if forms[name] == "spline" and name in names]:
        raise ValueError(
            f"transform asks for a spline of {listing(curved)}, which this chapter fits as a "
            "straight line. Give it as log or linear, or use the chapter compare or marker."
        )


def interval(value: float, low: float, high: float, spec: str = "z.2f") -> str:
    """An estimate and its limits, as the text of one cell."""
    return "not estimable" if np.isnan(value + low + high) else with_limits(value, low, high, spec)


def ratio_cells(table: pd.DataFrame) -> list[str]:
    """Each row's ``hazard_ratio`` with its limits."""
    return [interval(*row) for row in table[["hazard_ratio", "low", "high"]].to_numpy(float)]


def group_risks(model: Model, patients: Cohort, at: float) -> str:
    """A sentence on the mean predicted risk of each risk group, or on why there is none."""
    risk = model.absolute_risk(patients, at).groupby(model.risk_group(patients), observed=True)
    when = written_time(at, patients.time_unit)
    chances = [
        f"{mean:.0%} in the {name}-risk group" for name, mean in risk.mean().dropna().items()
    ]
    if not chances:
        return (
            f"The model ranks these patients, and gives no absolute risk by {when}: it was trained "
            "on nobody of their stratum who was followed for that long."
        )
    return (
        f"{'Allowing for' if model.competing else 'Ignoring'} competing causes, the model's "
        f"predicted chance of the event by {when} averages {' and '.join(chances)}."
    )
