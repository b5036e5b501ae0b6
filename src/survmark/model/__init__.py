"""Steps, the Strategy that owns them, the fitted Model and model.json."""

from survmark.lazy import exported

_NAMES = {
    "model.finish": ["finish_cox"],
    "model.pooled": ["pool_fits"],
    "model.step": ["prepared"],
    "model.steps": ["BatchRescale", "Cap", "Log", "Spline", "fill_median"],
}
__all__, __getattr__, __dir__ = exported(__name__, _NAMES)
