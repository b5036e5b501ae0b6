"""Turn fitted coefficients and their preprocessing into a model that can score new patients."""

from collections.abc import Sequence
from dataclasses import fields
from functools import cached_property
from operator import attrgetter
from typing import cast

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cohort.design import expand
from survmark.cox.baseline import baseline_hazard
from survmark.model.arithmetic import weighted_sum
from survmark.model.batches import run_for_reference
from survmark.model.fields import Levels
from survmark.model.model import Baseline, Model, Training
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
    only they need.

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
    return _finished(cohort, coef[coef != 0], steps, name, ties, levels)


class FittedModel(Model):
    """A model that is still beside its training patients, and learns its fields on first use.

    A loop that reads only coefficients so never waits for baselines. A subclass sets ``cohort``
    and ``ties``, and has its own ``coef`` and ``covariance``.
    """

    cohort: Cohort
    ties: str

    def _later_steps(self) -> Sequence[Step]:
        """Steps that new patients need, beyond those that prepared the cohort."""
        return ()

    @cached_property
    def _finished(self) -> Model:
        steps, levels = self._later_steps(), self.cohort.levels
        model = _finished(self.cohort, self.coef, steps, "Cox model", self.ties, levels)
        return model.replace(coefficient_covariance=np.asarray(self.covariance))


for _field in fields(Model):
    setattr(FittedModel, _field.name, property(attrgetter(f"_finished.{_field.name}")))


def _finished(
    cohort: Cohort, coef: pd.Series, steps: Sequence[Step], name: str, ties: str, observed: Levels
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
    needed = set(variables)
    levels = {name: own for name, own in levels.items() if name in needed}
    markers = tuple(
        [name for name in dict.fromkeys(cohort.markers + ready.markers) if name in needed]
    )

    table = Table.of(cohort, variables, levels)
    assayed = [name for name in markers if name not in cohort.clinical]
    reference = run_for_reference(kept, table, assayed)
    values = table.terms(terms)
    centres = values.mean(axis=1)
    scores = weighted_sum(values, coef.to_numpy(), centres)
    return Model(
        name=name,
        training=Training(
            cohort=cohort.name or "",
            simulated=cohort.simulated,
            id=cohort.id,
            patients=len(cohort),
            events=int(cohort.event.sum()),
            score_range=(scores.min(), scores.max()),
        ),
        time_unit=cohort.time_unit,
        variables=variables,
        levels=levels,
        markers=markers,
        steps=cast(tuple[AnyStep, ...], tuple(kept)),
        terms=terms,
        coefficients=tuple(coef.tolist()),
        centres=tuple(centres.tolist()),
        cut=np.median(scores),
        strata=cohort.strata,
        baselines=_baselines(cohort, scores, ties),
        reference=reference,
    )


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


def _baselines(cohort: Cohort, scores: np.ndarray, ties: str) -> dict[str, Baseline]:
    hazards, baselines = baseline_hazard(cohort, scores, ties), {}
    for code in np.unique(cohort.stratum):
        label = cohort.outcome.stratum_labels[code]
        times, hazard = hazards[label].index.to_numpy(), hazards[label].to_numpy()
        rises = np.diff(hazard, prepend=0.0) > 0
        baselines[label] = Baseline(
            times=times[rises].tolist(),
            cumulative_hazard=hazard[rises].tolist(),
            follow_up=cohort.time[cohort.stratum == code].max(),
        )
    return baselines
