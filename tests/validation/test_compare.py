from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from survmark import (
    Cohort,
    Strategy,
    compare,
    concordance,
    cross_validate,
    fit_cox,
    fit_model,
    proportional_hazards,
    screen,
)
from survmark.cohort.simulate import mask
from survmark.publish.page import Page
from survmark.publish.statements import events_warning, methods_paragraph, plain_answer
from survmark.resampling.noise import noise_check
from survmark.resampling.seeds import generator
from survmark.selection.strategies import named_strategy
from survmark.validation.cross_validation import _cores_within_memory
from survmark.validation.effects import Effects
from survmark.validation.winner import bootstrap
from tests.cox.cohorts import cohort_of, random_frame
from tests.selection import test_smooth as smooth
from tests.selection.test_strategies import planted

LIGHT = {"repeats": 1, "bootstraps": 60}
COHORT = cohort_of(planted(), clinical="stage")
PLAIN = Strategy("plain", lambda cohort, seed: fit_cox(cohort))


@pytest.fixture(scope="module")
def result():
    return compare(mask(COHORT, 0.1, seed=0), strategies=["clinical", "stepwise", "ridge"], **LIGHT)


def test_finds_that_planted_markers_add_value(result):
    assert result.recommended == result.summary["c_index"].idxmax() != "clinical"
    assert result.markers_add_value
    assert result.expected.low < result.summary["c_index"].max() < result.expected.high
    assert result.stability.loc["m3"].to_dict() == {"stepwise": 1, "ridge": 1, "clinical": 0}
    gain = result.summary["c_index"]["ridge"] - result.summary["c_index"]["clinical"]
    assert result.differences.loc[("clinical", "ridge"), "difference"] == pytest.approx(gain)
    assert "There is clear evidence that the markers add" in plain_answer(result, COHORT)


def test_claims_nothing_for_markers_whose_rows_are_shuffled():
    values = COHORT.values.copy()
    values[1:] = values[1:, np.random.default_rng(0).permutation(len(COHORT))]
    result = compare(COHORT.with_values(values), strategies=["stepwise", "ridge"], **LIGHT)
    assert set(result.summary.index) == {"stepwise", "ridge"}
    assert "too little evidence" in plain_answer(result, COHORT)


def test_c_index_is_that_of_cross_validation_by_hand():
    fold = cross_validate(COHORT, "clinical", repeats=1, seed=3).fold[0]
    score = np.empty(len(COHORT))
    for k in range(5):
        score[fold == k] = fit_cox(COHORT.take(fold != k)).predict(COHORT.take(fold == k).frame)
    expected = concordance(COHORT.time, COHORT.event, score, strata=fold * 10 + COHORT.stratum)
    found = compare(COHORT, strategies=[PLAIN], seed=3, **LIGHT)
    assert found.summary.loc["plain", "c_index"] == pytest.approx(expected)
    assert found.predictions["risk_score"].to_numpy() == pytest.approx(score)


def test_a_held_out_patients_outcome_and_neighbours_never_reach_her_prediction():
    cohort = mask(COHORT, 0.2, seed=1)
    folds = cross_validate(cohort, "clinical", repeats=1, folds=3)
    tested = np.flatnonzero(folds.fold[0] == 0)
    time, values = cohort.time.copy(), cohort.values.copy()
    time[tested] = time[tested][::-1]
    values[1:, tested[1:]] *= 10
    changed = cohort.with_outcome(time, cohort.event).with_values(values)
    strategies = [named_strategy(name) for name in ("nested", "bayesian", "lasso", "sign-average")]
    before, after = (
        cross_validate(patients, strategies, repeats=1, folds=3).score[:, 0, tested[0]]
        for patients in (cohort, changed)
    )
    assert before.tolist() == after.tolist()


def test_scores_a_half_on_noise_where_screening_first_does_not():
    wide = cohort_of(random_frame(0, 90, 150))

    def honest(cohort, seed):
        settings = {"repeats": 1, "folds": 3, "seed": seed}
        return cross_validate(cohort, "sign-average", **settings).c_index.iloc[0]

    def leaky(cohort, seed):
        return honest(cohort.select(screen(cohort)["p"].nsmallest(5).index), seed)

    assert noise_check(honest, wide).passed
    assert not noise_check(leaky, wide).passed


