"""Judge a model, or a ready-made score, on patients that it has never seen."""

from dataclasses import astuple, dataclass, field, replace
from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survmark.cohort.cohort import Cohort
from survmark.cohort.names import listing
from survmark.cohort.outcome import Outcome
from survmark.cohort.units import (
    LONGEST_LIFE_DAYS,
    MOST_FOLLOW_UP_RATIO,
    conversion,
    days_in,
    written_time,
)
from survmark.metrics.accuracy import auc_at, auc_gain, brier_difference, brier_score, scaled_brier
from survmark.metrics.calibration import (
    CalibrationCurve,
    calibration_curve,
    calibration_slope,
    observed_over_expected,
    risks_by_group,
)
from survmark.metrics.concordance import concordance_gain, concordance_interval, uno_concordance
from survmark.metrics.estimate import Estimate
from survmark.metrics.horizon import Horizon, can_judge
from survmark.metrics.net_benefit import DecisionCurve, decision_curve
from survmark.model.model import Model
from survmark.model.recalibration import stratified
from survmark.validation.groups import GroupComparison, compare_groups, ordered_groups
from survmark.validation.scores import Groups, name_of, risk_groups, scorable, score_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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


@dataclass(frozen=True, repr=False, eq=False)
class Validation:
    """How a model did in a new cohort, up to time ``at``.

    Attributes:
        name: The model's, or the score column's.
        cohort: The patients who were judged. Its ``flow`` counts any who had no score.
        estimates: Each measure, under its key in ``MEASURES``.
        at: The time, in ``time_unit``.
        time_unit: The cohort's unit.
        predictions: Each patient's ``risk_score``, ``risk_group`` and ``absolute_risk``.
        groups: The hazard of each risk group against the lowest.
        grouping: How those groups were formed.
        calibration: The calibration curve, or ``None`` if absolute risk could not be judged.
        decision: The decision curve, or ``None`` likewise. It holds both models, if it can.
        notes: What was left out and why, and other cautions.
        against: How the other model did in the same patients, if one was given.
        differences: This model's ``harrell_c``, ``auc`` and ``brier`` less the other's, paired.
    """

    name: str
    cohort: Cohort
    estimates: dict[str, Estimate]
    at: float
    time_unit: str | None
    predictions: pd.DataFrame
    groups: GroupComparison
    grouping: str
    calibration: CalibrationCurve | None
    decision: DecisionCurve | None
    notes: tuple[str, ...]
    against: "Validation | None" = None
    differences: dict[str, Estimate] = field(default_factory=dict)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each measure: ``value``, ``se`` and the 95% limits ``low`` and ``high``."""
        rows = {MEASURES[key]: own for key, own in self.estimates.items()}
        rows |= {f"{MEASURES[key]}, difference": own for key, own in self.differences.items()}
        names, columns = pd.Index(list(rows), name="measure"), ["value", "se", "low", "high"]
        return pd.DataFrame([astuple(own) for own in rows.values()], names, columns)

    @property
    def group_risks(self) -> pd.DataFrame:
        """Each risk group's mean ``predicted`` risk, and that ``observed`` with its 95% limits."""
        codes, labels = ordered_groups(self.predictions["risk_group"], len(self.cohort))
        risk = self.predictions["absolute_risk"].to_numpy()
        table = risks_by_group(self.cohort.outcome, risk, self.at, codes)
        return table.drop(columns="patients").set_axis(pd.Index(labels, name="group"))

    def plot(self) -> "Figure":
        """Draw each risk group's curve up to ``at``, with numbers at risk."""
        from survmark.plots.survival import kaplan_meier

        return kaplan_meier(self.cohort.outcome.censor(self.at), self.predictions["risk_group"])

    def _shown(self) -> pd.DataFrame:
        return self.table.round(3).rename_axis(f"Up to {written_time(self.at, self.time_unit)}")

    def __repr__(self) -> str:
        return "\n".join([self._shown().to_string(), *self.notes])

    def _repr_html_(self) -> str:
        return self._shown().to_html() + "".join(f"<p>{escape(note)}</p>" for note in self.notes)


