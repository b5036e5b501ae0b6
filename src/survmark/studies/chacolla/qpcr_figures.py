"""Figures of a qPCR run and the risk calls made from it."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from survmark.assays.qpcr import StandardCurves
from survmark.plots.theme import GREY, PALETTE, figure_text, new_figure, new_panels

_MOST_CURVES, _MOST_SAMPLES, _MOST_TERMS = 24, 40, 20


def plot_standard_curves(curves: StandardCurves) -> Figure:
    """Ct against quantity, with the fitted line, for each of the first 24 genes."""
    table = curves.table.head(_MOST_CURVES)
    figure, panels = new_panels(len(table), 3, 1.9, sharey=True)
    for axis, (gene, fit) in zip(panels, table.iterrows(), strict=True):
        wells = curves.wells[curves.wells["gene"] == gene]
        used, dropped = wells[wells["used"]], wells[~wells["used"]]
        x = np.log10(used["quantity"])
        axis.plot(x, fit["intercept"] + fit["slope"] * x, color=GREY, linewidth=1)
        axis.plot(x, used["ct"], "o", markersize=3.5, alpha=0.7)
        axis.plot(np.log10(dropped["quantity"]), dropped["ct"], "x", color=PALETTE[1])
        axis.set_title(figure_text(gene))
        if pd.notna(fit["efficiency"]):
            summary = f"slope {fit['slope']:.2f}\n{fit['efficiency']:.0%}, R² {fit['r2']:.3f}"
            axis.text(1, 1, summary, transform=axis.transAxes, ha="right", va="top", fontsize=8.5)
    figure.supxlabel("Quantity of template (log10)", fontsize=10)
    figure.supylabel("Ct (cycles)", fontsize=10)
    figure.set_label("A panel per gene, with Ct against the quantity of template.")
    return figure


def plot_contributions(contributions: pd.DataFrame) -> Figure:
    """Each term's share of the first 40 samples' scores, for the 20 terms that matter most."""
    terms = contributions.abs().mean().nlargest(_MOST_TERMS).index
    shown = contributions.head(_MOST_SAMPLES)[terms]
    figure, axis = new_figure(height=1.5 + 0.26 * len(shown))
    reach = shown.abs().to_numpy().max()
    image = axis.imshow(shown, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto")
    axis.set_xticks(range(len(terms)), map(figure_text, terms), rotation=40, ha="right")
    axis.set_yticks(range(len(shown)), map(figure_text, shown.index))
    axis.set_ylabel("Sample")
    figure.colorbar(image, label="Contribution (log hazard ratio)")
    figure.set_label("Heatmap of contributions to the prognostic index, by sample and gene.")
    return figure


def plot_calls(calls: pd.DataFrame, cut: float) -> Figure:
    """The first 40 samples' scores with their limits, against the cut between the risk groups."""
    shown = calls.dropna(subset="risk_score").head(_MOST_SAMPLES).sort_values("risk_score")
    figure, axis = new_figure(height=1.4 + 0.24 * len(shown))
    place = np.arange(len(shown))
    for group, colour, marker in (("low", PALETTE[0], "o"), ("high", PALETTE[1], "s")):
        ours = (shown["risk_group"] == group).to_numpy()
        axis.hlines(place[ours], shown["low"][ours], shown["high"][ours], color=colour)
        axis.plot(
            shown["risk_score"][ours], place[ours], marker, color=colour, label=f"Called {group}"
        )
    axis.axvline(cut, color=GREY, linestyle="--", linewidth=1, label="Training median")
    axis.set_yticks(place, map(figure_text, shown.index))
    axis.set(xlabel="Prognostic index (log hazard ratio)", ylabel="Sample")
    figure.legend(loc="outside upper center", ncols=3)
    figure.set_label("Prognostic indices with intervals, either side of the training median.")
    return figure
