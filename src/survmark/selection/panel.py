"""Fit a chosen panel of markers beside the clinical variables, and score it on other patients."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cohort.names import absent_column
from survmark.cox.engine import UNBOUNDED, Fit, newton
from survmark.cox.inputs import checked_risk_sets
from survmark.cox.risk_sets import RiskSets
from survmark.cox.screen import screen


def candidates(cohort: Cohort) -> np.ndarray:
    """Positions in ``variables`` of the markers that vary and are not clinical."""
    first = len(cohort.clinical)
    values = cohort.values[first:]
    varies = values[:, 0] != values[:, -1]  # which settles nearly every measurement
    varies[~varies] = np.ptp(values[~varies], axis=1) > 0
    return first + np.flatnonzero(varies)


def variable_positions(variables: pd.Index, wanted: Sequence[str]) -> np.ndarray:
    """Where each of the ``wanted`` names stands, or an error that names one that is absent."""
    wanted = [wanted] if isinstance(wanted, str) else list(dict.fromkeys(wanted))
    found = variables.get_indexer(pd.Index(wanted, dtype=object))
    if (found < 0).any():
        raise absent_column(wanted[found.argmin()], variables)
    return found


def ranked_markers(cohort: Cohort) -> pd.DataFrame:
    """The screen, strongest first, without markers that are clinical or could not be tested."""
    table = screen(cohort)
    p, z = table["p"].to_numpy(), table["z"].to_numpy()
    order = np.lexsort((-np.abs(z), p))
    return table.take(order[~(np.isnan(p) | table.index.isin(cohort.clinical))[order]])


def largest_panel(cohort: Cohort, available: int) -> int:
    """The most markers to search for: with under two events each, a set may separate them all."""
    return min(available, max(1, int(cohort.event.sum()) // 2))


def centred(x: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Rows of patients' values, each less its mean in the patient's group."""
    if group.min() == group.max():
        return x - x.mean(axis=-1, keepdims=True)
    _, codes, count = np.unique(group, return_inverse=True, return_counts=True)
    sums = np.add.reduceat(x.take(np.argsort(codes, kind="stable"), -1), count.cumsum() - count, -1)
    return x - (sums / count).take(codes, axis=-1)


def finite_fit(x: np.ndarray, risk: RiskSets, rows: np.ndarray) -> Fit:
    """The engine's fit, in which a column that proves unbounded gets a weak ridge penalty.

    The penalty is a standard normal prior on the log hazard ratio per standard deviation.
    """
    start, ridge = np.zeros(len(rows)), np.zeros(len(rows))
    fit = newton(x, risk, rows, start, ridge)
    while (runaway := (fit.status == UNBOUNDED) & (ridge == 0)).any():
        ridge[runaway] = np.maximum(x[rows[runaway]].var(axis=1), np.finfo(float).tiny)
        fit = newton(x, risk, rows, start, ridge)
    return fit


def panel_coef(cohort: Cohort, markers: Sequence[str]) -> pd.Series:
    """Cox coefficients of the clinical variables and these markers. They are always finite."""
    panel = cohort.select(markers=list(markers))
    design, risk = panel.design(), checked_risk_sets(panel, "efron")
    fit = finite_fit(design.x, risk, np.arange(len(design.columns)))
    return pd.Series(fit.coef, list(design.columns), name="coef")
