"""Turn fitted coefficients and their preprocessing into a model that can score new patients."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cohort.design import expand
from survmark.cox.baseline import baseline_hazard
from survmark.model.arithmetic import weighted_sum
from survmark.model.batches import run_for_reference
from survmark.model.cox import CoxModel
from survmark.model.fields import Levels
from survmark.model.model import Baseline, Model, Training, term_values
from survmark.model.step import Step, picked
from survmark.model.steps import ConditionalFill
from survmark.model.table import Table, positions_in


def finish(
    cohort: Cohort,
    coef: pd.Series,
    *,
    steps: Sequence[Step] = (),
    name: str = "",
    ties: str = "efron",
    levels: Levels | None = None,
) -> Model:
    """Make a :class:`~survmark.model.model.Model`, learning its baseline hazard and median cut.

    Terms with a coefficient of zero are dropped, along with the inputs and parts of steps that
    only they need.

    Args:
        cohort: The raw training patients, before any step.
        coef: Log hazard ratios, indexed by the design's columns after the steps.
        steps: The preprocessing, in order.
        name: What to call the model.
        ties: The rule for tied times with which the coefficients were fitted.
        levels: The categories' levels, if the fit set aside some that no patient has.
    """
    if not np.isfinite(coef.to_numpy(float)).all():
        raise ValueError(f"The coefficient of {coef.index[~np.isfinite(coef)][0]!r} is not finite.")
    coef = coef[coef != 0]
    terms = tuple(coef.index.tolist())
    levels = cohort.levels | (levels or {})
    variables, kept = _pruned(cohort.variables, levels, terms, steps)
    needed = set(variables)
    levels = {name: own for name, own in levels.items() if name in needed}
    markers = tuple([name for name in cohort.markers if name in needed])

    table = Table.of(cohort, variables, levels)
    assayed = [name for name in markers if name not in cohort.clinical]
    reference = run_for_reference(kept, table, assayed)
    values = term_values(table, terms)
    centres = values.mean(axis=1)
    scores = weighted_sum(values, coef.to_numpy(), centres)
    fields = {
        "name": name,
        "training": Training(
            cohort=cohort.name or "",
            simulated=cohort.simulated,
            id=cohort.id,
            patients=len(cohort),
            events=int(cohort.event.sum()),
            score_range=(scores.min(), scores.max()),
        ),
        "time_unit": cohort.time_unit,
        "variables": variables,
        "levels": levels,
        "markers": markers,
        "steps": kept,
        "terms": terms,
        "coefficients": coef,
        "centres": centres,
        "cut": np.median(scores),
        "strata": cohort.strata,
        "baselines": _baselines(cohort, scores, ties),
        "reference": reference,
    }
    return Model.model_validate(fields)


def finish_cox(
    cohort: Cohort, fit: CoxModel, *, steps: Sequence[Step] = (), name: str = "Cox model"
) -> Model:
    """Finish the result of ``fit_cox`` or ``stepwise``: ``finish_cox(cohort, fit_cox(cohort))``.

    With ``steps``, pass the raw cohort and a fit to ``prepared(cohort, steps)``.
    """
    # A normal model has a term for each of the cohort's levels, so its categories keep them all.
    fixed = {name for step in steps if isinstance(step, ConditionalFill) for name in step.columns}
    levels = {name: own for name, own in fit.levels.items() if name not in fixed}
    return finish(cohort, fit.coef, steps=steps, name=name, ties=fit.ties, levels=levels)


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