def test_the_bootstrap_takes_away_the_luck_of_the_winner():
    rng, naive, corrected = np.random.default_rng(0), [], []
    folds = cross_validate(COHORT, "clinical", repeats=1)
    for seed in range(12):
        scores = replace(
            folds,
            fold=0 * folds.fold,
            score=rng.normal(size=(20, 1, len(COHORT))),
            names=tuple(range(20)),
        )
        naive.append(scores.c_index.max())
        corrected.append(bootstrap(scores, 25, seed, 1).of_winner(list(range(20))).value)
    assert np.mean(naive) > 0.535
    assert np.mean(corrected) == pytest.approx(0.5, abs=0.015)


@pytest.mark.parametrize(("megabytes", "cores"), [(1, 9), (10, 16), (40, 7), (900, 2)])
def test_a_large_cohort_gets_only_the_cores_that_memory_allows(monkeypatch, megabytes, cores):
    monkeypatch.setattr("joblib.cpu_count", lambda: 16)
    values = np.broadcast_to(0.0, megabytes * 125_000)
    assert _cores_within_memory(SimpleNamespace(values=values), megabytes > 1) == cores


@pytest.mark.parametrize("other", [PLAIN, "bayesian"])  # built-in ones alone run in threads
def test_the_result_does_not_depend_on_n_jobs(monkeypatch, other):
    monkeypatch.setattr("survmark.validation.cross_validation._MANY_CELLS", 0)
    one, two = (
        compare(COHORT, strategies=["lasso", other], n_jobs=n_jobs, **LIGHT) for n_jobs in (1, 2)
    )
    pd.testing.assert_frame_equal(one.summary, two.summary, rtol=0, atol=1e-12)
    pd.testing.assert_frame_equal(one.predictions, two.predictions, rtol=0, atol=1e-12)


def test_leaving_one_study_out_calibrates_to_it_and_keeps_its_repeats_out_of_training():
    frame = planted().assign(site=np.arange(240) % 3, patient=np.arange(240))
    frame.loc[1, "patient"] = 0
    frame[[f"m{j}" for j in range(13)]] += 5 * frame[["site"]].to_numpy()
    cohort = Cohort(frame, time="time", event="event", markers="m*", strata="site", batch="site")
    trained = []
    spy = Strategy("spy", lambda rows, seed: trained.append(rows.row_labels) or fit_cox(rows))
    cross_validate(cohort, spy, by_study=True)
    assert 4 in trained[0] and 1 not in trained[0]
    result = compare(cohort, strategies="ridge", by_study=True, bootstraps=20)
    assert (result.folds, result.repeats, result.repeated_rows) == (3, 1, 1)
    assert result.summary["c_index"].iloc[0] > 0.7
    assert result.predictions["risk"].isna().all()
    assert "leaving out each of 3 studies" in methods_paragraph(
        result, cohort, result.model, censor_at=2
    )


def test_a_patient_alone_in_her_batch_does_not_stop_the_comparison():
    frame = planted().assign(site=[9, *np.arange(239) % 2])
    frame[[f"m{j}" for j in range(13)]] += 5 * frame[["site"]].to_numpy()
    cohort = Cohort(frame, time="time", event="event", markers="m*", batch="site")
    result = compare(cohort, strategies="ridge", at=0.5, **LIGHT)
    assert result.predictions["risk"].isna().tolist() == [True] + [False] * 239


def test_strategies_that_do_not_suit_are_skipped_with_the_reason():
    wide = cohort_of(random_frame(0, 60, 120))
    result = compare(wide, strategies=["stepwise", "full", "ridge"], **LIGHT)
    assert "at most 100 markers" in result.skipped["stepwise"]
    assert "events cannot support" in result.skipped["full"]
    assert "for each of 120 candidate" in events_warning(wide)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"strategies": ["rigde"]}, "Did you mean 'ridge'"),
        ({"strategies": ["ridge", "ridge"]}, "Two strategies"),
        ({"strategies": []}, "none was named"),
        ({"strategies": [Strategy("odd", lambda *_: 3)]}, "'odd' must return coefficients"),
        ({"folds": 200}, "too few for 200 folds"),
        ({"repeats": 0}, "repeats must be"),
        ({"at": -1}, "above zero"),
        ({"adjust": "scale"}, "adjust is"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        compare(COHORT, **settings)


def test_the_bootstraps_weighted_counts_equal_the_concordance_of_copied_rows():
    tied = COHORT.with_outcome(COHORT.time.round(1), COHORT.event)
    folds = cross_validate(tied, ["clinical", "smooth"], repeats=2, folds=3)
    found = bootstrap(folds, 53, 4, 1)
    drawn = generator(4, "bootstrap", 52).integers(240, size=240)
    drawn = np.concatenate([np.flatnonzero(folds.patient == patient) for patient in drawn])
    for side, rows in ((found.drawn, drawn), (found.left_out, np.setdiff1d(range(240), drawn))):
        block = (folds.fold[:, rows] + [[0], [3]]) * 10 + tied.stratum[rows]
        time, event = np.tile([tied.time[rows], tied.event[rows]], 2)
        expected = [
            concordance(time, event, s[:, rows].ravel(), strata=block.ravel()) for s in folds.score
        ]
        assert side[52] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    "fails", [lambda rows: 0 not in rows.row_labels, lambda rows: len(rows) == 240]
)
def test_a_strategy_that_fails_in_a_fold_or_at_the_end_costs_only_itself(fails):
    frail = Strategy("frail", lambda rows, seed: 1 / 0 if fails(rows) else fit_cox(rows))
    result = compare(COHORT, strategies=[frail, "clinical"], **LIGHT)
    assert result.summary.index.tolist() == [result.model.name] == ["clinical"]
    assert result.skipped == {"frail": "it failed. division by zero"}


