"""A marker's distribution, and the shape of its effect."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from survmark.cohort.cohort import Cohort
from survmark.model.clinical import FEW_VALUES
from survmark.plots.theme import GREY, PALETTE, figure_text, new_panels, ratio_axis
from survmark.validation.marker.groups import value_groups

_WIDEST_BAND = 20.0  # a band is cut off at this hazard ratio, unless the curve itself goes further


def marker_distributions(cohort: Cohort) -> Figure:
    """A histogram of each marker on the scale on which it is modelled; bars for a few values."""
    figure, panels = new_panels(len(cohort.markers), 3)
    for name, axes in zip(cohort.markers, panels, strict=True):
        values = _measured(cohort, name)
        if name in cohort.levels or len(np.unique(values)) <= FEW_VALUES:
            counts = value_groups(cohort, name).value_counts()
            axes.bar(range(len(counts)), counts, tick_label=[*map(figure_text, counts.index)])
            axes.tick_params(axis="x", labelrotation=45 * (len("".join(counts.index)) > 20))
            axes.set_xlabel(figure_text(name))
        else:
            edges = _placed(cohort, name, np.linspace(values.min(), values.max(), 26)).tolist()
            axes.hist(_placed(cohort, name, values), edges, edgecolor="white", linewidth=0.4)
            _value_axis(axes, cohort, name)
        axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        axes.set_ylabel("Patients")
    figure.set_label("A histogram or bar chart of each marker.")
    return figure


def marker_shapes(cohort: Cohort, shapes: Mapping[str, pd.DataFrame]) -> Figure:
    """Draw the tables of ``MarkerStudy.shape``: each curve, its band and the straight line."""
    figure, panels = new_panels(len(shapes), 2, 2.7)
    for (name, shape), axes in zip(shapes.items(), panels, strict=True):
        values = _measured(cohort, name)
        x = _placed(cohort, name, shape.index.to_numpy())
        axes.axhline(1, color=GREY, linewidth=0.7)
        if len(shape) <= FEW_VALUES:
            axes.vlines(x, shape["low"], shape["high"])
            axes.plot(x, shape["hazard_ratio"], "s", label="Each value")
        else:
            axes.fill_between(x, shape["low"], shape["high"], alpha=0.18, linewidth=0)
            axes.plot(x, shape["hazard_ratio"], label="Curve")
            rug = np.quantile(values, np.linspace(0.025, 0.975, 96), method="lower")
            marks = _placed(cohort, name, rug), np.full(len(rug), 0.02)
            axes.plot(*marks, "|", color=GREY, alpha=0.5, transform=axes.get_xaxis_transform())
        axes.plot(x, shape["straight"], "--", color=PALETTE[1], label="Straight line")
        band = np.clip(shape[["low", "high"]].to_numpy(), 1 / _WIDEST_BAND, _WIDEST_BAND)
        reach = np.concatenate([band.ravel(), shape["hazard_ratio"], [0.9, 1.1]])
        low, high = np.clip([np.nanmin(reach) / 1.12, np.nanmax(reach) * 1.08], 1e-3, 1e3)
        ratio_axis(axes, "y", low, high)
        axes.set_ylabel("Hazard ratio against the median")
        _value_axis(axes, cohort, name)
    figure.axes[0].legend()
    figure.set_label("Hazard ratio against each marker's value, as a curve and a straight line.")
    return figure


def _measured(cohort: Cohort, name: str) -> np.ndarray:
    values = cohort.values[cohort.variables.index(name)]
    return values[~np.isnan(values)]


def _placed(cohort: Cohort, name: str, values: np.ndarray) -> np.ndarray:
    """Where modelled values stand on an axis in the marker's own units."""
    return np.exp(values) if cohort.transform.get(name) == "log" else values


def _value_axis(axes: Axes, cohort: Cohort, name: str) -> None:
    axes.set_xlabel(figure_text(name))
    if cohort.transform.get(name) == "log":
        axes.set(xscale="log", xlabel=f"{figure_text(name)} (log scale)")
        if np.ptp(np.log10(axes.get_xlim())) > 1:
            axes.xaxis.set_minor_locator(NullLocator())
        else:
            axes.xaxis.set_minor_formatter("{x:g}")
        axes.xaxis.set_major_formatter("{x:g}")
