"""Compare the survival of groups of patients: the log-rank test and hazard ratios."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from survmark.cohort.arrays import checked_codes
from survmark.cohort.cells import categories
from survmark.cohort.outcome import Outcome, stratum_rows
from survmark.cox.risk_sets import risk_sets
from survmark.imputation.fits import Fits

_RATIO = ["hazard_ratio", "low", "high"]
_RISING = ("low", "medium", "intermediate", "high")


@dataclass(frozen=True, repr=False, eq=False)
class GroupComparison:
    """The log-rank test, and each group's hazard ratio against the first.

    Attributes:
        table: A row per group: ``patients``, ``events``, ``expected`` (if the groups did not
            differ), ``hazard_ratio`` and its 95% limits ``low`` and ``high``. A ratio with no
            finite estimate, as for a group without events, is NaN.
        chi_square: The log-rank statistic.
        df: Its degrees of freedom.
        p: Its p value; NaN if the groups cannot be compared, as when there is only one.
        hazard_ratio: The last group against the first: high against low for risk groups.
        low: Its lower 95% limit.
        high: Its upper one.
    """

    table: pd.DataFrame
    chi_square: float
    df: int
    p: float
    hazard_ratio: float
    low: float
    high: float

    def _heading(self) -> str:
        return f"Log-rank chi-square {self.chi_square:.2f} on {self.df} df, p = {self.p:.2g}"

    def __repr__(self) -> str:
        return f"{self._heading()}\n{self.table.to_string(float_format='{:.3f}'.format)}"

    def _repr_html_(self) -> str:
        return f"<p>{self._heading()}</p>{self.table.to_html(float_format='{:.3f}'.format)}"


def compare_groups(outcome: Outcome, groups: ArrayLike) -> GroupComparison:
    """Test whether groups differ in survival, within strata.

    The p value holds only for groups formed without sight of these patients' outcomes. The groups
    are ordered by :func:`ordered_groups`, and the first is the reference. Competing events are
    censored, so the test and the ratios are of the cause-specific hazard.
    """
    times, events, stratum = outcome.time, outcome.event, outcome.stratum
    codes, labels = ordered_groups(groups, len(times))
    size = len(labels)
    expected, covariance = np.zeros(size), np.zeros((size, size))
    for rows in stratum_rows(stratum):
        part = _log_rank(times[rows], events[rows], codes[rows], size)
        expected, covariance = expected + part[0], covariance + part[1]
    observed = np.bincount(codes, events, size)
    # Rounding leaves a singular covariance slightly off, so small eigenvalues count as zero.
    spread, axes = np.linalg.eigh(covariance)
    informative = spread > 1e-10 * max(spread.max(), 1)
    chi_square = float(
        ((observed - expected) @ axes[:, informative]) ** 2 @ (1 / spread[informative])
    )
    df = int(informative.sum())

    ratios = np.full((size, 3), np.nan)
    if df:
        dummies = (codes == np.arange(1, size)[:, None]).astype(float)
        ratios[1:] = Fits([dummies], risk_sets(outcome)).ratios(np.eye(size - 1))[_RATIO]
    ratios[0, 0] = 1
    counts = {"patients": np.bincount(codes), "events": observed.astype(int), "expected": expected}
    columns = counts | dict(zip(_RATIO, ratios.T, strict=True))
    table = pd.DataFrame(columns, pd.Index(labels, name="group"))
    p, last = (float(chdtrc(df, chi_square)), ratios[-1].tolist()) if df else (np.nan, [np.nan] * 3)
    return GroupComparison(table, chi_square, df, p, *last)


def ordered_groups(groups: ArrayLike, patients: int) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each patient's group as a code, and the labels of the groups that have patients.

    A pandas categorical keeps its order, low comes before high, and other labels are sorted.
    """
    column = pd.Series(groups, name="groups")
    checked_codes(column, "groups", patients)
    if not isinstance(column.dtype, pd.CategoricalDtype):
        found = pd.unique(column)
        rank = {name: str(name).casefold().removesuffix("risk").strip(" -_") for name in found}
        if set(rank.values()) <= set(_RISING):
            rising = sorted(found, key=lambda name: _RISING.index(rank[name]))
            column = column.astype(pd.CategoricalDtype(rising))
    codes, labels = categories(column)
    if (codes < 0).any():  # a word such as "unknown", which a cohort's variables treat as a gap
        codes, labels = np.where(codes < 0, len(labels), codes), (*labels, "unknown")
    return codes, labels


def _log_rank(
    time: np.ndarray, event: np.ndarray, codes: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """One stratum's expected events by group, and the hypergeometric covariance of the counts."""
    times, events = np.unique(time[event == 1], return_counts=True)
    own = [np.sort(time[codes == group]) for group in range(size)]
    at_risk = np.array([len(group) - np.searchsorted(group, times) for group in own])
    total = at_risk.sum(axis=0)
    share = at_risk / total
    weighted = share * events * (total - events) / np.maximum(total - 1, 1)
    return share @ events, np.diag(weighted.sum(axis=1)) - weighted @ share.T
