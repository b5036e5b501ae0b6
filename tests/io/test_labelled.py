import gzip
from datetime import date

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from survmark.io.read import read_cohort
from survmark.io.table import read_table

TABLE = pd.DataFrame(
    {
        "id": [1.0, 2, 3, 4, 5, 6],
        "days": [10.0, 20, 30, 40, 50, 60],
        "status": [1.0, 2, 3, 1, 2, 2],
        "grade": [3.0, 1, 2, 9, 1, 3],
        "age": [50.5, 90, 61, 47, 70, 888],
        "start": [date(2020, 1, 2)] * 6,
    }
)
LABELS = {
    "status": {1: "Well", 2: "Cancer", 3: "Other"},
    "grade": {1: "low", 2: "middle", 3: "high", 9: "Unknown"},
    "age": {90: "90 or older"},
}
OUTCOME = dict(time="days", event="status")


@pytest.fixture(params=["sav", "dta"])
def path(tmp_path, request):
    path = tmp_path / f"trial.{request.param}"
    if request.param == "sav":
        gaps = {"age": [{"lo": 800, "hi": 999}]}
        pyreadstat.write_sav(TABLE, path, variable_value_labels=LABELS, missing_ranges=gaps)
    else:
        table = TABLE.assign(age=[*TABLE["age"][:5], "a"])
        gaps = {"age": ["a"]}
        pyreadstat.write_dta(table, path, variable_value_labels=LABELS, missing_user_values=gaps)
    return path


@pytest.mark.parametrize("meaning", [("Cancer", "Other", "Well"), (2, [3], 1)])
def test_labels_make_categories_and_declared_gaps_are_gaps(path, meaning):
    stated = dict(zip(("event_value", "competing", "censored"), meaning, strict=True))
    cohort = read_cohort(path, **OUTCOME, markers=["grade", "age"], id="id", **stated)
    assert cohort.levels == {"grade": ("low", "middle", "high")}
    np.testing.assert_array_equal(
        cohort.values, [[2, 0, 1, np.nan, 0, 2], [50.5, 90, 61, 47, 70, np.nan]]
    )
    assert cohort.column("status").tolist() == [0, 1, 2, 0, 1, 1]
    assert cohort.column("id").astype(str).tolist() == list("123456")


def test_a_labelled_event_is_not_guessed(path):
    with pytest.raises(ValueError, match=r"'Well', 'Cancer', 'Other'.*event_value"):
        read_cohort(path, **OUTCOME, markers="age")


def test_sas_transport_gzipped(tmp_path):
    pyreadstat.write_xport(TABLE, tmp_path / "adtte.xpt")
    (tmp_path / "ADTTE.XPT.gz").write_bytes(gzip.compress((tmp_path / "adtte.xpt").read_bytes()))
    assert read_table(tmp_path / "ADTTE.XPT.gz").to_dict("list") == TABLE.to_dict("list")


def test_a_truncated_file_is_refused(path):
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(ValueError, match=r"^trial.*cannot be read as a file of S"):
        read_table(path)
