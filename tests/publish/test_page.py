import csv
import json

import numpy as np
import pandas as pd
import pytest

from survmark.publish import page as page_module
from survmark.publish.page import Page


@pytest.fixture
def shown(monkeypatch):
    outputs = []

    def display(output, raw=False):
        outputs.append(output["text/html"] if raw else output.data)

    monkeypatch.setattr(page_module, "display", display)
    return outputs


@pytest.fixture
def page(tmp_path, monkeypatch, shown):
    monkeypatch.setenv("SURVMARK_OUTPUT", str(tmp_path))
    return Page()


def test_a_table_is_cut_on_the_page_and_whole_on_disk(page, shown, tmp_path):
    table = pd.Series([0.123456, 2.0], pd.Index(["=1+1", "second"], name="marker"), name="coef")
    page.table("coef", table, caption="Caption.", rows=1)
    assert "0.123<" in shown[0] and "second" not in shown[0] and "1 of 2 rows" in shown[0]
    with (tmp_path / "tables" / "coef.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file)) == [
            ["marker", "coef"],
            ["'=1+1", "0.123456"],
            ["second", "2"],
        ]


def test_codes_become_words_on_the_page_only(page, shown, tmp_path):
    table = pd.DataFrame({"hazard_ratio": 2, "low": 1, "high": 4}, index=["grade[3]"])
    page.table("ratios", table, caption="")
    assert all(words in shown[0] for words in ("Hazard ratio", "95% low", "Grade: 3"))
    assert "hazard_ratio,low,high\ngrade[3]," in (tmp_path / "tables" / "ratios.csv").read_text()


def test_names_from_users_text_stay_inside_the_folder_and_apart(page, tmp_path):
    names = ["../a", "/a", "A", "a", "a b", "a-b", "ö" * 300]
    for name in names:
        page.table(name, pd.DataFrame({"x": [1]}), caption="")
    assert len(list((tmp_path / "tables").glob("*.csv"))) == len(names)


def test_records_are_strict_json(page, tmp_path):
    page.record("a", pd.Series({"x": np.nan, "y": np.inf, "z": 1.5}), error=np.float32(0.5))
    page.record("b", [np.int64(3), np.bool_(True), pd.Index(["g"]), np.arange(2)])
    assert json.loads((tmp_path / "results.json").read_text())["values"] == {
        "a": {"value": {"x": None, "y": None, "z": 1.5}, "error": 0.5},
        "b": {"value": [3, True, ["g"], [0, 1]], "error": None},
    }


def test_plain_jupyter_writes_nothing(tmp_path, monkeypatch, shown):
    monkeypatch.delenv("SURVMARK_OUTPUT", raising=False)
    monkeypatch.chdir(tmp_path)
    Page().table("t", pd.DataFrame({"x": [1]}), caption="Shown.")
    assert "Shown." in shown[0] and not list(tmp_path.iterdir())


def test_a_twin_is_called_simulated(page, shown):
    page.cohort("parisi-twin")
    assert shown[0].startswith("**Simulated cohort") and page.results.cohorts[0].simulated


def test_given_columns_override_a_bundled_cohorts_own(page):
    patients = page.cohort("gbsg", markers=["pr"], clinical=[], strata="grade", censor_at=2)
    assert (patients.variables, patients.strata, patients.time.max()) == (("pr",), "grade", 2)


@pytest.mark.parametrize(
    ("cohort", "columns", "message"),
    [
        ("roterdam", {}, "Did you mean 'rotterdam'"),
        ("absent.csv", {"time": "t", "event": "e", "markers": "m"}, "absent.csv"),
        ("absent.csv", {"time": "t"}, "-p event COLUMN"),
        ("gbsg", {"marker_file": "genes.csv"}, "file of your own"),
    ],
)
def test_a_bad_cohort_is_explained(page, cohort, columns, message):
    with pytest.raises(ValueError, match=message):
        page.cohort(cohort, **columns)
