import numpy as np
import pytest

from survmark import fit_cox, load_cohort, pooled_cox
from survmark.plots.forest_plot import forest


@pytest.mark.parametrize("fit", [fit_cox, pooled_cox])
def test_a_small_unit_is_shown_per_sd(fit):
    cohort = load_cohort("gbsg").select(["pr"], ["hormon"])
    table = fit(cohort).table()
    sd = cohort.column("pr").std()
    standard = fit_cox(cohort.with_values(cohort.values / [[1], [sd]])).table().loc["pr"]
    assert round(table.loc["pr", "hazard_ratio"], 2) == 1
    np.testing.assert_allclose(table.loc["pr", "per_sd"], standard["hazard_ratio"])
    axes = forest(table).axes[0]
    assert [text.get_text() for text in axes.get_yticklabels()] == [
        "Hormone therapy",
        "PR (per SD, 202)",
    ]
    assert axes.lines[1].get_xdata()[1] == pytest.approx(standard["hazard_ratio"])
