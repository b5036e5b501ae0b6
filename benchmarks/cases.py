"""The public functions, by the kind of input that they take.

A case takes a `Material` and returns the call to time, so its arguments are made beforehand.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import survmark
from benchmarks.inputs import Shape
from benchmarks.material import AT, Material
from survmark.assays import affy, batch, ct_table, geo, merge, normalise, qpcr, repeats
from survmark.cohort.describe import cohort_table
from survmark.cohort.simulate import mask, simulate
from survmark.datasets.spec import Spec
from survmark.imputation import gaps, multiple, single
from survmark.metrics import accuracy, calibration, concordance, net_benefit
from survmark.model.finish import finish_cox
from survmark.model.steps import fill_median
from survmark.selection.blocks import forward
from survmark.selection.strategies import named_strategy
from survmark.studies.chacolla import random_sets, rescaling, structure, swarm_core
from survmark.studies.emerson import imputed_pairs, split
from survmark.validation import groups

Case = Callable[[Material], Callable[[], Any]]


class Family(NamedTuple):
    """Cases that share an input. ``hard`` is false if outcomes and correlation cannot matter."""

    title: str
    shape: Shape
    cases: dict[str, Case]
    hard: bool = True


def _on_cohort(function: Callable[..., Any], *more: Any, **settings: Any) -> dict[str, Case]:
    shown = ", ".join(f"{name}={value!r}" for name, value in settings.items())
    name = f"{function.__name__}({shown})" if shown else function.__name__
    return {name: lambda m: partial(function, m.cohort, *more, **settings)}


def _strategies(*names: str) -> dict[str, Case]:
    return {
        f"named_strategy({name!r}).fit": lambda m, name=name: partial(
            named_strategy(name).fit, m.cohort, 0
        )
        for name in names
    }


def _on_scores(*functions: Callable[..., Any]) -> dict[str, Case]:
    return {f.__name__: lambda m, f=f: partial(f, *m.scored, strata=m.strata) for f in functions}


def _on_measures(inputs: str, *measures: Callable[..., Any]) -> dict[str, Case]:
    return {f.__name__: lambda m, f=f: partial(f, *getattr(m, inputs)) for f in measures}


def _reader(file: str) -> Case:
    return lambda m: partial(survmark.read_cohort, getattr(m, file), **m.roles)


def _estimator(m: Material) -> Callable[[], Any]:
    columns = m.frame[[*m.cohort.variables, *filter(None, [m.cohort.strata])]]
    return partial(survmark.StrategyEstimator(strata=m.cohort.strata).fit, columns, m.outcome)


_PANEL: dict[str, Case] = {
    "Cohort": lambda m: partial(survmark.Cohort, m.frame, **m.roles),
    **_on_cohort(cohort_table),
    **_on_cohort(mask, 0.2, seed=0),
    **_on_cohort(survmark.fit_cox),
    **_on_cohort(survmark.stepwise),
    **_on_cohort(survmark.nested_cv, repeats=1, folds=2),
    "CoxModel.table": lambda m: m.fit.table,
    "CoxModel.predict": lambda m: partial(m.fit.predict, m.frame),
    "CoxModel.survival": lambda m: partial(m.fit.survival, m.frame, [1, AT]),
    "CoxModel.residuals": lambda m: partial(m.fit.residuals, "deviance"),
    "proportional_hazards": lambda m: partial(survmark.proportional_hazards, m.fit),
    "finish_cox": lambda m: partial(finish_cox, m.cohort, m.fit),
    "Model.predict": lambda m: partial(m.model.predict, m.frame),
    "Model.absolute_risk": lambda m: partial(m.model.absolute_risk, m.frame, AT),
    "Model.contributions": lambda m: partial(m.model.contributions, m.frame),
    "Model.calibrated_to": lambda m: partial(m.model.calibrated_to, m.frame),
    "Model.save": lambda m: partial(m.model.save, m.folder / "saved.json"),
    "load_model": lambda m: partial(survmark.load_model, m.model_file),
    "validate": lambda m: partial(survmark.validate, m.model, m.cohort, at=AT),
    "Model.recalibrated_to": lambda m: partial(m.model.recalibrated_to, m.cohort),
    "published_model": lambda m: partial(survmark.published_model, m.model.coef),
    "cumulative_incidence": lambda m: partial(survmark.cumulative_incidence, m.cohort, AT),
    "Outcome.of": lambda m: partial(survmark.Outcome.of, m.cohort.time, m.cohort.event),
    "StrategyEstimator.fit": _estimator,
}

_GAPS: dict[str, Case] = {
    **_on_cohort(gaps.missingness),
    **_on_cohort(fill_median),
    **_on_cohort(single.fill_nearest),
    **_on_cohort(multiple.impute, imputations=5, form="outcome"),
    **_on_cohort(survmark.block_selection, allocations=10),
    **_on_cohort(survmark.bayesian_selection, sweeps=50),
    "split_table": lambda m: partial(split.TwoCohorts(*m.halves).table, *m.cohort.markers),
    "validate_panel(imputations=10)": lambda m: partial(
        imputed_pairs.validate_panel, *m.halves, m.panel, imputations=10
    ),
    **_strategies("blocks", "bayesian"),
}

_SMALL_GAPS: dict[str, Case] = {
    **_on_cohort(survmark.pooled_cox, imputations=5),
    **_on_cohort(survmark.marker_effects, imputations=5),
    **_on_cohort(forward.forward_selection, imputations=10),
    **_strategies("clinical", "full", "stepwise", "nested"),
    **_on_cohort(survmark.fit_model),
    **_on_cohort(survmark.cross_validate, ["clinical", "smooth"], repeats=1),
    **_on_cohort(survmark.compare, repeats=1, folds=2, bootstraps=50),
}

_GENOME: dict[str, Case] = {
    "simulate": lambda m: partial(
        simulate, Spec(m.shape.patients, m.shape.markers, correlation=m.shape.correlation), seed=0
    ),
    **_on_cohort(survmark.screen),
    **_on_cohort(survmark.added_value),
    **_on_cohort(survmark.swarm_search, models=2),
    **_on_cohort(swarm_core.core_signature, [50, 500], models=1),
    **_strategies("swarm", "lasso", "ridge", "sign-average"),
    "against_random(sets=100)": lambda m: partial(
        random_sets.against_random, m.panel, [m.halves], sets=100
    ),
    "merge_series": lambda m: partial(merge.merge_series, dict(zip("ab", m.halves, strict=True))),
    **_on_cohort(normalise.normalise_cohort),
    **_on_cohort(batch.learn_batches),
    **_on_cohort(repeats.find_repeats),
    **_on_cohort(structure.expression_structure),
}

_MEASURES: dict[str, Case] = {
    **_on_scores(survmark.concordance, survmark.mean_auc),
    **_on_measures("ranked", concordance.concordance_interval, concordance.uno_concordance),
    **_on_measures("ranked", calibration.calibration_slope),
    "concordance_gain": lambda m: partial(
        concordance.concordance_gain, *m.ranked, m.cohort.values[1]
    ),
    **_on_measures("predicted", accuracy.auc_at, accuracy.brier_score, accuracy.scaled_brier),
    **_on_measures("predicted", calibration.observed_over_expected, calibration.calibration_curve),
    "decision_curve": lambda m: partial(
        net_benefit.decision_curve, m.cohort.outcome, {"Model": m.predicted[1]}, AT
    ),
    "compare_groups": lambda m: partial(groups.compare_groups, m.cohort.outcome, m.ranked[1] > 0),
}

_TABLES: dict[str, Case] = {
    "read_cohort('.csv')": _reader("csv_file"),
    "read_cohort('.parquet')": _reader("parquet_file"),
    "read_cohort('.xlsx')": _reader("xlsx_file"),
}

_WIDE_TABLES: dict[str, Case] = {
    "read_cohort('.csv')": _reader("csv_file"),
    "read_cohort('.parquet')": _reader("parquet_file"),
    "read_series_matrix": lambda m: partial(geo.read_series_matrix, m.series_file),
}

_ARRAYS: dict[str, Case] = {"process_arrays": lambda m: partial(affy.process_arrays, m.cel_folder)}

_PLATES: dict[str, Case] = {
    "read_ct": lambda m: partial(ct_table.read_ct, m.ct_file),
    "standard_curves": lambda m: partial(qpcr.standard_curves, m.wells),
    "average_replicates": lambda m: partial(qpcr.average_replicates, m.wells),
    "relative_expression": lambda m: partial(
        qpcr.relative_expression, qpcr.average_replicates(m.wells), "GAPDH"
    ),
}

_CALLS: dict[str, Case] = {
    "risk_calls(bootstraps=50)": lambda m: partial(
        rescaling.risk_calls, m.model, m.frame.head(len(m.frame) // 20), bootstraps=50
    ),
    "rescaling_error(draws=10)": lambda m: partial(
        rescaling.rescaling_error, m.model, m.frame, draws=10
    ),
}

FAMILIES = (
    Family("Complete panels", Shape(800, 8, clinical=True), _PANEL | _CALLS),
    Family("Panels with gaps", Shape(400, 8, clinical=True, missing=0.2), _SMALL_GAPS),
    Family("Candidates with gaps", Shape(236, 42, clinical=True, missing=0.2), _GAPS),
    Family("Whole genomes", Shape(400, 7000), _GENOME),
    Family("Measures", Shape(3000, 2), _MEASURES),
    Family("Tables", Shape(500, 20, clinical=True), _TABLES, hard=False),
    Family("Wide tables", Shape(120, 3000), _WIDE_TABLES, hard=False),
    Family("CEL files", Shape(8, 500), _ARRAYS, hard=False),
    Family("qPCR plates", Shape(20, 8), _PLATES, hard=False),
)
