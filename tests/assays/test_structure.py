import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage

from survmark.assays.normalise import normalise_cohort
from survmark.studies.chacolla.structure import expression_structure


@pytest.fixture
def studies(cohort_of):
    rng, study = np.random.default_rng(0), np.repeat([0, 1], [8, 12])
    return cohort_of(rng.normal(size=(2100, 20)) + rng.normal(size=(2100, 2))[:, study], study)


def test_components_and_tree_match_the_direct_calculation(studies):
    structure, x = expression_structure(studies), studies.values.T
    left, singular, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    np.testing.assert_allclose(structure.scores.abs(), np.abs(left * singular)[:, :5], atol=1e-8)
    shares = singular**2 / (singular**2).sum()
    np.testing.assert_allclose(structure.components["variance"], shares[:5])
    explained = [np.corrcoef(left[:, k], studies.stratum)[0, 1] ** 2 for k in range(5)]
    np.testing.assert_allclose(structure.components["study"], explained, atol=1e-10)
    np.testing.assert_allclose(structure.tree, linkage(x, "ward"))
    assert structure.same_study == 1


def test_clinical_variables_are_not_normalised(studies):
    mixed = studies.select(["g1", "g2", "g3"], clinical=["g0"])
    normalised = normalise_cohort(mixed)
    np.testing.assert_array_equal(normalised.values[0], mixed.values[0])
    assert np.ptp(np.sort(normalised.values[1:], axis=0), axis=1).max() == 0


def test_a_large_cohort_is_seen_through_an_even_sample(studies, monkeypatch):
    monkeypatch.setattr("survmark.studies.chacolla.structure.MOST_ARRAYS", 10)
    sampled = expression_structure(studies)
    assert sampled.study.index.tolist() == list(range(0, 20, 2))
    assert sampled.scores.equals(expression_structure(studies.take(np.arange(0, 20, 2))).scores)
