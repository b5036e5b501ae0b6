"""Judge a finished model on patients that it has never seen."""

from dataclasses import astuple, dataclass, replace
from html import escape

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survmark.cohort.cohort import Cohort
from survmark.cohort.names import listing
from survmark.cohort.outcome import Outcome
from survmark.cohort.units import LONGEST_LIFE_DAYS, conversion, days_in, written_time
from survmark.metrics.accuracy import auc_at, brier_score, scaled_brier
from survmark.metrics.calibration import (
    CalibrationCurve,
    calibration_curve,
    calibration_slope,
    observed_over_expected,
)
from survmark.metrics.concordance import concordance_interval, uno_concordance
from survmark.metrics.estimate import Estimate
from survmark.metrics.horizon import Horizon
from survmark.metrics.net_benefit import decision_curve
from survmark.model.model import Model
from survmark.model.table import group_rows
from survmark.validation.groups import GroupComparison, compare_groups

MEASURES = {
    "harrell_c": "Harrell's C",
    "uno_c": "Uno's C",
    "auc": "Time-dependent AUC",
    "slope": "Calibration slope",
    "observed_expected": "Observed/expected",
    "ici": "Integrated calibration index",
    "brier": "Brier score",
    "scaled_brier": "Scaled Brier score",
}
_FEW_EVENTS = 100
# Real studies' follow-up differs up to about fivefold; months against years is twelvefold.
_FOLLOW_UP_RATIO = 8.0


