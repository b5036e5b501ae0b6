"""The primer's figures: follow-up, Newton's steps, lines, and estimates against a truth."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter, StrMethodFormatter

from survmark.cohort.names import listing
from survmark.plots.theme import GREY, PALETTE, figure_text, label_rows, new_figure

_LINES = ("-", "--", "-.", (0, (1, 1)), (0, (5, 1, 1, 1, 1, 1)))


def follow_up_plot(patients: pd.DataFrame, entry: Sequence[float], closing: float) -> Figure:
    """Draw each patient's ``time`` and ``event`` by the calendar, and again from her own start."""
    figure, panels = new_figure(1, 2, 3.0, sharey=True)
    rows, had = np.arange(len(patients)), patients["event"].to_numpy() == 1
    for axes, start in zip(panels, (np.array(entry), 0), strict=True):
        end = start + patients["time"].to_numpy()
        axes.hlines(rows, start, end, color=GREY)
        axes.plot(end[had], rows[had], "X", color=PALETTE[1], markersize=9, label="Relapse")
        axes.plot(end[~had], rows[~had], "o", color=PALETTE[0], mfc="white", label="Censored")
    calendar, study = panels
    calendar.axvline(closing, color=GREY, linestyle=":", zorder=0, label="Study closes")
    calendar.set(title="By the calendar", xlabel="Year", ylabel="Patient")
    calendar.set(yticks=rows, yticklabels=patients.index, ylim=(len(rows) - 0.5, -0.5))
    study.set(title="From each patient's surgery", xlabel="Years since surgery")
    _legend_below(figure, [calendar])
    return figure


def newton_steps(likelihood: Callable[[float], Sequence[float]], path: Sequence[float]) -> Figure:
    """Draw a log-likelihood, and the parabola that leads from each point of a path to the next.

    Args:
        likelihood: From a coefficient to the log-likelihood, the score and the information.
        path: The coefficients visited.
    """
    figure, panels = new_figure(1, len(path) - 1, 3.0, sharey=True, squeeze=False)
    grid = np.linspace(min(path) - 1, max(path) + 1, 100)
    curve = np.array([likelihood(beta)[0] for beta in grid])
    for step, axes in enumerate(panels[0]):
        here, there = path[step : step + 2]
        height, slope, bend = likelihood(here)
        move = np.append(grid, there) - here
        *parabola, top = height + slope * move - bend * move**2 / 2
        axes.plot(grid, curve, label="Log partial likelihood")
        axes.plot(grid, parabola, "--", label="Matching parabola")
        axes.plot(here, height, "ko", label="Present guess")
        axes.plot(there, top, "v", color=PALETTE[1], markersize=8, label="Next guess")
        axes.set(title=f"Step {step + 1}", xlabel="Coefficient β")
        axes.set_ylim(curve.min(), curve.max() + 0.35 * np.ptp(curve))
    panels[0, 0].set_ylabel("Log partial likelihood")
    _legend_below(figure, panels[0])
    return figure


def line_chart(
    lines: pd.DataFrame | Mapping[str, pd.DataFrame],
    xlabel: str,
    ylabel: str | Sequence[str],
    *,
    points: pd.DataFrame | None = None,
    reference: tuple[str, float] | None = None,
    percent: bool = False,
    style: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Figure:
    """Draw each column against the index, in one panel or several.

    Args:
        lines: A frame, or one for each panel's title.
        xlabel: What the index is.
        ylabel: What the columns are; a label for each panel gives each its own scale.
        points: Estimates to add, with columns ``x``, ``y``, ``low``, ``high`` and ``name``.
        reference: The name and height of a horizontal line.
        percent: Show heights as percentages.
        style: For matplotlib's ``plot``, such as a marker.
        **settings: For matplotlib's ``Axes.set``, such as limits and scales.
    """
    frames = {"": lines} if isinstance(lines, pd.DataFrame) else lines
    shared = isinstance(ylabel, str)
    figure, panels = new_figure(1, len(frames), 3.6, sharey=shared, squeeze=False)
    names = list(dict.fromkeys(name for frame in frames.values() for name in frame))
    for axes, (title, frame) in zip(panels[0], frames.items(), strict=True):
        for name, column in frame.items():
            number = names.index(name)
            look = {"color": PALETTE[number % len(PALETTE)], "ls": _LINES[number % len(_LINES)]}
            axes.plot(
                column.dropna(), label=figure_text(name), markersize=4, **look, **(style or {})
            )
        if points is not None:
            axes.vlines(points["x"], points["low"], points["high"], color="black", linewidth=0.9)
            axes.plot(
                points["x"], points["y"], "ko", ms=4, label=figure_text(points["name"].iloc[0])
            )
        if reference:
            axes.axhline(reference[1], color=GREY, linewidth=1, zorder=0, label=reference[0])
        axes.set(title=figure_text(title), xlabel=figure_text(xlabel))
    for axes in panels[0]:  # only now, or the first panel would freeze a shared axis
        axes.set(**settings)
        for axis in (axes.xaxis, axes.yaxis):
            if axis.get_scale() == "log":
                axis.set_major_formatter(StrMethodFormatter("{x:g}"))
                axis.set_minor_formatter(NullFormatter())
        if percent:
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    for axes, words in zip(panels[0], [ylabel] if shared else ylabel, strict=False):
        axes.set_ylabel(figure_text(words))
    _legend_below(figure, panels[0])
    heights = ylabel if isinstance(ylabel, str) else " and ".join(ylabel)
    figure.set_label(f"Lines of {heights} against {xlabel}, for {listing(names)}.")
    return figure


def spread_chart(
    panels: Mapping[str, pd.DataFrame], xlabel: str, reference: tuple[str, float]
) -> Figure:
    """Draw each column's values as a row of dots with their mean, in a panel for each title."""
    across, methods = min(len(panels), 2), next(iter(panels.values())).columns
    down = -(-len(panels) // across)
    height = 0.9 + down * (0.45 + 0.36 * len(methods))
    figure, grid = new_figure(down, across, height, sharex=True, sharey=True, squeeze=False)
    for axes, (title, frame) in zip(grid.flat, panels.items(), strict=False):
        jitter = np.linspace(-0.25, 0.25, len(frame) + 2)[1:-1]
        size = 5 if len(frame) > 30 else 9
        for row, (_, values) in enumerate(frame.items()):
            axes.plot(values, row + jitter, ".", color=PALETTE[0], alpha=0.45, ms=size, mew=0)
        axes.plot(frame.mean(), range(len(methods)), "D", color=PALETTE[1], ms=6, label="Mean")
        axes.axvline(reference[1], color="black", linewidth=1, label=reference[0])
        axes.set_title(figure_text(title))
        label_rows(axes, methods)
        axes.tick_params(axis="y", length=0)
    for axes in grid[-1]:
        axes.set_xlabel(figure_text(xlabel))
        axes.locator_params("x", nbins=10 // across, steps=[1, 2, 5, 10])
    _legend_below(figure, grid[0])
    figure.set_label(f"{xlabel}: a row of dots, with their mean, for {listing(methods, 8)}.")
    return figure


def _legend_below(figure: Figure, panels: Sequence[Axes]) -> None:
    """One legend below the panels, where it can hide nothing."""
    entries: dict[str, Any] = {}
    for axes in panels:
        handles, names = axes.get_legend_handles_labels()
        entries.update(zip(names, handles, strict=True))
    if len(entries) > 1:
        fits_one_row = sum(len(name) + 9 for name in entries) <= 110
        across = len(entries) if fits_one_row else 2
        figure.legend(
            list(entries.values()), list(entries), loc="outside lower center", ncols=across
        )
