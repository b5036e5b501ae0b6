import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from survmark.datasets.bundled import load_cohort
from survmark.imputation.multiple import Imputations, impute
from survmark.model.cox import fit_cox
from survmark.model.finish import finish_cox
from survmark.model.pooled import pool_fits, pooled_cox
from survmark.model.steps import ConditionalFill


def test_pooling_matches_mice_on_the_same_sets(from_r, as_cohort):
    frame, expected = pd.DataFrame(from_r["cohort"]), from_r["pooled"]
    sets = [as_cohort(frame.assign(**filled), strata="site").values for filled in from_r["sets"]]
    cohort = as_cohort(frame, strata="site")
    pooled = pool_fits(Imputations(cohort, np.array(sets), "outcome", pd.DataFrame()))
    table = pooled.table().assign(df=pooled.df)
    table[["low", "high"]] = np.log(table[["low", "high"]])
    for name, values in expected.items():
        assert_allclose(table[name], values, rtol=1e-6, err_msg=name)
    assert_allclose(np.diag(pooled.covariance), pooled.se**2)


def test_without_gaps_it_is_the_plain_fit(patients, as_cohort):
    cohort = as_cohort(patients(missing=0))
    pooled, plain = pooled_cox(cohort), fit_cox(cohort)
    assert_allclose([pooled.coef, pooled.se], [plain.coef, plain.se])
    assert_allclose(pooled.predict(cohort.frame), plain.predict(cohort.frame), atol=1e-12)


def test_only_the_default_recovers_large_effects_of_every_kind_of_variable(as_cohort):
    rng, n = np.random.default_rng(0), 4000
    site, er, grade = rng.integers(0, 2, n), rng.random(n) < 0.3, rng.integers(0, 3, n)
    marker = 0.5 * er + 0.4 * grade + site + rng.normal(size=n)
    eta = 2 * marker - 1.5 * er + np.array([0, 1, 2])[grade] - 3 * site - 2
    time, censoring = rng.exponential(np.exp(-eta)), rng.exponential(2, n)
    frame = pd.DataFrame({"er": er * 1.0, "grade": np.array(["a", "b", "c"])[grade], "m": marker})
    outcome = dict(time=np.minimum(time, censoring), event=time <= censoring, site=site)
    masked = frame.mask(rng.random(frame.shape) < np.where(outcome["event"], 0.35, 0.15)[:, None])
    complete = fit_cox(as_cohort(frame.assign(**outcome), strata="site")).coef
    cohort = as_cohort(masked.assign(**outcome), strata="site")
    ratios = {
        form: pooled_cox(cohort, form=form, imputations=5).coef / complete
        for form in ("cox", "outcome", "no-outcome")
    }
    assert_allclose(ratios["cox"], 1, atol=0.1)
    assert ratios["no-outcome"]["m"] < ratios["outcome"]["m"] < 0.85


def test_many_useless_markers_do_not_amplify_one_another(as_cohort):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(236, 42))).add_prefix("m")
    outcome = dict(time=rng.random(236), event=rng.random(236) < 0.47)
    complete = fit_cox(as_cohort(frame.assign(**outcome)))
    pooled = pooled_cox(as_cohort(frame.mask(rng.random(frame.shape) < 0.2).assign(**outcome)))
    assert pooled.coef.std() < 1.5 * complete.coef.std()  # a nearly flat prior doubles it


def test_a_modest_effect_among_useless_markers_is_not_shrunk(as_cohort):
    rng, complete, pooled = np.random.default_rng(0), [], []
    for _ in range(40):
        frame = pd.DataFrame(rng.normal(size=(236, 20))).add_prefix("m")
        frame = frame.assign(time=rng.exponential(np.exp(-0.25 * frame["m0"])), event=1)
        complete.append(fit_cox(as_cohort(frame)).coef["m0"])
        frame.loc[:140, "m0"] = np.nan
        pooled.append(pooled_cox(as_cohort(frame), imputations=4, steps=4).coef["m0"])
    assert np.mean(pooled) == pytest.approx(np.mean(complete), rel=0.15)


