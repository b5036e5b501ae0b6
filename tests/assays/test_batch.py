import numpy as np
import pytest

from survmark.assays.batch import batch_notes
from survmark.assays.normalise import quantile_normalise
from survmark.cohort.cohort import Cohort
from survmark.model.step import prepared
from survmark.model.steps import BatchRescale

METHODS = ["standardise", "combat"]


@pytest.fixture
def batches(from_r, cohort_of):
    return cohort_of(np.array(from_r["values"]), from_r["batch"])


def adjusted(cohort, method="standardise"):
    return prepared(cohort, [BatchRescale.learn(cohort, method)]).values


def test_combat_matches_sva(batches, from_r):
    genes = batches.frame[list(batches.markers)]
    pooled_sd = (genes - genes.groupby(batches.stratum).transform("mean")).std(ddof=0)
    found = (adjusted(batches, "combat").T * pooled_sd.to_numpy() + genes.mean().to_numpy()).T
    # sva stops iterating at a change of 1e-4, and leaves the last gene, constant in a batch, alone.
    np.testing.assert_allclose(found[:-1], np.array(from_r["combat"])[:-1], atol=1e-4)


def test_standardising_is_each_batchs_own_z_score(batches):
    frame = batches.frame
    genes = frame.groupby("study")[list(batches.markers[:-1])]
    expected = genes.transform(lambda gene: (gene - gene.mean()) / gene.std())
    np.testing.assert_allclose(adjusted(batches)[:-1], expected.T)


@pytest.mark.parametrize("method", METHODS)
def test_a_gene_constant_in_one_batch_is_centred_and_reported(batches, method):
    values = adjusted(batches, method)
    assert "'g29'" in batch_notes(batches)[0]
    assert np.isfinite(values).all()
    assert (values[-1, batches.stratum == 0] == 0).all()


def test_rounding_error_is_not_blown_up_into_variation(cohort_of):
    cohort = cohort_of(np.full((1, 7), 0.1))
    assert np.abs(adjusted(cohort)).max() < 1e-12


@pytest.mark.parametrize("method", METHODS)
def test_a_batch_of_one_is_named(cohort_of, method):
    cohort = cohort_of(np.random.default_rng(0).normal(size=(5, 6)), "aaaaab")
    assert np.isfinite(values := adjusted(cohort, method)).all()
    assert np.allclose(values, adjusted(cohort_of(cohort.values, "aaaaaa"), method))
    (note,) = batch_notes(cohort)
    assert "one or two patients ('b')" in note


@pytest.mark.parametrize("method", METHODS)
def test_gaps_stay_gaps_and_spread_nowhere(batches, method):
    values = batches.values.copy()
    values[0, 5] = values[1, :4] = values[2] = np.nan
    gappy = batches.with_values(values)
    np.testing.assert_array_equal(np.isnan(adjusted(gappy, method)), np.isnan(values))


@pytest.mark.parametrize("method", METHODS)
def test_a_test_patient_does_not_depend_on_the_others(batches, method):
    step = BatchRescale.learn(batches.take(np.arange(19)), method)
    together = prepared(batches.take([19, 20, 21]), [step]).values[:, 1]
    np.testing.assert_array_equal(prepared(batches.take([20]), [step]).values[:, 0], together)


def test_combat_of_a_single_batch_only_standardises(batches):
    one = batches.take(batches.stratum == 2)
    np.testing.assert_allclose(adjusted(one, "combat"), adjusted(one), atol=1e-9)


def test_the_batch_is_followed_and_not_the_strata(batches):
    frame = batches.frame.assign(hospital=np.arange(len(batches)) % 2)
    roles = dict(time="time", event="event", markers="g*", strata="hospital", batch="study")
    np.testing.assert_array_equal(adjusted(Cohort(frame, **roles)), adjusted(batches))
    frame.loc[4, "study"] = None
    with pytest.raises(ValueError, match=r"'study', row 4.*without a batch"):
        adjusted(Cohort(frame, **roles))


def test_quantile_normalisation_matches_limma_with_ties_and_gaps(from_r):
    normalised = quantile_normalise(np.array(from_r["tied"], dtype=float))
    np.testing.assert_allclose(normalised, np.array(from_r["quantiles"], dtype=float), rtol=1e-9)
