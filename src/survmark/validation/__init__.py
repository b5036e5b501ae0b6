"""Judging a model and comparing strategies."""

from survmark.lazy import exported

_NAMES = {
    "cox.inference": ["hazard_ratios", "written_p"],
    "validation.effects": ["Effects"],
    "validation.groups": ["compare_groups"],
    "validation.marker.cut": ["best_cut"],
    "validation.marker.groups": ["value_groups"],
    "validation.marker.study": ["MarkerStudy", "holm"],
    "validation.model_equation": ["equation"],
    "validation.paired": ["corrected_test"],
    "validation.riley": ["sample_size"],
}
__all__, __getattr__, __dir__ = exported(__name__, _NAMES)
