"""The built-in strategies: each way of choosing markers, from raw rows to a finished model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from survmark.assays.batch import Method
from survmark.cohort.cohort import Cohort
from survmark.cohort.names import nearest_hint
from survmark.model.finish import finish_cox
from survmark.model.model import Model
from survmark.model.step import prepared
from survmark.model.strategy import Fitter, Strategy
from survmark.resampling.loops import require_positive
from survmark.selection.bayesian.inclusion import bayesian_selection
from survmark.selection.blocks.panel import blocks_panel, imputed_coef
from survmark.selection.groundwork import Groundwork
from survmark.selection.lasso import lasso_coef
from survmark.selection.nested.outer import stable_variables
from survmark.selection.panel import panel_coef
from survmark.selection.ridge import ridge_coef
from survmark.selection.shrinkage import reduced
from survmark.selection.sign_average import sign_average_coef
from survmark.selection.stepwise import stepwise
from survmark.selection.swarm.search import swarm_coef

Adjust = Method | None


def _full(cohort: Cohort, seed: int) -> pd.Series:
    return panel_coef(cohort, cohort.markers)


def _stepwise(cohort: Cohort, seed: int) -> pd.Series:
    return panel_coef(cohort, stepwise(cohort, strict=False).cohort.markers)


def _nested(cohort: Cohort, seed: int, *, inner_folds: int = 10) -> pd.Series:
    folds = min(inner_folds, int(cohort.event.sum()))
    return _full(stable_variables(cohort, inner_folds=folds, seed=seed), seed)


def _blocks(cohort: Cohort, seed: int, *, imputations: int = 10, **settings: int) -> pd.Series:
    panel = blocks_panel(cohort, seed, imputations=imputations, **settings)
    return imputed_coef(cohort.select(markers=panel), imputations, seed)


def _bayesian(cohort: Cohort, seed: int, *, chains: int = 2, sweeps: int = 100) -> pd.Series:
    found = bayesian_selection(cohort, chains=chains, sweeps=sweeps, seed=seed)
    return imputed_coef(cohort.select(markers=found.panel), 10, seed)


@dataclass(frozen=True)
class Recipe:
    """What a built-in strategy does, and the shapes of cohort that it suits."""

    description: str
    selector: Callable[..., pd.Series] | Literal["smooth", "clinical"]
    markers: tuple[int, float] = (1, np.inf)  # fewest and most candidates
    fits_all: bool = False  # starts from an unpenalised fit of every variable
    imputes: bool = False  # handles the markers' gaps itself
    shrinks: bool = False  # shrinks the markers itself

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
    "clinical": Recipe("the smooth model of the clinical variables", "clinical", (0, np.inf)),
    "smooth": Recipe(
        "a penalised additive model of every variable, tuned by marginal likelihood",
        "smooth",
        (0, np.inf),
    ),
    "full": Recipe("an ordinary fit of every variable", _full, (1, 300), fits_all=True),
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
        _blocks,
        (2, 500),
        imputes=True,
    ),
    "swarm": Recipe(
        "Chacolla's ten most frequent markers from 10 swarms", swarm_coef, (11, np.inf)
    ),
    "bayesian": Recipe(
        "the markers with posterior inclusion above 0.5 (2 chains of 100 sweeps)",
        _bayesian,
        (1, 2500),
        imputes=True,
    ),
    "lasso": Recipe("the lasso, tuned by inner cross-validation", lasso_coef, shrinks=True),
    "ridge": Recipe("ridge regression, tuned by inner cross-validation", ridge_coef, shrinks=True),
    "sign-average": Recipe(
        "the signed mean of up to ten strongest markers", sign_average_coef, shrinks=True
    ),
}


class BuiltIn(Strategy):
    """A recipe on the groundwork that all the recipes share. :func:`named_strategy` makes one."""

    def __init__(
        self, name: str, recipe: Recipe, adjust: Adjust, most: int | None, settings: dict[str, Any]
    ) -> None:
        self.name, self.recipe, self.unsuitable = name, recipe, recipe.unsuitable
        self.adjust, self.max_markers, self.settings = adjust, most, settings

    @property
    def description(self) -> str:
        """What it does, for a report."""
        most = self.recipe.selector != "clinical" and self.max_markers
        limit = f", cut down to at most {most:,} marker{'s' * (most != 1)}" if most else ""
        return (
            "the smooth model"
            if most and self.recipe.selector == "smooth"
            else self.recipe.description
        ) + limit

    def fit_on(self, fitter: Fitter, seed: int) -> Model:
        try:
            cohort, coef = self._select(fitter.once(Groundwork, fitter.cohort, self.adjust), seed)
        except ValueError as error:
            raise ValueError(f"The strategy {self.name!r} could not be fitted. {error}") from error
        coef = reduced(cohort, coef, self.max_markers) if self.max_markers else coef
        return finish_cox(cohort, coef, name=self.name)

    def _select(self, work: Groundwork, seed: int) -> tuple[Cohort, pd.Series]:
        recipe = self.recipe
        if not callable(recipe.selector):
            if recipe.selector == "smooth":
                return work.smooth_cohort, work.smooth.coef
            return prepared(work.ready, work.clinical.bends), work.clinical.coef
        given = work.with_marker_gaps() if recipe.imputes else work.offered
        coef = recipe.selector(given, seed, **self.settings)
        return work.completed(coef, shrink=not recipe.shrinks)


def named_strategy(
    name: str,
    *,
    label: str | None = None,
    adjust: Adjust = "standardise",
    max_markers: int | None = None,
    **settings: Any,
) -> BuiltIn:
    """A built-in strategy. All but ``nested`` keep the clinical variables in the model.

    Each puts numeric variables on a scale that withstands skew and outliers, lets the clinical
    ones bend, and shrinks its coefficients. Gaps take conditional means or, with more than 150
    variables, medians; ``blocks`` and ``bayesian`` choose markers by multiple imputation. Every
    model can score a new patient who has gaps.

    Args:
        name: ``smooth``, ``clinical``, ``full``, ``stepwise``, ``nested``, ``blocks``, ``swarm``,
            ``bayesian``, ``lasso``, ``ridge`` or ``sign-average``.
        label: What reports call it, so that two settings of one strategy can be compared.
        adjust: How the markers of each ``batch`` are put on one scale, if the cohort has batches:
            ``"standardise"`` or ``"combat"``. ``None`` leaves them as they are.
        max_markers: Cut a larger model down to the markers that best reproduce its scores.
        **settings: For the method itself, such as ``size=5`` for ``sign-average``, ``models=100``
            for ``swarm`` or ``allocations=100`` for ``blocks``.
    """
    if name not in STRATEGIES:
        hint = nearest_hint(name, STRATEGIES)
        raise ValueError(
            f"There is no strategy {name!r}.{hint} Choose from {', '.join(STRATEGIES)}."
        )
    if adjust not in (*get_args(Method), None):
        raise ValueError(
            f"adjust is {adjust!r}; choose 'standardise' or 'combat'. Markers are rescaled only "
            "between the groups of the column that batch names."
        )
    if max_markers is not None:
        require_positive(max_markers=max_markers)
    if settings and not callable(STRATEGIES[name].selector):
        raise ValueError(f"The strategy {name!r} has no setting {next(iter(settings))!r}.")
    return BuiltIn(label or name, STRATEGIES[name], adjust, max_markers, settings)


def as_strategy(
    strategy: str | Strategy, adjust: Adjust = "standardise", max_markers: int | None = None
) -> Strategy:
    """The strategy itself, or the built-in one of that name; ``lasso-5`` keeps five markers."""
    if isinstance(strategy, Strategy):
        return strategy
    if not isinstance(strategy, str):
        raise ValueError(f"Give a strategy's name, or Strategy(name, fit), not {strategy!r}.")
    name, _, size = strategy.rpartition("-")
    if name in STRATEGIES and size.isdecimal():
        most = min(int(size), max_markers or int(size))
        return named_strategy(name, label=strategy, adjust=adjust, max_markers=most)
    return named_strategy(strategy, adjust=adjust, max_markers=max_markers)


def fit_model(
    cohort: Cohort,
    strategy: str | Strategy = "smooth",
    *,
    max_markers: int | None = None,
    seed: int = 0,
) -> Model:
    """Fit one strategy to all of a cohort, without a race.

    The default is a penalised additive Cox model. It needs no logs, units or trimming of outliers,
    bends where the data support it, and tunes itself.

    Args:
        cohort: Raw patients, with or without gaps.
        strategy: A built-in strategy's name (see ``named_strategy``), or a :class:`Strategy`.
        max_markers: The most markers that a named strategy's model may need.
        seed: Fixes the strategy's random choices.

    >>> from survmark import fit_model, load_cohort
    >>> fit_model(load_cohort("rotterdam"), max_markers=1).markers
    ('pr',)
    """
    if max_markers is not None and not isinstance(strategy, str):
        raise ValueError("max_markers goes with a strategy's name. Give it to named_strategy.")
    chosen = as_strategy(strategy, max_markers=max_markers)
    if reason := chosen.unsuitable(cohort):
        raise ValueError(f"The strategy {chosen.name!r} does not suit this cohort: {reason}.")
    return chosen.fit(cohort, seed)
