"""Refit a model's baseline hazards, and perhaps its slope, to the outcomes of new patients."""

from dataclasses import replace
from typing import Any

import numpy as np

from survmark.cohort.cohort import Cohort
from survmark.cohort.outcome import Outcome
from survmark.cohort.reading import Reading
from survmark.cohort.units import conversion
from survmark.cox.inputs import require_an_event
from survmark.cox.risk_sets import risk_sets
from survmark.metrics.calibration import calibration_slope
from survmark.model.arithmetic import weighted_sum
from survmark.model.competing import baselines_of, competing_model
from survmark.model.table import Table, group_rows


def stratified(cohort: Cohort, column: str | None, reading: Reading) -> tuple[Outcome, str | None]:
    """The cohort's outcome and column of strata. If it has none, a model's column serves."""
    merged = column == cohort.strata and column in reading.levels
    groups = (
        group_rows(cohort, column, (), reading)
        if column and (merged or not cohort.strata)
        else None
    )
    if not groups:
        return cohort.outcome, cohort.strata
    stratum = cohort.stratum.copy()
    for code, rows in enumerate(groups.values()):
        stratum[rows] = code
    return replace(cohort.outcome, stratum=stratum, stratum_labels=tuple(map(str, groups))), column


def recalibrated_fields(model: Any, cohort: Cohort, table: Table, slope: bool) -> dict[str, Any]:
    """The fields of a ``Model`` that change. ``table`` holds the cohort after the model's steps."""
    require_an_event(cohort)
    (outcome, strata), unit = stratified(cohort, model.strata, model.reading), cohort.time_unit
    if unit and model.time_unit:
        outcome = replace(outcome, time=outcome.time * conversion(unit, model.time_unit))
        unit = model.time_unit
    values = table.terms(model.terms)
    scores = weighted_sum(values, model.coefficients, model.centres)
    if np.abs(scores).max() > 200:
        raise ValueError("The scores pass 200, too far from zero for a baseline. Give centres.")
    factor = calibration_slope(outcome, scores).value if slope else 1.0
    if not factor > 0:
        raise ValueError(
            f"The calibration slope is {factor:.2f}: the score does not rank these patients, so "
            "no slope can mend it."
        )
    coef, scores = factor * np.array(model.coefficients), factor * scores
    baselines, other = baselines_of(outcome, risk_sets(outcome), scores), model.competing
    if not outcome.competing.any():
        fits = other and unit == model.time_unit and other.baselines.keys() == baselines.keys()
        other = other if fits else None
    elif other:
        own, second = outcome.swapped(), table.terms(other.terms)
        score = weighted_sum(second, other.coefficients, other.centres)
        update = {"baselines": baselines_of(own, risk_sets(own), score)}
        other = other.model_copy(update=update | {"events": int(own.event.sum())})
    else:
        plain = np.ones(len(coef), bool)
        clinical = ~np.isin([term.partition("[")[0] for term in model.terms], model.markers)
        other = competing_model(
            outcome, model.terms, values, coef=coef, clinical=clinical, plain=plain
        )
    ends = model.training.score_range and tuple(factor * end for end in model.training.score_range)
    return {
        "name": f"{model.name or 'Model'}, recalibrated to {cohort.name}",
        "training": model.training.model_copy(update={"score_range": ends}),
        "recalibration": {
            "cohort": cohort.name,
            "simulated": cohort.simulated,
            "patients": len(cohort),
            "events": int(outcome.event.sum()),
        },
        "time_unit": unit,
        "coefficients": coef,
        "coefficient_covariance": None if slope else model.coefficient_covariance,
        "cut": model.cut and factor * model.cut,
        "risk_cut": None,  # it was a risk under the old baselines
        "strata": strata,
        "baselines": baselines,
        "competing": other,
    }
