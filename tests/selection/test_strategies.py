import numpy as np
import pytest

from survmark import Cohort, load_model
from survmark.cohort.simulate import mask
from survmark.selection.strategies import STRATEGIES, named_strategy
from tests.cox.cohorts import cohort_of, random_frame

LIGHT = {"swarm": {"models": 2, "epochs": 20}, "blocks": {"allocations": 2, "imputations": 3}}


def planted(seed=0, patients=240):
    frame = random_frame(seed, patients, 14)
    hazard = np.exp(frame["m3"] - frame["m7"] + (frame["stage"] == "III"))
    return frame.assign(time=np.random.default_rng(seed).exponential(size=patients) / hazard)


@pytest.mark.parametrize("name", STRATEGIES)
def test_every_strategy_goes_from_raw_rows_to_a_model_that_travels(name, tmp_path):
    frame = planted()
    frame.loc[:9, "stage"] = None
    cohort = mask(cohort_of(frame, clinical="stage"), 0.1, seed=0)
    model = named_strategy(name, **LIGHT.get(name, {})).fit(cohort, 0)
    assert model.name == name
    if name == "clinical":
        assert model.variables == ("stage",)
    else:
        assert model.coef["m3"] > 0 or name == "sign-average"
        assert {"m3", "stage"} <= set(model.variables)

    model.save(tmp_path / "model.json")
    new = planted(1, 20)
    new.loc[3, ["m3", "stage"]] = np.nan, None
    scores = load_model(tmp_path / "model.json").predict(new)
    assert scores.equals(model.predict(new))
    assert scores[3] == model.predict(new.loc[[3]])[3]


@pytest.mark.parametrize(("role", "batch"), [("strata", None), ("batch", "site")])
def test_only_a_declared_batch_is_rescaled(role, batch):
    frame, markers = planted().assign(site=np.arange(240) % 2), [f"m{j}" for j in range(13)]
    frame[markers] += 3 * frame[["site"]].to_numpy()
    cohort = Cohort(frame, time="time", event="event", markers=markers, **{role: "site"})
    assert named_strategy("ridge").fit(cohort, 0).batch == batch
    assert named_strategy("ridge", adjust=None).fit(cohort, 0).batch is None


def test_a_misspelt_name_gets_the_nearest():
    with pytest.raises(ValueError, match="Did you mean 'sign-average'"):
        named_strategy("sign_average")
