from itertools import combinations

import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from survmark.cohort.cohort import Cohort
from survmark.cohort.outcome import Outcome
from survmark.cohort.simulate import simulate
from survmark.cox.engine import newton
from survmark.cox.risk_sets import risk_sets
from survmark.cox.screen import screen
from survmark.datasets.spec import Spec
from survmark.metrics.concordance import concordance
from survmark.model.cox import fit_cox
from survmark.resampling.seeds import generator
from survmark.selection.swarm import flight as swarm_flight
from survmark.selection.swarm.bound import ceiling_of, no_anchor, set_anchor
from survmark.selection.swarm.flight import MARGIN, move_particle, scatter
from survmark.selection.swarm.search import swarm_search
from survmark.studies.chacolla.swarm_core import core_signature

LIGHT = dict(size=3, models=6, particles=8, epochs=25)


def rebuilt(frame, **roles):
    return Cohort(frame, time="time", event="event", **{"markers": "M*", **roles})


@pytest.fixture(scope="module")
def cohort():
    effects = {"M1": 0.8, "M2": -0.8}
    return simulate(Spec(patients=200, markers=40, effects=effects, correlation=0.2), seed=0)


def plain_swarm(cohort, size, particles, epochs, fitness, rng):
    """The same moves, but every set is fitted from zero to convergence, every time."""
    pool = np.array(cohort.variables[len(cohort.clinical) :])

    def score(position):
        fit = fit_cox(cohort.select(markers=pool[position].tolist()), strict=False)
        if any(name.startswith("M") for name in fit.unbounded):
            return -np.inf
        return fit.loglik if fitness == "likelihood" else -(fit.residuals("deviance") ** 2).sum()

    positions, held = np.zeros((particles, size), np.int64), np.zeros(len(pool), bool)
    for position in positions:
        scatter(position, np.arange(len(pool)), held, rng)
    own, best = positions.copy(), np.full(particles, -np.inf)
    leader, record, trace = positions[0].copy(), -np.inf, []
    for epoch in range(epochs):
        for k, position in enumerate(positions):
            if epoch:
                move_particle(position, own[k], leader, held, position.copy(), rng)
            if (value := score(position)) > best[k] + MARGIN:
                own[k], best[k] = position, value
        for k in range(particles):
            if best[k] > record + MARGIN:
                leader, record = own[k].copy(), best[k]
        trace.append(record)
    return set(pool[leader]), trace


@given(
    seed=st.integers(0, 10**6),
    patients=st.sampled_from([30, 80, 400]),
    fitness=st.sampled_from(["likelihood", "likelihood", "residuals"]),
    strata=st.sampled_from([None, "site"]),
    clinical=st.sampled_from([(), ("grade", "age")]),
)
def test_the_shortcuts_leave_the_swarm_on_the_exhaustive_path(
    seed, patients, fitness, strata, clinical
):
    rng = np.random.default_rng(seed)
    spec = Spec(patients=patients, markers=12, effects={"M1": 1.0, "M2": -0.5}, correlation=0.5)
    frame = simulate(spec, seed=seed).frame
    frame = frame.assign(
        time=np.ceil(frame.time),
        M4=np.exp(2 * frame.M4),
        Mcopy=frame.M1,
        Mrare=np.arange(patients) < 2,
        Mstain=rng.choice(["none", "weak", "strong"], patients),
        site=rng.integers(2, size=patients),
        grade=rng.choice(["I", "II", "III"], patients),
        age=rng.normal(60, 10, patients),
    )
    cohort = rebuilt(frame, strata=strata, clinical=clinical)
    search = swarm_search(
        cohort, size=3, models=1, particles=6, epochs=20, fitness=fitness, seed=seed
    )
    markers, trace = plain_swarm(cohort, 3, 6, 20, fitness, generator(seed, "swarm", 0))
    assert set(search.models["markers"].iloc[0]) == markers
    np.testing.assert_allclose(search.trace.iloc[0], trace, atol=1e-5)


@given(seed=st.integers(0, 10**6), size=st.integers(1, 6), spare=st.integers(1, 20))
def test_a_move_always_gives_another_set_of_different_markers(seed, size, spare):
    rng, held = np.random.default_rng(seed), np.zeros(size + spare, bool)
    position, own, leader = (rng.permutation(size + spare)[:size] for _ in range(3))
    for _ in range(30):
        before = set(position)
        move_particle(position, own, leader, held, position.copy(), rng)
        assert len(set(position)) == size and set(position) != before and not held.any()


