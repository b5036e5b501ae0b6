"""Set the training and validation patients side by side (Emerson et al. 2009, Table 2)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cohort.describe import cohort_table
from survmark.model.cox import fit_cox
from survmark.studies.common import intervals


def split_table(training: Cohort, validation: Cohort, variables: Sequence[str]) -> pd.DataFrame:
    """Each variable's distribution, gaps and univariate hazard ratio in the two parts, as text.

    A hazard ratio is for one unit, among the patients who have the value. A spline has none.
    """
    parts = {"Training": training, "Validation": validation}
    outcomes = {name: cohort_table(part, variables=())["All"] for name, part in parts.items()}
    # Only one of two files may have been given a time unit, which is part of a row's name.
    outcomes["Validation"].index = outcomes["Training"].index
    sections = [pd.DataFrame(outcomes)]
    for variable in variables:
        described = {
            name: cohort_table(part, variables=[variable], outcome=False)["All"]
            for name, part in parts.items()
        }
        ratios = {name: _hazard_ratios(part, variable) for name, part in parts.items()}
        sections += [pd.concat(described, axis=1), pd.concat(ratios, axis=1)]
    return pd.concat(sections).fillna("–").rename_axis("Characteristic")


def _hazard_ratios(cohort: Cohort, variable: str) -> pd.Series:
    known = cohort.select(markers=(), clinical=[variable]).complete_cases()
    if not known.event.any() or cohort.transform.get(variable) == "spline":
        return pd.Series(dtype=object)
    table = fit_cox(known, strict=False).table()
    table.loc[table["se"].isna(), "low"] = np.nan
    ratios = intervals(table, ["hazard_ratio", "low", "high"])
    return pd.Series(ratios, table.index + ": hazard ratio (95% CI)")
