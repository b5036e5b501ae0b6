"""A simulated qPCR run, with the faults that real plates have; and any run's standard curves."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from survmark.assays.qpcr import StandardCurves
from survmark.cohort.names import as_names
from survmark.plots.theme import GREY, PALETTE, figure_text, new_panels
from survmark.resampling.seeds import generator

# Chacolla's dilution series, in ng/µl.
_QUANTITIES = 20 / 10.0 ** np.arange(6)
_REPLICATES = 3
_MOST_GENES, _MOST_CURVES = 200, 24


def simulate_plate(
    expression: pd.DataFrame, reference: str | Sequence[str] = "GAPDH", *, seed: int = 0
) -> pd.DataFrame:
    """Return the long table that an instrument would export for these samples.

    Each gene has its own efficiency and offset, triplicate wells, a dilution series and
    no-template wells. Samples differ in how much RNA went in. Two wells are made late, one
    fails, and one no-template well amplifies late.
    ``expression`` is the true log2, with a row per sample. The ``reference`` genes are added to it.
    """
    if expression.shape[1] > _MOST_GENES:
        raise ValueError(
            f"{expression.shape[1]:,} genes are too many for qPCR; at most {_MOST_GENES} are "
            "simulated. Use a model with a small panel."
        )
    rng, reference = generator(seed, "plate"), as_names(reference)
    levels = expression - expression.mean()
    levels = levels.assign(**{gene: rng.normal(0, 0.25, len(levels)) for gene in reference})
    loaded = rng.normal(0, 0.7, len(levels))
    parts = []
    for gene, level in levels.items():
        cycles_to_double = 1 / np.log2(1 + rng.uniform(0.88, 1.03))
        typical = rng.uniform(15, 17) if gene in reference else rng.uniform(19, 22)
        amount = np.r_[level + loaded, np.log2(_QUANTITIES / 10), np.nan]
        wells = pd.DataFrame(
            {
                "Sample Name": [*levels.index, *(f"{q:g} ng" for q in _QUANTITIES), "Water"],
                "Target Name": gene,
                "Task": ["UNKNOWN"] * len(levels) + ["STANDARD"] * len(_QUANTITIES) + ["NTC"],
                "Quantity": np.r_[np.full(len(levels), np.nan), _QUANTITIES, np.nan],
                "CT": typical - cycles_to_double * amount,
            }
        )
        parts.append(wells.loc[wells.index.repeat(_REPLICATES)])
    plate = pd.concat(parts, ignore_index=True)
    # Few molecules make late cycles noisier.
    plate["CT"] += rng.normal(0, 1, len(plate)) * (0.1 + 2 ** ((plate["CT"] - 40) / 2))
    *late, failed = rng.choice(plate.index[plate["Task"] == "UNKNOWN"], 3, replace=False)
    plate.loc[late, "CT"] += rng.uniform(1, 2, len(late))
    plate.loc[failed, "CT"] = np.nan
    plate.loc[rng.choice(plate.index[plate["Task"] == "NTC"]), "CT"] = rng.uniform(36, 39)
    return plate.assign(CT=[f"{ct:.2f}" if ct < 40 else "Undetermined" for ct in plate["CT"]])


def plot_standard_curves(curves: StandardCurves) -> Figure:
    """Ct against quantity, with the fitted line, for each of the first 24 genes."""
    table = curves.table.head(_MOST_CURVES)
    figure, panels = new_panels(len(table), 3, 1.9, sharey=True)
    for axis, (gene, fit) in zip(panels, table.iterrows(), strict=True):
        wells = curves.wells[curves.wells["gene"] == gene]
        used, dropped = wells[wells["used"]], wells[~wells["used"]]
        x = np.log10(used["quantity"])
        axis.plot(x, fit["intercept"] + fit["slope"] * x, color=GREY, linewidth=1)
        axis.plot(x, used["ct"], "o", markersize=3.5, alpha=0.7)
        axis.plot(np.log10(dropped["quantity"]), dropped["ct"], "x", color=PALETTE[1])
        axis.set_title(figure_text(gene))
        if pd.notna(fit["efficiency"]):
            summary = f"slope {fit['slope']:.2f}\n{fit['efficiency']:.0%}, R² {fit['r2']:.3f}"
            axis.text(1, 1, summary, transform=axis.transAxes, ha="right", va="top", fontsize=8.5)
    figure.supxlabel("Quantity of template (log10)", fontsize=10)
    figure.supylabel("Ct (cycles)", fontsize=10)
    figure.set_label("A panel per gene, with Ct against the quantity of template.")
    return figure
