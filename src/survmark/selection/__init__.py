"""One module or folder for each way of choosing markers."""

from survmark.lazy import exported

_NAMES = {
    "selection.blocks.forward": ["forward_selection", "without_comparator"],
    "selection.blocks.panel": ["blocks_panel"],
    "selection.groundwork": ["Groundwork"],
    "selection.panel": ["largest_panel", "panel_coef", "ranked_markers"],
    "selection.ridge": ["ridge_coef"],
    "selection.sign_average": ["sign_average_coef"],
    "selection.swarm.search": ["swarm_coef"],
}
__all__, __getattr__, __dir__ = exported(__name__, _NAMES)
