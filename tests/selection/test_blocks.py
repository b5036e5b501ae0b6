import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from survmark.cohort.cohort import Cohort
from survmark.cohort.simulate import mask, simulate
from survmark.datasets.spec import Spec
from survmark.imputation.single import fill_nearest
from survmark.model.steps import fill_median
from survmark.selection.blocks.ranking import block_selection

R = json.loads((Path(__file__).parents[1] / "reference" / "blocks.json").read_text())
MARKERS = [f"m{k}" for k in range(1, 9)]
COMPLETE = pd.DataFrame(R["training"])
GAPPY = COMPLETE.assign(**pd.DataFrame(R["gappy"], dtype=float))


def cohort(frame=GAPPY, markers=MARKERS, **roles):
    return Cohort(frame, time="time", event="event", markers=markers, clinical=["age"], **roles)


def test_one_complete_block_is_stepaic_with_strata_and_a_whole_category():
    table = block_selection(
        cohort(COMPLETE, [*MARKERS, "type"], strata="site"), allocations=2
    ).table
    assert table["mean_t_retained"].dropna().to_dict() == pytest.approx(R["one_block"], rel=1e-5)
    assert (table.drop(list(R["one_block"]))[["retained", "mean_t_zero"]] == 0).all(axis=None)


def test_deletion_is_stepaic_on_the_blocks_complete_patients():
    table = block_selection(cohort(markers=MARKERS[:5]), allocations=1, missing="deletion").table
    assert table["mean_t_retained"].dropna().to_dict() == pytest.approx(R["deleted"], rel=1e-5)


def test_imputed_blocks_agree_with_norm_and_stepaic():
    table = block_selection(cohort(), allocations=600, imputations=3, block_size=4).table.loc[
        MARKERS
    ]
    for ours, error, theirs in (
        ("mean_t_zero", "mean_t_se", R["t"]),
        ("retained", "retained_se", R["retained"]),
    ):
        limit = 3.5 * np.hypot(table[error], theirs["se"]) + 1e-9
        assert (np.abs(table[ours] - theirs["mean"]) < limit).all()
    assert table["mean_t_se"].sum() * 3**0.5 == pytest.approx(sum(R["t"]["se"]), rel=0.15)
    assert np.allclose(table["mean_t_zero"], table["retained"] * table["mean_t_retained"])


@pytest.mark.parametrize(("missing", "fill"), [("median", fill_median), ("knn", fill_nearest)])
def test_single_imputation_is_the_search_on_a_filled_table(missing, fill):
    settings = {"allocations": 5, "block_size": 3}
    found = block_selection(cohort(), missing=missing, **settings).table
    pd.testing.assert_frame_equal(found, block_selection(fill(cohort()), **settings).table)


def test_the_seed_alone_decides():
    def run(**settings):
        return block_selection(cohort(), allocations=12, block_size=4, **settings).table

    pd.testing.assert_frame_equal(run(), run(n_jobs=2), check_exact=True)
    assert not run().equals(run(seed=1))


def test_42_markers_are_dealt_as_published(monkeypatch):
    dealt = []

    def note(study, rows, rng):
        dealt.append(rows)
        return np.zeros((4, len(rows)))

    monkeypatch.setattr("survmark.selection.blocks.ranking._block_means", note)
    block_selection(simulate(Spec(markers=42), seed=0), allocations=1)
    assert sorted(map(len, dealt)) == [8, 8, 8, 9, 9]
    assert sorted(np.concatenate(dealt)) == list(range(42))


def test_scale_and_names_do_not_matter():
    names = dict(
        zip(MARKERS, ["HLA-A", "Ki-67 (%)", "1007_s_at", "<b>x</b>", "=1+1"], strict=False)
    )
    frame = GAPPY.assign(m1=GAPPY["m1"] * 1e6 + 5e6, m2=GAPPY["m2"] * 1e-6).rename(columns=names)
    odd = block_selection(cohort(frame, [names.get(m, m) for m in MARKERS]), allocations=3)
    plain = block_selection(cohort(), allocations=3).table.rename(index=names)
    pd.testing.assert_frame_equal(odd.table, plain, atol=1e-5)
    assert "<b>" not in odd._repr_html_()


def test_a_batch_shift_does_not_leak_into_the_imputations():
    north = GAPPY["site"] == "north"
    frame = GAPPY.assign(m8=(0.1 + 0.6 * north).where(GAPPY["m8"].notna()))
    plain, shifted = (
        block_selection(cohort(table, strata="site"), allocations=3).table
        for table in (frame, frame.assign(m2=frame["m2"] + 50 * north))
    )
    pd.testing.assert_frame_equal(plain, shifted, atol=1e-6)
    assert plain.loc["m8", "sat_out"] == 1


def test_constant_copied_and_separating_markers_are_counted():
    survivors = (COMPLETE["event"] == 0) & (COMPLETE.index < 30)
    frame = COMPLETE.assign(flat=1.0, copy=COMPLETE["age"] * 2, perfect=survivors)
    found = block_selection(cohort(frame, ["flat", "copy", "perfect", "m2"]), allocations=2)
    assert found.table["sat_out"].to_dict() == {"m2": 0, "perfect": 0, "flat": 1, "copy": 1}
    assert found.table.loc["perfect", "unbounded"] == 1
    assert found.picks() == found.top(1) == ("m2",)


def test_a_patient_with_no_markers_and_a_marker_with_three_values():
    frame = GAPPY.copy()
    frame.loc[0, MARKERS] = np.nan
    frame.loc[4:, "m8"] = np.nan
    found = block_selection(cohort(frame), allocations=20)
    assert np.isfinite(found.table["mean_t_zero"]).all()
    assert found.top(1) == ("m2",)
    assert "m8" not in found.picks()


def test_more_markers_than_patients():
    wide = simulate(Spec(patients=60, markers=200, correlation=0, effects={"M7": 2}), seed=1)
    assert block_selection(mask(wide, 0.2, seed=0), allocations=5).top(1) == ("M7",)


def test_deletion_that_leaves_nobody_picks_nothing():
    frame = COMPLETE.assign(m1=COMPLETE["m1"][::2], m2=COMPLETE["m2"][1::2])
    found = block_selection(cohort(frame), allocations=2, missing="deletion")
    assert (found.table["sat_out"] == 1).all()
    assert found.picks() == ()


def test_a_marker_that_is_also_clinical_is_not_a_candidate():
    assert list(block_selection(cohort(markers=["age", "m2"]), allocations=1).table.index) == ["m2"]


@pytest.mark.parametrize(
    ("patients", "settings", "message"),
    [
        (cohort(GAPPY.assign(m3=np.nan)), {}, "'m3' is empty"),
        (cohort(markers=["age"]), {}, "no markers"),
        (cohort().censor(0.5), {}, "No patient has an event"),
        (cohort(), {"allocations": 0}, "allocations"),
        (cohort(), {"block_size": 0}, "block_size"),
        (cohort(), {"missing": "mean"}, "missing must be one of"),
    ],
)
def test_errors_name_the_cause(patients, settings, message):
    with pytest.raises(ValueError, match=message):
        block_selection(patients, **settings)