def test_slots_take_from_each_source_at_the_stated_rates():
    rng, held, first = np.random.default_rng(0), np.zeros(100_000, bool), []
    for _ in range(5000):
        position = np.arange(10)
        move_particle(position, np.arange(10, 20), np.arange(20, 30), held, position.copy(), rng)
        first.append(min(position[0] // 10, 3))
    np.testing.assert_allclose(np.bincount(first) / 5000, [0.07, 0.2, 0.7, 0.03], atol=0.015)


def test_it_finds_the_best_of_all_sets_and_fits_few_of_them(cohort):
    few = cohort.select(markers=cohort.markers[:12], clinical=["M40"])
    fits = {s: fit_cox(few.select(markers=s)) for s in combinations(few.markers, 3)}
    best = max(fits, key=lambda markers: fits[markers].loglik)
    search = swarm_search(few, size=3, models=3)
    pd.testing.assert_series_equal(search.best.coef, fits[best].coef)
    ratio = fits[best].likelihood_ratio_test.statistic
    assert search.models["likelihood_ratio"].iloc[0] == pytest.approx(ratio)
    assert search.models["fits"].max() < 500


def test_the_result_depends_on_the_seed_alone(cohort, monkeypatch):
    one = swarm_search(cohort, **LIGHT, seed=3)
    assert not one.trace.equals(swarm_search(cohort, **LIGHT, seed=4).trace)
    monkeypatch.setattr(swarm_flight, "_WORK_PER_CALL", 1)
    two = swarm_search(cohort, **LIGHT, seed=3, n_jobs=2)
    assert one.models.equals(two.models) and one.trace.equals(two.trace)
    assert one.frequency.equals(two.frequency)


def test_frequency_counts_the_models_and_concordance_scores_them(cohort):
    train, test = cohort.take(np.arange(120)), cohort.take(np.arange(120, 200))
    search = swarm_search(train, **LIGHT)
    counted = search.models["markers"].explode().value_counts() / 6
    assert search.frequency[search.frequency > 0].to_dict() == counted.to_dict()
    assert search.frequency.is_monotonic_decreasing and len(search.frequency) == 40
    assert set(search.most_frequent(2)) == {"M1", "M2"}
    expected = concordance(test.time, test.event, search.best.predict(test.frame))
    assert search.concordance(test).iloc[0] == pytest.approx(expected)


def test_core_prefilter_and_start_confine_the_search(cohort):
    def used(**settings):
        return swarm_search(cohort, **{**LIGHT, **settings}).frequency.loc[lambda share: share > 0]

    assert used(core=["M39", "M40"]).to_dict().keys() >= {"M39", "M40"}
    assert used(core=["M39", "M40"]).sum() == pytest.approx(3)
    top = set(screen(cohort).nsmallest(4, "p").index)
    assert set(used(prefilter=4, epochs=1, particles=1).index) == top
    start = ["M7", "M8", "M9"]
    assert set(used(start=start, epochs=1).index) == set(start)
    assert "M1" in used(start=start)


def test_the_core_is_kept_and_completed(cohort):
    built = core_signature(cohort, [5, 20], size=4, core_size=2, models=4, epochs=25)
    assert set(built.core) == set(built.markers[:2]) == {"M1", "M2"}
    assert len(set(built.markers)) == 4


def test_constant_and_separating_markers_sit_out_and_are_counted(cohort):
    frame = cohort.frame.assign(Mflat=3.0, Mperfect=-cohort.time)
    search = swarm_search(rebuilt(frame), **LIGHT)
    assert search.constant == ("Mflat",)
    assert search.frequency[["Mflat", "Mperfect"]].sum() == 0
    assert search.models["unbounded"].sum() > 0
    with pytest.raises(ValueError, match="separates"):
        swarm_search(rebuilt(frame, markers=["Mperfect", "M1"]), size=2, models=1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": 0}, "models must be"),
        ({"size": 41}, "only 40"),
        ({"prefilter": 2}, "only 2"),
        ({"start": ["M1"]}, "only 1"),
        ({"core": ["M1", "M2", "M3"]}, "must exceed"),
        ({"core": ["absent"]}, "absent"),
        ({"fitness": "auc"}, "'likelihood' or 'residuals'"),
        ({"epochs": 10**9}, "at most"),
    ],
)
def test_impossible_settings_are_refused(cohort, settings, message):
    with pytest.raises(ValueError, match=message):
        swarm_search(cohort, **{**LIGHT, **settings})


@pytest.mark.parametrize("strata", [1, 3])
def test_the_ceiling_is_above_each_fit_and_usually_close(strata):
    rng = np.random.default_rng(strata)
    x = rng.normal(size=(60, 300)) + 0.5 * rng.normal(size=300)
    time = np.ceil(20 * rng.exponential(np.exp(-0.5 * x[0] + 0.3 * x[1])))
    risk = risk_sets(Outcome.of(time, rng.random(300) < 0.7, strata=np.arange(300) % strata))
    own, anchor, zeros = np.arange(5), no_anchor(60, risk, 5), np.zeros(5)
    place = numba.njit(lambda *given: set_anchor(*given))
    ceiling = numba.njit(lambda *given: ceiling_of(*given))
    place(anchor, x, risk, own, newton(x, risk, own, zeros, zeros).coef)
    room = []
    for _ in range(300):
        rows, swaps = rng.permutation(own), rng.integers(1, 3)
        rows[:swaps] = 5 + rng.choice(55, swaps, replace=False)
        fit = newton(x, risk, rows, zeros, zeros)
        room.append(ceiling(anchor, x, risk, rows, np.inf) - fit.loglik)
    assert min(room) > 0
    assert np.quantile(room, 0.25) < 0.5
