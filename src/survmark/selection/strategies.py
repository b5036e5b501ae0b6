"""The built-in strategies: each way of choosing markers, from raw rows to a finished model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from survmark.assays.batch import SMALLEST_BATCH, Method
from survmark.cohort.cohort import Cohort
from survmark.cohort.names import nearest_hint
from survmark.model.cox import CoxModel
from survmark.model.finish import finish, finish_cox
from survmark.model.model import Model
from survmark.model.step import Step, prepared
from survmark.model.steps import BatchRescale, ConditionalFill, Fill
from survmark.model.strategy import Strategy
from survmark.selection.bayesian.inclusion import bayesian_selection
from survmark.selection.blocks.panel import blocks_model, imputed_model, measured_markers
from survmark.selection.lasso import lasso_model
from survmark.selection.nested.outer import stable_variables
from survmark.selection.panel import panel_coef
from survmark.selection.ridge import ridge_model
from survmark.selection.sign_average import sign_average_model
from survmark.selection.stepwise import stepwise
from survmark.selection.swarm.search import swarm_model

Adjust = Method | Literal["auto"] | None

MOST_FOR_NORMAL_MODEL = 150  # variables; gaps among more take the median
_BATCH_SHARE = 0.1


def _full(cohort: Cohort, seed: int, *, steps: Sequence[Step]) -> Model:
    return finish(cohort, panel_coef(prepared(cohort, steps), cohort.markers), steps=steps)


def _stepwise(cohort: Cohort, seed: int, *, steps: Sequence[Step]) -> Model:
    ready = prepared(cohort, steps)
    markers = stepwise(ready, strict=False).cohort.markers
    return finish(cohort, panel_coef(ready, markers), steps=steps)


def _nested(cohort: Cohort, seed: int, *, steps: Sequence[Step], inner_folds: int = 10) -> Model:
    ready = prepared(cohort, steps)
    folds = min(inner_folds, int(ready.event.sum()))
    chosen = stable_variables(ready, inner_folds=folds, seed=seed)
    return finish(cohort, panel_coef(chosen, chosen.markers), steps=steps)


def _bayesian(
    cohort: Cohort, seed: int, *, steps: Sequence[Step], chains: int = 2, sweeps: int = 100
) -> Model:
    found = bayesian_selection(prepared(cohort, steps), chains=chains, sweeps=sweeps, seed=seed)
    return imputed_model(cohort, found.panel, steps=steps, imputations=10, seed=seed)


@dataclass(frozen=True)
class Recipe:
    """A built-in strategy: what it does, and the shapes of cohort that it suits."""

    description: str
    build: Callable[..., Model]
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


RECIPES = {
    "clinical": Recipe("the clinical variables alone", _full, (0, np.inf)),
    "full": Recipe("every variable, without a penalty", _full, (1, 300), fits_all=True),
    "stepwise": Recipe("backward selection by AIC", _stepwise, (1, 100), fits_all=True),
    "nested": Recipe(
        "Parisi's elimination by inner cross-validation, in one round",
        _nested,
        (2, 100),
        fits_all=True,
    ),
    "blocks": Recipe(
        "Emerson's random blocks (10 allocations, 10 imputations), then four markers by forward "
        "selection",
        blocks_model,
        (2, 500),
        imputes=True,
    ),
    "swarm": Recipe(
        "Chacolla's ten most frequent markers from 10 swarms", swarm_model, (11, np.inf)
    ),
    "bayesian": Recipe(
        "the markers with posterior inclusion above 0.5 (2 chains of 100 sweeps)",
        _bayesian,
        (1, 2500),
        imputes=True,
    ),
    "lasso": Recipe("the lasso, tuned by inner cross-validation", lasso_model),
    "ridge": Recipe("ridge regression, tuned by inner cross-validation", ridge_model),
    "sign-average": Recipe("the signed mean of the ten strongest markers", sign_average_model),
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
        adjust: How to put the markers of different strata on one scale: ``"standardise"``,
            ``"combat"`` or ``None``. ``"auto"`` standardises if the strata look like batches,
            in that they explain over a tenth of the median marker's variance.
        **settings: For the method itself, such as ``size=5`` for ``sign-average``, ``models=100``
            for ``swarm`` or ``allocations=100`` for ``blocks``.
    """
    if name not in RECIPES:
        hint = nearest_hint(name, RECIPES)
        raise ValueError(f"There is no strategy {name!r}.{hint} Choose from {', '.join(RECIPES)}.")
    if adjust not in ("auto", "standardise", "combat", None):
        raise ValueError(f"adjust is {adjust!r}; choose 'auto', 'standardise', 'combat' or None.")
    fit = partial(_fit, name, adjust, settings)
    return Strategy(label or name, fit, RECIPES[name].unsuitable)


def as_strategy(strategy: str | Strategy, adjust: Adjust = "auto") -> Strategy:
    """The strategy itself, or the built-in one of that name."""
    if isinstance(strategy, Strategy):
        return strategy
    if not isinstance(strategy, str):
        raise ValueError(f"Give a strategy's name, or Strategy(name, fit), not {strategy!r}.")
    return named_strategy(strategy, adjust=adjust)


def fitted_model(strategy: Strategy, cohort: Cohort, seed: int) -> Model:
    """Run a strategy, finishing a plain ``CoxModel`` if that is what it returns."""
    try:
        model: Model | CoxModel = strategy.fit(cohort, seed)
    except ValueError as error:
        raise ValueError(f"The strategy {strategy.name!r} could not be fitted. {error}") from error
    if isinstance(model, CoxModel):
        model = finish_cox(model.cohort, model)
    if not isinstance(model, Model):
        raise ValueError(f"The strategy {strategy.name!r} must return a Model or a CoxModel.")
    return model.model_copy(update={"name": strategy.name})


def _fit(name: str, adjust: Adjust, settings: dict[str, Any], cohort: Cohort, seed: int) -> Model:
    recipe = RECIPES[name]
    cohort = cohort.keep(cohort.clinical) if name == "clinical" else cohort
    cohort = measured_markers(cohort)
    steps: list[Step] = []
    if adjust == "auto":
        adjust = "standardise" if _strata_are_batches(cohort) else None
    if adjust and len(cohort.variables) > len(cohort.clinical):
        steps.append(BatchRescale.learn(cohort, adjust))
    if cohort.variables and not recipe.imputes:
        fill = ConditionalFill if len(cohort.variables) <= MOST_FOR_NORMAL_MODEL else Fill
        steps.append(fill.learn(prepared(cohort, steps)))
    return recipe.build(cohort, seed, steps=steps, **settings)


def _strata_are_batches(cohort: Cohort) -> bool:
    _, stratum, sizes = np.unique(cohort.stratum, return_inverse=True, return_counts=True)
    markers = cohort.values[len(cohort.clinical) :]
    if len(sizes) < 2 or sizes.min() < SMALLEST_BATCH or not len(markers):
        return False
    sample = np.ma.masked_invalid(markers[:: 1 + len(markers) // 500])
    total = sample.var(axis=1) * sample.count(axis=1)
    parts = [sample[:, stratum == code] for code in range(len(sizes))]
    within = np.sum([np.ma.filled(p.var(axis=1) * p.count(axis=1), 0) for p in parts], axis=0)
    varies = np.ma.filled(total > 0, False)
    # Chance alone explains one part in n for each stratum after the first.
    threshold = _BATCH_SHARE + (len(sizes) - 1) / len(cohort)
    return bool(varies.any() and np.ma.median(1 - within[varies] / total[varies]) > threshold)
