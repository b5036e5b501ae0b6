"""Figures of a cohort's gaps, of their imputation, and of markers chosen in spite of them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from survmark.cohort.cohort import Cohort
from survmark.cohort.names import absent_column, listing
from survmark.imputation.gaps import discrete_values, missingness
from survmark.imputation.multiple import Imputations
from survmark.plots.theme import GREY, PALETTE, figure_text, label_rows, new_figure, new_panels
from survmark.selection.bayesian.inclusion import BayesianSelection
from survmark.selection.blocks.ranking import BlockSelection

_OBSERVED, _IMPUTED = PALETTE[:2]
_PRESENT = "#E8EEF3"


def missingness_pattern(cohort: Cohort, *, most: int = 45) -> Figure:
    """Which patient lacks which variable, for the ``most`` variables with most gaps.

    Patients with the same gaps are side by side, so gaps that go together form blocks.
    """
    shares = missingness(cohort)["share"].head(most)
    gaps = np.isnan(cohort.values[[cohort.variables.index(name) for name in shares.index]])
    order = np.lexsort((*~gaps[::-1], -gaps.sum(axis=0)))
    figure, (grid, bars) = new_figure(
        1, 2, height=1.3 + 0.16 * len(shares), sharey=True, width_ratios=(4, 1)
    )
    colours = LinearSegmentedColormap.from_list("gaps", [_PRESENT, _IMPUTED])
    extent = (0, len(cohort), len(shares) - 0.5, -0.5)
    smoothing = "nearest" if len(cohort) < 600 else "antialiased"
    grid.imshow(gaps[:, order], colours, aspect="auto", interpolation=smoothing, extent=extent)
    grid.images[0].set_clim(0, 1)
    grid.set_yticks(range(len(shares)), [figure_text(name) for name in shares.index], fontsize=8)
    grid.set_xlabel("Patients, those with most gaps first")
    bars.barh(range(len(shares)), shares, color=_IMPUTED, height=0.7)
    bars.xaxis.set_major_locator(MaxNLocator(2, steps=[1, 2, 5, 10]))
    bars.xaxis.set_major_formatter(PercentFormatter(1))
    bars.set(xlabel="Missing", xlim=(0, max(1.05 * shares.max(), 0.02)))
    bars.tick_params(left=False)
    _key(figure, {"Observed": _PRESENT, "Missing": _IMPUTED})
    figure.set_label("A grid of variables by patients in which missing values are coloured.")
    return figure


def observed_against_imputed(
    imputations: Imputations, variables: Sequence[str] | None = None
) -> Figure:
    """The distribution of observed and of imputed values; by default for the six with most gaps.

    The two may rightly differ, when other variables explain who has a gap. Look for impossible
    values, or for a skew that only the observed values have.
    """
    cohort, counts = imputations.cohort, missingness(imputations.cohort)["missing"]
    names = list(counts.index[counts > 0][:6] if variables is None else variables)
    for name in names:
        if name not in counts:
            raise absent_column(name, cohort.variables)
    if not names or not counts[names].all():
        raise ValueError("Only a variable with gaps has imputed values to show.")
    figure, panels = new_panels(len(names), 2 if len(names) == 4 else 3)
    for axes, name in zip(panels, names, strict=True):
        variable = cohort.variables.index(name)
        gap = np.isnan(cohort.values[variable])
        both = cohort.values[variable, ~gap], imputations.values[:, variable, gap].ravel()
        levels = discrete_values(cohort, variable)
        bins = np.histogram_bin_edges(np.concatenate(both), 20)
        for values, colour, side in zip(both, (_OBSERVED, _IMPUTED), (-0.2, 0.2), strict=True):
            if levels is None:
                axes.stairs(np.histogram(values, bins)[0] / len(values), bins, color=colour, lw=1.6)
            else:
                shares = (values == levels[:, None]).mean(axis=1)
                axes.bar(np.arange(len(levels)) + side, shares, 0.4, color=colour)
        if levels is not None:
            known = cohort.levels.get(name)
            ticks = [figure_text(known[int(level)]) if known else f"{level:g}" for level in levels]
            axes.set_xticks(range(len(levels)), ticks)
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.set_xlabel(f"{figure_text(name)} ({gap.sum():,} missing)")
    figure.supylabel("Share of values", fontsize=10)
    _key(figure, {"Observed": _OBSERVED, "Imputed": _IMPUTED})
    figure.set_label("Distributions of observed and of imputed values.")
    return figure


def chain_traces(trace: pd.DataFrame) -> Figure:
    """The ``trace`` of imputations or of a Bayesian selection, with the warm-up shaded.

    After the warm-up each line should look like level noise, and chains should overlap.
    """
    if trace.empty:
        raise ValueError("The cohort has no gaps, so there is no chain to show.")
    chains = trace.groupby("chain") if "chain" in trace.index.names else [(1, trace)]
    figure, panels = new_panels(trace.shape[1], 2)
    colours = {}
    for k, (number, chain) in enumerate(chains):
        colours[f"Chain {number}"] = colour = PALETTE[k % len(PALETTE)]
        steps = chain.index.get_level_values("step")
        for axes, name in zip(panels, trace, strict=True):
            axes.plot(steps, chain[name], color=colour, lw=0.8, alpha=0.85)
    for axes, name in zip(panels, trace, strict=True):
        axes.axvspan(steps[0], 0, color=_PRESENT, zorder=0)
        axes.set(title=figure_text(name), xlabel="Step", xlim=(steps[0], steps[-1]))
        if (trace[name] % 1 == 0).all():
            axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    _key(figure, (colours if len(colours) > 1 else {}) | {"Warm-up": _PRESENT})
    figure.set_label(f"The chain at each step: {listing(trace.columns)}.")
    return figure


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
    figure.set_label(
        "For each marker, a bar for how often it was retained and two points for its mean t."
    )
    return figure


def inclusion_by_chain(selection: BayesianSelection, *, most: int = 15) -> Figure:
    """The likeliest markers' probabilities of inclusion, with each chain's own estimate."""
    chains = selection.by_chain.head(most)
    rows, inclusion = np.arange(len(chains)), selection.inclusion[chains.index]
    figure, axes = new_figure(height=1.3 + 0.22 * len(chains))
    axes.barh(rows, inclusion, 0.7, color=PALETTE[5], label="All chains")
    dots = chains.to_numpy().ravel(), np.repeat(rows, chains.shape[1])
    axes.plot(*dots, "o", color="black", ms=3, label="Each chain", clip_on=False)
    axes.axvline(0.5, color=GREY, ls="--", lw=1, label="Threshold for the panel")
    label_rows(axes, chains.index)
    axes.set(xlabel="Probability of inclusion", xlim=(0, 1))
    figure.legend(loc="outside upper right", ncols=3)
    figure.set_label(
        "Bars for each marker's probability of inclusion, with a point for each chain."
    )
    return figure


def _key(figure: Figure, colours: dict[str, str]) -> None:
    patches = [Patch(color=colour, label=name) for name, colour in colours.items()]
    figure.legend(handles=patches, loc="outside upper right", ncols=min(len(patches), 6))
