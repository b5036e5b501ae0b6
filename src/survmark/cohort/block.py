"""A block of named variables held as one array, so that wide cohorts stay cheap."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from survmark.cohort.reading import Reading


class Block(NamedTuple):
    """Variables by patients. ``rows`` picks the current patients only when they are asked for."""

    position: dict[str, int]
    values: np.ndarray
    levels: dict[str, tuple[str, ...]]
    reading: Reading
    rows: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Block":
        """Return the block for some of its patients, copying no values."""
        picked = rows if self.rows is None else self.rows[rows]
        return self._replace(rows=picked)

    def read(self, names: Sequence[str]) -> np.ndarray:
        """Return a copy of some variables' values."""
        values = self.values[[self.position[name] for name in names]]
        return values if self.rows is None else values.take(self.rows, axis=1)

    def column(self, name: str) -> np.ndarray | pd.Categorical:
        """Return one variable as it was recorded, a category with its labels."""
        return decoded(self.reading.recorded(name, self.read([name])[0]), self.levels.get(name))

    def frames(self, names: Sequence[str]) -> list[pd.DataFrame]:
        """Return some variables as tables to join side by side, in the order given."""
        parts, start = [], 0
        for stop in [*(i for i, name in enumerate(names) if name in self.levels), len(names)]:
            if stop > start:
                run = list(names[start:stop])
                values = self.read(run)
                for row, name in enumerate(run if self.reading.zeros else ()):
                    values[row] = self.reading.recorded(name, values[row])
                parts.append(pd.DataFrame(values.T, columns=run, copy=False))
            if stop < len(names):
                parts.append(pd.DataFrame({names[stop]: self.column(names[stop])}))
            start = stop + 1
        return parts


def decoded(values: np.ndarray, levels: Sequence[str] | None) -> np.ndarray | pd.Categorical:
    """Return one variable's values as a frame holds them: with labels, if it has levels."""
    if levels is None:
        return values
    codes = np.nan_to_num(values, nan=-1).astype(np.int64)
    return pd.Categorical.from_codes(codes, categories=pd.Index(levels))


def positions(names: Sequence[str]) -> dict[str, int]:
    """Return each name's place in the sequence."""
    return dict(zip(names, range(len(names)), strict=True))
