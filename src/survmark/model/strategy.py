"""A strategy: the one owner of everything between raw training rows and a model."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar, final

import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.model.finish import finish_cox
from survmark.model.model import Model
from survmark.model.step import Learner, Step, prepared

#: Takes prepared patients and a seed, and returns coefficients or a model of those patients.
Selector: TypeAlias = Callable[[Cohort, int], pd.Series | Model]
Result = TypeVar("Result")


class Fitter:
    """One set of training patients, and the work on it that strategies have in common."""

    def __init__(self, cohort: Cohort) -> None:
        self.cohort = cohort
        self._last: dict[Any, tuple[tuple[Any, ...], Any]] = {}

    def once(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """``work(*arguments)``, unless that was its last call. Older ones would fill the memory."""
        if work not in self._last or self._last[work][0] != arguments:
            self._last[work] = arguments, work(*arguments)
        return self._last[work][1]


class Strategy:
    """Steps that prepare the training patients, then a selector that finds the coefficients.

    Both see only the patients that :meth:`fit` is given, and the model holds the steps.

    Args:
        name: What reports call it.
        fit: The selector. ``fit(prepared_cohort, seed)`` gives coefficients, indexed by the
            design's columns, or a model such as the result of ``fit_cox``.
        unsuitable: ``unsuitable(cohort)`` gives the reason why the strategy cannot be used on
            that cohort, or ``None`` if it can.
        steps: Steps, or functions that learn one from the training patients (``Fill.learn``).
        candidates: Narrows the cohort, before the steps, to the variables that may be used.

    >>> from survmark import Strategy, fit_cox, load_cohort
    >>> plain = Strategy("plain Cox", lambda training, seed: fit_cox(training))
    >>> plain.fit(load_cohort("gbsg")).name
    'plain Cox'
    """

    def __init__(
        self,
        name: str,
        fit: Selector,
        unsuitable: Callable[[Cohort], str | None] = lambda cohort: None,
        *,
        steps: Sequence[Step | Learner] = (),
        candidates: Callable[[Cohort], Cohort] = lambda cohort: cohort,
    ) -> None:
        self.name, self.selector, self.unsuitable, self.steps = name, fit, unsuitable, tuple(steps)
        self.candidates = candidates

    def __repr__(self) -> str:
        return f"Strategy({self.name!r})"

    @final
    def fit(self, cohort: Cohort, seed: int = 0) -> Model:
        """Run the strategy on raw training patients."""
        return self.fit_on(Fitter(cohort), seed)

    def fit_on(self, fitter: Fitter, seed: int) -> Model:
        """:meth:`fit`, with any work that another strategy has just done."""
        try:
            ready = fitter.once(prepared, self.candidates(fitter.cohort), self.steps)
            # The selector is told of no steps, so whatever it returns holds only its own.
            found = self.selector(ready.as_recorded(), seed)
        except ValueError as error:
            raise ValueError(f"The strategy {self.name!r} could not be fitted. {error}") from error
        if isinstance(found, pd.Series):
            return finish_cox(ready, found, name=self.name)
        if not isinstance(found, Model):
            raise ValueError(f"The strategy {self.name!r} must return coefficients or a Model.")
        if ready.origin or ready.outcome.competing.any():
            return finish_cox(ready, found, steps=found.steps, name=self.name)
        return found.replace(name=self.name, coefficient_covariance=None)
