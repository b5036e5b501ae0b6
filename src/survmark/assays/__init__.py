"""GEO, CEL files, normalisation, batch adjustment and qPCR."""

from survmark.lazy import exported

_NAMES = {
    "assays.affy": ["process_arrays"],
    "assays.ct_table": ["read_ct"],
    "assays.geo": ["read_series_matrix"],
    "assays.matrix": ["batches_of"],
    "assays.merge": ["merge_series"],
    "assays.normalise": ["normalise_cohort", "quantile_normalise"],
    "assays.qpcr": ["average_replicates", "relative_expression", "standard_curves"],
    "assays.recipe": ["load_recipe"],
    "assays.repeats": ["find_repeats"],
}
__all__, __getattr__, __dir__ = exported(__name__, _NAMES)
