import numpy as np
import pandas as pd
import pytest

from survmark.cohort.cohort import Cohort
from survmark.imputation.multiple import impute
from survmark.plots.imputation import (
    chain_traces,
    missingness_pattern,
)
from survmark.selection.bayesian.inclusion import bayesian_selection

AWKWARD = r"$\broken$ <b>x</b>"


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 2)), columns=[AWKWARD, "whole"])
    frame["grade"] = rng.choice(["low", "high"], 60)
    frame.loc[:19, AWKWARD] = frame.loc[15:24, "grade"] = None
    markers = list(frame)
    return Cohort(frame.assign(t=rng.random(60), e=1), time="t", event="e", markers=markers)


def test_the_pattern_puts_the_worst_variables_and_patients_first(cohort):
    figure = missingness_pattern(cohort)
    figure.draw_without_rendering()
    cells = figure.axes[0].images[0].get_array()
    assert cells.sum(axis=1).tolist() == [20, 10, 0]
    assert cells.sum(axis=0).tolist() == [2] * 5 + [1] * 20 + [0] * 35


def test_observed_and_imputed_values_and_their_chain(cohort):
    imputations = impute(cohort, imputations=3)
    figure = imputations.plot()
    figure.draw_without_rendering()
    assert figure.axes[1].get_xlabel() == "Grade (10 missing)"
    assert sum(bar.get_height() for bar in figure.axes[1].patches) == pytest.approx(2)
    with pytest.raises(ValueError, match="with gaps"):
        imputations.plot(["whole"])
    traces = chain_traces(imputations.trace)
    traces.draw_without_rendering()
    assert traces.axes[0].lines[0].get_ydata().tolist() == imputations.trace.iloc[:, 0].tolist()


def test_a_selection_shows_every_chain(cohort):
    selection = bayesian_selection(cohort, chains=3, sweeps=20)
    assert [len(axes.lines) for axes in chain_traces(selection.trace).axes] == [3, 3]
    figure = selection.plot()
    figure.draw_without_rendering()
    assert [bar.get_width() for bar in figure.axes[0].patches] == selection.inclusion.tolist()
