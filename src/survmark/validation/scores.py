"""What is validated: a model, or a column that holds a ready-made score."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.model.model import Model

#: A number of equal groups, cut-offs of the score, cut-offs of risk such as "10%", or a column.
Groups = int | Sequence[float | str] | str | None


def name_of(model: Model | str) -> str:
    """What a report calls it."""
    if not isinstance(model, Model | str):
        raise ValueError(
            "validate takes a Model or the name of a score column. Use load_model, "
            "published_model, fit_model or fit_cox."
        )
    return model if isinstance(model, str) else model.name or "Model"


def score_of(model: Model | str, cohort: Cohort) -> np.ndarray:
    """Each patient's score. A category's is the position of its level."""
    if isinstance(model, Model):
        return model.predict(cohort).to_numpy()
    own = cohort.select([model], ())
    if len(own.variables) != 1:
        raise ValueError(f"{model!r} matches {len(own.variables)} columns. Name one score.")
    if own.levels and own.variables[0] not in own.reading.levels:
        raise ValueError(
            f"Column {model!r} holds categories, whose order is "
            "unknown. List them under levels, from the lowest risk to the highest."
        )
    return own.reading.recorded(own.variables[0], own.values[0])


def scorable(model: Model | str, cohort: Cohort) -> np.ndarray:
    """Which patients have a score."""
    return (
        model.scorable(cohort) if isinstance(model, Model) else ~np.isnan(score_of(model, cohort))
    )


def risk_groups(
    model: Model | str, cohort: Cohort, score: np.ndarray, risk: np.ndarray, groups: Groups
) -> tuple[pd.Categorical | pd.Series, str]:
    """Each patient's group, and how the groups were formed. No outcome is read."""
    if groups is None and isinstance(model, Model) and model.cut is not None:
        return model.risk_group(cohort), "at the model's own cut"
    if groups is None and isinstance(model, str) and len(np.unique(score)) <= 5:
        groups = model
    if isinstance(groups, str) and not groups.endswith("%"):
        column = cohort.column(groups)
        known = column.astype("category").cat.add_categories("(none)").fillna("(none)")
        return (known if column.hasnans else column), f"by column {groups}"
    if groups is None or isinstance(groups, int):
        count = 3 if groups is None else groups
        if not 2 <= count <= 10:
            raise ValueError(f"groups takes 2 to 10 groups, or a list of cut-offs, as [{count}].")
        cuts = np.unique(np.quantile(score, np.arange(1, count) / count, method="inverted_cdf"))
        return _cut(score, cuts, ".3g"), f"into {count} parts by these patients' scores"
    given = np.atleast_1d(np.array(groups, object)).tolist()
    shares = [str(cut).strip().endswith("%") for cut in given]
    cuts = pd.to_numeric(pd.Series([str(cut).strip("% ") for cut in given]), errors="coerce")
    if len(set(shares)) != 1 or not np.isfinite(cuts).all():
        raise ValueError("Write groups as scores, as [3.4, 5.4], or as risks, as [10%, 20%].")
    if not shares[0]:
        return _cut(score, np.unique(cuts), "g"), "at the scores given"
    if np.isnan(risk).any():
        raise ValueError("groups cuts at risks, but not every patient has one. Cut at scores.")
    return _cut(100 * risk, np.unique(cuts), "g", "%"), "at the predicted risks given"


def _cut(values: np.ndarray, cuts: np.ndarray, spec: str, unit: str = "") -> pd.Categorical:
    shown = [f"{cut:{spec}}{unit}" for cut in cuts]
    shown = shown if len(set(shown)) == len(shown) else [f"{cut}{unit}" for cut in cuts]
    middle = [f"over {low} to {high}" for low, high in pairwise(shown)]
    labels = pd.Index([f"up to {shown[0]}", *middle, f"over {shown[-1]}"])
    # A score that is summed to 3.4000000000000004 is at a cut-off of 3.4.
    codes = np.searchsorted(cuts + 1e-9 * np.abs(cuts), values)
    return pd.Categorical.from_codes(codes, labels)
