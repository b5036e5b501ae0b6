"""Judge frozen models: one in several sets of patients, and many across a search's settings."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from survmark.cohort.cohort import Cohort
from survmark.metrics.concordance import NoComparablePairs, concordance_interval
from survmark.model.model import Model
from survmark.plots.survival import kaplan_meier
from survmark.plots.theme import PALETTE, REFERENCE, WIDTH, figure_text, new_figure, use_theme
from survmark.selection.swarm.search import SwarmSearch
from survmark.studies.common import interval, ratio_cells
from survmark.validation.groups import compare_groups

_C, _RATIO = ["c_index", "c_low", "c_high"], ["hazard_ratio", "low", "high"]
_GROUPS = {"low": "Low risk", "high": "High risk"}


class Assessment:
    """How well a frozen model sorts each named set of patients, within strata.

    Attributes:
        results: A row for each set: ``c_index`` with its limits ``c_low`` and ``c_high``, the
            ``hazard_ratio`` of the high-risk group with ``low`` and ``high``, and the log-rank
            ``p``. Groups divide at the training median. What cannot be estimated is NaN.
    """

    def __init__(self, model: Model, sets: Mapping[str, Cohort]) -> None:
        self.model, self.sets = model, sets
        self.results = pd.DataFrame(np.nan, list(sets), [*_C, *_RATIO, "p"])
        for name, patients in sets.items():
            if not patients.event.any():
                continue
            try:
                c = concordance_interval(patients.outcome.cause_specific(), model.predict(patients))
            except NoComparablePairs:
                continue
            groups = compare_groups(patients.outcome, model.risk_group(patients))
            ratio = groups.hazard_ratio, groups.low, groups.high
            self.results.loc[name] = [c.value, c.low, c.high, *ratio, groups.p]

    def ratio(self, name: str) -> tuple[float, ...]:
        """One set's hazard ratio and its limits."""
        return tuple(self.results.loc[name][_RATIO])

    def table(self, heading: str = "Set") -> pd.DataFrame:
        """The results, with each estimate and its interval written as one cell."""
        columns = {
            "Patients": [len(patients) for patients in self.sets.values()],
            "Events": [patients.event.sum() for patients in self.sets.values()],
            "C (95% CI)": [
                interval(c, low, high, ".3f") for c, low, high in self.results[_C].values
            ],
            "Hazard ratio (95% CI)": ratio_cells(self.results),
            "p": self.results["p"],
        }
        return pd.DataFrame(columns).rename_axis(heading)

    def plot(self, *names: str) -> Figure:
        """Draw the risk groups' curves, with a panel for each of these sets, or for all."""
        shown = [name for name in names or self.sets if len(self.sets[name])]
        across = 2 if len(shown) == 4 else min(3, len(shown))
        down = -(-len(shown) // across)
        use_theme()
        figure = Figure(figsize=(max(WIDTH, 3.2 * across), 3.8 * down), layout="constrained")
        places = figure.subfigures(down, across, squeeze=False, wspace=0.04, hspace=0.04).flat
        for place, name in zip(places, shown, strict=False):
            groups = self.model.risk_group(self.sets[name]).cat.rename_categories(_GROUPS)
            kaplan_meier(self.sets[name].outcome, groups, title=name, into=place)
        figure.set_label(f"Curves of the low-risk and high-risk groups in: {', '.join(shown)}.")
        return figure


class Sweep:
    """Every model of several searches, which are keyed by the setting that they vary.

    Attributes:
        groups: For each setting, a row for each model: its ``likelihood_ratio``, its C on the
            ``train`` patients whom the search saw and on the ``test`` patients, and the
            ``optimism`` between them.
    """

    def __init__(self, searches: Mapping[Any, SwarmSearch], test: Cohort, setting: str) -> None:
        frames = {
            key: search.models[["likelihood_ratio"]].assign(
                train=search.concordance(search.cohort), test=search.concordance(test)
            )
            for key, search in searches.items()
        }
        scores = pd.concat(frames, names=[setting])
        scores["optimism"] = scores["train"] - scores["test"]
        self.setting, self.groups = setting, scores.groupby(level=0, sort=False)

    def table(self) -> pd.DataFrame:
        """The means at each setting."""
        means = self.groups.mean().round({"likelihood_ratio": 0}).drop(columns="optimism")
        return means.set_axis(["Likelihood ratio", "Training C", "Test C"], axis=1)

    def plot(self) -> Figure:
        """Draw box plots of training and test C at each setting."""
        figure, axes = new_figure(height=3.4)
        place = np.arange(len(self.groups))
        sides = (("train", "Training set", -0.17), ("test", "Test set", 0.17))
        for colour, (side, name, shift) in zip(PALETTE, sides, strict=False):
            axes.boxplot(
                [rows[side] for _, rows in self.groups],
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
        axes.axhline(0.5, **REFERENCE)
        axes.set_xticks(place, [figure_text(setting) for setting, _ in self.groups])
        axes.set(xlabel=self.setting, ylabel="Concordance (C)")
        figure.legend(loc="outside upper right", ncols=2)
        figure.set_label(f"Box plots of training and test C, by {self.setting.lower()}.")
        return figure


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
