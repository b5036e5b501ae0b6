"""The Cohort and its Outcome, the design matrix, row conditions and simulation."""

from survmark.lazy import exported

_NAMES = {
    "cohort.describe": ["cohort_table"],
    "cohort.names": ["as_names", "respell"],
    "cohort.rows": ["parse_conditions"],
    "cohort.units": ["conversion", "written_time"],
    "datasets.panels": ["CHACOLLA_GENES"],
    "datasets.spec": ["Spec"],
}
__all__, __getattr__, __dir__ = exported(__name__, _NAMES)