def validate(
    model: Model | str,
    cohort: Cohort,
    *,
    against: Model | str | None = None,
    at: float | None = None,
    groups: Groups = None,
    thresholds: ArrayLike | None = None,
    seed: int = 0,
) -> Validation:
    """Measure a model's discrimination, calibration and net benefit in a new cohort.

    Nothing is refitted, and every measure stops follow-up at ``at``. Patients are ranked within
    the cohort's strata or, if it has none, the model's. One with a competing event stays a control.
    One with a gap that the model does not fill is left out, and counted.

    Absolute risks are judged only if the model and the cohort both state their unit of time,
    which is then converted. Otherwise those measures are left out, with a note, since months
    read as years would give a plausible but wrong answer.

    Args:
        model: A model built without these patients, or the name of a column of scores in which
            higher is worse. A score has no absolute risk, so only its ranking is judged.
        cohort: Patients with the model's inputs among their columns.
        against: Another model or column, to set beside it on the same patients.
        at: The time, in the cohort's unit; by default five years, or a round time to which both
            cohorts are followed.
        groups: The risk groups: cut-offs of the score, as ``[3.4, 5.4]``, or of the risk, as
            ``["10%", "20%"]``; a number of equal groups; or a column. By default they are the
            model's own or, if it has none, thirds.
        thresholds: The risks at which to find net benefit; by default each whole percentage.
        seed: Fixes the draws behind the interval of the integrated calibration index.

    >>> from survmark import load_cohort
    >>> validate("npi", load_cohort("gbsg"), against="nodes").differences["auc"]
    0.038 (95% CI -0.011 to 0.087)
    """
    models = [model] if against is None else [model, against]
    names = [name_of(own) for own in models]
    if len(set(names)) < len(names):
        names[1] += " (the other)"
    cohort, notes = _with_scores(models, cohort)
    own = next((own for own in models if isinstance(own, Model) and own.strata), None)
    outcome = stratified(cohort, own.strata, own.reading)[0] if own else cohort.outcome
    horizon = Horizon(outcome, _usual_time(models, cohort, outcome) if at is None else at)
    outcome, at = horizon.outcome, horizon.at
    if (events := outcome.event.sum()) < _FEW_EVENTS:
        notes.append(
            f"There are only {events} events by this time. About {_FEW_EVENTS} are needed to judge "
            "a model with any precision, so go by the intervals."
        )
    result = _judged(names[0], model, cohort, horizon, groups, thresholds, seed)
    if against is None:
        return replace(result, notes=(*result.notes, *notes))
    other = _judged(names[1], against, cohort, horizon, None, thresholds, seed)
    notes = [*result.notes, *(f"{other.name}: {note}" for note in other.notes), *notes]
    ranks = _ranking(result.predictions, cohort), _ranking(other.predictions, cohort)
    differences = {
        "harrell_c": concordance_gain(outcome, *ranks),
        "auc": auc_gain(outcome, *ranks, at),
    }
    risks = np.array([own.predictions["absolute_risk"] for own in (result, other)])
    known = ~np.isnan(risks).any(axis=0)
    if can_judge(judged := outcome.take(known), at):
        pair = risks[0, known], risks[1, known]
        differences["brier"] = brier_difference(judged, *pair, at)
        both = dict(zip(names, pair, strict=True))
        result = replace(result, decision=decision_curve(judged, both, at, thresholds=thresholds))
    return replace(result, against=other, differences=differences, notes=tuple(notes))


def _judged(
    name: str,
    model: Model | str,
    cohort: Cohort,
    horizon: Horizon,
    groups: Groups,
    thresholds: ArrayLike | None,
    seed: int,
) -> Validation:
    outcome, at, score = horizon.outcome, horizon.at, score_of(model, cohort)
    risk, notes = np.full(len(score), np.nan), list[str]()
    if isinstance(model, Model):
        risk, notes = _absolute_risk(model, cohort, at)
        notes += model.cautions(pd.Series(score)) + _seen_before(model, cohort)
    group, grouping = risk_groups(model, cohort, score, risk, groups)
    predictions = pd.DataFrame({"risk_score": score, "risk_group": group, "absolute_risk": risk})
    ranks = _ranking(predictions, cohort)
    estimates = {
        "harrell_c": concordance_interval(outcome, ranks),
        "uno_c": uno_concordance(outcome, ranks),
        "auc": auc_at(outcome, ranks, at),
    }
    if isinstance(model, Model):
        estimates["slope"] = calibration_slope(outcome, score)
    known, calibration, decision = ~np.isnan(risk), None, None
    if can_judge(judged := outcome.take(known), at):
        calibration = calibration_curve(judged, risk[known], at, seed=seed)
        decision = decision_curve(judged, {"Model": risk[known]}, at, thresholds=thresholds)
        estimates |= {
            "observed_expected": observed_over_expected(judged, risk[known], at),
            "ici": calibration.ici,
            "brier": brier_score(judged, risk[known], at),
            "scaled_brier": scaled_brier(judged, risk[known], at),
        }
    compared = compare_groups(outcome, group)
    found = predictions, compared, grouping, calibration, decision, tuple(notes)
    return Validation(name, cohort, estimates, at, cohort.time_unit, *found)


