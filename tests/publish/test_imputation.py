import numpy as np
import pandas as pd
import pytest

from survmark import load_cohort
from survmark.cohort.simulate import simulate
from survmark.datasets.spec import Spec
from survmark.metrics.concordance import concordance
from survmark.model.load import load_model
from survmark.studies.emerson import enrolled
from tests.publish.chapters import run_chapter

LIGHT = dict(allocations=3, imputations=2, model_imputations=4, sweeps=20, repeats=2, size=2)
EFFECTS = {"M1": 1.0, "M4": -1.0}


def run(folder, frame, **given):
    columns = dict(time="time", event="event")
    return run_chapter("imputation", folder, frame, **columns | LIGHT | given)


def test_a_path_time_event_and_markers_are_enough(tmp_path):
    spec = Spec(patients=240, markers=12, effects=EFFECTS, correlation=0.1, missing=0.2)
    out, values = run(tmp_path, simulate(spec, seed=0).frame, markers="M*")
    assert set(values["panel"]["value"]) == set(EFFECTS)
    assert values["validation p"]["value"] < 0.001
    assert load_model(out / "model.json").training.patients == 120
    assert "hepatoCellular" not in (out / "report.html").read_text(encoding="utf-8")


def test_a_second_file_on_another_scale_gets_the_c_of_the_saved_model(tmp_path):
    def table(seed):
        spec = Spec(markers=5, effects=EFFECTS, correlation=0.1, measured_as="positive")
        rng = np.random.default_rng(seed)
        extra = {"type": rng.choice(["a", "b", "c"], 200), "nodes": rng.poisson(2, 200)}
        return simulate(spec, seed=seed).frame.assign(**extra).rename(columns={"M1": "<b>x</b>"})

    second = table(1).assign(M4=lambda frame: frame["M4"] ** 3)
    second.to_csv(tmp_path / "second.csv", index=False)
    out, values = run(
        tmp_path,
        table(0),
        markers=["<b>x</b>", "M*"],
        clinical=["type"],
        comparator="nodes",
        log=True,
        validation_cohort=str(tmp_path / "second.csv"),
        rescale_validation=True,
    )
    score = load_model(out / "model.json").calibrated_to(second).predict(second)
    expected = concordance(second["time"], second["event"], score)
    assert values["validation C"]["value"]["Markers"] == pytest.approx(expected)
    assert len(pd.read_csv(out / "tables" / "tests.csv")) == 4
    assert "<b>x</b>" not in (out / "report.html").read_text(encoding="utf-8")


def test_batches_are_put_on_one_scale_and_a_clinical_spline_bends(tmp_path):
    frame = simulate(Spec(patients=400, markers=5, effects=EFFECTS, missing=0.1), seed=0).frame
    rng = np.random.default_rng(0)
    frame = frame.assign(age=rng.normal(60, 9, 400), part=np.repeat(["train", "test"], 200))
    frame["plate"] = [*"ab" * 150, *"c" * 99, "d"]  # c and d are new in validation
    markers, shift = [f"M{k}" for k in range(1, 6)], frame["plate"].map(ord) - 96
    frame[markers] = frame[markers].mul(shift, axis=0).add(20 * shift, axis=0)
    given = dict(batch="plate", clinical=["age"], transform={"age": "spline"}, split_column="part")
    out, values = run(tmp_path, frame, markers="M*", **given)
    assert set(values["panel"]["value"]) == set(EFFECTS)
    assert values["validation C"]["value"]["Markers"] > 0.72
    assert values["validation p"]["value"] < 0.001

    model = load_model(out / "model.json")
    scaling = next(step for step in model.steps if step.kind == "batch_rescale")
    trained = frame[:200].groupby("plate")[scaling.columns[0]].mean()
    assert {k: own[0] for k, own in scaling.centres.items()} == pytest.approx(trained.to_dict())
    assert "age'" in model.terms
    assert "plate: d" in (out / "report.html").read_text(encoding="utf-8")


def test_a_spline_of_a_marker_is_refused():
    cohort = load_cohort("gbsg", transform={"pr": "spline"})
    with pytest.raises(ValueError, match=r"spline of 'pr'.*log or linear"):
        enrolled(cohort, None, 0, 0)
