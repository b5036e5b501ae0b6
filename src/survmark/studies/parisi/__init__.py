"""Parisi et al. (2010): nested cross-validation."""

from survmark.lazy import exported

_NAMES = {
    "selection.nested.scaling": ["on_one_scale"],
    "studies.parisi.describe": ["index_groups", "rank_correlations"],
    "studies.parisi.variable_sets": [
        "BySet",
        "false_positive_rates",
        "nested_cv_by_set",
        "nested_cv_in_subgroup",
        "with_variable_sets",
    ],
}
__all__, __getattr__, __dir__ = exported(__name__, _NAMES)
