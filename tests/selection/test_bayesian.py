from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import betaln, logsumexp, softmax

from survmark.cohort.cohort import Cohort
from survmark.cohort.simulate import simulate
from survmark.datasets.spec import Spec
from survmark.model.cox import fit_cox
from survmark.selection.bayesian.inclusion import bayesian_selection, split_r_hat


def cohort_of(frame, eta, rng, **roles):
    time, censoring = rng.exponential(np.exp(-eta)), rng.exponential(2, len(frame))
    markers = [name for name in frame if name not in (*roles.get("clinical", ()), "site")]
    frame = frame.assign(time=np.minimum(time, censoring), event=time <= censoring)
    return Cohort(frame, time="time", event="event", markers=markers, **roles)


def exact_log_evidence(cohort, rng):
    """The partial likelihood integrated over the Cauchy prior, by importance sampling."""
    x, fit = cohort.design().x, fit_cox(cohort)
    sd = x.std(axis=1)
    proposal = stats.multivariate_t(fit.coef * sd, fit.covariance * np.outer(sd, sd), df=6)
    coef = proposal.rvs(6000, random_state=rng).reshape(6000, -1)
    latest_first = np.argsort(-cohort.time)
    eta = (coef / sd) @ x[:, latest_first]
    loglik = (eta - np.log(np.cumsum(np.exp(eta), axis=1))) @ cohort.event[latest_first]
    prior = stats.cauchy.logpdf(coef, scale=0.35).sum(axis=1)
    return logsumexp(loglik + prior - proposal.logpdf(coef))


@pytest.mark.parametrize("largest", [4, 2])
def test_the_sampler_agrees_with_exhaustive_enumeration(largest):
    rng, n = np.random.default_rng(3), 120
    age, a, own, c = rng.normal(size=(4, n))
    grade = rng.choice(["g1", "g2", "g3"], n)
    frame = pd.DataFrame(
        {"age": 10 * age, "a": a, "b": 0.8 * a + 0.6 * own, "c": c, "grade": grade}
    )
    eta = 0.3 * age + 0.35 * a + 0.2 * c + 0.7 * (grade == "g3")
    cohort = cohort_of(frame, eta, rng, clinical=["age"])

    models = np.array([m for m in product([False, True], repeat=4) if sum(m) <= largest])
    panels = [tuple(np.array(cohort.markers)[model]) for model in models]
    evidence = [exact_log_evidence(cohort.select(markers=panel), rng) for panel in panels]
    sizes = models.sum(axis=1)
    posterior = softmax(evidence + betaln(1 + sizes, 4 + 4 - sizes))
    exact = posterior @ models
    assert np.sum((exact > 0.15) & (exact < 0.85)) >= 2

    found = bayesian_selection(cohort, sweeps=2000, max_markers=largest)
    assert_allclose(found.inclusion[list(cohort.markers)], exact, atol=0.02)
    by_panel = dict(zip(panels, posterior, strict=True))
    assert_allclose(found.panels["share"], found.panels["markers"].map(by_panel.get), atol=0.025)
    assert found.panel_share == pytest.approx(by_panel[tuple(sorted(found.panel))], abs=0.025)
    assert found.converged


def test_it_finds_markers_through_gaps_whatever_the_number_of_cores():
    spec = Spec(236, 20, {"M3": 2.0, "M9": -1.0}, correlation=0.3, missing=0.2)
    cohort = simulate(spec, seed=0)
    one, two = (bayesian_selection(cohort, sweeps=100, n_jobs=n_jobs) for n_jobs in (1, 2))
    pd.testing.assert_frame_equal(one.table, two.table, check_exact=True)
    pd.testing.assert_frame_equal(one.trace, two.trace, check_exact=True)
    assert set(one.panel) == {"M3", "M9"}
    assert_allclose(one.coef, cohort.truth, atol=0.4)
    assert_allclose(one.by_chain.mean(axis=1), one.inclusion)


@pytest.mark.parametrize("missing", [0, 0.1])
def test_more_markers_than_patients(missing):
    spec = Spec(150, 600, {"M77": 1.2, "M500": -1.0}, correlation=0.2, missing=missing)
    assert set(bayesian_selection(simulate(spec, seed=0), sweeps=60).panel) == {"M77", "M500"}


def test_noise_seldom_gives_a_panel():
    spec = Spec(150, 15, correlation=0.3, missing=0.2)
    runs = [bayesian_selection(simulate(spec, seed=s), chains=2, sweeps=60) for s in range(20)]
    assert sum(bool(run.panel) for run in runs) <= 4


def test_a_marker_that_only_echoes_a_clinical_variable_or_a_stratum_is_left_out():
    rng, n = np.random.default_rng(0), 400
    size, site = rng.normal(size=n), rng.integers(0, 2, n)
    frame = pd.DataFrame({"size": size, "site": site})
    frame["echo"], frame["batch"] = size + rng.normal(size=n), 3 * site + rng.normal(size=n)
    frame["size"] = frame["size"].mask(rng.random(n) < 0.1)
    adjusted = cohort_of(frame, size + 2 * site, rng, clinical=["size"], strata="site")
    assert bayesian_selection(adjusted, sweeps=60).panel == ()
    plain = Cohort(adjusted.frame, time="time", event="event", markers=["echo", "batch"])
    assert set(bayesian_selection(plain, sweeps=60).panel) == {"echo", "batch"}


def test_constants_copies_and_separation():
    rng, n = np.random.default_rng(0), 200
    a, early = rng.normal(size=n), np.arange(n) < 15
    frame = pd.DataFrame({"a": a, "copy": a, "flat": 1.0, "early": early * 1.0})
    found = bayesian_selection(cohort_of(frame, a + 30 * early, rng))
    assert found.inclusion["flat"] == 0
    assert found.inclusion["early"] == 1
    assert found.inclusion["a"] == pytest.approx(found.inclusion["copy"], abs=0.08)
    assert found.coef["a"] + found.coef["copy"] == pytest.approx(1, abs=0.3)
    only_flat = bayesian_selection(cohort_of(frame[["flat"]], a, rng), sweeps=8)
    assert only_flat.panel == ()


def test_r_hat_by_hand_and_on_chains_that_are_too_short():
    assert split_r_hat(np.array([1.0, 3.0]), np.array([4.0, 4.0])) == pytest.approx(np.sqrt(1.5))
    cohort = simulate(Spec(236, 40, {"M1": 4.0, "M2": 2.0}, missing=0.4), seed=0)
    hurried = bayesian_selection(cohort, sweeps=6)
    assert not hurried.converged
    assert "run more sweeps" in repr(hurried)


def test_what_cannot_be_searched_is_named():
    cohort = simulate(Spec(50, 3, correlation=0.3), seed=0)
    empty = cohort.values.copy()
    empty[1] = np.nan
    for broken, settings, message in [
        (cohort.with_values(empty), {}, "'M2' is empty"),
        (cohort.with_outcome(cohort.time, np.zeros(50)), {}, "No patient has an event"),
        (cohort.select(markers=[], clinical=["M1"]), {}, "no marker to choose"),
        (cohort, {"chains": 0}, "chains must be"),
        (cohort, {"sweeps": 3}, "sweeps must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            bayesian_selection(broken, **settings)
