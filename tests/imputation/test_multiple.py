import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from survmark.imputation.gaps import missingness
from survmark.imputation.multiple import FORMS, impute
from survmark.imputation.single import fill_nearest
from survmark.model.steps import fill_median

FILLERS = {
    **{
        form: lambda cohort, form=form: impute(cohort, form=form, imputations=2)[1]
        for form in FORMS
    },
    "median": fill_median,
    "nearest": fill_nearest,
}
every_filler = pytest.mark.parametrize("fill", FILLERS.values(), ids=FILLERS)


@every_filler
def test_awkward_gaps_get_possible_values_and_nothing_else_changes(patients, as_cohort, fill):
    frame, rng = patients(), np.random.default_rng(1)
    frame["grade"] = rng.choice(["low", "mid", "high", None], len(frame))
    frame["er"] = rng.choice([1, 2, np.nan], len(frame))
    frame["constant"] = rng.choice([0.1, np.nan], len(frame))
    frame["one level"] = pd.Categorical(rng.choice(["y", None], len(frame)), ["x", "y"])
    frame["copy"] = 2 * frame["a"].where(rng.random(len(frame)) < 0.8)
    frame.loc[0, ~frame.columns.isin(["time", "event"])] = None
    cohort = as_cohort(frame)
    before = cohort.values.copy()
    filled = fill(cohort)
    assert_array_equal(cohort.values, before)
    assert_array_equal(filled.values[~np.isnan(before)], before[~np.isnan(before)])
    assert np.isfinite(filled.values).all()
    for name in ("grade", "er", "constant", "one level"):
        assert set(filled.column(name)) == set(frame[name].dropna())


@every_filler
def test_a_level_that_a_subgroup_lacks_is_never_imputed(patients, as_cohort, fill):
    frame = patients(300)
    frame["grade"] = np.random.default_rng(1).choice(["g1", "g2", "g3", "g4", None], len(frame))
    subgroup = as_cohort(frame).take(~frame["grade"].isin(["g1", "g3"]))
    assert set(fill(subgroup).column("grade")) == {"g2", "g4"}


@every_filler
def test_an_empty_column_is_named(patients, as_cohort, fill):
    with pytest.raises(ValueError, match=r"'Ki-67 \(%\)' is empty"):
        fill(as_cohort(patients().assign(**{"Ki-67 (%)": np.nan})))


@every_filler
def test_a_complete_cohort_is_returned_as_it_is(patients, as_cohort, fill):
    cohort = as_cohort(patients(missing=0))
    assert_array_equal(fill(cohort).values, cohort.values)


@every_filler
def test_units_do_not_matter(patients, as_cohort, fill):
    cohort, units = as_cohort(patients()), np.array([[1e6], [1e-6], [1], [3]])
    rescaled = fill(cohort.with_values(cohort.values * units))
    assert_allclose(rescaled.values / units, fill(cohort).values, atol=1e-6)


def test_only_the_form_without_the_outcome_ignores_it(patients, as_cohort):
    cohort = as_cohort(patients())
    shuffled = cohort.permuted(np.random.default_rng(0))
    same = {
        form: np.array_equal(FILLERS[form](cohort).values, FILLERS[form](shuffled).values)
        for form in FORMS
    }
    assert same == {"no-outcome": True, "outcome": False, "cox": False}


def test_the_seed_fixes_the_draws_and_the_copies_differ(patients, as_cohort):
    cohort = as_cohort(patients())
    first, again, other = (impute(cohort, imputations=3, seed=seed) for seed in (1, 1, 2))
    assert_array_equal(first.values, again.values)
    gaps = np.isnan(cohort.values)
    draws = np.concatenate([first.values[:, gaps], other.values[:, gaps]])
    assert len(np.unique(draws)) == draws.size
    name = missingness(cohort).index[0]
    row = cohort.variables.index(name)
    kept = first.trace.loc[[1, 11, 21], f"Mean imputed {name}"]
    assert_allclose(kept, first.values[:, row, gaps[row]].mean(axis=1))


def test_a_rare_level_keeps_its_share_and_its_link_to_a_marker(as_cohort):
    rng, n = np.random.default_rng(0), 6000
    level = rng.choice(3, n, p=[0.6, 0.3, 0.1])
    marker = np.array([0, 1, -1.5])[level] + rng.normal(size=n)
    gap = rng.random(n) < np.where(marker > 0, 0.6, 0.2)
    frame = pd.DataFrame(
        {"grade": np.where(gap, None, np.array(["a", "b", "c"])[level]), "m": marker}
    )
    sets = impute(as_cohort(frame.assign(time=1.0, event=1)), form="no-outcome", imputations=10)
    drawn, marker = sets.values[:, 0, gap], np.tile(marker[gap], (10, 1))
    for k in range(3):
        assert (drawn == k).mean() == pytest.approx((level[gap] == k).mean(), abs=0.025)
        assert marker[drawn == k].mean() == pytest.approx(
            marker[0, level[gap] == k].mean(), abs=0.2
        )


def test_each_stratum_keeps_its_own_mean(patients, as_cohort):
    frame = patients(400).assign(site=np.repeat(["x", "y"], 200))
    frame["b"] += 10 * (frame["site"] == "y")
    filled = impute(as_cohort(frame, strata="site"), imputations=1)[0].column("b")
    assert_allclose(filled[frame["b"].isna()].groupby(frame["site"]).mean(), [0, 10], atol=0.6)


def test_more_markers_than_patients_are_imputed_from_their_relatives(as_cohort):
    rng = np.random.default_rng(0)
    truth = np.tile(rng.normal(size=(80, 30)), 6) + 0.4 * rng.normal(size=(80, 180))
    gaps = rng.random(truth.shape) < rng.choice([0.2, 0.2, 0], 180)
    frame = pd.DataFrame(np.where(gaps, np.nan, truth)).add_prefix("m")
    cohort = as_cohort(frame.assign(time=np.arange(80.0), event=1))
    draws = impute(cohort, form="no-outcome").values[:, gaps.T]
    error = draws.mean(axis=0) - truth.T[gaps.T]
    assert error.std() < 0.7 * truth.std()
    assert 0.9 < np.mean(np.abs(error) < 2.1 * draws.std(axis=0, ddof=1)) < 0.99
    with pytest.raises(ValueError, match="180 coefficients, which 80 events in 80 patients"):
        impute(cohort)


def test_median_and_nearest_neighbours_by_hand(as_cohort):
    frame = pd.DataFrame(
        {
            "x": [0.0, 1, 2, 10, 11, 12, 11.1],
            "y": [1.0, 2, 3, 20, 30, 70, np.nan],
            "kind": ["p", "p", "p", "p", "q", "q", None],
        }
    )
    cohort = as_cohort(frame.assign(time=1.0, event=1))
    assert fill_median(cohort).frame.loc[6, ["y", "kind"]].tolist() == [11.5, "p"]
    nearest = fill_nearest(cohort, neighbours=3).frame.loc[6, ["y", "kind"]].tolist()
    assert nearest == [pytest.approx(40), "q"]


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ({"form": "mice"}, "form must be one of"),
        ({"imputations": 0}, "imputations must be"),
        ({"imputations": 10**7}, "exceed the limit"),
        ({"steps": 0}, "steps must be"),
        ({"ridge": float("nan")}, "ridge must be"),
    ],
)
def test_bad_arguments(patients, as_cohort, argument, message):
    with pytest.raises(ValueError, match=message):
        impute(as_cohort(patients()), **argument)
