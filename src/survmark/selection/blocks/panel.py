"""Emerson's whole procedure, from training patients to a panel and its coefficients."""

from typing import Any

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.imputation.multiple import impute
from survmark.resampling.loops import require_positive
from survmark.selection.blocks.forward import forward_selection
from survmark.selection.blocks.ranking import block_selection
from survmark.selection.panel import panel_coef


def blocks_panel(
    cohort: Cohort,
    seed: int = 0,
    *,
    allocations: int = 10,
    imputations: int = 10,
    shortlist: int = 15,
    size: int = 4,
    **blocks: Any,
) -> tuple[str, ...]:
    """Shortlist markers in random blocks, and build a panel of them by forward selection.

    The defaults are light enough for cross-validation. The paper has 1,000 allocations, and 100
    imputations in the forward selection. A marker that nobody has is never chosen.
    """
    require_positive(shortlist=shortlist, size=size)
    cohort = measured_markers(cohort)
    ranking = block_selection(
        cohort, allocations=allocations, imputations=imputations, seed=seed, **blocks
    )
    shortlisted = cohort.select(markers=ranking.top(shortlist))
    return forward_selection(shortlisted, size=size, imputations=imputations, seed=seed).panel


def imputed_coef(cohort: Cohort, imputations: int, seed: int) -> pd.Series:
    """Coefficients averaged over Cox-compatible imputations.

    They are those of ``pooled_cox``, but stay finite where it would refuse, as a resample needs.
    """
    copies = [cohort]
    if np.isnan(cohort.values).any():
        copies = list(impute(cohort, imputations=imputations, seed=seed))
    coefs = [panel_coef(copy, cohort.markers) for copy in copies]
    return pd.Series(np.mean(coefs, axis=0), coefs[0].index, name="coef")


def measured_markers(cohort: Cohort) -> Cohort:
    """The cohort without markers that none of its patients has, as can happen in a resample."""
    empty = {cohort.variables[i] for i in np.flatnonzero(np.isnan(cohort.values).all(axis=1))}
    return cohort.select(markers=[m for m in cohort.markers if m not in empty]) if empty else cohort
