"""How a cohort holds its columns, so that taking patients or variables stays cheap when wide."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from survmark.cohort.design import learn
from survmark.cohort.reading import Reading


class Block(NamedTuple):
    """Variables by patients. ``rows`` picks the current patients only when they are asked for."""

    position: dict[str, int]
    values: np.ndarray
    levels: dict[str, tuple[str, ...]]
    rows: np.ndarray | None = None

    def read(self, names: Sequence[str]) -> np.ndarray:
        """Return a copy of some variables' values."""
        values = self.values[[self.position[name] for name in names]]
        return values if self.rows is None else values.take(self.rows, axis=1)


class Columns(NamedTuple):
    """Every column but the outcome.

    Attributes:
        blocks: Variables, newest first. A name's first block holds its values.
        cells: The columns that were never variables, under the user's row labels.
        rows: Each patient's row in ``cells``.
        settled: The columns in which no value is taken for a code.
    """

    blocks: tuple[Block, ...]
    cells: pd.DataFrame
    rows: np.ndarray
    reading: Reading
    settled: set[str]

    def names(self) -> list[str]:
        """Return the columns in the order in which they came. Some may repeat."""
        return [*self.cells.columns, *(n for block in self.blocks[::-1] for n in block.position)]

    def take(self, rows: np.ndarray) -> "Columns":
        """Return the columns for some of the patients, copying no values."""
        blocks = (b._replace(rows=rows if b.rows is None else b.rows[rows]) for b in self.blocks)
        return self._replace(blocks=tuple(blocks), rows=self.rows[rows])

    def variables(self, names: Sequence[str]) -> tuple[np.ndarray, dict[str, tuple[str, ...]]]:
        """Return the values and levels of any columns, reading those that were never variables."""
        blocks, left = self.blocks, positions(names)
        if left.keys() <= blocks[0].position.keys():
            levels = blocks[0].levels
            return blocks[0].read(names), {name: levels[name] for name in names if name in levels}
        if new := [name for name in names if not any(name in b.position for b in blocks)]:
            values, levels = learn(self.cells, new, self.reading.levels, self.settled)
            self.reading.take_logs(values, new, self.cells)
            blocks += (Block(positions(new), values, levels, self.rows),)
        values, levels = np.empty((len(names), len(self.rows))), {}
        for block in blocks:
            held = [name for name in left if name in block.position]
            values[[left.pop(name) for name in held]] = block.read(held)
            levels |= {name: block.levels[name] for name in held if name in block.levels}
        return values, levels

    def column(self, name: str) -> pd.Series | None:
        """Return one column as it was recorded, a category with its labels."""
        for block in self.blocks:
            if name in block.position:
                return pd.Series(self._recorded(block, name), name=name)
        held = name in self.cells.columns
        return self.cells[name].take(self.rows).reset_index(drop=True) if held else None

    def frames(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the other columns, and the variables past and present, as they were recorded."""
        names = list(dict.fromkeys(name for block in self.blocks for name in block.position))
        values, levels = self.variables(names)
        for row, name in enumerate(names if self.reading.zeros else ()):
            values[row] = self.reading.recorded(name, values[row])
        variables = pd.DataFrame(values.T, columns=names, copy=False)
        for name in levels:
            variables[name] = self.column(name)
        others = self.cells.loc[:, ~self.cells.columns.isin(names)].take(self.rows)
        return others.reset_index(drop=True), variables

    def _recorded(self, block: Block, name: str) -> np.ndarray | pd.Categorical:
        values = block.read([name])[0]
        if name not in block.levels:
            return self.reading.recorded(name, values)
        codes = np.nan_to_num(values, nan=-1).astype(np.int64)
        return pd.Categorical.from_codes(codes, pd.Index(block.levels[name]))


def positions(names: Sequence[str]) -> dict[str, int]:
    """Return each name's place in the sequence."""
    return dict(zip(names, range(len(names)), strict=True))
