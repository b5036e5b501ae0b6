"""The model of a chosen panel, and how much the panel changes when patients are left out."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from survmark.cohort.cohort import Cohort
from survmark.model.finish import finish_cox
from survmark.model.model import Model
from survmark.model.step import prepared
from survmark.model.steps import BatchRescale, ConditionalFill, Log, Rescale, splines_for
from survmark.model.strategy import Strategy
from survmark.plots.theme import figure_text, label_rows, new_figure
from survmark.selection.blocks.panel import imputed_coef, measured_markers
from survmark.validation.cross_validation import cross_validate

Select = Callable[[Cohort, int], Sequence[str]]
_FOLDS = 5


def imputed_model(
    cohort: Cohort, panel: Sequence[str], *, imputations: int = 20, seed: int = 0
) -> Model:
    """A model of the clinical variables and ``panel`` that also predicts for patients with gaps."""
    chosen = cohort.select(markers=panel)
    fill = [ConditionalFill.learn(chosen)] if chosen.variables else []
    coef = imputed_coef(chosen, imputations, seed)
    return finish_cox(cohort, coef, steps=fill, name="Random blocks and forward selection")


def standardised(cohort: Cohort, *, log: bool = False) -> Cohort:
    """The cohort with its numeric markers, or their logs, at mean 0 and SD 1 in each batch.

    A clinical variable whose ``transform`` is a spline gets its terms.
    """
    markers = cohort.variables[len(cohort.clinical) :]
    if numeric := tuple(name for name in markers if name not in cohort.levels):
        scale = BatchRescale.learn if cohort.batch else partial(Rescale.learn, columns=numeric)
        cohort = prepared(cohort, [Log(columns=numeric), scale] if log else [scale])
    return prepared(cohort, splines_for(cohort))


@dataclass(frozen=True, repr=False, eq=False)
class PanelStability:
    """The panels that each rule chose on the subsamples, and their C in the patients left out."""

    panels: dict[str, list[frozenset[str]]]
    c_index: pd.Series

    @property
    def frequency(self) -> pd.DataFrame:
        """The share of each rule's panels that hold each marker, most often chosen first."""
        shares = {
            rule: pd.Series(Counter(m for panel in panels for m in panel), dtype=float)
            / len(panels)
            for rule, panels in self.panels.items()
        }
        table = pd.DataFrame(shares).fillna(0.0).sort_index().rename_axis("marker")
        return table.iloc[np.argsort(-table.sum(axis=1).to_numpy(), kind="stable")]

    @property
    def table(self) -> pd.DataFrame:
        """For each rule: its different and empty panels, their size, overlap and held-out C.

        Overlap is the share of two panels' markers that both hold (Jaccard's index), averaged
        over the pairs that hold any.
        """
        rows = {}
        for rule, panels in self.panels.items():
            overlaps = [len(a & b) / len(a | b) for a, b in combinations(panels, 2) if a | b]
            rows[rule] = {
                "Different panels": len(set(panels)),
                "Empty panels": panels.count(frozenset()),
                "Mean size": np.mean([len(panel) for panel in panels]),
                "Overlap": np.mean(overlaps) if overlaps else np.nan,
                "Held-out C": self.c_index[rule],
            }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("Rule")

    def plot(self, most: int = 15) -> Figure:
        """Draw how often each rule's panel held each marker, for those chosen most often."""
        table = self.frequency.head(most)
        rows, height = np.arange(len(table)), 0.8 / table.shape[1]
        figure, axes = new_figure(height=1.3 + 0.28 * len(table))
        for k, rule in enumerate(table):
            axes.barh(rows - 0.4 + (k + 0.5) * height, table[rule], height, label=figure_text(rule))
        label_rows(axes, table.index)
        axes.set(xlabel="Subsamples whose panel held it", xlim=(0, 1))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(loc="outside upper right", ncols=table.shape[1])
        figure.set_label("Bars for the share of subsamples in which each rule chose each marker.")
        return figure


def panel_stability(
    cohort: Cohort,
    rules: Mapping[str, Select],
    *,
    log: bool = False,
    repeats: int = 20,
    seed: int = 0,
    n_jobs: int = 1,
) -> PanelStability:
    """Choose the panel again on random four-fifths of the patients, by each rule.

    The subsamples share most of their patients, so a new cohort would agree less than they do.
    Each learns its own scaling from the ``cohort`` as recorded, and all rules see the same ones.
    ``repeats`` is rounded up to a multiple of five.
    """
    strategies = [
        Strategy(name, partial(_model, select, log), candidates=measured_markers)
        for name, select in rules.items()
    ]
    rounds = ceil(repeats / _FOLDS)
    found = cross_validate(
        cohort, strategies, repeats=rounds, folds=_FOLDS, seed=seed, n_jobs=n_jobs
    )
    panels = {
        name: list(map(frozenset, own)) for name, own in zip(rules, found.panels, strict=True)
    }
    return PanelStability(panels, found.c_index)


def _model(select: Select, log: bool, cohort: Cohort, seed: int) -> Model:
    ready = standardised(cohort, log=log)
    return imputed_model(ready, select(ready, seed), imputations=5, seed=seed)
