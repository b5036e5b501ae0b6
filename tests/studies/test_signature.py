from functools import partial

import numpy as np
import pytest
from lifelines import CoxPHFitter
from lifelines.statistics import logrank_test
from lifelines.utils import concordance_index

from survmark import cross_validate, load_cohort
from survmark.cohort.simulate import mask, simulate
from survmark.datasets.spec import Spec
from survmark.model.finish import finish_cox
from survmark.model.strategy import Fitter, Strategy
from survmark.resampling.noise import NoiseCheck
from survmark.resampling.seeds import generator
from survmark.selection.panel import panel_coef
from survmark.selection.swarm.search import swarm_coef
from survmark.studies.chacolla.assessment import Assessment
from survmark.studies.chacolla.signature import (
    selection_bias,
    signature_methods,
)
from survmark.studies.chacolla.splits import (
    Holdout,
    array_steps,
    c_by_split,
    random_splits,
    study_splits,
)

SWARM = partial(swarm_coef, size=5, models=2, epochs=30)


@pytest.fixture(scope="module")
def cohort():
    spec = Spec(
        patients=180,
        markers=300,
        effects={"M1": 1.0},
        noise=0.5,
        batches={"a": 60, "b": 80, "c": 40},
        batch_effect=1.0,
    )
    return simulate(spec, seed=0)


def test_splits_are_balanced_and_studies_are_left_out_whole(cohort):
    first, second = random_splits(cohort, 2)
    assert first.sum() == 90 and (first != second).any()
    assert abs(cohort.event[first].sum() - cohort.event[~first].sum()) <= 1
    assert [held.sum() for held in study_splits(cohort, 9).values()] == [60, 80, 40]
    assert list(study_splits(cohort, 1)) == ["b"]
    assert not study_splits(cohort.take(cohort.stratum == 0), 9)


@pytest.mark.parametrize("adjust", ["standardise", "combat", None])
def test_nothing_about_test_patients_reaches_the_training_side(cohort, adjust):
    gappy = mask(cohort, 0.05, seed=0)
    for held in (*random_splits(gappy, 1), gappy.stratum == 2):
        changed = gappy.with_values(np.where(held, 7 * gappy.values + 3, gappy.values))
        before, after = (Holdout(each, held, adjust).everyone.values for each in (gappy, changed))
        np.testing.assert_array_equal(before[:, ~held], after[:, ~held])
        assert np.isfinite(before).all()


def test_a_left_out_study_is_put_on_the_training_scale_as_cross_validate_does(cohort):
    held, steps = cohort.stratum == 2, array_steps(cohort)
    split = Holdout(cohort, held)
    train, test = split.train, split.test
    np.testing.assert_allclose(test.values.mean(axis=1), 0, atol=1e-12)
    np.testing.assert_allclose(test.values.std(axis=1, ddof=1), train.values.std(axis=1, ddof=1))
    top = signature_methods(steps, [10])[3]
    scores = finish_cox(train, top.selector(train, 0)).predict(cohort.take(held))
    np.testing.assert_allclose(cross_validate(cohort, top, test=held).score[0, 0, held], scores)


def test_a_clinical_spline_has_the_training_knots_and_a_genes_is_refused():
    cohort = load_cohort("gbsg", transform={"age": "spline"})
    held = cohort.column("age").to_numpy() > 60
    split = Holdout(cohort, held)
    model = split.model(["pr"])
    assert "age'" in model.terms and max(model.steps[0].knots) <= 60
    assert split.test_c(model) > 0.5
    with pytest.raises(ValueError, match="spline of 'pr'"):
        Holdout(load_cohort("gbsg", transform={"pr": "spline"}), held)


def test_methods_that_share_steps_and_a_search_give_their_own_models(cohort):
    steps, fitter, learnt = array_steps(cohort), Fitter(cohort), []
    best, frequent, _, top, *_ = signature_methods(
        [*steps, learnt.append], [10], size=5, models=2, epochs=30
    )
    for seed in (1, 2):
        for method, keep in ((best, "best"), (frequent, "frequent")):
            alone = Strategy("alone", partial(SWARM, keep=keep), steps=steps).fit(cohort, seed)
            assert method.fit_on(fitter, seed).coef.equals(alone.coef)
    top.fit_on(fitter, 1)
    assert len(learnt) == 1
    assert Strategy("no steps", top.selector).fit_on(fitter, 1).steps == ()


def test_every_method_scores_a_half_on_noise(cohort):
    methods = signature_methods(array_steps(cohort), [10, 100], size=5, models=2, epochs=30)
    scores = []
    for k in range(20):
        noise = cohort.permuted(generator(0, k))
        splits = [*random_splits(noise, 1, seed=k), *study_splits(noise, 1).values()]
        scores.append(c_by_split(cross_validate(noise, methods, test=splits, seed=k)).stack())
    assert all(NoiseCheck(c).passed for c in np.transpose(scores))


def test_choosing_before_splitting_fails_the_noise_check(cohort):
    (held,) = random_splits(cohort, 1)
    noise = selection_bias(Holdout(cohort, held), SWARM)
    assert [NoiseCheck(noise[name].to_numpy()).passed for name in noise] == [False, False, True]
    assert noise.mean().iloc[:2].min() > 0.6


def test_an_assessment_uses_the_training_median_and_agrees_with_lifelines():
    cohort = simulate(Spec(patients=160, markers=3, effects={"M1": 0.8}), seed=0)
    held = np.arange(160) >= 80
    cohort = cohort.with_values(cohort.values + 0.5 * held)  # so the two medians differ
    train, test = cohort.take(~held), cohort.take(held)
    model = finish_cox(train, panel_coef(train, ["M1"]))
    sets = {"test": test, "no events": cohort.take(cohort.event == 0), "nobody": cohort.take([])}
    assessed = Assessment(model, sets)
    table = assessed.results

    frame = test.frame[["time", "event"]].assign(high=test.values[0] > np.median(train.values[0]))
    high, low = frame[frame.high], frame[~frame.high]
    expected = [
        concordance_index(test.time, -test.values[0], test.event),
        CoxPHFitter().fit(frame, "time", "event").hazard_ratios_["high"],
        logrank_test(high.time, low.time, high.event, low.event).p_value,
    ]
    np.testing.assert_allclose(table.loc["test", ["c_index", "hazard_ratio", "p"]], expected, 1e-4)
    assert assessed.table()["C (95% CI)"].tolist()[1:] == ["not estimable"] * 2
    titles = {axes.get_title("left") for axes in assessed.plot().axes}
    assert titles == {"test", "no events", "Number at risk"}
