"""The steps that pass a variable through a curve: straight lines between a few knots."""

from collections.abc import Iterator
from operator import ge
from typing import Any, Literal, Self

import numpy as np

from survmark.cohort.cohort import Cohort
from survmark.model.fields import Levels, Matrix
from survmark.model.step import Step
from survmark.model.table import Table, positions_in

_SHARES = np.array([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99])  # of the patients, below each knot
_FENCE = 3.0  # an end knot lies within this many central ranges (10% to 90%) of the next
_BLOCK = 256  # variables at a time, which keeps temporary arrays small
_CACHED = 20_000  # values at a time, for the same reason
_TINY = np.finfo(float).tiny


class _Lines(Step):
    """For each column, the line through its ``knots`` and ``values``, flat beyond both ends."""

    knots: Matrix
    values: Matrix
    aligned = ("columns", "knots", "values")

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        for name, knots, values in zip(self.columns, self.knots, self.values, strict=True):
            if not 1 < len(knots) == len(values) or any(map(ge, knots, knots[1:])):
                raise ValueError(f"{name!r} needs two or more rising knots, and a value for each")

    def _lines(self, table: Table) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some rows of the table at a time, and their heights. It outruns ``np.interp``."""
        rows, most = positions_in(table.names, self.columns), max(map(len, self.knots), default=0)
        knots, values = (
            np.array([own + own[-1:] * (most - len(own)) for own in lists]).T[..., None]
            for lists in (self.knots, self.values)
        )
        slopes = (values[1:] - values[:-1]) / np.maximum(knots[1:] - knots[:-1], _TINY)
        size = max(1, _CACHED // max(table.values.shape[1], 1))
        for start in range(0, len(rows), size):
            part = slice(start, start + size)
            x, at = table.values[rows[part]], knots[:, part]
            heights, rise = values[0, part].repeat(x.shape[1], axis=1), np.empty_like(x)
            for low, high, slope in zip(at, at[1:], slopes[:, part], strict=False):
                np.minimum(np.maximum(x, low, out=rise), high, out=rise)
                rise -= low
                rise *= slope
                heights += rise
            yield rows[part], heights


class Curve(_Lines):
    """Replace each value by its height on a line through ``knots`` and ``values``."""

    kind: Literal["curve"] = "curve"

    @classmethod
    def learn(cls, cohort: Cohort) -> Self | None:
        """Put each numeric variable on a scale that no skew, outlier or unit can distort.

        It is the mean of two that have an SD near 1: the value, capped at about its 1st and 99th
        percentiles, and its normal score. Left alone are variables with under three distinct
        values, and those whose ``transform`` fixes them as ``linear`` or ``log``.
        """
        fixed = {name for name, form in cohort.transform.items() if form != "spline"}
        fixed.update(cohort.levels)
        rows = [row for row, name in enumerate(cohort.variables) if name not in fixed]
        lines: dict[str, Any] = {"columns": [], "knots": [], "values": []}
        for start in range(0, len(rows), _BLOCK):
            block = np.array(rows[start : start + _BLOCK])
            ordered = np.sort(cohort.values[block], axis=1)  # gaps sort last
            graded = np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1) > 1
            knots = _knots(ordered[graded])
            values = _heights(ordered[graded], knots)
            rising = np.diff(knots, prepend=-np.inf) > 0
            lines["columns"] += [cohort.variables[row] for row in block[graded]]
            lines["knots"] += [own[keep].tolist() for own, keep in zip(knots, rising, strict=True)]
            lines["values"] += [
                own[keep].tolist() for own, keep in zip(values, rising, strict=True)
            ]
        return cls(**lines) if lines["columns"] else None

    def run(self, table: Table) -> None:
        for rows, heights in self._lines(table):
            table.values[rows] = heights


class Bend(_Lines):
    """Keep each column, and add its height on such a line as the variable ``x (bend)``."""

    kind: Literal["bend"] = "bend"

    @property
    def makes(self) -> tuple[str, ...]:
        return tuple(f"{name} (bend)" for name in self.columns)

    def pruned(self, needed: set[str], levels: Levels) -> Self | None:
        keep = [row for row, name in enumerate(self.makes) if name in needed]
        return self.model_copy(update=self._part(keep, levels)) if keep else None

    def run(self, table: Table) -> None:
        table.add(
            self.makes, np.vstack([table.values[:0], *(own for _, own in self._lines(table))])
        )


def _knots(ordered: np.ndarray) -> np.ndarray:
    """Quantiles of each sorted row, each midway between two values so that it is no patient's."""
    seen = np.count_nonzero(~np.isnan(ordered), axis=1)[:, None]
    below = np.floor(_SHARES * seen - 0.5).astype(np.int64).clip(1, seen - 3).clip(0)
    knots = (np.take_along_axis(ordered, below, 1) + np.take_along_axis(ordered, below + 1, 1)) / 2
    reach = _FENCE * (knots[:, -2] - knots[:, 1])
    reach[reach == 0] = np.inf
    knots[:, 0] = np.maximum(knots[:, 0], knots[:, 1] - reach)
    knots[:, -1] = np.minimum(knots[:, -1], knots[:, -2] + reach)
    for row in np.flatnonzero(knots[:, 0] == knots[:, -1]):  # nearly everyone has one value
        distinct = np.unique(ordered[row, : seen[row, 0]])
        usual, other = knots[row, 0], np.median(distinct[distinct != knots[row, 0]])
        other = distinct[-1] if other == usual else other
        knots[row], knots[row, -1] = min(usual, other), max(usual, other)
    return knots


def _heights(ordered: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """The mean of each knot's standardised value and its normal score."""
    from scipy.special import ndtri  # here, as scoring a patient should not wait for SciPy

    capped = ordered.clip(knots[:, :1], knots[:, -1:])
    mean, sd = np.nanmean(capped, axis=1)[:, None], np.nanstd(capped, axis=1)[:, None]
    seen = np.count_nonzero(~np.isnan(ordered), axis=1)[:, None]
    ranks = [
        np.count_nonzero(ordered < knot, axis=1) + np.count_nonzero(ordered <= knot, axis=1)
        for knot in knots.T[:, :, None]
    ]
    return ((knots - mean) / sd + ndtri((np.transpose(ranks) + 1) / (2 * seen + 2))) / 2
