"""Figures that set strategies side by side."""

from collections.abc import Mapping
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from survmark.plots.forest_plot import ratio_ticks
from survmark.plots.theme import GREY, PALETTE, figure_text, new_figure

_POINT_SHAPES = "osD^vP*X<>"


def strategy_intervals(summary: pd.DataFrame, differences: pd.DataFrame) -> Figure:
    """Each strategy's C, and its paired differences from the clinical and recommended models."""
    figure, axes = new_figure(1, 3, 1.3 + 0.3 * len(summary), sharey=True)
    _draw_intervals(axes[0], summary.rename(columns={"c_index": "difference"}), 0.5)
    axes[0].set(title="Held-out C", xlabel="Harrell's C")
    for panel, against in zip(axes[1:], ("clinical", "recommended"), strict=True):
        own = differences[differences.index.get_level_values("against") == against]
        _draw_intervals(panel, own.droplevel("against").reindex(summary.index), 0)
        panel.set(title=f"Against {against}", xlabel="Difference in C")
    axes[0].set_yticks(range(len(summary)), [figure_text(name) for name in summary.index])
    axes[0].set_ylim(len(summary) - 0.4, -0.6)
    figure.set_label("Each strategy's held-out C, and its differences from two other models.")
    return figure


def size_against_performance(summary: pd.DataFrame) -> Figure:
    """Each strategy's held-out C against the mean number of markers that it needs."""
    figure, axes = new_figure(height=max(3.6, 0.26 * len(summary)))
    for k, (name, row) in enumerate(summary.iterrows()):
        style = {
            "color": PALETTE[k % len(PALETTE)],
            "marker": _POINT_SHAPES[k % len(_POINT_SHAPES)],
        }
        axes.plot(
            row["markers"], row["c_index"], ls="", markersize=8, label=figure_text(name), **style
        )
    most = max(summary["markers"].max(), 2)
    axes.set_xscale("symlog", linthresh=1, linscale=0.4)
    steps = (1, 2, 5) if most < 200 else (1,)
    ticks = [0, *(s * 10**p for p in range(6) for s in steps if s * 10**p <= 1.6 * most)]
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.set(xlim=(-0.3, 1.6 * most), xlabel="Markers in the model (mean)", ylabel="Held-out C")
    axes.grid(axis="y")
    figure.legend(loc="outside right upper")
    return figure


def stability_map(stability: pd.DataFrame, most: int = 20) -> Figure:
    """How often each strategy chose each of the ``most`` chosen markers."""
    import seaborn as sns

    shown = stability.head(most).rename(index=figure_text, columns=figure_text)
    figure, axes = new_figure(height=1.3 + 0.25 * len(shown))
    bar = {"label": "Models that hold it", "format": PercentFormatter(), "shrink": 0.8}
    words = {"annot": True, "fmt": ".0f", "annot_kws": {"size": 8, "in_layout": False}}
    sns.heatmap(
        100 * shown, ax=axes, vmin=0, vmax=100, cmap="Blues", linewidths=1, cbar_kws=bar, **words
    )
    axes.set(xlabel="Strategy", ylabel="")
    axes.tick_params(length=0, labelrotation=0)
    axes.set_xticks(np.arange(shown.shape[1]) + 0.5, shown.columns, rotation=35, ha="right")
    return figure


def effect_curves(curves: Mapping[str, pd.Series]) -> Figure:
    """Each variable's hazard ratio on one scale, from log ratios indexed by values or levels."""
    columns = min(len(curves), 3)
    rows = -(-len(curves) // columns)
    figure, grid = new_figure(rows, columns, 0.5 + 1.7 * rows, sharey=True, squeeze=False)
    for axes, (name, curve) in zip(grid.flat, curves.items(), strict=False):
        axes.axhline(0, color=GREY, linewidth=0.9, linestyle="--")
        if curve.index.dtype == object or curve.index.nunique() <= 2:
            curve = curve[~curve.index.duplicated()]
            labels = [figure_text(x)[:16] if isinstance(x, str) else f"{x:g}" for x in curve.index]
            axes.plot(curve.to_numpy(), "o", color=PALETTE[0])
            crowded = {"rotation": 40, "ha": "right"} if len("".join(labels)) > 20 else {}
            axes.set_xticks(range(len(curve)), labels, **crowded)
            axes.set_xlim(-0.5, len(curve) - 0.5)
        else:
            edge = len(curve) // 100  # the curve is flat beyond, and an outlier would hide the rest
            inner = curve.iloc[edge : len(curve) - edge]
            curve = inner if inner.index.nunique() > 1 else curve
            axes.plot(curve.index, curve.to_numpy(), color=PALETTE[0])
            marks = np.quantile(curve.index, np.linspace(0, 1, 21))
            where = {"transform": axes.get_xaxis_transform()}
            axes.plot(marks, np.full(len(marks), 0.04), "|", color=GREY, **where)
            axes.locator_params(axis="x", nbins=4)
        axes.set_xlabel(fill(figure_text(name), 24))
    for axes in grid.flat[len(curves) :]:
        axes.remove()
    low, high = limits = grid[0, 0].get_ylim()
    ratios = ratio_ticks(np.exp(low), np.exp(high), most=5)
    grid[0, 0].set_yticks(np.log(ratios), [f"{ratio:g}" for ratio in ratios])
    grid[0, 0].set_ylim(limits)
    figure.supylabel("Hazard ratio", fontsize="medium")
    return figure


def _draw_intervals(axes: Axes, table: pd.DataFrame, reference: float) -> None:
    rows = np.arange(len(table))
    axes.axvline(reference, color=GREY, linewidth=0.9, linestyle="--")
    axes.hlines(rows, table["low"], table["high"], color=PALETTE[0])
    axes.plot(table["difference"], rows, "o", color=PALETTE[0], markersize=5)
    axes.locator_params(axis="x", nbins=4)
    axes.tick_params(axis="y", length=0)