def _with_scores(models: list[Model | str], cohort: Cohort) -> tuple[Cohort, list[str]]:
    """The patients whom every model can score, and what became of those with gaps."""
    keep, notes = np.all([scorable(own, cohort) for own in models], axis=0), []
    if not keep.any():
        raise ValueError("No patient has the values that a score needs. Check the columns.")
    gaps = pd.concat([_gaps(own, cohort) for own in models], axis=1).T.groupby(level=0).any().T
    for rows, fate in [
        (~keep, "are left out, as they have no score; the results hold for the rest"),
        (keep & gaps.any(axis=1), "have gaps that the model fills by its own rule"),
    ]:
        if rows.any():
            counts = gaps[rows].sum().sort_values(ascending=False, kind="stable")
            where = ", ".join(f"{name} ({n:,})" for name, n in counts[counts > 0][:8].items())
            notes.append(f"{rows.sum():,} of {len(cohort):,} patients {fate}. Gaps: {where}.")
    return (cohort if keep.all() else cohort.where(keep, "With the values for a score")), notes


def _gaps(model: Model | str, cohort: Cohort) -> pd.DataFrame:
    if isinstance(model, Model):
        return model.gaps(cohort)
    return pd.DataFrame({model: ~scorable(model, cohort)})


def _usual_time(models: list[Model | str], cohort: Cohort, outcome: Outcome) -> float:
    """A round time at which every model has a risk; for a published one, a time that it prints."""
    latest, printed = np.inf, []
    for model in models:
        if isinstance(model, Model) and (factor := _time_factor(model, cohort)[0]):
            latest = min(latest, model.shortest_follow_up / factor)
            printed += [time / factor for time in model.printed_times]
    usual = outcome.usual_horizon(latest)
    reached = [time for time in printed if time <= latest and can_judge(outcome, time)]
    return min(reached or printed or [usual], key=lambda time: abs(time - usual))


def _ranking(predictions: pd.DataFrame, cohort: Cohort) -> pd.Series:
    """The score; or the absolute risk, where that allows for a competing event."""
    risk = predictions["absolute_risk"]
    return predictions["risk_score"] if risk.hasnans or not cohort.outcome.competing.any() else risk


def _absolute_risk(model: Model, cohort: Cohort, at: float) -> tuple[np.ndarray, list[str]]:
    factor, notes = _time_factor(model, cohort)
    if not factor:
        return np.full(len(cohort), np.nan), notes
    model.require_risk_at(at * factor)
    if model.competing and not cohort.outcome.competing.any():
        model = model.replace(competing=None)
        notes.append(
            "The model allows for a competing event, but this cohort records none, so its risk "
            "without that allowance is judged. Name any other causes as competing."
        )
    elif cohort.outcome.competing.any() and not model.competing:
        notes.append(
            "The model ignores competing causes, so expect its risks to be too high: they are "
            "judged against what happened. Recalibrating it adds a model of the competing event."
        )
    risk = model.absolute_risk(cohort, at * factor).to_numpy()
    if unknown := np.isnan(risk).sum():
        notes.append(
            f"Absolute risk is not judged for {unknown:,} of {len(cohort):,} "
            f"patients. The model gives it only where column {model.strata!r} holds a stratum "
            f"that was followed that long in training (its strata: {listing(model.baselines)})."
        )
    return risk, notes


def _time_factor(model: Model, cohort: Cohort) -> tuple[float | None, list[str]]:
    """What turns the cohort's times into the model's, or ``None`` if that cannot be known."""
    if not model.baselines:
        return None, ["Absolute risk is not judged, as the model has no baseline survival."]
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
    if longer <= MOST_FOLLOW_UP_RATIO * shorter:
        return factor, []
    return factor, [
        f"Follow-up runs to {written_time(*spans['cohort'])} here but "
        f"{written_time(*spans['model'])} in training. Check that both units are right."
    ]


def _seen_before(model: Model, cohort: Cohort) -> list[str]:
    sources = {"built on": model.training, "recalibrated to": model.recalibration}
    return [
        f"This cohort has just as many patients and events as the model was {verb}. If they "
        "are the same patients, this flatters the model."
        for verb, own in sources.items()
        if own and (own.patients, own.events) == (len(cohort), cohort.event.sum())
    ]
