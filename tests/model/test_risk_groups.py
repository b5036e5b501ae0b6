import numpy as np
import pytest

from survmark import fit_cox, fit_model, load_model
from survmark.model.shift import shift_notes
from tests.selection.test_smooth import cohort, straight, table


@pytest.mark.parametrize("share", [0.2, 0.8])
def test_a_median_that_most_patients_tie_at_leaves_neither_group_empty(share):
    carrier = (np.arange(400) < share * 400) * 1.0
    frame = table(lambda _: carrier, columns=1).assign(x0=carrier)
    high = fit_cox(cohort(frame)).risk_group(frame) == "high"
    assert high.tolist() == (carrier == 1).tolist()


@pytest.mark.parametrize(("shift_is_real", "shares"), [(True, (0.2, 0.8)), (False, (0.5, 0.5))])
def test_groups_follow_risk_whether_a_shift_between_strata_is_real_or_technical(
    shift_is_real, shares, tmp_path
):
    site = np.arange(2000) % 2
    frame = table(lambda own: own["x0"] + 1.7 * site * shift_is_real, 2000).assign(site=site)
    frame["x0"] += 1.7 * site
    fit_model(cohort(frame, strata="site")).save(tmp_path / "model.json")
    model = load_model(tmp_path / "model.json")
    high = model.risk_group(frame) == "high"
    assert high.groupby(site).mean().tolist() == pytest.approx(shares, abs=0.06)
    elsewhere = frame.assign(site=7)
    assert (model.risk_group(elsewhere) == "high").equals(model.predict(frame) > model.cut)


@pytest.mark.parametrize("patients", [1, 30])
def test_a_curve_does_not_hide_wrong_units(patients):
    model, new = fit_model(cohort(table(straight))), table(straight, patients, seed=1)
    assert shift_notes(model, new) == []
    assert "x0" in " ".join(shift_notes(model, new.assign(x0=new["x0"] * 365)))
