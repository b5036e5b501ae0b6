import json

import numpy as np
import pytest
import yaml

from survmark.cohort.simulate import mask, simulate
from survmark.datasets.spec import Spec
from survmark.metrics.concordance import harrell_c
from survmark.model.load import load_model
from survmark.publish.cli import main
from survmark.studies.chacolla.splits import random_splits


def test_the_chapter_runs_on_a_table_with_gaps_and_saves_the_model_that_it_reports(tmp_path):
    spec = Spec(patients=200, markers=8, effects={"M1": 1.0}, correlation=0.1)
    cohort = mask(simulate(spec, seed=0), 0.03, seed=0)
    cohort.frame.to_csv(tmp_path / "patients.csv", index=False)
    given = dict(cohort=str(tmp_path / "patients.csv"), time="time", event="event", markers="M*")
    light = dict(models=3, epochs=5, sweep_models=2, splits=1, random_sets=10, permutations=2)
    (tmp_path / "params.yml").write_text(yaml.safe_dump(given | light))
    out = tmp_path / "out"
    assert (
        main(["run", "gene-signature", "-f", str(tmp_path / "params.yml"), "--out", str(out)]) == 0
    )

    results = json.loads((out / "results.json").read_text(encoding="utf-8"))
    assert any("so these hold 8" in warning for warning in results["warnings"])
    model, test = load_model(out / "model.json"), cohort.take(random_splits(cohort, 1)[0])
    reported = results["values"]["test C of the saved model"]["value"]
    assert harrell_c(test.outcome, model.predict(test.frame)) == pytest.approx(reported)
    assert model.training.patients == 100 and np.sign(model.coef["M1"]) == 1
    assert results["values"]["the plain swarm agrees"]["value"] is True
