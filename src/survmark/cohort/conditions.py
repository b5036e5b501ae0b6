"""Pick out subgroups by plain conditions, such as ``npi <= 4.4``."""

import operator
import re
from collections.abc import Sequence

import numpy as np

from survmark.cohort.cells import key, numbers
from survmark.cohort.cohort import Cohort

_COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
}
# The column takes as much as it can, so its name may itself hold a sign of comparison.
_CONDITION = re.compile(r"(.*[^<>=!\s])\s*(<=|>=|==|!=|<|>)\s*([^<>=\s].*)")
_SPACED = re.compile(r"(.*\S)\s+(<=|>=|==|!=|<|>)\s+(\S.*)")

Condition = tuple[str, str, str]


def parse_conditions(conditions: Sequence[str]) -> list[list[Condition]]:
    """Each condition's alternatives as (column, comparison, value), or an error that shows how."""
    parsed = []
    for condition in conditions:
        parts = [part.strip() for part in condition.split(" or ")]
        matches = [_SPACED.fullmatch(part) or _CONDITION.fullmatch(part) for part in parts]
        if not all(matches) or re.search(r"[<>=].* (and|&) .*[<>=]", condition):
            raise ValueError(
                f"Cannot read the condition {condition!r}. Write a column, a comparison and a "
                "value, as in 'npi <= 4.4' or 'er == Positive or pr == Positive'. List "
                "conditions separately if all must hold."
            )
        parsed.append([(m[1], m[2], m[3].strip("'\"")) for m in matches if m])
    return parsed


def subgroup(cohort: Cohort, name: str, conditions: Sequence[str]) -> Cohort:
    """The patients who meet every condition. One may offer alternatives, joined by ``or``.

    Text is compared without regard to case. A patient with a gap does not meet a comparison.

    Raises:
        ValueError: A column is absent, or text is compared by size.
    """
    keep = np.ones(len(cohort), dtype=bool)
    for alternatives in parse_conditions(conditions):
        keep &= np.any([_meets(cohort, *alternative) for alternative in alternatives], axis=0)
    return cohort.where(keep, name)


def constant_variables(cohort: Cohort) -> list[str]:
    """The variables that take one value in each stratum, such as node status in node-negatives."""
    _, first, member = np.unique(cohort.stratum, return_index=True, return_inverse=True)
    same = (cohort.values == cohort.values[:, first[member]]).all(axis=1)
    return [cohort.variables[j] for j in np.flatnonzero(same)]


def _meets(cohort: Cohort, name: str, comparison: str, value: str) -> np.ndarray:
    column, compare = cohort.column(name), _COMPARISONS[comparison]
    known = column.notna().to_numpy()
    if comparison in ("==", "!="):
        keys = column.astype(object).map(key, na_action="ignore").to_numpy()
        if key(value) not in set(keys):
            raise ValueError(f"No patient has the value {value!r} in column {name!r}.")
        return known & compare(keys, key(value))
    try:
        limit = float(value)
    except ValueError:
        raise ValueError(f"{comparison} compares numbers, and {value!r} is not one.") from None
    return known & compare(numbers(column), limit)