def test_offers_the_smallest_panel_and_any_strategys_model():
    result = compare(COHORT, strategies=["smooth", "smooth-1", "smooth-2", "lasso"], **LIGHT)
    assert result.smallest == "smooth-2"
    assert result.model_of("smallest").markers == ("m3", "m7")
    assert result.model_of("smooth").coefficients == fit_model(COHORT).coefficients
    with pytest.raises(ValueError, match="Did you mean 'lasso'"):
        result.model_of("laso")
    limited = compare(COHORT, strategies=["ridge", PLAIN], max_markers=1, **LIGHT)
    assert limited.summary.index[0] == "plain" and len(limited.model.markers) == 1


@pytest.mark.parametrize(("effect", "gaps"), [(smooth.u_shaped, 0), (smooth.straight, 0.4)])
def test_markers_that_only_follow_a_clinical_variable_gain_nothing(effect, gaps):
    frame = smooth.table(effect, 800, 6)
    frame.iloc[:, 1:6] = frame.iloc[:, 1:6].add(2 * effect(frame), axis=0)
    frame.loc[: gaps * 800 - 1, "x0"] = np.nan
    result = compare(smooth.cohort(frame, clinical="x0"), strategies=["clinical", "ridge"], **LIGHT)
    assert abs(result.gain.value) < 0.012
    c_index = result.summary["c_index"]
    assert not gaps or c_index["ridge"] - c_index["clinical"] > 0.02  # unfair, if filled apart


def test_a_failed_diagnostic_becomes_a_warning():
    page = Page()
    with page.optional("The check"):
        np.linalg.inv(np.zeros((2, 2)))
    assert page.results.warnings == ["The check could not be made: Singular matrix"]


def test_gains_are_measured_when_follow_up_ends_at_the_horizon():
    result = compare(COHORT.censor(0.5), strategies="smooth", at=0.5, **LIGHT)
    assert len(result.gains) == 3 and (result.gains["value"] > 0).all()


def test_the_effects_shown_are_the_models_own():
    model = fit_model(COHORT)
    effects, patient = Effects(model, COHORT, most=3), COHORT.frame.iloc[[0, 0]]
    assert effects.shares.sum(axis=1).to_numpy() == pytest.approx(model.predict(COHORT))
    ratios = effects.hazard_ratios()["hazard_ratio"]
    gap = model.predict(patient.assign(stage=["I", "III"])).diff().iloc[1]
    assert ratios["stage: III against I"] == pytest.approx(np.exp(gap))
    gap = model.predict(patient.assign(m3=np.sort(COHORT.column("m3"))[[60, -61]])).diff().iloc[1]
    assert ratios.filter(like="m3:").item() == pytest.approx(np.exp(gap))
    assert len(Effects(model, mask(COHORT, 0.2, seed=0)).curves["m3"]) < 220
    plain = fit_cox(COHORT.select(["m3", "m7"], ()))
    found, expected = Effects(plain, COHORT).proportional_hazards(), proportional_hazards(plain)
    assert found["p"].to_dict() == pytest.approx(expected["p"].to_dict())


def test_the_heat_map_shows_only_the_strategies_that_choose():
    result = compare(COHORT, strategies=["ridge", "sign-average-3"], **LIGHT)
    (axes,) = result.plot("stability").axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["sign-average-3"]
    shares = [float(cell.get_text()) / 100 for cell in axes.texts]
    chosen = result.stability["sign-average-3"].loc[lambda share: share > 0]  # a zero is blank
    assert shares == pytest.approx(chosen.tolist(), abs=0.005)
    assert compare(COHORT, strategies="ridge", **LIGHT).plot("stability") is None
