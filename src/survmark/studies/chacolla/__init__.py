"""Chacolla (2011): a swarm search over merged microarrays, taken to qPCR."""

from survmark.lazy import exported

_NAMES = {
    "studies.chacolla.example_chip": ["simulate_arrays"],
    "studies.chacolla.example_plate": ["simulate_plate"],
    "studies.chacolla.random_sets": ["against_random"],
    "studies.chacolla.rescaling": [
        "add_clinical",
        "rescaling_error",
        "risk_calls",
        "typical_patients",
    ],
    "studies.chacolla.signature": [
        "assess",
        "readable_assessment",
        "selection_bias",
        "signature_methods",
        "sweep_scores",
    ],
    "studies.chacolla.splits": [
        "array_steps",
        "c_by_split",
        "prepared_by",
        "random_splits",
        "study_splits",
    ],
    "studies.chacolla.structure": ["compare_structures", "expression_structure"],
    "studies.chacolla.swarm_core": ["core_signature"],
}
__all__, __getattr__, __dir__ = exported(__name__, _NAMES)
