"""Emerson et al. (2009): selection with multiple imputation."""

from survmark.lazy import exported

_NAMES = {
    "studies.emerson.coverage": ["coverage_study"],
    "studies.emerson.figures": [
        "bias_and_coverage",
        "block_ranking",
        "panel_frequency",
        "picks_by_rule",
        "validation_gains",
    ],
    "studies.emerson.imputation_figures": [
        "chain_traces",
        "inclusion_by_chain",
        "missingness_pattern",
        "observed_against_imputed",
    ],
    "studies.emerson.imputed_pairs": ["validate_panel"],
    "studies.emerson.panel_model": ["imputed_model", "marker_scaling"],
    "studies.emerson.recovery": [
        "bayesian_rule",
        "blocks_rule",
        "marker_recovery",
        "published_rules",
        "simulated_cohort",
    ],
    "studies.emerson.split": [
        "require_separate",
        "split_at_random",
        "split_by_column",
        "with_known_categories",
    ],
    "studies.emerson.split_summary": ["split_table"],
    "studies.emerson.stability": ["panel_stability"],
}
__all__, __getattr__, __dir__ = exported(__name__, _NAMES)
