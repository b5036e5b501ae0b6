"""The chapter ``validate``, solutions included, on a file unlike the book's cohort."""

import pytest

from survmark import load_model
from survmark.publish.cells import tags
from survmark.publish.chapters import find_chapter
from survmark.publish.run import checked_parameters
from tests.reference.competing import PATIENTS

TYPED = {"coefficients": {"x": 0.8}, "survival": {"10": 0.9}, "time_unit": "months"}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("SURVMARK_OUTPUT", str(tmp_path))
    PATIENTS.assign(x=PATIENTS["x"].mask(PATIENTS["id"] < 4)).to_csv(tmp_path / "in.csv")
    columns = {"time": "time", "event": "status", "event_value": 1, "competing": 2}
    columns |= {"cohort": str(tmp_path / "in.csv"), "time_unit": "months"}

    def run(**given):
        chapter, names = find_chapter("validate"), {}
        for cell in chapter.read().cells:
            if cell.cell_type == "code":
                exec(cell.source, names)
            if "parameters" in tags(cell):
                names.update(checked_parameters(chapter, columns | given))
        return names["report"].answer(names["result"], names["benefit"]), names["page"].results

    return run


def test_a_published_model_whose_risks_are_off_is_recalibrated(run, tmp_path):
    answer, results = run(model=TYPED, against="age", groups=["10%"])
    assert "297 patients" in answer and "risks are too low" in answer
    assert (
        results.values["difference in harrell_c"].value["low"] > 0
        and "ranks better than age" in answer
    )
    assert load_model(tmp_path / "recalibrated.json").competing.events > 0
    assert (tmp_path / "manuscript.docx").exists()


@pytest.mark.parametrize(
    ("model", "ranks"), [("risk", "better"), ({"coefficients": {"x": -1}}, "worse")]
)
def test_a_score_is_only_ranked(run, tmp_path, model, ranks):
    answer, results = run(model=model)
    assert f"{ranks} than chance" in answer and "risks" not in answer
    assert "brier" not in results.values and not (tmp_path / "recalibrated.json").exists()
