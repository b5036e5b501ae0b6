from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from survmark.cohort.cohort import Cohort
from survmark.cohort.simulate import simulate
from survmark.datasets.spec import Spec
from survmark.metrics.concordance import concordance
from survmark.model.load import load_model
from survmark.model.pooled import pooled_cox
from survmark.resampling.noise import noise_check
from survmark.selection.blocks.panel import blocks_panel
from survmark.studies.emerson.panel import imputed_model, standardised
from survmark.studies.emerson.split import split_at_random

SPEC = Spec(markers=20, correlation=0.2, effects={"M3": 1, "M11": -1}, missing=0.2)
LIGHT = {"allocations": 2, "imputations": 2}


def blocks_model(cohort, seed=0, **settings):
    return imputed_model(cohort, blocks_panel(cohort, seed, **settings), imputations=5, seed=seed)


def test_the_saved_model_scores_raw_patients_with_gaps_one_at_a_time(tmp_path):
    spec = replace(SPEC, measured_as="positive")
    training, new = simulate(spec, seed=0), simulate(spec, seed=1)
    blocks_model(standardised(training, log=True), size=2).save(tmp_path / "m")
    model = load_model(tmp_path / "m")
    assert set(model.inputs) == {"M3", "M11"}
    frame = new.frame[["M3", "M11"]]
    truth = (np.log(frame) - 3).fillna(0) @ [1, -1]
    assert np.corrcoef(model.predict(frame), truth)[0, 1] > 0.95
    row = frame["M3"].isna().argmax()
    assert model.predict(frame.iloc[[row]]).item() == model.predict(frame)[row]


def test_coefficients_are_those_of_pooled_cox():
    cohort = simulate(SPEC, seed=0)
    expected = pooled_cox(cohort.select(markers=["M3", "M11"]), imputations=5, seed=2).coef
    found = imputed_model(cohort, ["M3", "M11"], imputations=5, seed=2).coef
    assert found.to_dict() == pytest.approx(expected.to_dict())


def test_scaling_standardises_the_logs_and_names_a_value_that_has_none():
    frame = pd.DataFrame({"t": [1, 2, 3], "e": [1, 1, 0], "x": [1, 10, 100], "nodes": [0, 1, 2]})
    roles = {"time": "t", "event": "e", "markers": ["x", "nodes"], "clinical": ["nodes"]}
    cohort = Cohort(frame, **roles)
    scaled = standardised(cohort, log=True)
    assert scaled.values.ravel() == pytest.approx([0, 1, 2, -1, 0, 1])
    with pytest.raises(ValueError, match=r"'x' holds 0 in row 1"):
        standardised(Cohort(frame.assign(x=[1, 0, 3]), **roles), log=True)


def test_a_resample_with_an_empty_a_rare_and_a_separating_column_finishes():
    frame = simulate(SPEC, seed=0).frame
    frame = frame.assign(M1=np.nan, M2=np.arange(len(frame)) == 0, cured=1 - frame["event"])
    cohort = Cohort(frame, time="time", event="event", markers="M*", clinical=["cured"])
    model = blocks_model(cohort, **LIGHT)
    assert "M1" not in model.inputs
    assert model.coef.abs().max() < 10


@pytest.mark.parametrize("leaky", [False, True])
def test_scores_a_half_on_noise_unless_it_sees_the_test_patients(leaky):
    def score(cohort, seed):
        training, test = split_at_random(cohort, 0.5, seed)
        model = blocks_model(cohort if leaky else training, seed, **LIGHT)
        return concordance(test.time, test.event, model.predict(test))

    assert noise_check(score, simulate(replace(SPEC, patients=100), seed=0), seed=0).passed != leaky
