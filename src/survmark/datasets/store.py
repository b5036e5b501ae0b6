"""Read the Parquet files that ship with the package."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

# A wheel holds the data inside the package; a checkout keeps it at the top.
_PACKAGED = Path(__file__).resolve().parents[1] / "data"
FOLDER = _PACKAGED if _PACKAGED.is_dir() else _PACKAGED.parents[2] / "data"


def read_bundled(name: str) -> pd.DataFrame:
    """Return a bundled table with one row a patient."""
    return pq.ParquetFile(FOLDER / f"{name}.parquet").read().to_pandas()


@cache
def read_expression(name: str) -> pd.DataFrame:
    """Return a series' log expression, genes by patients. It is shared, so it is read-only."""
    table = pq.ParquetFile(FOLDER / f"{name}-expression.parquet").read()
    columns = [column.cast(pa.float64()).to_numpy() for column in table.columns[1:]]
    values = np.column_stack(columns).round(3)
    values.flags.writeable = False
    genes = table["gene"].to_pylist()
    return pd.DataFrame(values, index=genes, columns=table.column_names[1:], copy=False)
