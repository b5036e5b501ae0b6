"""Figures that judge predicted risks: calibration and decision curves."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from survmark.cohort.units import written_time
from survmark.metrics.calibration import CalibrationCurve
from survmark.metrics.net_benefit import TREAT_ALL
from survmark.plots.theme import GREY, PALETTE, REFERENCE, figure_text, new_figure


def calibration_plot(result: CalibrationCurve) -> Figure:
    """Draw observed against predicted risk, above the spread of the predictions."""
    curve, groups, colour = result.curve, result.groups, PALETTE[0]
    figure, (axes, spread) = new_figure(2, 1, 5.4, height_ratios=[7, 1], sharex=True)
    top = min(1.0, 1.05 * np.nanmax([*curve["predicted"], *curve["observed"], *groups["high"]]))
    axes.plot([0, 1], [0, 1], label="Perfect calibration", **REFERENCE)
    axes.plot(curve["predicted"], curve["observed"], color=colour, label="Smooth curve")
    axes.fill_between("predicted", "low", "high", data=curve, color=colour, alpha=0.15, lw=0)
    counts, edges = np.histogram(result.predicted, np.linspace(0, top, 51))
    spread.stairs(counts, edges, fill=True, color=colour, alpha=0.6)
    axes.vlines(groups["predicted"], groups["low"], groups["high"], color="black", lw=0.9)
    words = "Observed, in groups\nof similar predicted risk"
    axes.plot(groups["predicted"], groups["observed"], "ko", markersize=4, label=words)
    when = figure_text(written_time(result.at, result.unit))
    axes.set(xlim=(0, top), ylim=(0, top), ylabel=f"Observed risk by {when}")
    spread.set(xlabel=f"Predicted risk by {when}", ylabel="Patients")
    axes.legend(loc="upper left", bbox_to_anchor=(1.02, 1))
    for axis in (axes.yaxis, spread.xaxis):
        axis.set_major_formatter(PercentFormatter(1))
    figure.set_label("Observed against predicted risk, above a histogram of the predictions.")
    return figure


def decision_plot(curves: pd.DataFrame) -> Figure:
    """Draw the result of ``decision_curve``, with a 95% band if it holds a single model."""
    everyone, models = curves[curves["model"] == TREAT_ALL], curves[curves["model"] != TREAT_ALL]
    figure, axes = new_figure()
    by_model = models.groupby("model", sort=False)
    for number, (name, curve) in enumerate(by_model):
        colour = PALETTE[number % len(PALETTE)]
        axes.plot(curve["threshold"], curve["net_benefit"], color=colour, label=figure_text(name))
        if len(by_model) == 1:
            axes.fill_between(
                "threshold", "low", "high", data=curve, color=colour, alpha=0.15, lw=0
            )
    axes.plot(everyone["threshold"], everyone["net_benefit"], "--", color=GREY, label=TREAT_ALL)
    axes.axhline(0, color="black", linewidth=1, label="Treat none")
    # Beyond this, too few patients are treated for the curve to mean much.
    last = models.loc[models["treated"] >= 0.02, "threshold"].max()
    top = np.fmax(curves["net_benefit"].max(), 0.01)
    axes.set(xlim=(0, min(1, np.fmax(last, 0.05) + 0.03)), ylim=(-0.2 * top, 1.12 * top))
    axes.set(xlabel="Risk above which a patient is treated", ylabel="Net benefit per patient")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="upper right")
    figure.set_label("Net benefit against threshold, beside treating all and treating none.")
    return figure
