"""A nomogram: a small model as a chart on which a patient's risk is read with a ruler."""

from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from survmark.cohort.cohort import Cohort
from survmark.cohort.units import written_time
from survmark.model.model import Model
from survmark.model.table import with_references
from survmark.plots.theme import GREY, PALETTE, figure_text, new_figure

_MOST_VARIABLES, _MOST_STRATA, _FEW_VALUES = 10, 4, 6
_RISKS = np.array([1, 2, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 99]) / 100
_ROUND = [1, 2, 5, 10]
_LETTER = 1.15  # a letter's width, where a scale is 100 long

Ruler = tuple[str, pd.Series]  # a name, and where each of its labels stands


def nomogram(model: Model, cohort: Cohort, at: float) -> Figure | None:
    """Draw each variable's points, and the risk by ``at`` that each total gives.

    Returns:
        ``None`` for a model with over ten variables or four strata, and for one whose risk does
        not follow from one total: with batches or a competing event.
    """
    scales = nomogram_scales(model, cohort, at)
    if scales is None:
        return None
    lines = [(name, marks, sides) for name, marks in scales for sides in _label_sides(marks)]
    figure, axes = new_figure(height=0.3 + 0.52 * len(lines))
    ticks = []
    for row, (_, marks, sides) in enumerate(lines):
        axes.plot([marks.min(), marks.max()], [-row, -row], color=GREY, linewidth=1)
        for label, side in sides.items():
            ticks.append((place := marks[label], -row, 0.1 * side - row))
            where = place, 0.27 * side - row
            axes.text(*where, figure_text(label), ha="center", va="center", fontsize=8)
    axes.vlines(*np.transpose(ticks), color=PALETTE[0], linewidth=1, zorder=3)
    axes.set_yticks(-np.arange(len(lines)), [figure_text(name) for name, _, _ in lines])
    axes.set(xlim=(-6, 106), ylim=(0.4 - len(lines), 0.6), xticks=[], frame_on=False)
    axes.tick_params(length=0)
    figure.set_label("A nomogram: a scale of points for each variable, then total points and risk.")
    return figure


def nomogram_scales(model: Model, cohort: Cohort, at: float) -> list[Ruler] | None:
    """The nomogram's scales from top to bottom, each on a line from 0 to 100."""
    small = 0 < len(model.variables) <= _MOST_VARIABLES and 0 < len(model.baselines) <= _MOST_STRATA
    if not small or model.batch or model.competing:
        return None
    recorded = {name: cohort.column(name).dropna() for name in model.variables}
    if not all(map(len, recorded.values())):
        return None
    anyone = {name: column.iloc[0] for name, column in recorded.items()}
    effects, levels = {}, with_references(model.levels, cohort, model.reading)
    for name, column in recorded.items():
        values = list(levels.get(name) or _round_values(column.astype(float)))
        labels = [value if isinstance(value, str) else f"{value:.6g}" for value in values]
        effects[name] = model.predict(pd.DataFrame(anyone | {name: values})).set_axis(labels)
    own = model.predict(pd.DataFrame([anyone])).iloc[0]
    lowest = own + sum(effect.min() - own for effect in effects.values())
    if not (per_point := max(np.ptp(effect) for effect in effects.values()) / 100):
        return None
    most = sum(np.ptp(effect) for effect in effects.values()) / per_point

    scales = [("Points", pd.Series({str(points): points for points in range(0, 101, 10)}))]
    for name, effect in effects.items():
        points = (effect - effect.min()) / per_point
        scales += [(name, points)] if name in model.levels else _one_way(name, points)
    totals = [
        total
        for total in np.asarray(MaxNLocator(12, steps=_ROUND).tick_values(0, most))
        if total <= most
    ]
    scales.append(("Total points", pd.Series({f"{t:g}": 100 * t / most for t in totals})))
    for label, baseline in model.baselines.items():
        if baseline.at(at) > 0:
            total = (np.log(-np.log1p(-_RISKS) / baseline.at(at)) - lowest) / per_point
            marks = pd.Series(100 * total / most, [f"{risk:.0%}" for risk in _RISKS])
            name = f"Risk by {written_time(at, model.time_unit)}" + f", {label}" * bool(
                model.strata
            )
            scales.append((name, marks[marks.between(0, 100)]))
    return [scale for scale in scales if len(scale[1])]


def _round_values(column: pd.Series) -> np.ndarray:
    """Round numbers that follow the patients, so that a skewed variable has them where it bends."""
    if column.nunique() <= _FEW_VALUES:
        return np.unique(column)
    low, high = column.quantile([0.01, 0.99])
    low, high = (low, high) if low < high else (column.min(), column.max())
    inner = column.quantile([0.1, 0.3, 0.5, 0.7, 0.9], interpolation="nearest")
    even = np.asarray(
        MaxNLocator(8, steps=_ROUND, integer=bool((column % 1 == 0).all())).tick_values(low, high)
    )
    skewed = min(inner[0.5] - low, high - inner[0.5]) < (high - low) / 5
    values = np.append(even, [float(f"{value:.1g}") for value in (low, *inner)] if skewed else [])
    return np.unique(values[(values >= column.min()) & (values <= column.max())].round(12))


def _one_way(name: str, points: pd.Series) -> list[Ruler]:
    """A curve that turns gets a line for each direction, so that labels never double back."""
    direction = np.sign(points.diff().round(9)).replace(0, np.nan).ffill().bfill().to_numpy()
    turns = [0, *np.flatnonzero(np.abs(np.diff(direction)) > 1), len(points) - 1]
    runs = [points.iloc[start : stop + 1] for start, stop in pairwise(turns)]
    if len(runs) == 1:
        return [(name, points)]
    return [(f"{name}, {run.index[0]} to {run.index[-1]}", run) for run in runs]


def _label_sides(marks: pd.Series) -> list[dict[str, int]]:
    """For each line that a scale needs, its labels: 1 above the line and -1 below it."""
    free = {1: -np.inf, -1: -np.inf}  # where the last label ends
    sides, crowded = {}, []
    for label, place in marks.sort_values(kind="stable").items():
        half = _LETTER * (len(label) + 1) / 2
        if side := next((side for side, end in free.items() if place - half >= end), None):
            sides[label], free[side] = side, place + half
        elif not label.lstrip("-")[:1].isdigit():  # a number's neighbours imply it
            crowded.append(label)
    return [sides, *(_label_sides(marks[crowded]) if crowded else ())]
