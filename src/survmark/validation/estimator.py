"""Any strategy as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from survmark.cohort.cohort import Cohort
from survmark.cohort.names import as_names
from survmark.metrics.concordance import concordance
from survmark.model.strategy import Strategy
from survmark.selection.strategies import fit_model

_TIME, _EVENT = "(time)", "(event)"


class StrategyEstimator(BaseEstimator):
    """A strategy for ``Pipeline``, ``cross_val_score`` and ``GridSearchCV``.

    ``y`` is scikit-survival's structured array: the event indicator, then the time. Every column
    of ``X`` that is not given another role is a marker. An array's columns are called ``x0``,
    ``x1`` and so on. The finished :class:`Model` is ``model_``.

    Args:
        strategy: A built-in strategy's name, or a :class:`Strategy`.
        clinical: Columns of ``X`` that are clinical variables.
        strata: A column of ``X`` that stratifies the fit and the score.
        batch: A column of ``X`` whose groups' markers are put on one scale.
        seed: Fixes the strategy's random choices.

    >>> import numpy as np
    >>> from survmark import StrategyEstimator, load_cohort
    >>> gbsg = load_cohort("gbsg")
    >>> X, y = gbsg.frame[["nodes", "pr"]], np.rec.fromarrays([gbsg.event == 1, gbsg.time])
    >>> StrategyEstimator().fit(X, y).model_.variables
    ('nodes', 'pr')
    """

    def __init__(
        self,
        strategy: str | Strategy = "smooth",
        *,
        clinical: Sequence[str] = (),
        strata: str | None = None,
        batch: str | None = None,
        seed: int = 0,
    ) -> None:
        self.strategy = strategy
        self.clinical = clinical
        self.strata = strata
        self.batch = batch
        self.seed = seed

    def fit(self, X: Any, y: np.ndarray) -> Self:
        """Run the whole strategy on these patients."""
        frame, (event, time) = self._frame(X, reset=True), _outcome(y)
        others = {*as_names(self.clinical), self.strata, self.batch}
        cohort = Cohort(
            frame.assign(**{_TIME: time, _EVENT: event}),
            time=_TIME,
            missing={"*": []},  # scikit-learn writes a gap as NaN, so no number is a code
            event=_EVENT,
            markers=[name for name in frame.columns if name not in others],
            clinical=self.clinical,
            strata=self.strata,
            batch=self.batch,
        )
        self.model_ = fit_model(cohort, self.strategy, seed=self.seed)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Risk scores: higher means an earlier event."""
        check_is_fitted(self)
        return self.model_.predict(self._frame(X, reset=False)).to_numpy()

    def score(self, X: Any, y: np.ndarray) -> float:
        """Harrell's C."""
        event, time = _outcome(y)
        strata = self._frame(X, reset=False)[self.strata] if self.strata else None
        return concordance(time, event, self.predict(X), strata=strata)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        named = isinstance(X, pd.DataFrame)
        if reset or not named:  # the model finds named columns itself, in any order
            validate_data(self, X, y="no_validation", reset=reset, skip_check_array=True)
        if named:
            return X.rename(columns=str)
        names = getattr(self, "feature_names_in_", None)
        return pd.DataFrame(X).add_prefix("x") if names is None else pd.DataFrame(X, columns=names)


def _outcome(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    fields = list(getattr(getattr(y, "dtype", None), "names", None) or ())
    if len(fields) != 2 or y.dtype[0].kind != "b":
        raise ValueError(
            "y must be a structured array of a boolean event and then a time, as "
            "sksurv.util.Surv.from_arrays makes."
        )
    return y[fields[0]], y[fields[1]]
