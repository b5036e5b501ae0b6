"""Build and validate prognostic biomarker models.

Each public name loads on first use, so that ``survmark --help`` does not wait for Numba.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "Cohort": "cohort.cohort",
    "Outcome": "cohort.outcome",
    "read_cohort": "io.read",
    "load_cohort": "datasets.bundled",
    "use_cluster": "resampling.loops",
    "CoxModel": "model.cox",
    "fit_cox": "model.cox",
    "proportional_hazards": "model.cox",
    "stepwise": "selection.stepwise",
    "screen": "cox.screen",
    "concordance": "metrics.concordance",
    "mean_auc": "metrics.auc",
    "cumulative_incidence": "metrics.incidence",
    "pooled_cox": "model.pooled",
    "Model": "model.model",
    "load_model": "model.model",
    "published_model": "model.model",
    "Strategy": "model.strategy",
    "fit_model": "selection.strategies",
    "cross_validate": "validation.cross_validation",
    "nested_cv": "selection.nested.outer",
    "block_selection": "selection.blocks.ranking",
    "bayesian_selection": "selection.bayesian.inclusion",
    "swarm_search": "selection.swarm.search",
    "added_value": "validation.added",
    "marker_effects": "validation.marker.study",
    "validate": "validation.external",
    "compare": "validation.compare",
    "StrategyEstimator": "validation.estimator",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'survmark' has no attribute {name!r}")
    return getattr(import_module(f"survmark.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
