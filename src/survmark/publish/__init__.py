"""A page, its parameters, reports and the command line."""

from survmark.lazy import exported

_NAMES = {
    "publish.page": ["Page", "text"],
    "publish.primer": [
        *("Lesson", "as_groups", "batch_step", "is_continuous", "lifelines_table", "rescaled"),
        *("six_patients", "train_and_test"),
    ],
}
__all__, __getattr__, __dir__ = exported(__name__, _NAMES)
