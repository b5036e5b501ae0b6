"""Figures of the simulation studies."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from survmark.metrics.estimate import Z95
from survmark.plots.theme import PALETTE, REFERENCE, figure_text, label_rows, new_figure
from survmark.studies.emerson.recovery import Recovery

_SHAPES = "osD^v"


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
    figure.set_label("Bars of true and false picks for each rule in each scenario.")
    return figure


def bias_and_coverage(study: pd.DataFrame) -> Figure:
    """The result of ``coverage_study``, with 95% Monte Carlo intervals."""
    methods, effects = study.index.unique("method"), study.index.unique("effect")
    rows = np.arange(len(methods))
    figure, panels = new_figure(1, 2, height=1.4 + 0.42 * len(methods), sharey=True)
    measures = (("bias", 0, "Bias, as a share of the effect"), ("coverage", 0.95, "Coverage"))
    for axes, (measure, target, title) in zip(panels, measures, strict=True):
        axes.axvline(target, **REFERENCE)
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
    figure.set_label(
        "Bias and interval coverage of seven ways to handle gaps, at each true effect."
    )
    return figure
