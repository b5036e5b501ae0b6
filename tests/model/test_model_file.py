import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter
from pytest import approx

from survmark.model.load import load_model
from survmark.model.model import Model

VERSION_1 = Path(__file__).with_name("version-1.json")
REFERENCE_PAGE = Path(__file__).parents[2] / "book" / "reference" / "model-file.md"
PATIENTS = pd.DataFrame(
    {
        "study": ["A", "B", "B"],
        "nodes": [9, None, 0],
        "grade": ["high", None, "low"],
        "HLA-A": [7, 15, None],
        "Ki-67 (%)": [10, None, None],
    }
)
# Worked by hand from the steps. The spline term at 3 nodes is (27 - 2 x 8 + 1) / 4.
TERMS = np.array([[1, 3, 0, 1, 1, -1], [0, 0.25, 1, 0, 2, 1], [-0.5, 0, 0, 0, 0, 0]])
SHARES = (TERMS - [0, 1, 0.5, 0.25, 0, 0]) * [0.5, -0.1, 0.2, 0.6, 0.3, 0.4]
SCORES = SHARES.sum(axis=1)


def test_a_version_1_file_still_opens_and_predicts_the_same():
    model = load_model(VERSION_1)
    assert model.contributions(PATIENTS).to_numpy() == approx(SHARES)
    assert model.predict(PATIENTS).to_numpy() == approx(SCORES)
    assert model.risk_group(PATIENTS).tolist() == ["high", "high", "low"]
    assert model.inputs == ("nodes", "grade", "HLA-A", "Ki-67 (%)", "study")


@pytest.mark.parametrize(
    ("at", "hazard"),
    [(11, [0, 0, 0]), (12, [0.1, 0, 0]), (72, [0.3, 0.2, 0.2]), (73, [0.3, np.nan, np.nan])],
)
def test_absolute_risk_steps_up_and_ends_with_follow_up(at, hazard):
    risk = load_model(VERSION_1).absolute_risk(PATIENTS, at)
    assert risk.to_numpy() == approx(1 - np.exp(-np.exp(SCORES) * hazard), nan_ok=True)
    assert risk.name == f"absolute_risk_{at}_months_ignoring_competing_causes"


def test_saving_loses_nothing(tmp_path):
    load_model(VERSION_1).save(tmp_path / "model.json")
    saved, old = (
        json.loads((tmp_path / "model.json").read_text()),
        json.loads(VERSION_1.read_text()),
    )
    assert not any(own.pop("tabulated") for own in saved["baselines"].values())
    assert saved["training"].pop("others") is None
    assert {name: saved[name] for name in old} == old | {"version": 2}
    assert load_model(tmp_path / "model.json") == load_model(VERSION_1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 3', "Upgrade survmark"),
        ('"survmark-model"', '"other"', "not a survmark model"),
        ('"cut": 0.1,', '"cut": 0.1', "not JSON"),
        ('"cut": 0.1', '"cut": NaN', "damaged at cut"),
        ('"cut": 0.1', '"cut": 0.1, "intercept": 2', "damaged at intercept"),
        ('"kind": "cap"', '"kind": "square"', "damaged at steps.4"),
        ("[0.5, -0.1,", "[-0.1,", "coefficients has 5 entries"),
        ('"scales": [2.0]', '"scales": [0]', "greater than 0"),
        ("grade[high]", "grade[top]", "no variable or term called 'grade.top.'"),
        ("[0.1, 0.3]", "[0.3, 0.1]", "must not fall"),
        ("[[1.0, 0.5], [0.5, 1.0]]", "[[1.0, 2.0], [2.0, 1.0]]", "not a covariance"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, old, new, message):
    (tmp_path / "model.json").write_text(VERSION_1.read_text().replace(old, new))
    with pytest.raises(ValueError, match=message):
        load_model(tmp_path / "model.json")


def test_the_reference_page_names_every_field_and_its_sample_runs(tmp_path, monkeypatch):
    page, schema = REFERENCE_PAGE.read_text(encoding="utf-8"), TypeAdapter(Model).json_schema()
    fields = {name for part in [schema, *schema["$defs"].values()] for name in part["properties"]}
    assert not {name for name in fields if f"`{name}`" not in page}
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert load_model("model.json").time_unit == "years"
