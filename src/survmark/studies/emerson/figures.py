"""Figures for selection in random blocks, its validation and its simulation study."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from survmark.metrics.estimate import Z95
from survmark.plots.theme import GREY, PALETTE, figure_text, label_rows, new_figure
from survmark.selection.blocks.ranking import BlockSelection
from survmark.studies.emerson.imputed_pairs import PanelValidation
from survmark.studies.emerson.recovery import Recovery
from survmark.studies.emerson.stability import PanelStability

_SHAPES = "osD^v"


def block_ranking(selection: BlockSelection, shortlist: int = 15, *, most: int = 25) -> Figure:
    """The best markers' retention, and their mean t both ways. A line ends the shortlist."""
    table = selection.table.head(most)
    rows = np.arange(len(table))
    figure, (kept, t) = new_figure(1, 2, height=1.4 + 0.2 * len(table), sharey=True)
    kept.barh(rows, table["retained"], 0.7, color=PALETTE[5])
    kept.set(xlabel="Fits that retained the marker", xlim=(0, 1))
    kept.xaxis.set_major_formatter(PercentFormatter(1))
    label_rows(kept, table.index)
    t.hlines(rows, table["mean_t_zero"], table["mean_t_retained"], color="#CCCCCC")
    t.plot(
        table["mean_t_retained"], rows, "o", color=PALETTE[1], mfc="white", label="When retained"
    )
    t.plot(table["mean_t_zero"], rows, "o", color=PALETTE[0], ms=4.5, label="With 0 when dropped")
    t.axvline(0, color=GREY, lw=0.8)
    for limit in (-2, 2):
        t.axvline(limit, color=GREY, lw=0.8, ls=":")
    t.set_xlabel("Mean t (positive: higher value, higher risk)")
    t.tick_params(axis="y", length=0)
    if shortlist < len(table):
        for axes in (kept, t):
            axes.axhline(shortlist - 0.5, color=GREY, lw=1, ls="--")
    figure.legend(loc="outside upper right", ncols=2)
    return figure


def validation_gains(validation: PanelValidation, comparator: str | None = None) -> Figure:
    """Each model's gain on the clinical model over the imputed pairs (the paper's Figure 3)."""
    names = list(validation.loglik_gain)
    figure, panels = new_figure(1, 2, height=1.3 + 0.6 * len(names), sharey=True)
    gains = {"log-likelihood": validation.loglik_gain, "Harrell's $R^2$": validation.r2_gain}
    for axes, (measure, gain) in zip(panels, gains.items(), strict=True):
        offsets = (np.arange(len(gain)) * 0.618 + 0.5) % 1 * 0.5 - 0.25  # even, without chance
        for row, name in enumerate(names):
            axes.plot(gain[name], row + offsets, "o", color=PALETTE[row], ms=3, alpha=0.55, mew=0)
            axes.vlines(gain[name].median(), row - 0.35, row + 0.35, color="black", zorder=3)
        axes.axvline(0, color=GREY, lw=0.9, ls="--")
        axes.set(xlabel=f"Gain in {measure}", ylim=(len(names) - 0.5, -0.5))
    shown = [
        figure_text(comparator if name == "Comparator" and comparator else name) for name in names
    ]
    panels[0].set_yticks(range(len(names)), shown)
    return figure


def panel_frequency(stability: PanelStability, *, most: int = 15) -> Figure:
    """How often each rule's panel held each marker, for those chosen most often."""
    table = stability.frequency.head(most)
    rows, height = np.arange(len(table)), 0.8 / table.shape[1]
    figure, axes = new_figure(height=1.3 + 0.28 * len(table))
    for k, rule in enumerate(table):
        axes.barh(rows - 0.4 + (k + 0.5) * height, table[rule], height, label=figure_text(rule))
    label_rows(axes, table.index)
    axes.set(xlabel="Subsamples whose panel held it", xlim=(0, 1))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper right", ncols=table.shape[1])
    return figure


def picks_by_rule(scenarios: Mapping[str, Recovery]) -> Figure:
    """True and false picks in a data set, with 95% intervals, for rules in every scenario."""
    tried = [recovery.table.index for recovery in scenarios.values()]
    rules = [rule for rule in tried[0] if all(rule in names for names in tried)]
    rows = np.arange(len(rules))
    figure, panels = new_figure(
        1, len(scenarios), height=1.5 + 0.42 * len(rules), sharey=True, squeeze=False
    )
    for axes, (title, recovery) in zip(panels[0], scenarios.items(), strict=True):
        datasets = len(recovery.picks) / len(recovery.table)
        for k, kind in enumerate(("true picks", "false picks")):
            mean, error = (
                part[kind][rules] / datasets for part in (recovery.table, recovery.errors)
            )
            style = {"color": PALETTE[k], "error_kw": {"lw": 0.9}, "label": kind.capitalize()}
            axes.barh(rows - 0.2 + 0.4 * k, mean, 0.38, xerr=Z95 * error.fillna(0), **style)
        axes.set(title=figure_text(title), xlabel="Markers per data set")
        axes.set_xlim(left=0)
    label_rows(panels[0, 0], rules)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure


def bias_and_coverage(study: pd.DataFrame) -> Figure:
    """The result of ``coverage_study``, with 95% Monte Carlo intervals."""
    methods, effects = study.index.unique("method"), study.index.unique("effect")
    rows = np.arange(len(methods))
    figure, panels = new_figure(1, 2, height=1.4 + 0.42 * len(methods), sharey=True)
    measures = (("bias", 0, "Bias, as a share of the effect"), ("coverage", 0.95, "Coverage"))
    for axes, (measure, target, title) in zip(panels, measures, strict=True):
        axes.axvline(target, color=GREY, lw=0.9, ls="--")
        for k, effect in enumerate(effects):
            own = study.loc[effect].loc[methods]
            axes.errorbar(
                own[measure],
                rows + 0.6 * ((k + 0.5) / len(effects) - 0.5),
                xerr=Z95 * own[f"{measure}_se"],
                fmt=_SHAPES[k % len(_SHAPES)],
                ms=4.5,
                lw=1,
                label=f"Log hazard ratio {effect:g}",
            )
        axes.set(xlabel=title)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    label_rows(panels[0], methods)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure
