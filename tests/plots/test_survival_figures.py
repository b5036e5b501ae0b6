from io import BytesIO

import numpy as np
import pandas as pd
import pytest

from survmark.cohort.outcome import Outcome
from survmark.metrics.calibration import calibration_curve
from survmark.metrics.net_benefit import decision_curve
from survmark.plots.forest_plot import forest
from survmark.plots.performance import calibration_plot, decision_plot
from survmark.plots.survival import kaplan_meier
from tests.reference.measures import AT, OUTCOME, PATIENTS

AWKWARD = [r"$\nonsense{$", "_first", "größe", "<b>x</b>"]


def drawn(figure):
    figure.savefig(BytesIO(), dpi=30)
    return figure.axes


def test_curve_and_numbers_at_risk_by_hand():
    curves, table = drawn(
        kaplan_meier(Outcome.of([1, 1, 6, 6, 8, 9], [1, 0, 1, 1, 0, 1], unit="years"))
    )
    assert curves.lines[0].get_ydata() == pytest.approx([1, 5 / 6, 5 / 12, 5 / 12, 0])
    at_risk = {text.get_position()[0]: text.get_text() for text in table.texts}
    assert at_risk == {0: "6", 2: "4", 4: "4", 6: "4", 8: "2"}
    assert curves.get_xlabel() == "Time (years)"


def test_every_group_is_in_the_legend_whatever_its_name():
    groups = np.array(AWKWARD)[PATIENTS["four"]]
    curves, _ = drawn(kaplan_meier(Outcome.of(*OUTCOME), groups, title=AWKWARD[0]))
    assert len(curves.get_legend().get_texts()) == 4


def test_forest_writes_each_row_even_without_an_estimate():
    rows = [[2, 1, 4], [1, np.nan, np.nan], [np.nan] * 3, [1e9, 0, np.inf]]
    axes = drawn(forest(pd.DataFrame(rows, AWKWARD, ["hazard_ratio", "low", "high"])))[0]
    written = [text.get_text() for text in axes.child_axes[0].get_yticklabels()]
    assert written[:3] == ["2.00 (1.00 to 4.00)", "1.00", "not estimable"]


def test_performance_figures_draw_the_results_given():
    risk = PATIENTS["risk"]
    curve = calibration_curve(Outcome.of(*OUTCOME, unit="months"), risk, AT)
    axes = drawn(calibration_plot(curve))[0]
    assert axes.get_ylabel() == "Observed risk by 10.5 months"
    assert (axes.lines[1].get_ydata() == curve.curve["observed"]).all()
    axes = drawn(
        decision_plot(decision_curve(Outcome.of(*OUTCOME), {"a": risk, "_b": risk / 2}, AT))
    )[0]
    names = [text.get_text().strip() for text in axes.get_legend().get_texts()]
    assert names == ["a", "_b", "Treat all", "Treat none"]
