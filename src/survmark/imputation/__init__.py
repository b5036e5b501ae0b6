"""Missing values and pooling."""

from survmark.lazy import exported

_NAMES = {
    "imputation.gaps": ["missingness"],
    "imputation.multiple": ["FORMS", "impute"],
    "imputation.normal": ["impute_normal"],
    "imputation.pooling": ["rubin"],
}
__all__, __getattr__, __dir__ = exported(__name__, _NAMES)
