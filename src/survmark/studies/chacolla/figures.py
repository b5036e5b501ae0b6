"""Figures for the search for a gene signature."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from survmark.cohort.cohort import Cohort
from survmark.cohort.outcome import Outcome
from survmark.model.model import Model
from survmark.plots.survival import kaplan_meier
from survmark.plots.theme import GREY, PALETTE, WIDTH, figure_text, new_figure, use_theme
from survmark.studies.chacolla.random_sets import RandomSets

_GROUPS = {"low": "Low risk", "high": "High risk"}
_C = "Concordance (C)"


def frequency_bars(frequency: pd.Series, planted: Collection[str] = ()) -> Figure:
    """A bar for each marker's share of the models. Markers with a ``planted`` effect stand out."""
    figure, axes = new_figure(height=3.4)
    true = frequency.index.isin(planted)
    place = np.arange(len(frequency))
    axes.bar(place[~true], frequency[~true], color=PALETTE[0], label="No effect of its own")
    if true.any():
        axes.bar(place[true], frequency[true], color=PALETTE[1], label="Planted effect")
        axes.legend()
    axes.set_xticks(place, [figure_text(name) for name in frequency.index], rotation=90)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set(ylabel="Share of models", xlim=(-0.7, len(place) - 0.3))
    return figure


def train_test_boxes(scores: pd.DataFrame, xlabel: str) -> Figure:
    """Box plots of the ``train`` and ``test`` columns at each ``setting``."""
    figure, axes = new_figure(height=3.4)
    settings = scores.groupby("setting", sort=False)
    place = np.arange(len(settings))
    sides = (("train", "Training set", -0.17), ("test", "Test set", 0.17))
    for colour, (side, name, shift) in zip(PALETTE, sides, strict=False):
        axes.boxplot(
            [rows[side] for _, rows in settings],
            positions=place + shift,
            widths=0.28,
            patch_artist=True,
            label=name,
            boxprops={"facecolor": colour, "edgecolor": colour, "alpha": 0.45},
            medianprops={"color": colour, "linewidth": 2},
            whiskerprops={"color": colour},
            capprops={"color": colour},
            flierprops={"marker": ".", "markeredgecolor": colour, "markersize": 3},
        )
    axes.axhline(0.5, color=GREY, linewidth=0.9, linestyle="--")
    axes.set_xticks(place, [figure_text(setting) for setting, _ in settings])
    axes.set(xlabel=xlabel, ylabel=_C)
    figure.legend(loc="outside upper right", ncols=2)
    return figure


def risk_group_curves(model: Model, sets: Mapping[str, Cohort]) -> Figure:
    """Kaplan-Meier curves of a model's risk groups, with a panel for each set of patients."""
    panels = {
        name: (patients.outcome, model.risk_group(patients).cat.rename_categories(_GROUPS))
        for name, patients in sets.items()
        if len(patients)
    }
    columns = 2 if len(panels) in (2, 4) else 3
    return kaplan_meier_panels(panels, columns=columns)


def concordance_dots(panels: Mapping[str, pd.DataFrame], xlabel: str = _C) -> Figure:
    """A panel for each table, with a row of dots for each column and a bar at their mean."""
    rows = max(len(table.columns) for table in panels.values())
    figure, grid = new_figure(
        1, len(panels), 1.1 + 0.34 * rows, sharex=True, sharey=True, squeeze=False
    )
    for axes, (title, table) in zip(grid[0], panels.items(), strict=True):
        _dots(axes, table)
        axes.set(title=figure_text(title), xlabel=xlabel)
    return figure


def yardstick_histograms(panels: Mapping[str, RandomSets]) -> Figure:
    """The held-out C of random sets, with a line at the signature's; a panel for each."""
    figure, grid = new_figure(1, len(panels), 2.8, squeeze=False)
    for axes, (title, yardstick) in zip(grid[0], panels.items(), strict=True):
        axes.hist(yardstick.random, bins=30, color=PALETTE[5], label="Random sets")
        axes.axvline(yardstick.signature, color=PALETTE[1], linewidth=2, label="Signature")
        axes.set(title=figure_text(title), xlabel="Held-out concordance (C)", ylabel="Random sets")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def _dots(axes: Axes, table: pd.DataFrame) -> None:
    spread = np.linspace(-0.2, 0.2, len(table) + 2)[1:-1]
    axes.axvline(0.5, color=GREY, linewidth=0.9, linestyle="--")
    for row, (_, values) in enumerate(table.items()):
        axes.plot(values, row + spread, "o", color=PALETTE[0], alpha=0.55, markersize=4)
        axes.vlines(values.mean(), row - 0.33, row + 0.33, color=PALETTE[1], linewidth=2.2)
    axes.set_yticks(range(len(table.columns)), [figure_text(name) for name in table.columns])
    axes.set_ylim(len(table.columns) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def kaplan_meier_panels(
    panels: Mapping[str, tuple[Outcome, ArrayLike | None]], *, columns: int = 2
) -> Figure:
    """A grid of :func:`kaplan_meier` plots, from each panel's title to (outcome, groups)."""
    if not panels:
        raise ValueError("There are no panels to draw.")
    use_theme()
    columns = min(columns, len(panels))
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(max(WIDTH, 3.2 * columns), 3.8 * rows), layout="constrained")
    places = figure.subfigures(rows, columns, squeeze=False, wspace=0.04, hspace=0.04).flat
    for place, (title, patients) in zip(places, panels.items(), strict=False):
        kaplan_meier(*patients, title=title, into=place)
    return figure
