from functools import partial

import numpy as np
import pandas as pd
import pytest

from survmark.cohort.simulate import mask, simulate
from survmark.datasets.spec import Spec
from survmark.model.cox import fit_cox
from survmark.resampling.seeds import derive
from survmark.selection.blocks.ranking import block_selection
from survmark.studies.emerson.panel import PanelStability, panel_stability
from survmark.studies.emerson.recovery import (
    Blocks,
    Recovery,
    bayesian_panel,
    marker_recovery,
    published_rules,
    simulated_cohort,
)


def test_picks_are_counted_against_the_truth():
    rules = {
        "all": lambda cohort, seed: cohort.markers,
        "strongest": lambda cohort, seed: [cohort.truth.idxmax()],
        "none": lambda cohort, seed: [],
    }
    table, null = (own.table for own in marker_recovery(rules, [1, 2, 1], [], datasets=3))
    assert table.to_numpy().tolist() == [[3, 3, 3, 9, 117, 3], [0, 3, 0, 3, 0, 3], [0] * 6]
    assert table.columns.is_unique
    assert null["false picks"].to_list() == [126, 3, 0]


@pytest.mark.parametrize("missing", ["multiple", "deletion", "knn", None])
def test_scenarios_that_share_their_imputations_pick_what_a_search_of_each_does(missing):
    scenarios, seed = ([2, 1], [0.5], []), derive(0, "recovery", 0)
    found = marker_recovery({"rule": Blocks(missing, 3, threshold=0.7)}, *scenarios, datasets=1)
    for effects, recovery in zip(scenarios, found, strict=True):
        cohort = mask(simulated_cohort(effects, seed=seed), 0.2 if missing else 0, seed=seed)
        alone = block_selection(cohort, allocations=3, missing=missing or "multiple", seed=seed)
        true = cohort.truth[list(alone.picks(0.7))] != 0
        counts = recovery.table.loc["rule", ["true picks", "false picks"]]
        assert counts.to_list() == [true.sum(), (~true).sum()]


def test_cohorts_have_the_stated_effects_on_markers_that_vary():
    cohorts = [simulated_cohort([2, 0.5], patients=3000, seed=seed) for seed in range(4)]
    assert len({cohort.truth.idxmax() for cohort in cohorts}) > 1
    true = cohorts[0].truth.nlargest(2)
    fit = fit_cox(cohorts[0].select(markers=list(true.index)))
    assert (np.abs(fit.coef - true) < 3.5 * fit.se).all()
    assert cohorts[0].event.mean() == pytest.approx(110 / 236, abs=0.03)


def test_every_supplied_rule_finds_an_overwhelming_marker():
    rules = published_rules(5) | {"Bayesian": partial(bayesian_panel, chains=1, sweeps=40)}
    table = marker_recovery(rules, [2], datasets=2, patients=500)[0].table
    assert (table["β = 2"] == 2).all()


def test_an_effect_of_zero_is_refused():
    with pytest.raises(ValueError, match="other than 0"):
        marker_recovery(published_rules(), [1, 0])


def test_a_ratio_of_picks_is_paired_by_data_set():
    index = pd.MultiIndex.from_product([range(3), ["a", "b"]], names=["dataset", "rule"])
    found = Recovery(pd.DataFrame({"picks": [1, 2, 2, 4, 6, 6]}, index)).ratio("picks", "a", "b")
    # The residuals a - 0.75 b are -0.5, -1 and 1.5, and b's mean is 4.
    assert (found.value, found.se) == pytest.approx((0.75, (3.5 / 2 / 3) ** 0.5 / 4))


def test_stability_by_hand():
    panels = {"rule": [frozenset(p) for p in ("ab", "ab", "ac", "")]}
    found = PanelStability(panels, pd.Series({"rule": 0.6}))
    assert found.frequency["rule"].to_dict() == {"a": 0.75, "b": 0.5, "c": 0.25}
    assert found.table.loc["rule"].to_list() == pytest.approx([3, 1, 1.5, (1 + 2 / 3) / 6, 0.6])


def test_stability_chooses_on_four_fifths_and_scores_on_the_rest():
    sizes = []

    def true(cohort, seed):
        sizes.append(len(cohort))
        return ["M1"]

    cohort = simulate(Spec(patients=100, effects={"M1": 1.5}, missing=0.1), seed=0)
    found = panel_stability(cohort, {"true": true, "none": lambda cohort, seed: []}, repeats=3)
    assert sizes == [80] * 5
    assert found.panels == {"true": [frozenset(["M1"])] * 5, "none": [frozenset()] * 5}
    assert found.c_index["true"] > 0.7 and found.c_index["none"] == 0.5
