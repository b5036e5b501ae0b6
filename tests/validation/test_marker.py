"""The marker chapter's numbers; tests/reference/marker.R made R's."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtr
from scipy.stats import f as f_distribution

from benchmarks.studies.added_value import Case, simulated
from benchmarks.studies.marker import STEP, searches
from survmark import Cohort, added_value, fit_cox, load_cohort
from survmark.cox.likelihood import partial_loglik
from survmark.cox.risk_sets import risk_sets
from survmark.imputation.fits import Fits
from survmark.plots import written_ratio
from survmark.validation.marker.cut import best_cut
from survmark.validation.marker.groups import named_groups, value_groups
from survmark.validation.marker.study import MarkerStudy, holm, marker_effects

R = json.loads((Path(__file__).parents[1] / "reference" / "marker.json").read_text())
RATIO = ["hazard_ratio", "low", "high"]


@pytest.fixture(scope="module")
def study():
    roles = {"markers": ["pr", "er", "size_class"], "clinical": ["age", "nodes", "grade", "hormon"]}
    return MarkerStudy(load_cohort("gbsg", **roles, strata="meno", transform={"pr": "log"}))


def equals_r(table, expected, p="p"):
    assert_allclose(table[RATIO], expected["ratios"], rtol=1e-6)
    assert_allclose(table[p], expected["p"], rtol=1e-6)


@pytest.mark.parametrize("marker", ["pr", "er", "size_class"])
def test_adjusted_effects_equal_coxph_and_anova(study, marker):
    equals_r(study.effects[study.effects.index.str.startswith(marker)], R[marker])


def test_the_other_analyses_equal_r(study):
    doubling = study.effects[["per_doubling", "doubling_low", "doubling_high"]]
    assert_allclose(doubling.loc[["pr"]], R["doubling"], rtol=1e-6)
    assert doubling.loc["er"].isna().all()
    equals_r(study.analyses.loc[[("pr", "Unadjusted")]], R["unadjusted"])
    together = study.analyses.loc[[("pr", "With the other markers")], RATIO]
    assert_allclose(together, R["together"], rtol=1e-6)
    assert_allclose(study.full_model[RATIO].iloc[[0, -1]], R["together"] + R["hormon"], rtol=1e-6)
    assert study.shape("pr").attrs == pytest.approx(R["shape"], rel=1e-6)
    assert study.proportional_hazards["pr"] == pytest.approx(R["zph"], rel=1e-6)
    assert_allclose(study.early_and_late("pr", 2)[RATIO], R["periods"], rtol=1e-6)


@pytest.mark.parametrize(("by", "name"), [("hormon", "by_treatment"), ("size_class", "by_size")])
def test_interactions_equal_r(study, by, name):
    equals_r(study.subgroups([by]).loc["pr"], R[name], "p_interaction")


def test_a_threshold_that_marker_and_outcome_share_is_adjusted_for_as_in_r(study):
    frame = study.cohort.frame
    old = frame["age"] > 55
    frame = frame.assign(t=study.cohort.time / (1 + 4 * old), e=study.cohort.event)
    frame["m"] = 2 * old + np.sin(frame[study.cohort.id].astype(float))
    cohort = Cohort(frame, time="t", event="e", markers="m", clinical="age", strata="meno")
    effects = marker_effects(cohort)
    assert effects.attrs["confounders"] == ("age > 55",) and study.confounders == ()
    equals_r(effects, R["stepped"])
    assert best_cut(cohort, "m").p > 0.05

    values = np.where(np.random.default_rng(0).random((2, 686)) < 0.1, np.nan, cohort.values)
    gappy = MarkerStudy(cohort.with_values(values), imputations=5)
    assert gappy.effects["p"].item() > 0.05
    assert gappy.full_model.loc["Further term: age > 55", "low"] > 2


def test_the_relation_is_spearmans_among_those_with_both(study):
    values = study.cohort.values.copy()
    values[np.random.default_rng(0).random(values.shape) < 0.15] = np.nan
    cohort = study.cohort.with_values(values).select(["pr", "er"], ["age", "hormon"])
    expected = cohort.frame[["age", "hormon", "pr", "er"]].corr("spearman").iloc[:2, 2:]
    assert_allclose(MarkerStudy(cohort, imputations=2).relation, expected)


def test_holm_by_hand():
    corrected = holm(pd.Series([0.04, np.nan, 0.01, 0.03]))
    assert_allclose(corrected, [0.06, np.nan, 0.03, 0.06])


def test_the_pooled_likelihood_ratio_follows_meng_and_rubin():
    rng = np.random.default_rng(0)
    cohort = simulated(Case(1, effects=(0.3,)), rng)
    copies = [cohort.values + [[0], [0.5]] * rng.normal(size=(2, 300)) for _ in range(6)]
    risk, fits = risk_sets(cohort.outcome), [fit_cox(cohort.with_values(x)) for x in copies]
    null, coef = fit_cox(cohort.select(())).loglik, np.mean([fit.coef for fit in fits], axis=0)
    own = np.mean([2 * (fit.loglik - null) for fit in fits])
    shared = np.mean([2 * (partial_loglik(coef @ x, risk) - null) for x in copies])
    r = 7 / 5 * (own - shared)
    expected = f_distribution.sf(shared / (1 + r), 1, 4 + (1 + 0.6 / r) ** 2)
    assert Fits(copies, risk).test(Fits([x[:1] for x in copies], risk)) == pytest.approx(expected)


@pytest.mark.parametrize("seed", [0, 2, 6])
def test_wild_imputations_give_no_p_that_contradicts_the_interval(seed):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(2, 200))
    death, end = rng.exponential(np.exp(-0.5 * z.sum(axis=0))), rng.uniform(0, 4, 200)
    marker = np.where(rng.random(200) < 0.6, np.nan, np.exp(2 * z[0]))
    frame = pd.DataFrame({"t": np.minimum(death, end), "e": death < end, "m": marker, "age": z[1]})
    cohort = Cohort(frame, time="t", event="e", markers="m", clinical="age")
    found = marker_effects(cohort, imputations=10).iloc[0]
    assert found["p"] == pytest.approx(2 * ndtr(-abs(found["coef"] / found["se"])), abs=0.05)


@pytest.mark.parametrize("seed", [5, 32, 38])
def test_wild_imputations_hide_no_clear_interaction(seed):
    rng = np.random.default_rng(seed)
    z, arm = rng.normal(size=(2, 200)), rng.integers(2, size=200)
    death, end = rng.exponential(np.exp(-0.7 * arm * z[0] - 0.5 * z[1])), rng.uniform(0, 4, 200)
    crp = np.where(rng.random(200) < 0.6, np.nan, np.exp(2 * z[1]))
    frame = pd.DataFrame({"t": np.minimum(death, end), "e": death < end, "m": z[0], "crp": crp})
    roles = {"markers": "m", "clinical": "crp", "transform": {"crp": "linear"}}
    cohort = Cohort(frame.assign(arm=arm), time="t", event="e", **roles)
    found = MarkerStudy(cohort, imputations=10).subgroups(["arm"])
    wald = 2 * ndtr(-abs(np.ptp(found["coef"])) / np.hypot(*found["se"]))
    assert found["p_interaction"].iloc[0] == pytest.approx(wald, abs=0.002)


def test_a_level_of_one_patient_gives_no_absurd_interval():
    gbsg = load_cohort("gbsg")
    frame = gbsg.frame[["age", "pr"]].assign(t=gbsg.time, e=gbsg.event)[::8].sort_values("t")
    frame["kind"] = np.where(np.arange(len(frame)) == 4, "a", np.where(frame["pr"] > 30, "m", "n"))
    frame.loc[frame.index[8::7], ["kind", "age"]] = np.nan
    found = MarkerStudy(Cohort(frame, time="t", event="e", markers="kind", clinical="age")).analyses
    assert not (found["high"] / found["low"] > 1e6).any()
    assert written_ratio(0.004, 3e-7, 5e4) == "0.004 (<0.001 to >1000)"


def test_gaps_are_pooled_with_complete_cases_beside_them(study):
    values = study.cohort.values.copy()
    values[np.random.default_rng(0).random(values.shape) < 0.15] = np.nan
    gappy = MarkerStudy(study.cohort.with_values(values), imputations=10)
    pooled, complete = (gappy.analyses.loc["pr", name] for name in ("Adjusted", "Complete cases"))
    whole = study.effects.loc["pr"]
    assert whole["se"] < pooled["se"] < complete["se"]
    assert abs(pooled["coef"] - whole["coef"]) < whole["se"]
    assert pooled["patients"] == 686 and complete["patients"] < 350
    assert gappy.subgroups(["meno"]).xs("pr")["patients"].sum() == np.isfinite(values[4]).sum()


def test_a_two_valued_marker_is_one_value_against_the_other_and_a_constant_has_no_effect():
    cohort = load_cohort("gbsg").with_markers(["same"], np.ones((1, 686)))
    effects = marker_effects(cohort.select(["hormon", "same"], ()))
    alone = fit_cox(cohort.select(["hormon"], ())).table()
    assert_allclose(effects.loc[["hormon"], RATIO], alone[RATIO])
    assert effects.loc["hormon", "per"] == "1 against 0"
    assert effects.loc["hormon", "p_holm"] == effects.loc["hormon", "p"]
    assert effects.loc["same", [*RATIO, "p"]].isna().all()


def test_a_marker_that_is_also_clinical_is_not_adjusted_for_itself():
    cohort = load_cohort("gbsg")
    both, apart = (marker_effects(cohort.select(["pr"], c)) for c in (["pr", "age"], ["age"]))
    pd.testing.assert_frame_equal(both, apart)


def test_a_batch_effect_changes_nothing():
    cohort = simulated(Case(1, twist="batches", effects=(0.4,)), np.random.default_rng(0))
    values, batch = cohort.values.copy(), cohort.column("group").to_numpy()
    values[1] = values[1] * (1 + batch) + 10 * batch
    assert_allclose(*(marker_effects(c)[RATIO] for c in (cohort, cohort.with_values(values))))


def test_too_few_events_and_no_marker_are_refused():
    cohort = load_cohort("gbsg")
    with pytest.raises(ValueError, match="events cannot support a marker and"):
        marker_effects(cohort.take(np.arange(12)))
    with pytest.raises(ValueError, match="no marker"):
        marker_effects(cohort.select(()))


def test_the_best_cut_off_is_corrected_and_still_finds_a_step():
    null, real = searches(0.0, 25), searches(2 * STEP, 4)
    assert null.loc["corrected", "yes"] <= 0.12 and null.loc["naive", "yes"] >= 0.25
    assert real.loc["corrected", "yes"] == 1
    assert STEP < real.loc["corrected", "coef"] < real.loc["naive", "coef"]


def test_cut_offs_are_in_recorded_units(study):
    cut = best_cut(study.cohort, "pr").cut
    assert cut in study.cohort.column("pr").tolist() and 5 < cut < 100
    groups = value_groups(study.cohort, "pr", [10, 100])
    assert list(groups.categories) == ["≤ 10", "> 10 to 100", "> 100"]
    assert (groups.codes == 0).sum() == (study.cohort.column("pr") <= 10).sum()
    with pytest.raises(ValueError, match="leave a group empty"):
        value_groups(study.cohort, "pr", [1e5])
    assert best_cut(study.cohort, "size_class") is None


def test_thirds_survive_a_pile_at_either_end_and_a_gap_joins_no_subgroup():
    piled = np.maximum(np.arange(20.0) - 14, 0)
    frame = pd.DataFrame({"t": np.arange(20.0), "e": 1, "low": piled, "high": 5 - piled})
    frame.loc[0, "low"] = np.nan
    cohort = Cohort(frame, time="t", event="e", markers=["low", "high"])
    assert list(value_groups(cohort, "low").categories) == ["≤ 0", "> 0"]
    assert list(value_groups(cohort, "high").categories) == ["≤ 4", "> 4"]
    assert named_groups(cohort, ["low > 3"])["low > 3"].codes[[0, 1, 19]].tolist() == [-1, 0, 1]


def test_one_outlier_hides_a_marker_from_the_straight_line_but_not_from_the_verdict():
    cohort = simulated(Case(1, effects=(0.5,)), np.random.default_rng(0))
    values = cohort.values.copy()
    values[1, np.argmax(cohort.time)] = 1000
    clean, spoilt = MarkerStudy(cohort), MarkerStudy(cohort.with_values(values))
    assert (clean.long_tailed, spoilt.long_tailed) == ([], ["m0"])
    assert spoilt.effects["hazard_ratio"].item() < 1 < spoilt.verdicts["low"].item()
    assert spoilt.verdicts["coef"].item() == pytest.approx(clean.effects["coef"].item(), abs=0.1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", [*range(6), 13, 46])
def test_small_untidy_cohorts_give_numbers_or_say_that_there_are_none(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(40, 90)
    kinds = {
        "normal": rng.normal(size=size) * 1e-7,
        "skewed": np.exp(3 * rng.normal(size=size)),
        "count": rng.poisson(0.4, size) * rng.integers(1, 9, size),
        "rare": (np.arange(size) < 3) * 1,
        "score": rng.integers(0, 4, size),
        "type": rng.choice(list("abcd"), size, p=[0.05, 0.05, 0.4, 0.5]),
    }
    frame = pd.DataFrame(kinds).mask(rng.random((size, 6)) < 0.1 * (seed % 3))
    frame = frame.assign(t=rng.integers(0, 9, size), e=rng.random(size) < 0.6, s=frame.index % 7)
    names = rng.permutation(list(kinds)).tolist()
    roles = {"markers": names[:2], "clinical": names[2 : 2 + seed % 4]}
    roles |= [{}, {"strata": "s"}, {"batch": "s"}][seed // 2 % 3]
    cohort = Cohort(frame, time="t", event="e", missing={"count": []}, **roles)
    study = MarkerStudy(cohort, imputations=3)
    tables = [study.verdicts, study.analyses, study.full_model, study.subgroups(names[-2:])]
    for name in cohort.markers:
        tables += [study.shape(name), study.early_and_late(name, 4)]
        cut = best_cut(cohort, name)
        assert cut is None or 0 < cut.p <= 1
    for table in (table.dropna(subset="coef") for table in tables if table is not None):
        assert (table["low"] <= table["hazard_ratio"]).all()
        assert (table["hazard_ratio"] <= table["high"]).all()
    p = [*study.analyses["p"], *study.proportional_hazards, added_value(cohort).p]
    assert not np.any((np.array(p) < 1e-6) | (np.array(p) > 1))
