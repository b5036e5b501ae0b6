"""Folds, seeds, and loops over cores or a cluster."""

from survmark.lazy import exported

_NAMES = {
    "resampling.folds": ["balanced_folds"],
    "resampling.loops": ["run_tasks"],
    "resampling.noise": ["NoiseCheck", "noise_check"],
    "resampling.seeds": ["derive", "generator"],
}
__all__, __getattr__, __dir__ = exported(__name__, _NAMES)
