"""Figures of microarrays, from the scanned chip to a merged cohort."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.ndimage import gaussian_filter1d

from survmark.assays.affy import Arrays
from survmark.assays.matrix import batches_of, centre_rows, numeric_markers
from survmark.assays.repeats import Repeats
from survmark.cohort.cohort import Cohort
from survmark.plots.theme import GREY, PALETTE, figure_text, new_figure
from survmark.studies.chacolla.structure import Structure

_COLOURS = (*PALETTE, "#F0E442", "#882255")
_ARRAYS_A_STUDY = 15
_HEATMAP_GENES = 200


def chip(arrays: Arrays) -> Figure:
    """The first array's cells beside the background that MAS5 estimates for them."""
    figure, axes = new_figure(1, 2, 3.1, sharey=True)
    scanned = axes[0].imshow(np.maximum(arrays.image, 1), cmap="magma", norm=LogNorm())
    background = axes[1].imshow(arrays.background, cmap="viridis")
    for axis, image, title in zip(axes, (scanned, background), ("Scan", "Background"), strict=True):
        figure.colorbar(image, label="Intensity")
        axis.set(title=title, xlabel="Column of the chip")
    axes[0].set_ylabel("Row of the chip")
    figure.set_label("A speckled grid of cells beside a smooth map of their background.")
    return figure


def probe_densities(arrays: Arrays) -> Figure:
    """Each array's distribution of probe intensities at each step of processing."""
    figure, axes = new_figure(1, 3, 2.7, sharex=True, sharey=True)
    titles = ("As scanned", "Background removed", "Quantile normalised")
    for axis, title, stage in zip(axes, titles, arrays.stages.values(), strict=True):
        for number, name in enumerate(stage):
            _density(axis, stage[name].to_numpy(), color=_colour(number), linewidth=1)
        axis.set(title=title, xlabel="Probe intensity (log2)")
    axes[0].set(ylabel="Density", ylim=(0, None))
    figure.set_label("Densities of probe intensity at three steps of processing.")
    return figure


def densities(stages: Mapping[str, Cohort]) -> Figure:
    """The distribution of expression in up to 15 arrays of each study, a panel per stage."""
    figure, axes = new_figure(1, len(stages), 3.0, squeeze=False)
    for axis, (title, cohort) in zip(axes.flat, stages.items(), strict=True):
        rows, studies = numeric_markers(cohort)[1], batches_of(cohort)
        for turn in range(_ARRAYS_A_STUDY):  # Studies take turns, so that none hides the rest.
            for number, patients in enumerate(studies.values()):
                if turn < len(patients):
                    values = cohort.values[rows, patients[turn]]
                    _density(axis, values, color=_colour(number), linewidth=0.7, alpha=0.6)
        axis.set(title=title, xlabel="Expression", ylim=(0, None))
    axes[0, 0].set_ylabel("Density")
    _study_legend(figure, list(studies))
    figure.set_label("Densities of expression by study, at each stage of processing.")
    return figure


def components(stages: Mapping[str, Structure]) -> Figure:
    """Patients on the first two principal components, coloured by study, a panel per stage."""
    figure, axes = new_figure(1, len(stages), 3.1, squeeze=False)
    for axis, (title, structure) in zip(axes.flat, stages.items(), strict=True):
        codes, studies = pd.factorize(structure.study, sort=True)
        x, y = structure.scores.to_numpy().T[:2]
        axis.scatter(x, y, s=9, c=[_colour(code) for code in codes], alpha=0.7, linewidths=0)
        first, second = structure.components["variance"].iloc[:2]
        axis.set(title=title, xlabel=f"PC1 ({first:.1%})", ylabel=f"PC2 ({second:.1%})")
    _study_legend(figure, list(studies))
    figure.set_label("Scatter plots of principal components, coloured by study.")
    return figure


