"""Figures for the search for a gene signature."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from survmark.plots.theme import PALETTE, figure_text, new_figure
from survmark.studies.chacolla.random_sets import RandomSets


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
    figure.set_label("Bars of the share of swarm models that hold each gene.")
    return figure


def yardstick_histograms(panels: Mapping[str, RandomSets]) -> Figure:
    """The held-out C of random sets, with a line at the signature's; a panel for each."""
    figure, grid = new_figure(1, len(panels), 2.8, squeeze=False)
    for axes, (title, yardstick) in zip(grid[0], panels.items(), strict=True):
        axes.hist(yardstick.random, bins=30, color=PALETTE[5], label="Random sets")
        axes.axvline(yardstick.signature, color=PALETTE[1], linewidth=2, label="Signature")
        axes.set(title=figure_text(title), xlabel="Held-out concordance (C)", ylabel="Random sets")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    figure.set_label("Histogram of random gene sets' concordance, and the signature's.")
    return figure
