import csv
from pathlib import Path

import pandas as pd
import pytest

from survmark.cohort.units import usual_time
from survmark.io.export import write_csv
from survmark.model.load import load_model
from survmark.model.predict import predict_file

MODEL = Path(__file__).with_name("version-1.json")
CLEAN = """code,study,nodes,grade,HLA-A,Ki-67 (%)
007,A,9,high,7,10.5
1E3,B,,,15,
12.50,B,0,low,,
=1+1,A,2,low,3,40
"""


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.fixture
def predict(tmp_path):
    def run(text, **options):
        (tmp_path / "in.csv").write_text(text, encoding="utf-8")
        run.notes = predict_file(MODEL, tmp_path / "in.csv", tmp_path / "out.csv", **options)
        return rows_of(tmp_path / "out.csv")

    return run


def test_one_row_a_patient_with_ids_as_typed(predict, tmp_path):
    header, *rows = predict(CLEAN)
    risk = "absolute_risk_60_months_ignoring_competing_causes"
    assert header == ["code", "risk_score", "risk_group", risk]
    assert [row[0] for row in rows] == ["007", "1E3", "12.50", "'=1+1"]
    scores = load_model(MODEL).predict(pd.read_csv(tmp_path / "in.csv"))
    assert [float(row[1]) for row in rows] == scores.tolist()


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(",", ";").replace("10.5", "10,5"),
        "Clinic export\n\n" + CLEAN.replace("\n12.", "\n\n,,,,,\n,,-,,-,-\n12."),
        CLEAN.replace("code,study,nodes,grade,HLA-A", "CODE , Study,Nodes ,GRADE,hla-a"),
        CLEAN.replace(",A,", ", a ,").replace("high", "HIGH ").replace(",,,15", ",NA,n/a,15"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_result(predict, saved):
    assert predict(saved) == predict(CLEAN)


def test_without_ids_rows_are_numbered_as_in_the_file(predict):
    rows = predict(CLEAN.replace("code", "remark").replace("\n12.", "\n\n12."))
    assert [row[0] for row in rows] == ["row", "2", "3", "5", "6"]


def test_a_stratum_not_followed_so_long_is_blank_and_reported(predict):
    assert [bool(row[3]) for row in predict(CLEAN, at=100)[1:]] == [True, False, False, True]
    assert "Rows 3, 4 have a score but no absolute risk" in predict.notes[1]


def test_a_row_with_no_values_is_blank_and_filled_gaps_are_reported(predict):
    rows = predict(CLEAN.replace("1E3", "never assayed,,,,,\n1E3"))
    assert rows[2] == ["never assayed", "", "", ""]
    assert "none of the values: rows 3." in predict.notes[-2]
    assert predict.notes[-1].endswith("'nodes', 'grade', 'HLA-A', 'Ki-67 (%)', in rows 4, 5.")
    assert rows[:2] + rows[3:] == predict(CLEAN)


def test_values_in_another_unit_are_pointed_out(predict):
    predict(CLEAN)
    assert "far outside" not in " ".join(predict.notes)
    predict(CLEAN.replace(",40", ",4000"))
    assert "1 of 4 scores lie far outside" in " ".join(predict.notes)


def test_calibrating_saves_a_model_for_later_patients(predict, tmp_path):
    new = "id,study,nodes,grade,HLA-A,Ki-67 (%)\na,Z,1,low,1,5\nb,Z,1,low,3,6\nc,Z,1,low,7,7\n"
    with pytest.raises(ValueError, match="--calibrate"):
        predict(new)
    scores = [float(row[1]) for row in predict(new, calibrate=True)[1:]]
    assert scores == pytest.approx([-0.875, -0.175, 0.525])
    later = load_model(tmp_path / "out.model.json").predict(pd.read_csv(tmp_path / "in.csv")[:1])
    assert later[0] == scores[0]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN.replace("1E3", "007"), {}, "id '007' more than once"),
        (CLEAN.replace(",15,", ",n.d.,"), {}, "in.csv: Column 'HLA-A', row 3: 'n.d.'"),
        (CLEAN.replace("nodes", "node"), {}, "no column 'nodes'"),
        (CLEAN, {"id": "cod"}, "Did you mean 'code'"),
        (CLEAN, {"at": 121}, "followed up to 120 months"),
    ],
)
def test_an_error_names_its_cause_and_keeps_earlier_output(
    predict, tmp_path, text, options, message
):
    earlier = predict(CLEAN)
    with pytest.raises(ValueError, match=message):
        predict(text, **options)
    assert rows_of(tmp_path / "out.csv") == earlier


def test_an_input_is_never_overwritten(tmp_path):
    table, link = tmp_path / "in.csv", tmp_path / "link.csv"
    table.write_text(CLEAN)
    link.symlink_to(table)
    for out in (table, link):
        with pytest.raises(ValueError, match="overwrite an input"):
            predict_file(MODEL, table, out)
    assert table.read_text() == CLEAN


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    cells = ["=1+1", " @SUM(A1)", "-2+3", "-1.5e3", -2, None, "a\r=1", "größe"]
    frame = pd.DataFrame({"+a": cells, "n": -0.1, "c": pd.Categorical(["=x"] * 8)})
    write_csv(frame, tmp_path / "t.csv")
    header, *rows = rows_of(tmp_path / "t.csv")
    assert header == ["'+a", "n", "c"]
    expected = ["'=1+1", "' @SUM(A1)", "'-2+3", "-1.5e3", "-2", "", "a\r=1", "größe"]
    assert rows == [[cell, "-0.1", "'=x"] for cell in expected]
    assert frame["+a"].tolist() == cells


def test_a_full_disk_leaves_the_earlier_file_and_no_litter(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "t.csv").write_text("earlier")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(ValueError, match="No space left"):
        write_csv(pd.DataFrame({"a": [1]}), tmp_path / "t.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    ("latest", "unit", "expected"),
    [(200, "months", 60), (40, "months", 36), (7, "months", 5), (5, "years", 5), (260, None, 200)],
)
def test_the_usual_time_is_round_and_within_follow_up(latest, unit, expected):
    assert usual_time(latest, unit) == expected
