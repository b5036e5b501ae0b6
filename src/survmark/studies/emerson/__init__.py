"""Emerson et al. (2009): selection with multiple imputation."""

from survmark.lazy import exported

_NAMES = {
    "studies.emerson.coverage": ["bias_and_coverage", "coverage_study"],
    "studies.emerson.panel": ["imputed_model", "panel_stability", "standardised"],
    "studies.emerson.recovery": [
        *("Blocks", "Recovery", "bayesian_panel", "marker_recovery", "picks_by_rule"),
        *("published_rules", "simulated_cohort"),
    ],
    "studies.emerson.split": ["TwoCohorts", "enrolled", "split_at_random", "split_by_column"],
}
__all__, __getattr__, __dir__ = exported(__name__, _NAMES)
