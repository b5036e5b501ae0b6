import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from survmark import Cohort, fit_cox, load_cohort, load_model, published_model, validate
from survmark.model.predict import predict_file
from tests.reference.competing import AT, PATIENTS, R
from tests.validation.test_external import gbsg, model, timed  # noqa: F401

HOW_TO = Path(__file__).parents[2] / "book/how-to/published-score.md"


@pytest.fixture
def paper(tmp_path):
    path = tmp_path / "paper.yml"
    path.write_text(re.search("```yaml\n(.*?)```", HOW_TO.read_text(), re.S)[1])
    return path


def cohort_of(frame, **keywords):
    keywords = {"event_value": 1, "competing": 2, "markers": ["x", "age"]} | keywords
    return Cohort(frame, time="time", event="status", **keywords).labelled(time_unit="years")


def test_the_how_tos_model_is_mclernons_and_gives_the_printed_figures(paper, model, gbsg):  # noqa: F811
    typed = load_model(paper)
    assert typed.absolute_risk(gbsg, 5).to_numpy() == approx(model.absolute_risk(gbsg, 5), abs=1e-4)
    found = validate(typed, timed(gbsg, 12, "months"))
    assert found.at == approx(60) and not found.notes
    printed = {"harrell_c": 0.65, "uno_c": 0.64, "brier": 0.22, "scaled_brier": 0.10}
    assert {key: round(found.estimates[key].value, 2) for key in printed} == printed
    printed = {"observed_expected": 1.0174, "slope": 1.0562}
    assert {key: found.estimates[key].value for key in printed} == approx(printed, abs=1e-4)


def test_a_published_model_has_no_risk_between_its_times(paper, gbsg):  # noqa: F811
    typed = load_model(paper)
    assert typed.absolute_risk(gbsg, 4).isna().all()
    with pytest.raises(ValueError, match="given at 5 years"):
        validate(typed, gbsg, at=4)
    two = published_model({"nodes": 0.05}, survival={3: 0.7, 10: 0.4}, time_unit="years")
    assert validate(two, gbsg).at == 3


def test_predict_takes_the_yaml_and_saving_keeps_it(paper, tmp_path):
    table, out = tmp_path / "in.csv", tmp_path / "out.csv"
    table.write_text("id,size_class,grade3,nodes\na,<=20,0,0\nb,>50,1,0\n")
    predict_file(paper, table, out)
    base, typed = 1 - pd.read_csv(out).iloc[:, -1], load_model(paper)
    assert base[1] == approx(base[0] ** np.exp(0.57355 + 0.36171), rel=1e-3)
    typed.save(tmp_path / "model.json")
    assert load_model(tmp_path / "model.json") == typed
    paper.write_text("coefficients: {nodes: 2}\ncentres: {nodes: 1}\ncut: 0")
    predict_file(paper, table, out)
    assert pd.read_csv(out).iloc[0].tolist() == ["a", -2, "low"]


def test_only_one_value_can_be_an_unnamed_reference(gbsg):  # noqa: F811
    with pytest.raises(ValueError, match=r"'grade' holds '1'.*'2'"):
        published_model({"grade[3]": 0.4}).predict(gbsg)
    merged = published_model({"grade[high]": 0.4}, levels={"grade": {"high": [3], "low": [1, 2]}})
    listed = published_model({"grade[3]": 0.4}, levels={"grade": [3, 2, 1]})
    for own in (merged, listed):
        assert own.predict(gbsg).tolist() == (0.4 * gbsg.column("grade3")).tolist()


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("coeficients: {x: 1}", "at coeficients"),
        ("coefficients: {x: high}", "at coefficients.x"),
        ("coefficients: {x: 1}\nsurvival: {5: 80}", "at survival.5"),
        ("coefficients: {x: 1}\nsurvival: {2: 0.1, 5: 0.3}", "not the risk"),
        ("coefficients: {x: 1}\ncentres: {y: 1}", "centres names 'y'"),
        ("coefficients: {x: 1, x': 2}", "No spline"),
        ("coefficients: {x: 1, x: 2}", "'x' is given twice"),
        ("coefficients: [", "paper.yml"),
        ("", "top level"),
    ],
)
def test_a_slip_in_the_file_is_named(paper, lines, message):
    paper.write_text(lines)
    with pytest.raises(ValueError, match=message):
        load_model(paper)


def test_paired_differences_equal_score():
    def typed(column):  # whose risk is the column's value
        return published_model({column: 1}, survival={AT: np.exp(-1)}, time_unit="years")

    risks = PATIENTS[["risk", "rival"]].clip(1e-15, 1 - 1e-15)
    cohort = cohort_of(PATIENTS.assign(**np.log(-np.log1p(-risks))))
    found, expected = (
        validate(typed("risk"), cohort, against=typed("rival")),
        R["scores"]["competing"],
    )
    auc, brier = found.differences["auc"], found.differences["brier"]
    assert auc.value == approx(expected["auc_gain"]["delta.AUC"])
    assert brier.value == approx(expected["brier_difference"]["delta.Brier"])
    assert brier.low == approx(expected["brier_difference"]["lower"], abs=1e-4)
    assert found.decision["model"].nunique() == 3 and "ignores competing" in found.notes[0]
    columns = validate("risk", cohort, against="rival", at=AT)
    assert list(columns.differences) == ["harrell_c", "auc"]
    assert columns.differences["auc"].value == approx(auc.value)


