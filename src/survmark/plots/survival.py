"""Kaplan-Meier and Aalen-Johansen curves, with intervals and numbers at risk."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from survmark.cohort.names import listing
from survmark.cohort.outcome import Outcome
from survmark.metrics.incidence import incidence_curve
from survmark.plots.theme import PALETTE, figure_text, new_figure
from survmark.validation.groups import ordered_groups

_MOST_CENSORING_MARKS = 300


def kaplan_meier(
    outcome: Outcome,
    groups: ArrayLike | None = None,
    *,
    title: str | None = None,
    note: str | None = None,
    ylabel: str | None = None,
    into: FigureBase | None = None,
) -> Figure:
    """Draw each group's survival curve with its 95% band, above a table of numbers at risk.

    With competing events, one minus Kaplan-Meier is too high, so the curves are Aalen and
    Johansen's cumulative incidence, and rise from zero.

    ``figure.axes[0]`` holds the curves, so more can be drawn on it.

    Args:
        outcome: The patients' follow-up. Strata play no part.
        groups: A label for each patient; ``None`` draws one curve.
        title: A heading for the plot.
        note: A line or two, such as a hazard ratio, to stand above the legend.
        ylabel: What the curves show.
        into: A subfigure to draw in, in place of a new figure.
    """
    times, rising = outcome.time, bool(outcome.competing.any())
    everyone = np.zeros(len(times), int), ("All patients",)
    codes, names = everyone if groups is None else ordered_groups(groups, len(times))
    if len(names) > 3 * len(PALETTE):
        raise ValueError(
            f"{len(names)} groups are too many to draw. Cut a score into a few groups."
        )
    layout: Any = {"height_ratios": [3, table_height := 0.2 * len(names)]}
    curves, table = (
        into.subplots(2, 1, **layout) if into else new_figure(2, 1, 3.9 + table_height, **layout)[1]
    )
    end = times.max() or 1.0
    ticks = np.asarray(MaxNLocator(4 if into else 7, steps=[1, 2, 5, 10]).tick_values(0, end))
    ticks = ticks[ticks <= end]
    colours = [PALETTE[group % len(PALETTE)] for group in range(len(names))]
    for group, name in enumerate(names):
        own = codes == group
        style = ("-", "--", ":")[group // len(PALETTE)]
        _draw_curve(curves, outcome.take(own), rising, figure_text(name), colours[group], style)
        for tick in ticks:
            at_risk = f"{np.count_nonzero(times[own] >= tick):,}"
            table.text(tick, group, at_risk, ha="center", va="center", fontsize=9)

    limits = (-0.04 * end, 1.03 * end)
    xlabel = f"Time ({figure_text(outcome.unit)})" if outcome.unit else "Time"
    ylabel = ylabel or ("Cumulative incidence" if rising else "Share free of the event")
    top = min(1.02, max(0.05, 1.25 * curves.dataLim.y1)) if rising else 1.02
    curves.set(xlim=limits, ylim=(0, top), xticks=ticks, xlabel=xlabel, ylabel=ylabel)
    curves.set_title(figure_text(title or ""))
    if len(names) > 1 or note:
        handles = curves.get_legend_handles_labels()[0] if len(names) > 1 else []
        words = figure_text(note) if note else None
        place = "upper left" if rising else "lower left" if len(names) < 4 else "best"
        curves.legend(handles=handles, loc=place, title=words, title_fontsize=9, alignment="left")
    table.set(xlim=limits, ylim=(len(names) - 0.5, -0.5), xticks=[])
    table.set_yticks(range(len(names)), [figure_text(name) for name in names])
    table.set_title("Number at risk", fontsize=9, fontweight="normal", pad=3)
    table.tick_params(length=0, pad=8)
    table.spines[:].set_visible(False)
    for text, colour in zip(table.get_yticklabels(), colours, strict=True):
        text.set_color(colour)
    curves.figure.set_label(f"{ylabel} over time in {listing(names)}, with numbers at risk.")
    return curves.figure.figure


def _draw_curve(
    axes: Axes, outcome: Outcome, rising: bool, name: str, colour: str, style: str
) -> None:
    curve = incidence_curve(outcome)[["risk", "low", "high"]]
    times, (height, low, high) = curve.index, (curve if rising else 1 - curve).to_numpy().T
    low, high = np.where(np.isnan(low), height, [low, high])
    axes.fill_between(times, low, high, step="post", color=colour, alpha=0.15, linewidth=0)
    axes.step(times, height, where="post", color=colour, linestyle=style, label=name)
    censored = np.unique(outcome.time[outcome.event + outcome.competing == 0])
    if len(censored) <= _MOST_CENSORING_MARKS:
        marks = height[np.searchsorted(times, censored, side="right") - 1]
        axes.plot(censored, marks, "|", color=colour, markersize=4.5, markeredgewidth=0.7)
