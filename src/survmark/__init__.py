"""Build and validate prognostic biomarker models."""

from survmark.lazy import exported

_NAMES = {
    "cohort.cohort": ["Cohort"],
    "cohort.outcome": ["Outcome"],
    "cox.screen": ["screen"],
    "datasets.bundled": ["load_cohort"],
    "io.read": ["read_cohort"],
    "metrics.auc": ["mean_auc"],
    "metrics.concordance": ["concordance"],
    "metrics.incidence": ["cumulative_incidence"],
    "model.cox": ["CoxModel", "fit_cox", "proportional_hazards"],
    "model.load": ["load_model", "published_model"],
    "model.model": ["Model"],
    "model.pooled": ["pooled_cox"],
    "model.strategy": ["Strategy"],
    "resampling.loops": ["use_cluster"],
    "selection.bayesian.inclusion": ["bayesian_selection"],
    "selection.blocks.ranking": ["block_selection"],
    "selection.nested.outer": ["nested_cv"],
    "selection.stepwise": ["stepwise"],
    "selection.strategies": ["fit_model"],
    "selection.swarm.search": ["swarm_search"],
    "validation.added": ["added_value"],
    "validation.compare": ["compare"],
    "validation.cross_validation": ["cross_validate"],
    "validation.estimator": ["StrategyEstimator"],
    "validation.external": ["validate"],
    "validation.marker.study": ["marker_effects"],
}
__all__, __getattr__, __dir__ = exported(__name__, _NAMES)
