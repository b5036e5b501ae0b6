"""Describe a finished model on its training patients: its equation and hazard ratios."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.model.cox import CoxModel, fit_cox
from survmark.model.model import Model
from survmark.model.step import prepared


def equation_table(model: Model, cohort: Cohort) -> pd.DataFrame:
    """Each term's ``coefficient`` and ``centre``; first those that move the score most."""
    table = pd.DataFrame({"coefficient": model.coef, "centre": np.array(model.centres)})
    spread = model.contributions(cohort).to_numpy().std(axis=0)
    return table.iloc[np.argsort(-spread, kind="stable")].rename_axis("term")


def baseline_table(model: Model, times: Sequence[float]) -> pd.DataFrame:
    """Each stratum's survival at a score of zero, by time; NaN beyond its follow-up."""
    hazards = {label: [own.at(time) for time in times] for label, own in model.baselines.items()}
    return np.exp(-pd.DataFrame(hazards, pd.Index(times, name="time")))


def plain_refit(model: Model, cohort: Cohort, markers: int = 10) -> CoxModel:
    """An unpenalised fit of the model's clinical variables and its weightiest ``markers``.

    It shows the direction and size of the effects. Its intervals ignore the selection.
    """
    ready = prepared(cohort.keep(set(model.variables)), model.steps)
    design = ready.design()
    owner = dict(zip(design.columns, np.array(ready.variables)[design.variable], strict=True))
    ranked = dict.fromkeys(owner[term] for term in equation_table(model, cohort).index)
    leading = [str(name) for name in ranked if name not in ready.clinical][:markers]
    return fit_cox(ready.select(markers=leading).observed_levels(), strict=False)
