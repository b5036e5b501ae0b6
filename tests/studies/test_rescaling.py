import numpy as np
import pandas as pd
import pytest
from scipy.stats import nct

from survmark.cohort.cohort import Cohort
from survmark.model.finish import finish_cox
from survmark.model.steps import Fill, Log
from survmark.studies.chacolla.rescaling import (
    add_clinical,
    rescaling_error,
    risk_calls,
    typical_patients,
)

COEF = pd.Series({"A": 0.8, "B": -0.5})


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal([8, 6, 60], [1, 0.5, 5], (400, 3)), columns=["A", "B", "age"])
    frame = frame.assign(time=rng.exponential(size=400), event=1)
    return Cohort(frame, time="time", event="event", markers=["A", "B"], clinical=["age"])


@pytest.fixture
def samples():
    values = np.random.default_rng(1).normal(-5, 2, (10, 2))
    return pd.DataFrame(values, [f"s{i}" for i in range(10)], ["A", "B"])


def test_calls_follow_the_thesis_arithmetic(cohort, samples):
    model, arrays = finish_cox(cohort, COEF), cohort.frame[["A", "B"]]
    result = risk_calls(model, samples.rename(columns=str.lower), bootstraps=50)
    rescaled = (samples - samples.mean()) / samples.std() * arrays.std() + arrays.mean()
    np.testing.assert_allclose(result.rescaled, rescaled)
    np.testing.assert_allclose(result.contributions, (rescaled - arrays.mean()) * COEF)
    high = rescaled @ COEF > (arrays @ COEF).median()
    assert (result.calls["risk_group"] == "high").equals(high)
    assert result.calls["risk_score"].between(result.calls["low"], result.calls["high"]).all()
    assert result.model.predict(samples[3:4]).item() == result.calls["risk_score"].iloc[3]


def test_an_undetected_gene_is_never_filled_in(cohort, samples):
    samples.loc["s2", "B"] = np.nan
    calls = risk_calls(
        finish_cox(cohort, COEF, steps=[Fill.learn(cohort)]), samples, bootstraps=5
    ).calls
    assert calls.loc["s2", ["risk_group", "note"]].tolist() == ["no call", "No value for B"]
    assert calls["risk_score"].count() == 9


@pytest.mark.parametrize("by", ["step", "transform"])
def test_values_that_are_already_logs_are_not_logged_again(cohort, samples, by):
    model = finish_cox(cohort, COEF, steps=[Log(columns=["A", "B"])])
    if by == "transform":
        keywords = cohort.keywords | {"transform": {"A": "log", "B": "log"}}
        model = finish_cox(Cohort(cohort.frame, **keywords), COEF)
    expected = (samples - samples.mean()) / samples.std() * np.log(cohort.frame[["A", "B"]]).std()
    scores = risk_calls(model, samples, bootstraps=5).calls["risk_score"]
    np.testing.assert_allclose(scores, expected @ COEF)


def test_clinical_variables_are_joined_by_sample_and_left_alone(cohort, samples, tmp_path):
    model = finish_cox(cohort, pd.Series({"age": 0.1, **COEF}))
    with pytest.raises(ValueError, match="needs 'age'"):
        risk_calls(model, samples)
    (tmp_path / "ages.csv").write_text("who,age\n" + "".join(f"S{9 - i},{i}\n" for i in range(10)))
    joined = add_clinical(samples, tmp_path / "ages.csv")
    share = risk_calls(model, joined, bootstraps=5).contributions["age"]
    np.testing.assert_allclose(share, 0.1 * (np.arange(9, -1, -1) - cohort.column("age").mean()))
    assert set(typical_patients(model, 50, joined)["age"]) <= set(range(10))


def test_too_few_samples(cohort, samples):
    with pytest.raises(ValueError, match="Only 2 sample"):
        risk_calls(finish_cox(cohort, COEF), samples[:2])


def test_the_error_of_rescaling_one_normal_gene_is_known(cohort):
    model = finish_cox(cohort, COEF[:1])
    errors = rescaling_error(model, typical_patients(model, 4000), sizes=[10, 40], draws=200)
    # The cut moves by a normal error of SD 1/sqrt(n), and E|Phi(error) - 1/2| has a closed form.
    expected = np.arctan(errors.index**-0.5) / np.pi
    assert (abs(errors["changed"] - expected) < 3 * errors["se"]).all()


def test_the_limits_for_one_normal_gene_are_the_exact_ones(cohort, samples):
    five = samples[:5]
    calls = risk_calls(finish_cox(cohort, COEF[:1]), five, bootstraps=1000).calls
    # sqrt(n) times a sample's z-score is noncentral t about sqrt(n) times its true z-score.
    z = (five["A"] - five["A"].mean()) / five["A"].std()
    limits = calls[["low", "high"]] / (COEF["A"] * cohort.column("A").std())
    for name, tail in (("low", 0.975), ("high", 0.025)):
        found = nct.cdf(np.sqrt(5) * z, 4, np.sqrt(5) * limits[name])
        np.testing.assert_allclose(found, tail, atol=0.015)
