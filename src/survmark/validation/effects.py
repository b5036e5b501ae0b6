"""What each variable does in a finished model, read from its training patients' own scores."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from survmark.assays.matrix import batches_of
from survmark.cohort.cohort import Cohort
from survmark.cohort.design import Design, expand
from survmark.cox.risk_sets import risk_sets
from survmark.cox.trends import trend_tests
from survmark.model.model import Model
from survmark.selection.panel import finite_fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REST = "All other variables"


class Effects:
    """The ``most`` weighty variables of a model, as its own equation has them.

    Attributes:
        shares: Each variable's part of each patient's score. The ``others`` share a last column.
        curves: For each, the log hazard ratio against the median or the first level, indexed by
            the recorded values or the levels.
        batch: If markers are rescaled by batch, the one in whose units the curves are.
    """

    def __init__(self, model: Model, cohort: Cohort, most: int = 12) -> None:
        design = expand(np.empty((len(model.variables), 0)), model.variables, model.levels)
        owner = dict(zip(design.columns, np.array(model.variables)[design.variable], strict=True))
        for step in model.steps:
            owner |= {made: owner[source] for made, source in step.sources.items()}
        shares = model.contributions(cohort).T.groupby(owner, sort=False).sum().T
        leading = shares.std().sort_values(ascending=False, kind="stable").index[:most]
        self.outcome, self.shares = cohort.outcome, shares[leading]
        self.others = shares.shape[1] - len(leading)
        if self.others:
            self.shares = self.shares.assign(**{REST: shares.drop(columns=leading).sum(axis=1)})

        batches = batches_of(cohort) if model.batch else {"": np.arange(len(cohort))}
        self.batch = max(batches, key=lambda label: len(batches[label]))
        self.curves: dict[str, pd.Series] = {}
        for name in leading:
            rows = slice(None) if name in cohort.clinical else batches[self.batch]
            share, value = (
                shares[name].to_numpy()[rows],
                cohort.values[cohort.variables.index(name)],
            )
            curve = pd.Series(share, value[rows])[~np.isnan(value[rows])].sort_index()
            if curve.empty:
                continue
            if name in cohort.levels:
                curve = curve.groupby(level=0).mean()
                curve = curve.rename(lambda code, own=cohort.levels[name]: own[int(code)])
                self.curves[name] = curve - curve.iloc[0]
            else:
                curve.index = pd.Index(cohort.reading.recorded(name, curve.index.to_numpy()))
                self.curves[name] = curve - curve.iloc[(len(curve) - 1) // 2]

    def plot(self) -> "Figure":
        """Draw the ``curves``."""
        from survmark.plots.comparison import effect_curves

        return effect_curves(self.curves)

    def hazard_ratios(self) -> pd.DataFrame:
        """Each level against the first, and each measurement's upper quartile against its lower."""
        ratios: dict[str, float] = {}
        for name, curve in self.curves.items():
            if curve.index.dtype == object:
                first, others = curve.index[0], curve.iloc[1:].items()
                ratios |= {f"{name}: {level} against {first}": own for level, own in others}
                continue
            for share in (0.25, 0.05, 0.0):  # further out, if most patients have one value
                edge = int(share * len(curve))
                low, high = curve.index[[edge, -1 - edge]]
                if low < high:
                    ends = (f"{x:,.0f}" if abs(x) >= 1000 else f"{x:.3g}" for x in (high, low))
                    gap = curve.iloc[-1 - edge] - curve.iloc[edge]
                    ratios[f"{name}: {' against '.join(ends)}"] = gap
                    break
        return np.exp(pd.DataFrame({"hazard_ratio": ratios}, dtype=float)).rename_axis("Contrast")

    def proportional_hazards(self) -> pd.DataFrame:
        """The test of ``proportional_hazards`` on each variable's whole curve, then on all."""
        x, names = np.ascontiguousarray(self.shares.T), tuple(self.shares)
        risk, rows = risk_sets(self.outcome), np.arange(len(names))
        return trend_tests(Design(x, names, rows), names, risk, finite_fit(x, risk, rows))
