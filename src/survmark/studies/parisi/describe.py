"""What Parisi et al. report of their cohort: agreement between assays, and risk groups' sizes."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.metrics.estimate import Z95


def rank_correlations(cohort: Cohort, pairs: Mapping[str, str]) -> pd.DataFrame:
    """Spearman's ``rho`` for each pair of columns, with ranks taken within strata.

    The 95% limits use Bonett and Wright's (2000) standard error. A category ranks by its levels.
    """
    rows = {}
    for first, second in pairs.items():
        both = cohort.select([first, second], ()).complete_cases()
        if len(both.variables) != 2 or len(both) < 4:
            raise ValueError(f"{first!r} and {second!r} must be two columns that patients have.")
        by_stratum = pd.DataFrame(both.values.T).groupby(both.stratum)
        ranks = (by_stratum.rank() - 0.5) / by_stratum.transform("count")
        rho = np.clip(ranks.corr().iloc[0, 1], -1 + 1e-12, 1 - 1e-12)
        reach = Z95 * np.sqrt((1 + rho**2 / 2) / (len(both) - 3))
        low, high = np.tanh(np.arctanh(rho) + np.array([-reach, reach]))
        rows[f"{first} with {second}"] = len(both), rho, low, high
    return pd.DataFrame.from_dict(rows, "index", columns=["Patients", "rho", "low", "high"])


def index_groups(cohort: Cohort, column: str, cuts: Sequence[float]) -> pd.DataFrame:
    """The patients and events in each band of a prognostic index."""
    index, edges = cohort.select([column], ()), [-np.inf, *sorted(set(cuts)), np.inf]
    if index.levels:
        raise ValueError(f"Column {column!r} holds text, and a prognostic index must be a number.")
    labels = [
        ", ".join([f"over {low:g}"] * (low > -np.inf) + [f"up to {high:g}"] * (high < np.inf))
        for low, high in pairwise(edges)
    ]
    bands = pd.cut(index.column(index.variables[0]), edges, labels=labels)
    counts = pd.Series(cohort.event).groupby(bands, observed=False).agg(["size", "sum"])
    return counts.set_axis(["Patients", "Events"], axis="columns").rename(index=str)
