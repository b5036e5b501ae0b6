"""Turn fitted coefficients and their preprocessing into a model that can score new patients."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cached_property
from operator import attrgetter
from typing import Any, cast

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cohort.design import expand
from survmark.cox.risk_sets import RiskSets, risk_sets
from survmark.model.arithmetic import weighted_sum
from survmark.model.batches import run_for_reference
from survmark.model.competing import CAREFUL, PLAIN, baselines_of, competing_model
from survmark.model.fields import Levels
from survmark.model.model import Model, RiskCut, Training
from survmark.model.privacy import has_small_group
from survmark.model.step import Step, picked
from survmark.model.steps import AnyStep, ConditionalFill
from survmark.model.table import Table, positions_in


def finish_cox(
    cohort: Cohort,
    fit: pd.Series | Model,
    *,
    steps: Sequence[Step] = (),
    name: str = "Cox model",
) -> Model:
    """The model that these coefficients make for a cohort, with its baseline hazard and cut.

    Terms with a coefficient of zero are dropped, along with the inputs and parts of steps that
    only they need. With a competing event the model holds a second one, of that event, which takes
    the same terms and every clinical variable.

    Args:
        cohort: The training patients. If they are ``prepared``, the model holds those steps.
        fit: Log hazard ratios, indexed by the design's columns after the steps; or a model whose
            coefficients to take.
        steps: More preprocessing, in order. By default, that of ``fit``.
        name: What to call the model.
    """
    coef, levels, ties = fit.coef if isinstance(fit, Model) else fit, {}, "efron"
    if isinstance(fit, Model):
        levels, ties = fit.levels, getattr(fit, "ties", ties)
        steps = steps or (() if cohort.origin else fit.steps)
    used = coef.to_numpy() != 0
    return _finished(cohort, coef if used.all() else coef[used], steps, name, ties, levels, CAREFUL)


class FittedModel(Model):
    """A model that is still beside its training patients, and learns its fields on first use.

    A loop that reads only coefficients so never waits for baselines. A subclass sets the
    attributes below, and has a ``table`` method.
    """

    cohort: Cohort
    ties: str
    table: Callable[..., pd.DataFrame]
    _columns: tuple[str, ...]
    _coef: np.ndarray
    _covariance: np.ndarray
    _risk: RiskSets | None = None  # if the fit has them at hand

    @cached_property
    def coef(self) -> pd.Series:
        """Log hazard ratios, per unit of each column."""
        return pd.Series(self._coef, pd.Index(self._columns, dtype=object), name="coef")

    @property
    def covariance(self) -> pd.DataFrame:
        """That of the coefficients: under any penalty, and with the uncertainty about any gaps."""
        return pd.DataFrame(self._covariance, self.coef.index, self.coef.index, copy=True)

    def _later_steps(self) -> Sequence[Step]:
        """Steps that new patients need, beyond those that prepared the cohort."""
        return ()

    @cached_property
    def _finished(self) -> Model:
        steps, levels = self._later_steps(), self.cohort.levels
        known = self._covariance, self._risk
        return _finished(
            self.cohort, self.coef, steps, "Cox model", self.ties, levels, PLAIN, *known
        )

    def _heading(self) -> str:
        return f"Cox model of {len(self.cohort):,} patients with {self.cohort.event.sum():,} events"

    def __repr__(self) -> str:
        return f"{self._heading()}\n{self.table().to_string(float_format='{:.4g}'.format)}"

    def _repr_html_(self) -> str:
        return f"<p>{self._heading()}</p>{self.table().to_html(float_format='{:.3g}'.format)}"


for _field in fields(Model):
    setattr(FittedModel, _field.name, property(attrgetter(f"_finished.{_field.name}")))


def _finished(
    cohort: Cohort,
    coef: pd.Series,
    steps: Sequence[Step],
    name: str,
    ties: str,
    observed: Levels,
    events_per_term: int,
    covariance: Any = None,
    risk: RiskSets | None = None,
) -> Model:
    """``observed`` holds the levels that the fit saw, which may be fewer than the cohort's."""
    if not np.isfinite(coef.to_numpy(float)).all():
        raise ValueError(f"The coefficient of {coef.index[~np.isfinite(coef)][0]!r} is not finite.")
    ready, (cohort, earlier) = cohort, cohort.unprepared()
    steps, terms = (*earlier, *steps), tuple(coef.index.tolist())
    made = {name for step in steps for name in step.makes}
    inputs = tuple(dict.fromkeys(n for n in cohort.variables + ready.variables if n not in made))
    # A normal model has a term for each of the cohort's levels, so its categories keep them all.
    fixed = {name for step in steps if isinstance(step, ConditionalFill) for name in step.columns}
    levels = (
        ready.levels | cohort.levels | {n: own for n, own in observed.items() if n not in fixed}
    )
    variables, kept = _pruned(inputs, levels, terms, steps)
    second = _second_terms(ready, levels, terms, variables)
    if second and len(second[0]) > len(terms):
        variables, kept = _pruned(inputs, levels, second[0], steps)
    needed = set(variables)
    levels = {name: own for name, own in levels.items() if name in needed}
    markers = tuple(
        [name for name in dict.fromkeys(cohort.markers + ready.markers) if name in needed]
    )

    table = Table.of(cohort, variables, levels)
    assayed = [name for name in markers if name not in cohort.clinical]
    if covariance is not None and has_small_group(table.values, variables, levels):
        covariance = None
    reference, others = run_for_reference(kept, table, assayed)
    values = table.terms(terms)
    centres = values.mean(axis=1)
    scores = weighted_sum(values, coef.to_numpy(), centres)
    competing = None
    if second:
        names, clinical, plain = second
        weights = np.append(coef.to_numpy(), np.zeros(len(names) - len(terms)))
        competing = competing_model(
            cohort.outcome,
            names,
            table.terms(names),
            coef=weights,
            clinical=clinical,
            plain=plain,
            events_per_term=events_per_term,
            ties=ties,
        )
    model = Model(
        name=name,
        training=Training(
            cohort=cohort.name or "",
            simulated=cohort.simulated,
            id=cohort.id,
            patients=len(cohort),
            events=int(cohort.event.sum()),
            # Rounded outwards, as with one variable the ends would be two patients' own values.
            score_range=(np.floor(10 * scores.min()) / 10, np.ceil(10 * scores.max()) / 10),
            others=others,
        ),
        time_unit=cohort.time_unit,
        variables=variables,
        levels=levels,
        reading=cohort.reading.of([*variables, cohort.strata, cohort.batch]),
        markers=markers,
        steps=cast(tuple[AnyStep, ...], tuple(kept)),
        terms=terms,
        coefficients=tuple(coef.tolist()),
        centres=tuple(centres.tolist()),
        coefficient_covariance=covariance,
        cut=_median_cut(scores),
        strata=cohort.strata,
        baselines=baselines_of(cohort.outcome, risk or risk_sets(cohort.outcome, ties), scores),
        competing=competing,
        reference=reference,
    )
    if len(model.baselines) < 2 or not 0 < (at := cohort.outcome.usual_horizon()) < np.inf:
        return model
    # Scores compare patients of one stratum only. In strata so small that most have had no event
    # by then, as matched sets are, risks compare nobody.
    risks = model.absolute_risk(cohort, at, pd.Series(scores)).to_numpy()
    if not np.median(risks) > 0:
        return model
    return model.replace(risk_cut=RiskCut(at=at, risk=_median_cut(risks)))


