"""Emerson et al. (2009): selection with multiple imputation."""

from survmark.lazy import exported

_NAMES = {
    "studies.emerson.cohorts": ["TwoCohorts", "enrolled"],
    "studies.emerson.coverage": ["coverage_study"],
    "studies.emerson.figures": ["bias_and_coverage", "picks_by_rule"],
    "studies.emerson.panel_model": ["imputed_model", "standardised"],
    "studies.emerson.recovery": [
        "Blocks",
        "Recovery",
        "bayesian_panel",
        "marker_recovery",
        "published_rules",
        "simulated_cohort",
    ],
    "studies.emerson.split": ["split_at_random", "split_by_column"],
    "studies.emerson.stability": ["panel_stability"],
}
__all__, __getattr__, __dir__ = exported(__name__, _NAMES)
