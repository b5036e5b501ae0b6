import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from survmark import StrategyEstimator, fit_model
from tests.cox.cohorts import cohort_of
from tests.selection.test_strategies import planted

FRAME = planted()
X = FRAME.filter(regex="^m")
Y = np.array(
    list(zip(FRAME["event"], FRAME["time"], strict=True)), [("status", bool), ("days", float)]
)


def test_predicts_as_fit_model_does_in_any_column_order():
    columns = FRAME.drop(columns=["time", "event"])
    estimator = clone(StrategyEstimator("full", clinical=["stage"], strata="site")).fit(columns, Y)
    expected = fit_model(cohort_of(FRAME, clinical="stage"), "full").predict(FRAME)
    assert estimator.predict(columns.iloc[:, ::-1]) == pytest.approx(expected.to_numpy())


def test_works_in_a_pipeline_with_gaps():
    gappy = X.mask(np.random.default_rng(0).random(X.shape) < 0.1).to_numpy()
    pipeline = make_pipeline(StandardScaler(), StrategyEstimator("stepwise"))
    assert cross_val_score(pipeline, gappy, Y, cv=3, error_score="raise").min() > 0.65


def test_a_grid_search_chooses_among_strategies():
    search = GridSearchCV(StrategyEstimator(), {"strategy": ["clinical", "ridge"]}, cv=3).fit(X, Y)
    assert search.best_params_ == {"strategy": "ridge"}


def test_errors_name_the_cause():
    with pytest.raises(ValueError, match="structured array"):
        StrategyEstimator().fit(X, FRAME["time"])
    with pytest.raises(ValueError, match="at least 11 markers"):
        StrategyEstimator("swarm").fit(X.iloc[:, :3], Y)
    with pytest.raises(ValueError, match="features"):
        StrategyEstimator().fit(X.to_numpy(), Y).predict(X.to_numpy()[:, :3])