def clusters(cohort: Cohort, structure: Structure) -> Figure:
    """Patients' dendrogram over a strip of their studies and a heatmap of 200 genes."""
    figure, (top, strip, main) = new_figure(3, 1, 4.8, sharex=True, height_ratios=[5, 1, 12])
    order = leaves_list(structure.tree)
    top.add_collection(LineCollection(_branches(structure.tree, order), color=GREY, linewidth=0.6))
    top.set(ylim=(0, 1.03 * structure.tree[-1, 2]), ylabel="Distance")
    codes, studies = pd.factorize(structure.study, sort=True)
    colours = np.array([[to_rgb(_colour(code)) for code in codes[order]]])
    strip.imshow(colours, aspect="auto", interpolation="nearest")
    strip.set_yticks([0], ["Study"])

    rows = numeric_markers(cohort)[1]
    # An even spread of genes: after standardising, none is more variable than another.
    rows = rows[:: max(len(rows) // _HEATMAP_GENES, 1)][:_HEATMAP_GENES]
    values = cohort.values[np.ix_(rows, structure.study.index)]
    squares = centre_rows(values)[2]
    values /= np.maximum(np.sqrt(squares / len(order)), 1e-9)[:, None]
    shown = values[leaves_list(linkage(values, "ward"))][:, order]
    image = main.imshow(shown, cmap="RdBu_r", vmin=-3, vmax=3, aspect="auto", interpolation="none")
    main.set(xticks=[], yticks=[], xlabel=f"{len(order):,} arrays", ylabel=f"{len(shown)} genes")
    figure.colorbar(image, ax=main, label="SDs from the gene's mean", aspect=14)
    _study_legend(figure, list(studies))
    figure.set_label("A dendrogram of arrays, above a strip of their studies and a heatmap.")
    return figure


def repeats(repeats: Repeats) -> Figure:
    """Each array's correlation with its nearest array against that with its fifth nearest."""
    if repeats.nearest is None:
        raise ValueError("These repeats were found by id alone, so there is nothing to plot.")
    figure, axis = new_figure(height=3.6)
    repeated = pd.Index(repeats.groups).duplicated(keep=False)
    for rows, name, style in (
        (~repeated, "Seen once", dict(s=10, color=PALETTE[0], alpha=0.5, linewidths=0)),
        (repeated, "Suspected repeat", dict(s=26, color=PALETTE[1], marker="x")),
    ):
        axis.scatter("fifth", "closest", data=repeats.nearest[rows], label=name, **style)
    axis.set_xlabel("Correlation with the fifth nearest array")
    axis.set_ylabel("Correlation with the nearest")
    figure.legend(loc="outside upper center", ncols=2)
    figure.set_label("Scatter of each array's nearest correlation against its fifth nearest.")
    return figure


def _colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def _density(axis: Any, values: np.ndarray, **style: Any) -> None:
    values = values[np.isfinite(values)]
    if len(values) > 1:
        low, high = np.quantile(values, [0.001, 0.999])
        heights, edges = np.histogram(values, 120, (low - (high - low) / 20, high), density=True)
        axis.plot((edges[1:] + edges[:-1]) / 2, gaussian_filter1d(heights, 2), **style)


def _study_legend(figure: Figure, studies: list[str]) -> None:
    marks = [
        Line2D([], [], color=_colour(n), marker="s", linestyle="") for n in range(len(studies))
    ]
    figure.legend(marks, map(figure_text, studies), loc="outside upper center", ncols=5)


def _branches(tree: np.ndarray, order: np.ndarray) -> list[list[tuple[float, float]]]:
    """A dendrogram's lines, with leaves at 0, 1, 2, ... SciPy's own recurses, and uses pyplot."""
    nodes = [(float(place), 0.0) for place in np.argsort(order)]
    lines = []
    for left, right, height, _ in tree:
        (x1, y1), (x2, y2) = nodes[int(left)], nodes[int(right)]
        lines.append([(x1, y1), (x1, height), (x2, height), (x2, y2)])
        nodes.append(((x1 + x2) / 2, height))
    return lines
