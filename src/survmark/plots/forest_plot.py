"""Forest plots of hazard ratios."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from survmark.cohort.names import listing
from survmark.plots.theme import PALETTE, REFERENCE, WIDTH, figure_text, new_figure, ratio_axis

_MOST_ROWS = 100
_LARGEST_RATIO = 1000.0
_NARROW = 1.05  # an interval whose ends are this close hides its effect at two decimals


def forest(table: pd.DataFrame, *, xlabel: str = "Hazard ratio (95% CI)") -> Figure:
    """Draw each row's hazard ratio and interval on a log axis, with the figures beside them.

    Args:
        table: Indexed by name, with columns ``hazard_ratio``, ``low`` and ``high``, as
            ``CoxModel.table`` gives. A row without limits is drawn as a point alone. Given
            ``sd`` too, a row whose unit is too small to show its effect is drawn per SD. Any
            ``note`` is written after the figures.
        xlabel: The axis label, which should say what one unit is.
    """
    if not 0 < len(table) <= _MOST_ROWS:
        raise ValueError(f"A forest plot takes 1 to {_MOST_ROWS} rows, not {len(table):,}.")
    numbers = table[["hazard_ratio", "low", "high"]].to_numpy(float, copy=True)
    names = [figure_text(name) for name in table.index]
    for row, sd in enumerate(table.get("sd", ())):
        if sd > 1 and numbers[row, 2] < _NARROW * numbers[row, 1]:
            numbers[row] **= sd
            names[row] += f" (per SD, {sd:,.{0 if sd >= 100 else 1}f})"
    ratio, low, high = np.clip(numbers, 1 / _LARGEST_RATIO, _LARGEST_RATIO).T
    rows = np.arange(len(table))
    notes = [f"   {note}" if note else "" for note in table.get("note", [""] * len(table))]
    letters = max(map(len, names)) + max(map(len, notes))
    figure, axes = new_figure(height=0.9 + 0.3 * len(table), width=max(WIDTH, 4 + 0.08 * letters))
    axes.axvline(1, **REFERENCE)
    axes.hlines(rows, low, high, color=PALETTE[0])
    axes.plot(ratio, rows, "s", color=PALETTE[0], markersize=5)

    reach = np.log(np.concatenate([ratio, low, high, [0.9, 1.1]]))
    margin = 0.06 * (np.nanmax(reach) - np.nanmin(reach))
    left, right = np.exp([np.nanmin(reach) - margin, np.nanmax(reach) + margin])
    ratio_axis(axes, "x", left, right)
    axes.set(ylim=(len(table) - 0.4, -0.6), xlabel=xlabel)
    axes.set_yticks(rows, names)
    beside = axes.secondary_yaxis("right")
    beside.set_yticks(
        rows, [written_ratio(*row) + note for row, note in zip(numbers, notes, strict=True)]
    )
    for side, name in ((axes, "left"), (beside, "right")):
        side.tick_params(axis="y", length=0)
        side.spines[name].set_visible(False)
    figure.set_label(f"A forest plot of the hazard ratios of {listing(table.index)}.")
    return figure


def written_ratio(ratio: float, low: float, high: float) -> str:
    """A hazard ratio and its interval, as a paper prints them."""

    def number(value: float) -> str:
        if not 1 / _LARGEST_RATIO <= value <= _LARGEST_RATIO:
            return f">{_LARGEST_RATIO:g}" if value > 1 else f"<{1 / _LARGEST_RATIO:g}"
        return f"{value:.{2 + (value < 0.01)}f}"

    if np.isnan(ratio):
        return "not estimable"
    return number(ratio) + ("" if np.isnan(low + high) else f" ({number(low)} to {number(high)})")