def _median_cut(values: np.ndarray) -> float:
    """The median; or just below it, if those who tie there make the high group nearer a half."""
    median = float(np.median(values))
    below, above = values[values < median], values[values > median]
    return (median + below.max()) / 2 if len(below) > len(above) else median


def _pruned(
    variables: tuple[str, ...], levels: Levels, terms: tuple[str, ...], steps: Sequence[Step]
) -> tuple[tuple[str, ...], list[Step]]:
    """The raw variables and the parts of the steps that the terms need."""
    names = variables + tuple(name for step in steps for name in step.makes)
    design = expand(np.empty((len(names), 0)), names, levels)
    needed = set(picked(names, design.variable[positions_in(design.columns, terms)].tolist()))
    kept: list[Step] = []
    for whole in reversed(steps):
        if step := whole.pruned(needed, levels):
            kept.insert(0, step)
            needed.update(step.columns)
    return tuple([name for name in variables if name in needed]), kept


def _second_terms(
    ready: Cohort, levels: Levels, terms: tuple[str, ...], used: tuple[str, ...]
) -> tuple[tuple[str, ...], np.ndarray, np.ndarray] | None:
    """The terms open to a competing event's model, which are clinical, and which a plain fit takes.

    A variable such as age may say little of the event and much of the competing one, so every
    clinical variable without gaps is there, even if the selector dropped it.
    """
    if not ready.outcome.competing.any():
        return None
    gaps = np.isnan(ready.values[: len(ready.clinical)]).any(axis=1)
    complete = tuple(name for name, gap in zip(ready.clinical, gaps, strict=True) if not gap)
    design = expand(np.empty((len(complete), 0)), complete, levels)
    owner = dict(zip(design.columns, picked(complete, design.variable.tolist()), strict=True))
    names = tuple(dict.fromkeys([*terms, *owner]))
    plain = [row < len(terms) or owner[name] not in used for row, name in enumerate(names)]
    return names, np.array([name in owner for name in names], bool), np.array(plain, bool)
