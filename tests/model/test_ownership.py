"""No path gives coefficients without the steps that they need."""

import pickle

import numpy as np
import pytest
from pytest import approx

from survmark import (
    Cohort,
    Strategy,
    compare,
    cross_validate,
    fit_cox,
    fit_model,
    load_cohort,
    load_model,
    pooled_cox,
    validate,
)
from survmark.cohort.simulate import mask
from survmark.model.curve import Curve
from survmark.model.step import prepared
from survmark.model.steps import ConditionalFill, Log, Rescale

RAW = load_cohort("gbsg").select(markers=["pr"], clinical=["nodes"])
LOGS = [Log(columns=["pr", "nodes"], offset=1)]


def by_hand():
    frame = RAW.frame.assign(pr=np.log1p(RAW.column("pr")), nodes=np.log1p(RAW.column("nodes")))
    fit = fit_cox(Cohort(frame, time="time", event="event", markers=["pr"], clinical=["nodes"]))
    return fit.absolute_risk(frame, 5).to_numpy()


def rebuilt(cohort, seed):
    return fit_cox(Cohort(cohort.frame, time="time", event="event", markers=["nodes", "pr"]))


PATHS = {
    "a fit of a prepared cohort": lambda: fit_cox(prepared(RAW, LOGS)),
    "then reordered": lambda: fit_cox(prepared(RAW, LOGS).take(np.arange(686)[::-1])),
    "a selector that prepares": lambda: fit_model(
        RAW, Strategy("", lambda cohort, seed: fit_cox(prepared(cohort, LOGS)))
    ),
    "coefficients alone": lambda: fit_model(
        RAW, Strategy("", lambda cohort, seed: fit_cox(cohort).coef, steps=LOGS)
    ),
    "steps of both": lambda: fit_model(
        RAW, Strategy("", lambda c, seed: fit_cox(prepared(c, [Rescale.learn])), steps=LOGS)
    ),
    "a selector that makes its own cohort": lambda: fit_model(
        RAW, Strategy("", rebuilt, steps=LOGS)
    ),
    "a pooled fit": lambda: pooled_cox(prepared(RAW, LOGS), imputations=2),
}


@pytest.mark.parametrize("path", PATHS)
def test_the_saved_model_reads_raw_rows(path, tmp_path):
    PATHS[path]().save(tmp_path / "model.json")
    model = load_model(tmp_path / "model.json")
    assert model.absolute_risk(RAW.frame, 5).to_numpy() == approx(by_hand())
    assert model.predict(prepared(RAW, LOGS)).equals(model.predict(RAW))
    with pytest.raises(ValueError, match="run its steps again"):
        model.predict(prepared(RAW, LOGS).frame)


def test_a_fit_waits_to_learn_its_baselines_and_keeps_its_covariance(tmp_path):
    fit = fit_cox(RAW)
    assert len(fit.table()) == 2 and "_finished" not in vars(fit)
    assert validate(fit, RAW).estimates["observed_expected"].value == approx(1, abs=0.02)
    pickle.loads(pickle.dumps(fit)).save(tmp_path / "model.json")
    assert load_model(tmp_path / "model.json").covariance.equals(fit.covariance)
    assert fit_model(RAW, "stepwise").covariance is None


class Wrapped:
    """An outside estimator that is the plain Cox model."""

    def fit(self, X, y):
        frame = RAW.frame[: len(X)].assign(
            nodes=X[:, 0], pr=X[:, 1], time=y["time"], event=y["event"]
        )
        self.coef_ = rebuilt(type("Rows", (), {"frame": frame}), 0).coef.to_numpy()

    def predict(self, X):
        return X @ self.coef_


def test_an_outside_estimator_is_ranked_but_never_saved():
    gappy = mask(RAW, 0.1, seed=0)
    plain = Strategy("plain", rebuilt, steps=[Curve.learn, ConditionalFill.learn])
    found = cross_validate(gappy, {"theirs": Wrapped(), "ours": plain}, repeats=1).c_index
    assert found["theirs"] == approx(found["ours"])
    result = compare(gappy, strategies=[Wrapped(), "clinical"], repeats=1, bootstraps=20)
    assert result.summary.index.tolist() == ["Wrapped", "clinical"]
    assert result.recommended == result.model.name == "clinical"


def test_one_split_scores_only_its_test_patients():
    test = np.arange(len(RAW)) % 3 == 0
    score = cross_validate(RAW, "full", test=test).score[0, 0]
    assert score[test] == approx(fit_model(RAW.take(~test), "full").predict(RAW.take(test)))
    assert np.isnan(score[~test]).all()
