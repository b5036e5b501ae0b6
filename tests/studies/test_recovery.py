import numpy as np
import pandas as pd
import pytest

from survmark.cohort.simulate import simulate
from survmark.datasets.spec import Spec
from survmark.model.cox import fit_cox
from survmark.studies.emerson.recovery import (
    Recovery,
    Rule,
    bayesian_rule,
    marker_recovery,
    published_rules,
    simulated_cohort,
)
from survmark.studies.emerson.stability import PanelStability, panel_stability


def test_picks_are_counted_against_the_truth():
    rules = {
        "all": Rule(lambda cohort, seed: cohort.markers),
        "strongest": Rule(lambda cohort, seed: [cohort.truth.idxmax()]),
        "none": Rule(lambda cohort, seed: []),
    }
    table = marker_recovery(rules, effects=[1, 2, 1], datasets=3).table
    assert table.to_numpy().tolist() == [[3, 3, 3, 9, 117, 3], [0, 3, 0, 3, 0, 3], [0] * 6]
    assert table.columns.is_unique
    assert marker_recovery(rules, effects=[], datasets=2).table["false picks"].to_list() == [
        84,
        2,
        0,
    ]


def test_rules_share_cohorts_and_only_a_complete_one_sees_every_value():
    seen = []
    note = lambda cohort, seed: seen.append(cohort.values) or []  # noqa: E731
    marker_recovery({"gaps": Rule(note), "whole": Rule(note, complete=True)}, datasets=1)
    gaps = np.isnan(seen[0])
    assert gaps.mean() == pytest.approx(0.2, abs=0.02)
    assert np.array_equal(seen[0][~gaps], seen[1][~gaps])
    assert not np.isnan(seen[1]).any()


def test_cohorts_have_the_stated_effects_on_markers_that_vary():
    cohorts = [simulated_cohort([2, 0.5], patients=3000, seed=seed) for seed in range(4)]
    assert len({cohort.truth.idxmax() for cohort in cohorts}) > 1
    true = cohorts[0].truth.nlargest(2)
    fit = fit_cox(cohorts[0].select(markers=list(true.index)))
    assert (np.abs(fit.coef - true) < 3.5 * fit.se).all()
    assert cohorts[0].event.mean() == pytest.approx(110 / 236, abs=0.03)


def test_every_supplied_rule_finds_an_overwhelming_marker():
    rules = published_rules(5) | {"Bayesian": bayesian_rule(chains=1, sweeps=40)}
    table = marker_recovery(rules, effects=[2], datasets=2, patients=500).table
    assert (table["β = 2"] == 2).all()


def test_an_effect_of_zero_is_refused():
    with pytest.raises(ValueError, match="other than 0"):
        marker_recovery(published_rules(), effects=[1, 0])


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
