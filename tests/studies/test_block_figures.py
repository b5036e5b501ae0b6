import pandas as pd
import pytest

from survmark.studies.emerson.coverage import bias_and_coverage
from survmark.studies.emerson.panel import PanelStability
from survmark.studies.emerson.recovery import marker_recovery, picks_by_rule


def widths(axes):
    return [bar.get_width() for bar in axes.patches]


def test_picks_are_drawn_per_data_set_for_the_rules_in_every_scenario():
    everything = {"all": lambda cohort, seed: cohort.markers}
    [strong] = marker_recovery(
        everything | {"extra": everything["all"]}, [4, 2, 1, 0.5], datasets=2
    )
    [null] = marker_recovery(everything, [], datasets=3)
    figure = picks_by_rule({"Strong": strong, "Null": null})
    assert [widths(axes) for axes in figure.axes] == [[4, 38], [0, 42]]


def test_a_rule_that_never_chooses_is_drawn_at_zero():
    panels = {"one": [frozenset("ab"), frozenset("a")], "two": [frozenset()] * 2}
    assert widths(PanelStability(panels, pd.Series()).plot().axes[0]) == [1, 0.5, 0, 0]


def test_bias_and_coverage_keep_the_order_of_the_methods():
    index = pd.MultiIndex.from_product([[0.5], ["Z", "A"]], names=["effect", "method"])
    study = pd.DataFrame({"bias": [0.1, -0.2], "coverage": [0.9, 0.5]}, index)
    bias, _ = bias_and_coverage(study.assign(bias_se=0.01, coverage_se=0.01)).axes
    assert [tick.get_text() for tick in bias.get_yticklabels()] == ["Z", "A"]
    assert list(bias.containers[0].lines[0].get_xdata()) == pytest.approx([0.1, -0.2])
