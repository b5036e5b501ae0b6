"""Figures that set strategies side by side."""

from collections.abc import Mapping
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from survmark.plots.theme import (
    GREY,
    PALETTE,
    REFERENCE,
    figure_text,
    label_rows,
    new_figure,
    new_panels,
    ratio_axis,
)

_SHAPES = "osD^vP*X<>"


def strategy_intervals(summary: pd.DataFrame, differences: pd.DataFrame) -> Figure:
    """Each strategy's C, and its paired differences from the clinical and recommended models."""
    figure, axes = new_figure(1, 3, 1.3 + 0.3 * len(summary), sharey=True)
    _draw_intervals(axes[0], summary.rename(columns={"c_index": "difference"}), 0.5)
    axes[0].set(title="Held-out C", xlabel="Harrell's C")
    for panel, against in zip(axes[1:], ("clinical", "recommended"), strict=True):
        own = differences[differences.index.get_level_values("against") == against]
        _draw_intervals(panel, own.droplevel("against").reindex(summary.index), 0)
        panel.set(title=f"Against {against}", xlabel="Difference in C")
    label_rows(axes[0], summary.index)
    figure.set_label("Each strategy's held-out C, and its differences from two other models.")
    return figure


def size_against_performance(summary: pd.DataFrame) -> Figure:
    """Each strategy's held-out C against the mean number of markers that it needs."""
    figure, axes = new_figure(height=max(3.6, 0.26 * len(summary)))
    for k, (name, row) in enumerate(summary.iterrows()):
        style = {"color": PALETTE[k % len(PALETTE)], "marker": _SHAPES[k % len(_SHAPES)], "ms": 8}
        axes.plot(row["markers"], row["c_index"], ls="", label=figure_text(name), **style)
    most = max(summary["markers"].max(), 2)
    axes.set_xscale("symlog", linthresh=1, linscale=0.4)
    steps = (1, 2, 5) if most < 200 else (1,)
    ticks = [0, *(s * 10**p for p in range(6) for s in steps if s * 10**p <= 1.6 * most)]
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.set(xlim=(-0.3, 1.6 * most), xlabel="Markers in the model (mean)", ylabel="Held-out C")
    axes.grid(axis="y")
    figure.legend(loc="outside right upper")
    figure.set_label("Each strategy's held-out C against its mean number of markers.")
    return figure


def stability_map(stability: pd.DataFrame, most: int = 20) -> Figure | None:
    """How often each strategy chose the ``most`` chosen markers; None if all take all or none."""
    shown = 100 * stability.loc[:, stability.gt(0).any() & stability.lt(1).any()].head(most)
    if shown.empty:
        return None
    figure, axes = new_figure(height=1.3 + 0.25 * len(shown))
    edges = [np.arange(count + 1) - 0.5 for count in shown.shape[::-1]]
    axes.pcolormesh(*edges, shown, vmin=0, vmax=100, cmap="Blues", edgecolor="white")
    for (row, column), share in np.ndenumerate(shown):
        style = {"color": "white" if share > 60 else "black", "size": 8, "in_layout": False}
        if share:
            axes.text(column, row, f"{share:.0f}", ha="center", va="center", **style)
    label_rows(axes, shown.index)
    axes.set_xticks(range(shown.shape[1]), [*map(figure_text, shown)], rotation=35, ha="right")
    axes.set(xlabel="Strategy", title="Models that hold the marker (%)", frame_on=False)
    axes.tick_params(length=0)
    figure.set_label("A heat map of how often each strategy chose each marker.")
    return figure


def effect_curves(curves: Mapping[str, pd.Series]) -> Figure:
    """Each variable's hazard ratio on one scale, from log ratios indexed by values or levels."""
    figure, panels = new_panels(len(curves), 3, 1.7, sharey=True)
    for axes, (name, curve) in zip(panels, curves.items(), strict=True):
        axes.axhline(1, **REFERENCE)
        if curve.index.dtype == object or curve.index.nunique() <= 2:
            curve = curve[~curve.index.duplicated()]
            labels = [figure_text(x)[:16] if isinstance(x, str) else f"{x:g}" for x in curve.index]
            axes.plot(np.exp(curve.to_numpy()), "o", color=PALETTE[0])
            crowded = {"rotation": 40, "ha": "right"} if len("".join(labels)) > 20 else {}
            axes.set_xticks(range(len(curve)), labels, **crowded)
            axes.set_xlim(-0.5, len(curve) - 0.5)
        else:
            edge = len(curve) // 100  # the curve is flat beyond, and an outlier would hide the rest
            inner = curve.iloc[edge : len(curve) - edge]
            curve = inner if inner.index.nunique() > 1 else curve
            axes.plot(curve.index, np.exp(curve.to_numpy()), color=PALETTE[0])
            marks = np.quantile(curve.index, np.linspace(0, 1, 21))
            where = {"transform": axes.get_xaxis_transform()}
            axes.plot(marks, np.full(len(marks), 0.04), "|", color=GREY, **where)
            axes.locator_params(axis="x", nbins=4)
        axes.set_xlabel(fill(figure_text(name), 24))
    panels[0].set_yscale("log")
    low, high = panels[0].get_ylim()
    ratio_axis(panels[0], "y", low, high, most=5)
    figure.set_label("A panel for each variable, with its hazard ratio against its value.")
    figure.supylabel("Hazard ratio", fontsize="medium")
    return figure


def _draw_intervals(axes: Axes, table: pd.DataFrame, reference: float) -> None:
    rows = np.arange(len(table))
    axes.axvline(reference, **REFERENCE)
    axes.hlines(rows, table["low"], table["high"], color=PALETTE[0])
    axes.plot(table["difference"], rows, "o", color=PALETTE[0], markersize=5)
    axes.locator_params(axis="x", nbins=4)
    axes.tick_params(axis="y", length=0)
