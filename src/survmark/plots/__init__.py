"""Figures that more than one chapter uses."""

from survmark.lazy import exported

_NAMES = {
    "plots.forest_plot": ["forest", "written_ratio"],
    "plots.imputation": ["chain_traces", "missingness_pattern"],
    "plots.marker": ["marker_distributions", "marker_shapes"],
    "plots.nomogram_plot": ["nomogram"],
    "plots.primer": ["follow_up_plot", "line_chart", "newton_steps", "spread_chart"],
    "plots.survival": ["kaplan_meier"],
    "plots.theme": ["readable"],
}
__all__, __getattr__, __dir__ = exported(__name__, _NAMES)
