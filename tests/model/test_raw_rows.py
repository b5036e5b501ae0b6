"""A model reads raw rows as its cohort was read, publishes nobody, and checks new patients."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from survmark import Cohort, fit_cox, fit_model, load_model, pooled_cox, validate
from survmark.imputation.multiple import impute
from survmark.imputation.normal_model import fit_normal
from survmark.metrics.spline import spline_terms
from survmark.model.pooled import pool_fits
from survmark.model.predict import predict_file
from survmark.model.shift import shift_notes
from survmark.model.step import prepared
from survmark.model.steps import BatchRescale, ConditionalFill


def draw(size, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.normal(60, 10, size).round(),
            "stage": rng.integers(1, 5, size),
            "pr": np.floor(rng.lognormal(2, 1.3, size)),
            "ki67": rng.normal(5, 1, size).round(2),
            "rare": (rng.random(size) < 0.1) * 1,
            "site": rng.choice(["north", "east", "west"], size),
        }
    )
    hazard = np.exp(((frame["age"] - 60) / 12) ** 2 / 2 + (frame["ki67"] - 5) / 2)
    return frame.assign(time=rng.exponential(5 / hazard), event=rng.random(size) < 0.7)


ROLES = dict(time="time", event="event", clinical=["age", "stage"], markers=["pr", "ki67", "rare"])
KEYWORDS = dict(
    missing={"ki67": [0]},
    levels={
        "stage": {"early": [1, 2], "late": [3, 4]},
        "site": {"n": ["north"], "o": ["east", "west"]},
    },
    transform={"pr": "log", "age": "spline"},
)
RAW = draw(240).assign(ki67=lambda f: f["ki67"].mask(f.index % 20 == 0, 0))
BY_HAND = RAW.assign(
    ki67=RAW["ki67"].replace(0, np.nan),
    stage=np.where(RAW["stage"] > 2, "late", "early"),
    site=np.where(RAW["site"] == "north", "n", "o"),
    pr=np.log(RAW["pr"].replace(0, 0.5)),
)
FITS = {
    "cox": lambda cohort: fit_cox(cohort.select(["pr"])),
    "pooled": lambda cohort: pooled_cox(cohort, imputations=2),
    "strategy": lambda cohort: fit_model(cohort, "full"),
}


@pytest.mark.parametrize("fit", FITS)
def test_every_path_reads_a_cell_once(fit, tmp_path):
    cohort = Cohort(RAW, **ROLES, strata="site", **KEYWORDS).labelled(time_unit="years")
    FITS[fit](cohort).save(tmp_path / "model.json")
    model = load_model(tmp_path / "model.json")
    plain = Cohort(BY_HAND, **ROLES, strata="site", transform={"age": "spline", "pr": "linear"})
    expected = FITS[fit](plain).absolute_risk(BY_HAND, 2).to_numpy()
    bare = Cohort(RAW, **ROLES, strata="site", missing={"*": []}).labelled(time_unit="years")
    other = Cohort(RAW, **ROLES, transform={"*": "log"})
    for patients in (RAW, cohort, cohort.frame, bare, bare.frame, other):
        assert model.absolute_risk(patients, 2).to_numpy() == approx(expected, abs=1e-9)
    RAW.to_csv(tmp_path / "new.csv", index=False)
    predict_file(tmp_path / "model.json", tmp_path / "new.csv", tmp_path / "out.csv", at=2)
    assert pd.read_csv(tmp_path / "out.csv").iloc[:, -1].to_numpy() == approx(expected, abs=1e-9)


def test_validate_takes_a_cohort_read_with_or_without_the_keywords():
    cohort = Cohort(RAW, **ROLES, strata="site", **KEYWORDS)
    model = FITS["cox"](cohort)
    others = Cohort(RAW, **ROLES), Cohort(RAW, **ROLES, strata="site")
    found = [validate(model, patients).estimates for patients in (cohort, *others)]
    assert found[0] == found[1] == found[2]
    assert model.recalibrated_to(others[1]).absolute_risk(RAW, 2).notna().all()


def test_levels_merged_in_another_way_are_refused():
    model = FITS["cox"](Cohort(RAW, **ROLES, **KEYWORDS))
    other = Cohort(RAW, **ROLES, levels={"stage": {"early": [1, 2, 3], "late": [4]}})
    with pytest.raises(ValueError, match="merged differently"):
        model.predict(other)


def test_a_spline_takes_its_knots_from_the_patients_fitted():
    cohort = Cohort(RAW, **ROLES, **KEYWORDS).take(range(200))
    fit, age = FITS["cox"](cohort), RAW["age"][:200].to_numpy()
    terms = spline_terms(age, np.quantile(age, [0.05, 0.35, 0.65, 0.95]))
    by_hand = BY_HAND[:200].assign(a=terms[0], b=terms[1])
    expected = fit_cox(Cohort(by_hand, **ROLES | {"markers": ["a", "b", "pr"]})).coef
    assert fit.coef.index.tolist() == ["age", "stage[late]", "age'", "age''", "pr"]
    assert fit.coef.to_numpy() == approx(expected.to_numpy())
    assert fit_cox(fit.cohort).coef.equals(fit.coef)
    assert "age''" in pool_fits(impute(cohort, imputations=2)).coef


@pytest.mark.parametrize(
    "alone", [("site", "a"), ("site", "z"), ("rare", 1)], ids=["reference", "level", "carrier"]
)
def test_no_covariance_gives_away_a_patient_who_is_alone(alone):
    """Two patients swap a marker. If the model changes, it tells of the one who is alone."""
    name, value = alone
    frame = draw(80).assign(rare=0, site=["north", "east", "north", "west"] * 20)
    frame.loc[1, name] = value
    cohorts = []
    for order in ([1, 4], [4, 1]):
        frame.loc[order, "ki67"] = 3.0, 8.0
        clinical = ["rare", "site"] if name == "rare" else ["site"]
        same = frame.assign(site=frame["site"].mask((frame.index == 1) & (name == "rare"), "north"))
        cohorts.append(Cohort(same, **ROLES | {"markers": "ki67", "clinical": clinical}))
    first, second = (fit_normal(cohort).covariance.to_numpy() for cohort in cohorts)
    assert np.abs(first - second).max() > 0.05
    first, second = (np.array(ConditionalFill.learn(cohort).covariance) for cohort in cohorts)
    assert first == approx(second, abs=1e-12)
    assert fit_cox(cohorts[0], ridge=1).coefficient_covariance is None
    assert fit_cox(Cohort(RAW, **ROLES)).coefficient_covariance is not None


def test_no_number_in_the_file_is_the_value_of_a_patient_alone_in_a_batch(tmp_path):
    frame = draw(60).assign(site=["solo"] + ["a", "b"] * 29 + ["a"])
    frame.loc[0, "ki67"] = 5.4321
    cohort = Cohort(frame, **ROLES | {"markers": "ki67"}, batch="site")
    fit_cox(prepared(cohort, [BatchRescale.learn])).save(tmp_path / "model.json")
    assert "5.4321" not in (text := (tmp_path / "model.json").read_text())
    assert json.loads(text)["reference"]["means"] == approx([0], abs=1e-12)


@pytest.fixture(scope="module")
def model():
    return fit_cox(Cohort(draw(300), **ROLES))


def test_a_shift_of_one_sd_is_named_and_false_alarms_are_rare(model):
    for size in (1, 3, 10, 40, 2000):
        assert sum(bool(shift_notes(model, draw(size, seed))) for seed in range(1, 41)) <= 1
    for name, change in [("ki67", 1), ("ki67", -1), ("age", 10)]:
        for new in (draw(40, seed) for seed in range(1, 11)):
            (note,) = shift_notes(model, new.assign(**{name: new[name] + change}))
            assert f"mean: '{name}' ({'+' if change > 0 else '-'}" in note
    new = draw(200, 1)
    assert "spread out" in shift_notes(model, new.assign(ki67=new["ki67"] * 3 - 10))[0]


@pytest.fixture
def predict(model, tmp_path):
    def predict(patients, **options):
        patients.to_csv(tmp_path / "new.csv", index=False)
        return predict_file(*(tmp_path / n for n in ("m.json", "new.csv", "out.csv")), **options)

    model.save(tmp_path / "m.json")
    return predict


def test_predict_names_a_shift_until_it_is_calibrated(predict):
    new = draw(60, 1).assign(ki67=lambda f: f["ki67"] + 1)
    assert "'ki67' (+" in " ".join(predict(new))
    assert "'ki67'" not in " ".join(predict(new, calibrate=True))


def test_predict_scores_no_code_that_the_model_lacks(predict, tmp_path):
    for size, name, code in [(4, "age", 999), (50, "pr", -1)]:
        new = draw(size, 1).assign(**{name: lambda f, n=name, c=code: f[n].mask(f.index == 2, c)})
        assert f"'{name}', row 4: '{code}' looks like a code" in " ".join(predict(new))
        assert pd.read_csv(tmp_path / "out.csv")["risk_score"].isna().tolist() == list(
            new.index == 2
        )
    with pytest.raises(ValueError, match="looks like a code"):
        predict(draw(1).assign(ki67=-99))


def test_predict_replaces_only_its_own_files(predict, tmp_path):
    out, frozen = tmp_path / "out.csv", tmp_path / "out.model.json"
    predict(draw(9), calibrate=True)
    predict(draw(30), calibrate=True)
    own = out.read_text()
    assert len(own.splitlines()) == 31
    annotated = own.replace("\n", ",my notes\n")
    for path, text in [(frozen, "{}"), (out, "id,age\n1,50\n"), (out, annotated)]:
        path.write_text(text)
        with pytest.raises(ValueError, match=f"{path.name} exists"):
            predict(draw(30), calibrate=True)
        assert path.read_text() == text


def test_a_patient_with_no_gap_waits_for_no_slow_library(tmp_path):
    fit_model(Cohort(RAW, **ROLES, **KEYWORDS)).save(tmp_path / "m.json")
    RAW[1:2].to_csv(tmp_path / "new.csv", index=False)
    code = (
        "import sys; from survmark.publish.cli import main;"
        "assert not main(['predict', 'm.json', 'new.csv', '--out', 'out.csv']);"
        "assert not {'numba', 'scipy', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
