"""Who may be cross-validated: built-in strategies, a user's own, and outside estimators."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.model.fields import Levels
from survmark.model.finish import finish_cox
from survmark.model.model import Model
from survmark.model.step import prepared
from survmark.model.steps import ConditionalFill
from survmark.model.strategy import Fitter, Strategy
from survmark.selection.groundwork import Groundwork
from survmark.selection.strategies import STRATEGIES, Adjust, BuiltIn, as_strategy

#: Strategies, their names, or estimators with ``fit(X, y)`` and ``predict(X)``. A mapping, or a
#: pair of a name and an estimator, says what to call them.
Entrants: TypeAlias = str | Strategy | Sequence[Any] | Mapping[str, Any]


@dataclass(frozen=True)
class Ranker:
    """A fitted outside estimator. It ranks patients, but has no absolute risk and no file."""

    inputs: Model  # its terms are the estimator's columns
    estimator: Any

    def calibrated_to(self, patients: Cohort) -> "Ranker":
        return replace(self, inputs=self.inputs.calibrated_to(patients))

    def predict(self, patients: Cohort) -> pd.Series:
        return pd.Series(self.estimator.predict(self.inputs.term_values(patients).T), dtype=float)


@dataclass(frozen=True)
class OutsideEstimator:
    """A scikit-learn style survival estimator, behind the usual steps."""

    name: str
    estimator: Any
    adjust: Adjust

    def unsuitable(self, cohort: Cohort) -> str | None:
        return None if cohort.variables else "it needs a variable"

    def fit_on(self, fitter: Fitter, seed: int) -> Any:
        """A :class:`Ranker`."""
        from sklearn.base import clone

        ready = fitter.once(Groundwork, fitter.cohort, self.adjust).ready
        estimator = clone(self.estimator, safe=False)
        inputs = finish_cox(ready, pd.Series(1.0, list(ready.design().columns)))
        settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
        for name, value in settings.items():
            if name.endswith("random_state") and value is None:
                estimator.set_params(**{name: seed})
        y = np.rec.fromarrays(
            [ready.event == 1, ready.time], dtype=[("event", bool), ("time", float)]
        )
        estimator.fit(inputs.term_values(ready).T, y)
        return Ranker(inputs, estimator)


class _WholeFill(ConditionalFill):
    def pruned(self, needed: set[str], levels: Levels) -> Self:
        return self


class Yardstick(BuiltIn):
    """The clinical model, with new patients' gaps filled from their markers too.

    Otherwise a marker that only follows a clinical variable would seem to add to it.
    """

    def __init__(self, adjust: Adjust) -> None:
        super().__init__("clinical yardstick", STRATEGIES["clinical"], adjust, None, {})

    def fit_on(self, fitter: Fitter, seed: int) -> Model:
        work = fitter.once(Groundwork, fitter.cohort, self.adjust)
        raw, steps = work.ready.unprepared()
        whole = [_WholeFill(**dict(s)) if isinstance(s, ConditionalFill) else s for s in steps]
        return finish_cox(
            prepared(raw, [*whole, *work.clinical.bends]), work.clinical.coef, name=self.name
        )


Entrant: TypeAlias = Strategy | OutsideEstimator


def entrants(wanted: Entrants, adjust: Adjust, max_markers: int | None = None) -> list[Entrant]:
    """Each as something with a name of its own, which fits a cohort."""
    if isinstance(wanted, Mapping):
        wanted = list(wanted.items())
    listed = wanted if isinstance(wanted, Sequence) and not isinstance(wanted, str) else [wanted]
    named = [one if isinstance(one, tuple) else (None, one) for one in listed]
    found = [_entrant(name, given, adjust, max_markers) for name, given in named]
    if twice := [name for name, count in Counter(one.name for one in found).items() if count > 1]:
        raise ValueError(f"Two strategies are called {twice[0]!r}. Give each its own name.")
    return found


def _entrant(name: str | None, given: Any, adjust: Adjust, max_markers: int | None) -> Entrant:
    if isinstance(given, OutsideEstimator):
        return given
    if hasattr(given, "fit") and hasattr(given, "predict"):
        return OutsideEstimator(name or type(given).__name__, given, adjust)
    strategy = copy(as_strategy(given, adjust, max_markers))
    strategy.name = name or strategy.name
    return strategy