@dataclass(frozen=True, repr=False, eq=False)
class Validation:
    """How a model did in a new cohort, up to time ``at``.

    Attributes:
        estimates: Each measure, under its key in ``MEASURES``.
        at: The time, in ``time_unit``.
        time_unit: The cohort's unit.
        predictions: Each patient's ``risk_score``, ``risk_group`` and ``absolute_risk``.
        groups: The model's high-risk group against its low-risk group.
        calibration: The calibration curve, or ``None`` if absolute risk could not be judged.
        decision: The decision curve, or ``None`` likewise.
        notes: What was left out and why, and other cautions.
    """

    estimates: dict[str, Estimate]
    at: float
    time_unit: str | None
    predictions: pd.DataFrame
    groups: GroupComparison
    calibration: CalibrationCurve | None
    decision: pd.DataFrame | None
    notes: tuple[str, ...]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each measure: ``value``, ``se`` and the 95% limits ``low`` and ``high``."""
        names = pd.Index([MEASURES[key] for key in self.estimates], name="measure")
        rows = [astuple(estimate) for estimate in self.estimates.values()]
        return pd.DataFrame(rows, names, ["value", "se", "low", "high"])

    def _shown(self) -> pd.DataFrame:
        return self.table.round(3).rename_axis(f"Up to {written_time(self.at, self.time_unit)}")

    def __repr__(self) -> str:
        return "\n".join([self._shown().to_string(), *self.notes])

    def _repr_html_(self) -> str:
        return self._shown().to_html() + "".join(f"<p>{escape(note)}</p>" for note in self.notes)


def validate(
    model: Model,
    cohort: Cohort,
    *,
    at: float | None = None,
    thresholds: ArrayLike | None = None,
    seed: int = 0,
) -> Validation:
    """Measure a model's discrimination, calibration and net benefit in a new cohort.

    Nothing is refitted, and every measure stops follow-up at ``at``. Patients are ranked within
    the cohort's strata or, if it has none, the model's.

    Absolute risks are judged only if the model and the cohort both state their unit of time,
    which is then converted. Otherwise those measures are left out, with a note, since months
    read as years would give a plausible but wrong answer.

    Args:
        model: A finished model, built without these patients.
        cohort: Patients with the model's inputs among their columns.
        at: The time, in the cohort's unit; by default five years, or a round time to which both
            cohorts are followed.
        thresholds: The risks at which to find net benefit; by default each whole percentage.
        seed: Fixes the draws behind the interval of the integrated calibration index.
    """
    if not isinstance(model, Model):
        raise ValueError("validate takes a Model. Use load_model, fit_model or fit_cox.")
    score, outcome = model.predict(cohort).to_numpy(), _outcome(model, cohort)
    factor, notes = _time_factor(model, cohort)
    if at is None:
        at = outcome.usual_horizon(model.shortest_follow_up / factor if factor else np.inf)
    if factor and np.inf > at * factor > model.follow_up * (1 + 1e-9):
        longest = written_time(model.follow_up / factor, cohort.time_unit)
        raise ValueError(
            f"The model has no absolute risk by {written_time(at, cohort.time_unit)}: its training "
            f"patients were followed for {longest}. Choose an earlier time."
        )
    horizon = Horizon(outcome, at)
    outcome, event = horizon.outcome, horizon.case
    estimates = {
        "harrell_c": concordance_interval(outcome, score),
        "uno_c": uno_concordance(outcome, score),
        "auc": auc_at(outcome, score, at),
        "slope": calibration_slope(outcome, score),
    }
    group = model.risk_group(cohort)
    risk = model.absolute_risk(cohort, at * factor).to_numpy() if factor else score * np.nan
    known = ~np.isnan(risk)
    calibration = decision = None
    if factor and not known.all():
        notes.append(
            f"Absolute risk is not judged for {np.count_nonzero(~known):,} of {len(cohort):,} "
            f"patients. The model gives it only where column {model.strata!r} holds a stratum "
            f"that was followed that long in training (its strata: {listing(model.baselines)})."
        )
    if event[known].any() and horizon.control[known].any():
        judged = outcome.take(known)
        calibration = calibration_curve(judged, risk[known], at, seed=seed)
        decision = decision_curve(judged, {"Model": risk[known]}, at, thresholds=thresholds)
        estimates |= {
            "observed_expected": observed_over_expected(judged, risk[known], at),
            "ici": calibration.ici,
            "brier": brier_score(judged, risk[known], at),
            "scaled_brier": scaled_brier(judged, risk[known], at),
        }
    return Validation(
        estimates,
        float(at),
        cohort.time_unit,
        pd.DataFrame({"risk_score": score, "risk_group": group, "absolute_risk": risk}),
        compare_groups(outcome, group),
        calibration,
        decision,
        (*notes, *model.cautions(pd.Series(score)), *_cautions(model, cohort, int(event.sum()))),
    )


def _outcome(model: Model, cohort: Cohort) -> Outcome:
    """The cohort's outcome, in the model's strata if it has none of its own."""
    groups = group_rows(cohort, model.strata) if model.strata and not cohort.strata else None
    if not groups:
        return cohort.outcome
    stratum = cohort.stratum.copy()
    for code, rows in enumerate(groups.values()):
        stratum[rows] = code
    return replace(cohort.outcome, stratum=stratum, stratum_labels=tuple(map(str, groups)))


def _time_factor(model: Model, cohort: Cohort) -> tuple[float | None, list[str]]:
    """What turns the cohort's times into the model's, or ``None`` if that cannot be known."""
    if not (model.time_unit and cohort.time_unit):
        remedies = {
            "the cohort (parameter time_unit)": cohort.time_unit,
            "the model (parameter model_time_unit, or time_unit in model.json)": model.time_unit,
        }
        unstated = " or for ".join(remedy for remedy, unit in remedies.items() if not unit)
        return None, [f"Absolute risk is not judged, as no unit of time is stated for {unstated}."]
    factor = conversion(cohort.time_unit, model.time_unit)
    spans = {
        "cohort": (float(cohort.time.max()), cohort.time_unit),
        "model": (model.follow_up, model.time_unit),
    }
    for owner, (longest, unit) in spans.items():
        if longest * (days_in(unit) or 0) > LONGEST_LIFE_DAYS:
            raise ValueError(
                f"The {owner}'s follow-up runs to {longest:g} {unit}, longer than anyone lives. "
                "Correct its time_unit."
            )
    longer, shorter = sorted([spans["cohort"][0] * factor, model.follow_up], reverse=True)
    if longer <= _FOLLOW_UP_RATIO * shorter:
        return factor, []
    return factor, [
        f"Follow-up runs to {written_time(*spans['cohort'])} here but "
        f"{written_time(*spans['model'])} in training. Check that both units are right."
    ]


def _cautions(model: Model, cohort: Cohort, events: int) -> list[str]:
    notes, training = [], model.training
    if (training.patients, training.events) == (len(cohort), cohort.event.sum()):
        notes.append(
            "This cohort has just as many patients and events as the model was built on. If they "
            "are the same patients, every measure here flatters the model."
        )
    if events < _FEW_EVENTS:
        notes.append(
            f"There are only {events} events by this time. About {_FEW_EVENTS} are needed to judge "
            "a model with any precision, so go by the intervals."
        )
    return notes
