"""Cut patients into groups: by a marker's values, or into named subgroups."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from survmark.cohort.cells import categories, label
from survmark.cohort.cohort import Cohort
from survmark.cohort.rows import meeting, parse_conditions
from survmark.model.clinical import FEW_VALUES

_MOST_LEVELS = 12


def value_groups(
    cohort: Cohort, name: str, cuts: Sequence[float] = (), parts: int = 3
) -> pd.Categorical:
    """Groups of a column as recorded: at ``cuts``, by its few values, or in equal ``parts``."""
    alone = cohort if name in cohort.variables else cohort.select([name], ())
    values = alone.reading.recorded(name, alone.values[alone.variables.index(name)])
    known = ~np.isnan(values)
    seen, labels = np.unique(values[known]), alone.levels.get(name)
    if labels and len(cuts):
        raise ValueError(f"{name!r} is a category, so it takes no cut-offs. Merge it with levels.")
    if labels or (len(seen) <= FEW_VALUES and not len(cuts)):
        names = [labels[int(value)] if labels else label(value) for value in seen]
        return pd.Categorical.from_codes(np.where(known, seen.searchsorted(values), -1), names)
    if not len(cuts):
        cuts = np.quantile(values[known], np.arange(1, parts) / parts, method="lower")
        cuts = np.minimum(cuts, seen[-2]).tolist()
    at = np.unique(cuts)
    codes = np.where(known, at.searchsorted(values), -1)
    if len(np.unique(codes[known])) <= len(at):
        raise ValueError(
            f"The cut-offs {', '.join(f'{cut:g}' for cut in at)} leave a group empty: {name!r} "
            f"runs from {seen[0]:g} to {seen[-1]:g}. Give them in its recorded units."
        )
    digits = next(d for d in range(4, 18) if len({f"{cut:.{d}g}" for cut in at}) == len(at))
    ends = [f"{cut:,.0f}" if cut == round(cut) else f"{cut:.{digits}g}" for cut in at]
    names = [f"≤ {ends[0]}", *(f"> {a} to {b}" for a, b in pairwise(ends)), f"> {ends[-1]}"]
    return pd.Categorical.from_codes(codes, pd.Index(names))


def named_groups(
    cohort: Cohort, subgroups: Sequence[str] | Mapping[str, Sequence[str]]
) -> dict[str, pd.Categorical]:
    """The ways of dividing the patients that ``subgroups`` names.

    A column gives its levels, or its halves. A condition, or a name for a list of conditions, sets
    those who meet it against the rest. A patient with a gap that could decide it is in neither.
    """
    if isinstance(subgroups, Mapping):
        return {name: _meeting(cohort, conditions) for name, conditions in subgroups.items()}
    found = {}
    for name in subgroups:
        is_condition = any(sign in name for sign in "<>=") and name not in cohort.frame
        found[name] = (
            _meeting(cohort, [name]) if is_condition else value_groups(cohort, name, (), 2)
        )
        if (count := len(found[name].categories)) > _MOST_LEVELS:
            raise ValueError(
                f"{name!r} makes {count} subgroups, and the most is {_MOST_LEVELS}. Merge them "
                "with levels, or give a condition."
            )
    return found


def _meeting(cohort: Cohort, conditions: Sequence[str]) -> pd.Categorical:
    everyone = np.ones(len(cohort), bool)
    meets, fails = everyone.copy(), ~everyone
    for alternatives in parse_conditions(conditions):
        met = meeting(cohort.column, alternatives, everyone)
        known = [categories(cohort.column(name))[0] >= 0 for name, _, _ in alternatives]
        meets, fails = meets & met, fails | (~met & np.all(known, axis=0))
    return pd.Categorical.from_codes(np.select([meets, fails], [1, 0], -1), pd.Index(["no", "yes"]))
