"""A page, its parameters, reports and the command line."""

from survmark.lazy import exported

_NAMES = {
    "publish.page": ["Page", "text"],
    "publish.primer": [
        "as_groups",
        "is_continuous",
        "lesson_horizon",
        "lifelines_table",
        "require_events",
        "six_patients",
        "small_model",
        "without_gaps",
    ],
    "publish.statements": [
        "descriptions",
        "events_warning",
        "group_rule",
        "methods_paragraph",
        "plain_answer",
    ],
}
__all__, __getattr__, __dir__ = exported(__name__, _NAMES)