def test_new_patients_with_gaps_are_scored_alone_and_as_the_saved_model_does(patients, as_cohort):
    frame = patients(seed=1)
    frame["grade"] = np.random.default_rng(0).choice(["low", "mid", "high", None], len(frame))
    cohort = as_cohort(frame)
    pooled = pooled_cox(cohort, imputations=3)
    new = frame.drop(columns=["time", "event"]).iloc[:20, ::-1].copy()
    new.iloc[0] = None
    scores = pooled.predict(new)
    assert np.isfinite(scores).all()
    assert scores.tolist() == [pooled.predict(new.iloc[[i]]).item() for i in range(len(new))]
    model = finish_cox(cohort, pooled.coef, steps=[ConditionalFill.learn(cohort, pooled.normal)])
    assert np.ptp(model.predict(new) - scores) < 1e-12
    with pytest.raises(ValueError, match="'b'"):
        pooled.predict(new.drop(columns="b"))


def test_a_subgroup_that_lacks_a_level_is_fitted_on_the_rest(patients, as_cohort):
    frame = patients(300)
    frame["grade"] = np.random.default_rng(1).choice(["g1", "g2", "g3", None], len(frame))
    subgroup = as_cohort(frame).take(frame["grade"] != "g1")
    for pooled in (pooled_cox(subgroup, imputations=2), pool_fits(impute(subgroup, imputations=2))):
        assert list(pooled.coef.index) == [*"abcd", "grade[g3]"]


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (lambda frame: np.nan, "'e' is empty"),
        (lambda frame: frame["a"] * 0 + 3, "'e' is constant"),
        (lambda frame: 2 * frame["b"], "'b'.*'e' are collinear"),
        (lambda frame: frame["a"] - 3 * frame["c"], "'a', 'c'.*'e' are collinear"),
        (lambda frame: frame["event"] * 1.0, "'e' is unbounded"),
    ],
)
def test_a_column_with_no_coefficient_is_named(patients, as_cohort, extra, message):
    frame = patients().assign(e=extra)
    if "unbounded" not in message:
        frame.loc[::7, "e"] = np.nan
    with pytest.raises(ValueError, match=message):
        pooled_cox(as_cohort(frame), imputations=2)


def test_a_column_that_only_tells_strata_apart_is_named(patients, as_cohort):
    frame = patients().assign(site=np.arange(150) % 3)
    frame["dose"] = (10.0 * frame["site"]).mask(frame.index % 5 == 0)
    with pytest.raises(ValueError, match="'dose' is constant within each stratum"):
        pooled_cox(as_cohort(frame, strata="site"))


def test_a_category_with_a_copy_is_named(patients, as_cohort):
    frame = patients().assign(er=lambda f: np.where(f["b"] > 0, "positive", "negative"))
    frame["er again"] = frame["er"].mask(frame.index % 5 == 0)
    with pytest.raises(ValueError, match=r"er again.*collinear"):
        pooled_cox(as_cohort(frame), imputations=2)


def test_too_few_events_or_imputations(patients, as_cohort):
    with pytest.raises(ValueError, match="4 coefficients, which 0 events"):
        pooled_cox(as_cohort(patients().assign(event=0)))
    with pytest.raises(ValueError, match="2 or more imputations"):
        pooled_cox(as_cohort(patients()), imputations=1)


def test_the_real_gaps_of_the_liver_cohort():
    cohort = load_cohort("hepatoCellular")
    with pytest.raises(ValueError, match=r"CD4[NT]R.*collinear"):  # six shares that sum to one
        pooled_cox(cohort)
    panel = cohort.select(markers=["CXCL17T", "CD68T"])
    pooled, deleted = pooled_cox(panel), fit_cox(panel.complete_cases())
    assert pooled.missing_information.idxmax() == "CD68T"
    assert (pooled.se < deleted.se).drop("CD68T").all()
