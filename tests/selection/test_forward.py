import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from survmark.cohort.cohort import Cohort
from survmark.cohort.simulate import mask
from survmark.imputation.multiple import impute
from survmark.model.cox import fit_cox
from survmark.selection.blocks.forward import forward_selection

R = json.loads((Path(__file__).parents[1] / "reference" / "blocks.json").read_text())
FRAME = pd.DataFrame(R["training"])


def cohort(frame=FRAME, markers=("m?", "type"), clinical=("age",)):
    roles = {"time": "time", "event": "event", "strata": "site"}
    return Cohort(frame, markers=markers, clinical=clinical, **roles)


@pytest.mark.parametrize("clinical", [["age"], ["age", "nodes"]])
def test_table_3_matches_r_and_the_comparator_stays_out_of_the_baseline(clinical):
    found = forward_selection(cohort(clinical=clinical), size=3, comparator="nodes")
    expected = R["forward"]
    assert [*found.panel, found.runner_up] == expected["order"]
    assert list(found.table.index) == ["M1", "M2", "M3", "Comparator", "Combined"]
    assert found.table["loglik"].to_list() == pytest.approx(expected["loglik"])
    assert found.table["r2"].to_list() == pytest.approx(expected["r2"])
    assert found.runner_up_gain == pytest.approx(expected["next_gain"])


def test_gains_are_averaged_over_outcome_free_imputations():
    gappy = mask(cohort(markers=["m2", "m8"]), 0.3, seed=0)
    gains = [
        fit_cox(copy.select(markers=["m2"])).loglik - fit_cox(copy.select(markers=[])).loglik
        for copy in impute(gappy, form="no-outcome", imputations=6, seed=3)
    ]
    first = forward_selection(gappy, size=1, imputations=6, seed=3).table.loc["M1"]
    assert first["variables"] == "Baseline + m2"
    assert first["loglik"] == pytest.approx(np.mean(gains))
    assert first["loglik_sd"] == pytest.approx(np.std(gains, ddof=1))


def test_copies_and_constants_never_enter():
    frame = FRAME.assign(again=FRAME["m2"] * 3, flat=2.0)
    found = forward_selection(cohort(frame, ["m2", "again", "flat", "m5"]), size=4)
    assert len(found.panel) == 2
    assert "m5" in found.panel
    assert found.runner_up is None


def test_an_absent_comparator_is_named():
    with pytest.raises(ValueError, match="node_count"):
        forward_selection(cohort(), comparator="node_count")
