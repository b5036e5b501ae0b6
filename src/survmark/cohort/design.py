"""Turn tables into the arrays that models are fitted on."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survmark.cohort.cells import bad_cell, categories, is_numeric, learn_column, numbers
from survmark.cohort.names import absent_column, listing, respell
from survmark.cohort.reading import Reading
from survmark.cohort.suspects import is_personal, require_no_codes, require_one_spelling

LevelsLike = Mapping[str, Sequence[str]]
MAX_LEVELS = 100


@dataclass(frozen=True)
class Design:
    """A design matrix with one row a column, as the kernels take it.

    Attributes:
        x: Values, columns by patients, with NaN for a gap.
        columns: Names such as ``age`` and ``grade[3]``.
        variable: For each column, the position of the variable that it belongs to.
    """

    x: np.ndarray
    columns: tuple[str, ...]
    variable: np.ndarray


def learn(
    frame: pd.DataFrame,
    variables: Sequence[str],
    declared: Collection[str] = (),
    settled: Collection[str] = (),
) -> tuple[np.ndarray, dict[str, tuple[str, ...]]]:
    """Return the variables' values, variables by patients, and the levels of the categories.

    Levels that the user has ``declared``, and numbers in ``settled`` columns, are not doubted.
    """
    values, others = _numeric_block(frame, variables, ())
    levels, personal = {}, []
    for row in others:
        column = frame[name := variables[row]]
        own = tuple(column.cat.categories) if name in declared else ()
        values[row], found = (_level_positions(column, own), own) if own else learn_column(column)
        if not found:
            continue
        codes = np.nan_to_num(values[row], nan=-1).astype(np.int64)
        levels[name] = found
        if not own and is_personal(codes, found):
            personal.append(name)
        elif len(found) > MAX_LEVELS:
            raise ValueError(
                f"Column {name!r} holds {len(found):,} different texts ({listing(found, 3)}), and "
                f"a category may have {MAX_LEVELS}. Group them, or leave the column out."
            )
        elif not own:
            require_one_spelling(column, codes, found)
    if personal:
        raise ValueError(
            f"Column {listing(personal, 12)} holds names, dates or other text that is mostly one "
            "patient's own, which no model may keep. Leave it out of markers and clinical or, if "
            "it is a category, list its levels in levels."
        )
    _require_finite(values, frame, variables)
    require_no_codes(values, variables, frame, {*settled, *levels})
    return values, levels


def encode(
    frame: pd.DataFrame,
    variables: Sequence[str],
    levels: LevelsLike,
    reading: Reading | None = None,
) -> np.ndarray:
    """Return new patients' values, variables by patients, read as the training patients' were.

    Raises:
        ValueError: A column is absent, a category is unseen or a cell is not a number.
    """
    reading = (reading or Reading()).of(variables)
    frame = reading.recoded(respell(frame, variables))
    values, others = _numeric_block(frame, variables, tuple(levels))
    for row in others:
        column = frame[variables[row]]
        known = levels.get(variables[row])
        values[row] = numbers(column) if known is None else _level_positions(column, known)
    _require_finite(values, frame, variables)
    reading.take_logs(values, variables, frame)
    return values


def expand(values: np.ndarray, variables: Sequence[str], levels: LevelsLike) -> Design:
    """Return the design, with an indicator for each level of a category but the first."""
    positions = np.arange(len(variables), dtype=np.int64)
    coded = [i for i, name in enumerate(variables) if name in levels] if levels else []
    # A category with one level stays one constant column, so that a fit can name it.
    coded = [i for i in coded if len(levels[variables[i]]) > 1]
    if not coded:
        return Design(values, tuple(variables), positions)
    widths = np.ones_like(positions)
    widths[coded] = [len(levels[variables[i]]) - 1 for i in coded]
    variable = np.repeat(positions, widths)
    x, columns = values[variable], [variables[i] for i in variable.tolist()]
    starts = np.cumsum(widths) - widths
    for i in coded:
        gap = np.isnan(values[i])
        for code, level in enumerate(levels[variables[i]][1:], start=1):
            x[starts[i] + code - 1] = np.where(gap, np.nan, values[i] == code)
            columns[starts[i] + code - 1] = f"{variables[i]}[{level}]"
    return Design(x, tuple(columns), variable)


def _numeric_block(
    frame: pd.DataFrame, variables: Sequence[str], skip: Sequence[str]
) -> tuple[np.ndarray, list[int]]:
    """Copy the numeric columns many at a time; also return the rows that are still to fill."""
    where = frame.columns.get_indexer(names := pd.Index(variables, dtype=object))
    if (where < 0).any():
        raise absent_column(variables[int(np.argmin(where))], frame.columns)
    dtypes = frame.dtypes.to_numpy()[where].tolist()
    plain = np.fromiter(map(is_numeric, dtypes), bool, len(dtypes)) & ~names.isin(skip)
    values = np.empty((len(variables), len(frame)))
    rows = np.flatnonzero(plain)
    step = max(1, 500_000 // max(1, len(frame)))  # bounds the temporary copies
    for start in range(0, len(rows), step):
        part = rows[start : start + step]
        values[part] = frame.take(where[part], axis=1).to_numpy(np.float64, na_value=np.nan).T
    return values, np.flatnonzero(~plain).tolist()


def _level_positions(column: pd.Series, known: Sequence[str]) -> np.ndarray:
    codes, _ = categories(column, known)
    if (unseen := codes >= len(known)).any():
        problem = f"is a category that the model has not seen. It knows {listing(known, 12)}."
        raise bad_cell(column, unseen, problem)
    return np.where(codes < 0, np.nan, codes)


def _require_finite(values: np.ndarray, frame: pd.DataFrame, variables: Sequence[str]) -> None:
    if (finite := np.isfinite(values)).all():
        return
    infinite = np.isinf(values)
    values[~finite] = np.nan  # R's NA is a signalling NaN, on which arithmetic warns
    if infinite.any():
        row = int(np.argmax(infinite.any(axis=1)))
        problem = "is infinite. Replace it with a number or leave the cell empty."
        raise bad_cell(frame[variables[row]], infinite[row], problem)
