"""Figures that set strategies side by side."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from survmark.plots.theme import GREY, PALETTE, figure_text, new_figure
from survmark.validation.compare import Comparison

_SHAPES = "osD^vP*X<>"


def strategy_intervals(comparison: Comparison) -> Figure:
    """Each strategy's C, and its paired differences from the clinical and recommended models."""
    summary, differences = comparison.summary, comparison.differences
    figure, axes = new_figure(1, 3, 1.3 + 0.3 * len(summary), sharey=True)
    _draw_intervals(axes[0], summary.rename(columns={"c_index": "difference"}), 0.5)
    axes[0].set(title="Held-out C", xlabel="Harrell's C")
    for panel, against in zip(axes[1:], ("clinical", "recommended"), strict=True):
        own = differences[differences.index.get_level_values("against") == against]
        _draw_intervals(panel, own.droplevel("against").reindex(summary.index), 0)
        panel.set(title=f"Against {against}", xlabel="Difference in C")
    axes[0].set_yticks(range(len(summary)), [figure_text(name) for name in summary.index])
    axes[0].set_ylim(len(summary) - 0.4, -0.6)
    return figure


def size_against_performance(summary: pd.DataFrame) -> Figure:
    """Each strategy's held-out C against the mean number of markers that it needs."""
    figure, axes = new_figure(height=3.6)
    for k, (name, row) in enumerate(summary.iterrows()):
        style = {"color": PALETTE[k % len(PALETTE)], "marker": _SHAPES[k % len(_SHAPES)]}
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
    shown = stability.head(most).rename(index=figure_text, columns=figure_text)
    figure, axes = new_figure(height=1.3 + 0.25 * len(shown))
    bar = {"label": "Models that hold it", "format": PercentFormatter(1), "shrink": 0.8}
    words = {"annot": True, "fmt": ".0%", "annot_kws": {"size": 8}}
    sns.heatmap(shown, ax=axes, vmin=0, vmax=1, cmap="Blues", linewidths=1, cbar_kws=bar, **words)
    axes.set(xlabel="Strategy", ylabel="")
    axes.tick_params(length=0, labelrotation=0)
    return figure


def _draw_intervals(axes: Axes, table: pd.DataFrame, reference: float) -> None:
    rows = np.arange(len(table))
    axes.axvline(reference, color=GREY, linewidth=0.9, linestyle="--")
    axes.hlines(rows, table["low"], table["high"], color=PALETTE[0])
    axes.plot(table["difference"], rows, "o", color=PALETTE[0], markersize=5)
    axes.locator_params(axis="x", nbins=4)
    axes.tick_params(axis="y", length=0)
