"""One look for every figure: colours, sizes and readable labels."""

import re
import warnings
from collections.abc import Collection
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import matplotlib as mpl
from cycler import cycler

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
#: For reference lines and anything else that should recede.
GREY = "#6B6B6B"
REFERENCE: Any = {"color": GREY, "linewidth": 0.9, "linestyle": "--"}
#: Inches across the book's text column.
WIDTH = 7.5

# Whichever of these is installed draws the letters that the main font lacks.
_EAST_ASIAN = {
    "Noto Sans CJK JP",
    "Hiragino Sans",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Yu Gothic",
}
_STYLE: Any = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#444444",
    "axes.facecolor": "white",
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.titley": 1.0,  # which spares each drawing a search for room
    "figure.constrained_layout.h_pad": 0.06,
    "figure.constrained_layout.w_pad": 0.06,
    "figure.dpi": 110,
    "figure.facecolor": "white",
    "font.size": 10,
    "grid.color": "#E5E5E5",
    "legend.fontsize": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "savefig.dpi": 150,
    "savefig.facecolor": "white",
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "survmark",  # the same figure gives the same file
    "text.hinting": "no_hinting",  # slow, and of no use at this resolution
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
}
# These apply to any cohort, so none may say more than the name does.
_READABLE = {
    "age": "Age",
    "er": "ER",
    "age_over_50": "Age over 50",
    "grade": "Grade",
    "grade3": "Grade 3",
    "size_class": "Size class",
    "her2": "HER2",
    "hormon": "Hormone therapy",
    "log_er": "Log ER",
    "log_pr": "Log PR",
    "meno": "Postmenopausal",
    "node_positive": "Node positive",
    "nodes": "Nodes",
    "npi": "NPI",
    "pr": "PR",
    "size": "Size",
    "study": "Study",
}


def use_theme() -> None:
    """Give every later matplotlib figure the book's look."""
    mpl.rcParams.update(_STYLE)
    # A page shows such a figure as a drawing, whose letters the browser supplies.
    warnings.filterwarnings("ignore", "Glyph .* missing")


def new_figure(
    rows: int = 1, columns: int = 1, height: float = 3.8, *, width: float = WIDTH, **subplots: Any
) -> tuple["Figure", Any]:
    """A themed figure that pyplot does not track, and its axes from ``Figure.subplots``."""
    from matplotlib.figure import Figure
    from matplotlib.font_manager import get_font_names

    use_theme()
    mpl.rcParams["font.family"] = ["sans-serif", *sorted(_EAST_ASIAN & {*get_font_names()})]
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, **subplots)


def new_panels(
    count: int, across: int, row_height: float = 2.0, **subplots: Any
) -> tuple["Figure", list[Any]]:
    """A themed figure of so many panels, at most ``across`` to a row, and their axes."""
    across = min(across, count)
    rows = -(-count // across)
    figure, grid = new_figure(rows, across, 0.5 + row_height * rows, squeeze=False, **subplots)
    for unused in grid.flat[count:]:
        unused.remove()
    return figure, list(grid.flat[:count])


def label_rows(axes: Any, names: Collection[object]) -> None:
    """Name the rows that are drawn at heights 0, 1, 2 and so on, with the first at the top."""
    axes.set_yticks(range(len(names)), [figure_text(name) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)


def ratio_axis(axes: Any, along: str, low: float, high: float, most: int = 11) -> None:
    """Make axis ``"x"`` or ``"y"`` logarithmic, with the most round ratios that do not crowd it."""
    for steps in ((1, 1.1, 1.25, 1.5, 2, 3, 5, 7, 8, 9), (1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1,)):
        ticks = [step * 10.0**power for power in range(-3, 4) for step in steps]
        ticks = [tick for tick in ticks if low <= tick <= high]
        if all(above / below > (high / low) ** (1 / most) for below, above in pairwise(ticks)):
            break
    axes.set(**{f"{along}scale": "log", f"{along}lim": (low, high)})
    axis = getattr(axes, f"{along}axis")
    axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
    axis.set_ticks([], minor=True)


def readable(name: object) -> str:
    """A column's name for a reader: ``grade[3]`` becomes ``Grade: 3``. Others stay as typed."""
    text = str(name)
    if text.endswith("'") and (variable := text.rstrip("'")) in _READABLE:
        return f"{_READABLE[variable]}, spline term {len(text) - len(variable)}"
    variable, bracket, level = text.partition("[")
    if bracket and level.endswith("]") and variable in _READABLE:
        return f"{_READABLE[variable]}: {level[:-1]}"
    variable = re.split("[:,] ", text)[0]  # as in "grade: missing"
    return _READABLE.get(variable, variable) + text[len(variable) :]


def figure_text(name: object) -> str:
    """:func:`readable`, made safe for matplotlib.

    Dollar signs would start mathematics, and a leading underscore would hide a legend entry.
    """
    text = readable(name).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text
