"""Parisi's figure: scores, model sizes and stability from nested cross-validation."""

from collections.abc import Mapping
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from survmark.plots.theme import GREY, PALETTE, figure_text, new_figure
from survmark.selection.nested.outer import NestedCV

_MOST_VARIABLES = 30


def nested_panels(results: Mapping[str, NestedCV]) -> Figure:
    """A column for each result, and rows for test and training scores, size and stability."""
    bars = min(_MOST_VARIABLES, max(len(result.stability) for result in results.values()))
    heights = [2.0, 1.3, 0.5 + 0.17 * bars]
    figure, axes = new_figure(
        3,
        len(results),
        height=sum(heights) + 1.7,
        width=max(5.0, 7.5 * (len(results) > 1), 2.5 * len(results)),
        height_ratios=heights,
        squeeze=False,
    )
    for (title, result), (scores, sizes, stability) in zip(results.items(), axes.T, strict=True):
        if scores is not axes[0, 0]:
            scores.sharey(axes[0, 0])
        scores.set_title(fill(figure_text(title), 72 // max(2, len(results))))
        _draw_scores(scores, result)
        _draw_sizes(sizes, result)
        _draw_stability(stability, result, bars)
    axes[0, 0].set_ylabel("Mean time-dependent AUC")
    axes[1, 0].set_ylabel("Outer folds")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    figure.set_label("Test and training AUC, model size and stability, for each set.")
    return figure


def _draw_scores(axes: Axes, result: NestedCV) -> None:
    styles = (
        ("", "Test folds", "o", PALETTE[0], -0.1),
        ("_training", "Training folds", "P", PALETTE[1], 0.1),
    )
    for suffix, name, marker, colour, shift in styles:
        scores = result.folds[[f"full{suffix}", f"reduced{suffix}"]]
        place = np.arange(2) + shift
        axes.errorbar(
            place, scores.mean(), scores.std(), fmt=marker, color=colour, capsize=3, label=name
        )
    axes.axhline(0.5, color=GREY, linewidth=0.8, linestyle=":")
    axes.set_xticks([0, 1], ["Full", "Reduced"])
    axes.set_xlim(-0.5, 1.5)
    axes.grid(axis="y")


def _draw_sizes(axes: Axes, result: NestedCV) -> None:
    shares = result.folds["size"].value_counts(normalize=True)
    colours = [PALETTE[0] if size == result.size else PALETTE[7] for size in shares.index]
    axes.bar(shares.index, shares, color=colours)
    axes.set(xlabel="Variables kept", xlim=(0.3, len(result.stability) + 0.5))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _draw_stability(axes: Axes, result: NestedCV, bars: int) -> None:
    selected = result.stability["selected"].head(bars)
    rows = np.arange(len(selected))
    axes.barh(rows, selected, color=np.where(rows < result.size, PALETTE[0], PALETTE[7]).tolist())
    axes.set_yticks(rows, [figure_text(name) for name in selected.index], fontsize=8)
    axes.set(xlabel="Reduced models\nthat hold it", xlim=(0, 1), ylim=(bars - 0.4, -0.6))
    axes.set_xticks([0, 0.5, 1], ["0", "50%", "100%"])
    axes.tick_params(axis="y", length=0)
