"""The built-in strategies: each way of choosing markers, from raw rows to a finished model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from survmark.assays.batch import Method
from survmark.cohort.cohort import Cohort
from survmark.cohort.names import nearest_hint
from survmark.model.model import Model
from survmark.model.step import Learner, Step
from survmark.model.steps import BatchRescale, ConditionalFill, Fill
from survmark.model.strategy import Strategy
from survmark.selection.bayesian.inclusion import bayesian_selection
from survmark.selection.blocks.panel import blocks_model, imputed_model, measured_markers
from survmark.selection.lasso import lasso_coef
from survmark.selection.nested.outer import stable_variables
from survmark.selection.panel import panel_coef
from survmark.selection.ridge import ridge_coef
from survmark.selection.sign_average import sign_average_coef
from survmark.selection.stepwise import stepwise
from survmark.selection.swarm.search import swarm_coef

Adjust = Method | Literal["auto"] | None

MOST_FOR_NORMAL_MODEL = 150  # variables; gaps among more take the median


def _full(cohort: Cohort, seed: int) -> pd.Series:
    return panel_coef(cohort, cohort.markers)


def _stepwise(cohort: Cohort, seed: int) -> pd.Series:
    return panel_coef(cohort, stepwise(cohort, strict=False).cohort.markers)


def _nested(cohort: Cohort, seed: int, *, inner_folds: int = 10) -> pd.Series:
    folds = min(inner_folds, int(cohort.event.sum()))
    return _full(stable_variables(cohort, inner_folds=folds, seed=seed), seed)


def _bayesian(cohort: Cohort, seed: int, *, chains: int = 2, sweeps: int = 100) -> Model:
    found = bayesian_selection(cohort, chains=chains, sweeps=sweeps, seed=seed)
    return imputed_model(cohort, found.panel, imputations=10, seed=seed)


@dataclass(frozen=True)
class BuiltIn:
    """A built-in strategy: what it does, and the shapes of cohort that it suits."""

    description: str
    selector: Callable[..., pd.Series | Model]
    markers: tuple[int, float] = (1, np.inf)  # fewest and most candidates
    fits_all: bool = False  # starts from an unpenalised fit of every variable
    imputes: bool = False  # handles gaps itself

    def unsuitable(self, cohort: Cohort) -> str | None:
        """Why the strategy cannot be used on this cohort, or None if it can."""
        markers, (fewest, most) = len(cohort.variables) - len(cohort.clinical), self.markers
        if markers < fewest:
            return f"it needs at least {fewest} markers that are not clinical, and has {markers}"
        if markers > most:
            return f"it takes at most {most:,} markers, and there are {markers:,}"
        if self.fits_all and len(cohort.variables) > 0.75 * cohort.event.sum():
            return (
                f"it fits all {len(cohort.variables):,} variables at once, which "
                f"{cohort.event.sum():,} events cannot support"
            )
        return None


STRATEGIES = {
    "clinical": BuiltIn("the clinical variables alone", _full, (0, np.inf)),
    "full": BuiltIn("every variable, without a penalty", _full, (1, 300), fits_all=True),
    "stepwise": BuiltIn("backward selection by AIC", _stepwise, (1, 100), fits_all=True),
    "nested": BuiltIn(
        "Parisi's elimination by inner cross-validation, in one round",
        _nested,
        (2, 100),
        fits_all=True,
    ),
    "blocks": BuiltIn(
        "Emerson's random blocks (10 allocations, 10 imputations), then four markers by forward "
        "selection",
        blocks_model,
        (2, 500),
        imputes=True,
    ),
    "swarm": BuiltIn(
        "Chacolla's ten most frequent markers from 10 swarms", swarm_coef, (11, np.inf)
    ),
    "bayesian": BuiltIn(
        "the markers with posterior inclusion above 0.5 (2 chains of 100 sweeps)",
        _bayesian,
        (1, 2500),
        imputes=True,
    ),
    "lasso": BuiltIn("the lasso, tuned by inner cross-validation", lasso_coef),
    "ridge": BuiltIn("ridge regression, tuned by inner cross-validation", ridge_coef),
    "sign-average": BuiltIn("the signed mean of the ten strongest markers", sign_average_coef),
}


def named_strategy(
    name: str, *, label: str | None = None, adjust: Adjust = "auto", **settings: Any
) -> Strategy:
    """A built-in strategy. All but ``nested`` keep the clinical variables in the model.

    Each learns its preprocessing from the patients that it is given. ``blocks`` and ``bayesian``
    use multiple imputation; the others fill gaps by conditional means or, with more than 150
    variables, by medians. Every model can score a new patient who has gaps.

    Args:
        name: ``clinical``, ``full``, ``stepwise``, ``nested``, ``blocks``, ``swarm``,
            ``bayesian``, ``lasso``, ``ridge`` or ``sign-average``.
        label: What reports call it, so that two settings of one strategy can be compared.
        adjust: How to put the markers of different batches on one scale: ``"standardise"``,
            ``"combat"`` or ``None``.
        **settings: For the method itself, such as ``size=5`` for ``sign-average``, ``models=100``
            for ``swarm`` or ``allocations=100`` for ``blocks``.
    """
    if name not in STRATEGIES:
        hint = nearest_hint(name, STRATEGIES)
        raise ValueError(
            f"There is no strategy {name!r}.{hint} Choose from {', '.join(STRATEGIES)}."
        )
    if adjust not in ("auto", "standardise", "combat", None):
        raise ValueError(f"adjust is {adjust!r}; choose 'auto', 'standardise', 'combat' or None.")
    built_in = STRATEGIES[name]
    return Strategy(
        label or name,
        partial(built_in.selector, **settings),
        built_in.unsuitable,
        steps=usual_steps(adjust, fill=not built_in.imputes),
        candidates=_clinical_only if name == "clinical" else measured_markers,
    )


def usual_steps(adjust: Adjust, *, fill: bool = True) -> list[Learner]:
    """What the built-in strategies do first: put batches on one scale, and fill the gaps."""
    return [partial(_batch_step, adjust), *[_fill_step] * fill]


def as_strategy(strategy: str | Strategy, adjust: Adjust = "auto") -> Strategy:
    """The strategy itself, or the built-in one of that name."""
    if isinstance(strategy, Strategy):
        return strategy
    if not isinstance(strategy, str):
        raise ValueError(f"Give a strategy's name, or Strategy(name, fit), not {strategy!r}.")
    return named_strategy(strategy, adjust=adjust)


def fit_model(cohort: Cohort, strategy: str | Strategy = "ridge", *, seed: int = 0) -> Model:
    """Fit one strategy to all of a cohort, without a race.

    Args:
        cohort: Raw patients, with or without gaps.
        strategy: A built-in strategy's name (see ``named_strategy``), or a :class:`Strategy`.
        seed: Fixes the strategy's random choices.
    """
    chosen = as_strategy(strategy)
    if reason := chosen.unsuitable(cohort):
        raise ValueError(f"The strategy {chosen.name!r} does not suit this cohort: {reason}.")
    return chosen.fit(cohort, seed)


def _clinical_only(cohort: Cohort) -> Cohort:
    return measured_markers(cohort.keep(cohort.clinical))


def _batch_step(adjust: Adjust, cohort: Cohort) -> Step | None:
    if adjust == "auto":
        adjust = "standardise" if cohort.batch else None
    has_markers = len(cohort.variables) > len(cohort.clinical)
    return BatchRescale.learn(cohort, adjust) if adjust and cohort.batch and has_markers else None


def _fill_step(cohort: Cohort) -> Step | None:
    fill = ConditionalFill if len(cohort.variables) <= MOST_FOR_NORMAL_MODEL else Fill
    return fill.learn(cohort) if cohort.variables else None