def test_gaps_are_counted_and_both_are_judged_on_the_same_patients():
    frame = PATIENTS.assign(x=PATIENTS["x"].mask(PATIENTS["id"] <= 20))
    frame["rival"] = frame["rival"].mask(frame["id"].between(16, 30))
    typed = published_model({"x": 1, "age": -0.2})
    found = validate(typed, cohort_of(frame), against="rival", at=AT)
    assert found.cohort.flow[-1][1] == len(found.against.predictions) == 270
    assert (
        "30 of 300 patients are left out" in found.notes[1]
        and "x (20), rival (15)" in found.notes[1]
    )
    assert found.table.equals(validate(typed, cohort_of(frame[30:]), against="rival", at=AT).table)
    filling = published_model(typed.coef, steps=[{"kind": "fill", "columns": ["x"], "values": [0]}])
    assert "20 of 300 patients have gaps" in validate(filling, cohort_of(frame), at=AT).notes[1]


def test_the_users_own_groups(model, gbsg):  # noqa: F811
    npi = gbsg.column("npi").round(6)
    sizes = validate("npi", gbsg, groups=[5.4, 3.4]).groups.table["patients"]
    assert sizes.tolist() == [
        (npi <= 3.4).sum(),
        npi.between(3.4, 5.4, "right").sum(),
        (npi > 5.4).sum(),
    ]
    risks = validate(model, gbsg, groups=["40%", "60%"]).group_risks["predicted"]
    assert risks["up to 40%"] < 0.4 < risks["over 40% to 60%"] < 0.6 < risks["over 60%"]
    assert len(validate(model, gbsg, groups="grade").group_risks) == 3
    with pytest.raises(ValueError, match="not every patient has one"):
        validate("npi", gbsg, groups=["40%"])
    with pytest.raises(ValueError, match="order is unknown"):
        validate("size_class", gbsg)
    ordered = load_cohort("gbsg", levels={"size_class": ["<=20", "20-50", ">50"]})
    assert validate("size_class", ordered).estimates["harrell_c"].low > 0.5


def test_recalibrating_with_the_slope_is_a_cox_model_of_the_score(tmp_path):
    cohort = cohort_of(PATIENTS, markers=["x"], strata="stratum")
    wrong = published_model({"x": 2.5}, survival={AT: 0.95}, time_unit="years", cut=1)
    wrong.recalibrated_to(cohort, slope=True).save(tmp_path / "model.json")
    mended = load_model(tmp_path / "model.json")
    assert mended.chances(cohort, 4).to_numpy() == approx(
        fit_cox(cohort).chances(cohort, 4).to_numpy()
    )
    assert mended.risk_group(cohort).equals(wrong.risk_group(cohort))
    assert "recalibrated to" in validate(mended, cohort).notes[0]
    with pytest.raises(ValueError, match="does not rank"):
        published_model({"x": -1}).recalibrated_to(cohort, slope=True)


def test_a_new_baseline_mends_the_level_in_any_unit_and_keeps_the_scores(paper, gbsg):  # noqa: F811
    paper.write_text(re.sub(r"survival: .*", "survival: {5: 0.95}", paper.read_text()))
    wrong = load_model(paper)
    mended = wrong.recalibrated_to(timed(gbsg, 12, "months"))
    ratios = [validate(own, gbsg).estimates["observed_expected"].value for own in (wrong, mended)]
    assert ratios[0] > 3 and ratios[1] == approx(1, abs=0.02)
    assert mended.predict(gbsg).equals(wrong.predict(gbsg))


def test_tiny_tied_cohorts_with_a_competing_event_give_sound_results_or_a_clear_error():
    typed = published_model({"x": 0.5}, survival={4: 0.6}, time_unit="years")
    rng, measured = np.random.default_rng(1), 0
    for _ in range(60):
        size, tops = rng.integers(12, 30), {"time": 8, "status": 3, "x": rng.integers(1, 5)}
        frame = pd.DataFrame({name: rng.integers(top, size=size) for name, top in tops.items()})
        frame.loc[:2, "status"] = [0, 1, 2]
        cohort = cohort_of(frame, markers=["x"])
        mended = typed.recalibrated_to(cohort)
        chances = mended.chances(cohort, frame["time"].max())
        assert chances.min(axis=None) >= 0 and chances.sum(axis=1).to_numpy() == approx(1)
        try:
            found = validate(mended, cohort, against=typed, at=4, thresholds=0.3)
        except ValueError as error:
            assert re.search("Choose an|No pair", str(error))
            continue
        measured += 1
        assert all(0 <= found.estimates[key].value <= 1 for key in ("uno_c", "auc", "brier", "ici"))
    assert measured > 45
