"""Discrimination, calibration and net benefit."""

from survmark.lazy import exported

_NAMES = {
    "metrics.accuracy": ["auc_at", "brier_score", "scaled_brier"],
    "metrics.calibration": ["calibration_curve", "calibration_slope", "observed_over_expected"],
    "metrics.concordance": [
        "concordance_gain",
        "concordance_interval",
        "harrell_c",
        "uno_concordance",
    ],
    "metrics.estimate": ["Estimate"],
    "metrics.horizon": ["Horizon", "can_judge"],
    "metrics.incidence": ["incidence_curve", "observed_risk"],
    "metrics.net_benefit": ["TREAT_ALL", "decision_curve"],
    "metrics.spline": ["spline_terms"],
}
__all__, __getattr__, __dir__ = exported(__name__, _NAMES)
