"""Chacolla (2011): a swarm search over merged microarrays, taken to qPCR."""

from survmark.lazy import exported

_NAMES = {
    "studies.chacolla.assessment": ["Assessment", "Sweep", "frequency_bars"],
    "studies.chacolla.example_chip": ["simulate_arrays"],
    "studies.chacolla.example_plate": ["plot_standard_curves", "simulate_plate"],
    "studies.chacolla.random_sets": ["against_random", "yardstick_histograms"],
    "studies.chacolla.rescaling": [
        *("add_clinical", "named_for", "rescaling_error", "risk_calls", "typical_patients"),
    ],
    "studies.chacolla.signature": ["selection_bias", "signature_methods"],
    "studies.chacolla.splits": ["Holdout", "c_by_split", "random_splits", "study_splits"],
    "studies.chacolla.structure": ["expression_structure"],
    "studies.chacolla.swarm_core": ["core_signature"],
}
__all__, __getattr__, __dir__ = exported(__name__, _NAMES)
