"""Pick out subgroups of a cohort by conditions on its rows."""

from collections.abc import Sequence

import numpy as np

from survmark.cohort.cohort import Cohort
from survmark.cohort.rows import meeting, parse_conditions


def subgroup(cohort: Cohort, name: str, conditions: Sequence[str]) -> Cohort:
    """The patients who meet every condition. One may offer alternatives, joined by ``or``.

    Text is compared without regard to case. A patient with a gap does not meet a comparison.

    Raises:
        ValueError: A column is absent, or text is compared by size.
    """
    keep = np.ones(len(cohort), dtype=bool)
    for alternatives in parse_conditions(conditions):
        keep = meeting(cohort.column, alternatives, keep)
    return cohort.where(keep, name)
