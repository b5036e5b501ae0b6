"""A page's tables and figures, made ready for reading."""

import re
import warnings
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from io import BytesIO
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from survmark.plots.theme import readable
from survmark.publish.markup import inline_html, table_html

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DOTS_PER_INCH = 150
_PLAIN = "hazard_ratio risk_score risk_group difference variable marker term strategy sample gene"
_HEADERS = {name: name.replace("_", " ").capitalize() for name in _PLAIN.split()}
_HEADERS |= {"coef": "Coefficient", "se": "SE", "sd": "SD", "per_sd": "Per SD", "chisq": "χ²"}
_P_VALUE = re.compile(r"(^|[ _])[pq]($|[ _,-])")
_NUMBER = re.compile(r"[-+<]?([\d,.]+(e[-+]\d+)?%?|∞)|–")
_NOT_A_COUNT = re.compile(r"^(|patient|sample|row)$|(^|[ _])(id|year|seed)$")


@dataclass(frozen=True)
class ShownTable:
    """A table as text, with a Markdown caption, and whether each column holds numbers."""

    header: list[str]
    rows: list[list[str]]
    is_number: list[bool]
    caption: str

    @classmethod
    def of(
        cls, table: pd.DataFrame | pd.Series, caption: str, digits: int = 3, rows: int = 100
    ) -> "ShownTable":
        """The first ``rows``, rounded, with words for the package's row and column names."""
        if len(table) > rows:
            caption += f" The first {rows} of {len(table):,} rows are shown."
        named = table.head(rows).rename(index=lambda r: readable(r) if isinstance(r, str) else r)
        flat = flattened(named)
        interval = {"low": "95% low", "high": "95% high"}
        flat = flat.rename(columns=_HEADERS | (interval if interval.keys() <= {*flat} else {}))
        columns = [c.astype(object).where(c.notna(), None).tolist() for _, c in flat.items()]
        words = [_written_column(name, c, digits) for name, c in zip(flat, columns, strict=True)]
        is_number = [all(map(_NUMBER.fullmatch, column)) for column in words]
        return cls([*flat], [[*row] for row in zip(*words, strict=True)], is_number, caption)

    def html(self) -> str:
        header, *rows = ([*map(escape, row)] for row in (self.header, *self.rows))
        table = table_html(header, rows, "sm-numbers", self.is_number)
        return captioned(table, self.caption)


@dataclass(frozen=True)
class ShownFigure:
    """A figure as a PNG image and as an SVG drawing whose text is still text."""

    png: bytes
    svg: bytes
    caption: str
    alt: str
    #: A phone scrolls panels that stand side by side, and does not shrink them.
    has_columns: bool
    #: No installed font has some of its letters, so the reader's browser must draw them.
    lacks_letters: bool

    @classmethod
    def of(cls, figure: "Figure", caption: str, alt: str) -> "ShownFigure":
        png, svg = BytesIO(), BytesIO()
        with warnings.catch_warnings(record=True) as lacking:
            warnings.simplefilter("ignore")
            warnings.filterwarnings("always", "Glyph .* missing")
            with _laid_out(figure) as box:
                figure.savefig(png, format="png", dpi=_DOTS_PER_INCH, bbox_inches=box)
                figure.savefig(svg, format="svg", bbox_inches=box, metadata={"Date": None})
        if figure.canvas.manager is not None:
            from matplotlib.pyplot import close

            close(figure)  # or Jupyter would show it a second time
        grids = filter(None, (axes.get_gridspec() for axes in figure.axes))
        has_columns = any(grid.ncols > 1 for grid in grids)
        panels = (f"{axes.get_ylabel()} against {axes.get_xlabel()}" for axes in figure.axes)
        alt = alt or str(figure.get_label()) or "; ".join(panels)
        return cls(png.getvalue(), svg.getvalue(), caption, alt, has_columns, bool(lacking))

    def html(self) -> str:
        kind, content = ("svg+xml", self.svg) if self.lacks_letters else ("png", self.png)
        source = f"data:image/{kind};base64,{b64encode(content).decode()}"
        image = f'<img src="{source}" alt="{escape(self.alt)}" style="max-width:100%">'
        if self.has_columns:
            image = f'<div class="sm-panels" tabindex="0">{image}</div>'
        return f'<figure class="sm-figure">{image}{_caption(self.caption)}</figure>'


def flattened(table: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """One row of headers. An index that is named, or is not whole numbers, becomes columns."""
    frame = table.to_frame(table.name or "value") if isinstance(table, pd.Series) else table
    names = frame.index.names
    if any(names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(names=[name or "" for name in names], allow_duplicates=True)
    headers = [
        " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)
        for name in frame.columns
    ]
    return frame.set_axis(headers, axis="columns").reset_index(drop=True)


def captioned(table: str, caption: str) -> str:
    """A table's HTML below its Markdown caption."""
    return f'<figure class="sm-table">{_caption(caption)}{table}</figure>'


@contextmanager
def _laid_out(figure: "Figure") -> Iterator[Any]:
    """Place everything once, since that costs more than drawing. Yields any box to crop to."""
    figure.set_dpi(_DOTS_PER_INCH)
    each_axis = [axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)]
    # Matplotlib would measure every tick again for each spine, and for each label, even a blank.
    for axis in each_axis:
        axis.axes.spines[:].set_in_layout(False)
        if not axis.get_label_text():
            _pin_label(axis)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    box = figure.get_tightbbox()
    for axis in each_axis:
        _pin_label(axis)
    figure.set_layout_engine(None)
    # Cropping needs a new canvas, on which all the text is measured afresh.
    margins = np.array([*box.min, *(figure.get_size_inches() - box.max)])
    yield None if ((margins >= 0) & (margins < 0.2)).all() else box.padded(0.1)
    figure.set_layout_engine(engine)


def _pin_label(axis: Any) -> None:
    place = axis.label.get_transform().transform(axis.label.get_position())
    axis.set_label_coords(*axis.axes.transAxes.inverted().transform(place))


def _caption(markdown: str) -> str:
    return f"<figcaption>{inline_html(markdown)}</figcaption>" if markdown else ""


def _written_column(name: str, values: list[Any], digits: int) -> list[str]:
    sizes = [abs(float(v)) for v in values if isinstance(v, Real) and not isinstance(v, bool)]
    smallest = 10.0**-digits
    is_p_value = bool(_P_VALUE.search(name.lower())) and all(size <= 1 for size in sizes)
    thousands = "" if _NOT_A_COUNT.search(name.lower()) else ","
    if all(size.is_integer() for size in sizes) and not is_p_value:
        style = f"z{thousands}.0f"
    elif max(sizes, default=1) < smallest and not is_p_value:
        style = ".2g"
    else:
        style = f"z{thousands}.{digits}f"

    def cell(value: Any) -> str:
        if value is None:
            return "–"
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, Integral):
            return format(value, thousands)
        if not isinstance(value, Real):
            return str(value)
        number = float(value)
        if is_p_value and digits and number < smallest:
            return f"<{smallest:.{digits}f}"
        return format(number, style if abs(number) < 1e9 else ".2g").replace("inf", "∞")

    return [cell(value) for value in values]
