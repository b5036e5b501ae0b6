from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from survmark.cohort.simulate import mask, simulate
from survmark.cohort.twins import CHACOLLA, EMERSON, PARISI
from survmark.datasets.bundled import load_cohort
from survmark.datasets.spec import Clinical, Score, Spec


def test_a_seed_fixes_the_draw():
    first, again, other = (simulate(PARISI, seed=seed).frame for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first, again)
    assert not np.allclose(first["time"], other["time"])


def test_an_independent_fitter_recovers_the_truth():
    from lifelines import WeibullAFTFitter

    spec = Spec(
        patients=5000,
        markers=("ESR1", "GATA3", "MKI67"),
        effects={"ESR1": -0.6, "MKI67": 0.3},
        measured_as="positive",
        clinical=(Clinical("grade", Score((1, 2, 1), first=1), "grade", effect=0.4),),
        shape=1.5,
    )
    cohort = simulate(spec, seed=0)
    frame = np.log(cohort.frame[list(cohort.markers)]).join(
        cohort.frame[["grade", "time", "event"]]
    )
    fit = WeibullAFTFitter().fit(frame, "time", "event").params_
    shape = np.exp(fit["rho_"]["Intercept"])
    assert shape == pytest.approx(1.5, abs=0.08)
    assert cohort.truth.to_dict() == {"grade": 0.4, "ESR1": -0.6, "GATA3": 0, "MKI67": 0.3}
    np.testing.assert_allclose(-shape * fit["lambda_"][cohort.truth.index], cohort.truth, atol=0.11)


def test_markers_correlate_as_in_real_tumours_or_as_asked():
    spec = Spec(patients=20_000, markers=EMERSON.markers)
    real = np.corrcoef(load_cohort("gse1992", markers=spec.markers).values)
    np.testing.assert_allclose(np.cov(simulate(spec, seed=0).values), real, atol=0.05)
    even = simulate(replace(spec, markers=3, correlation=0.3), seed=0)
    np.testing.assert_allclose(np.cov(even.values), 0.3 + 0.7 * np.eye(3), atol=0.04)


@pytest.mark.parametrize("effect", [0, 4, 8])
@pytest.mark.parametrize("share", [0.05, 0.47, 0.9])
def test_the_event_share_holds_at_any_effect(effect, share):
    spec = Spec(20_000, 1, {"M1": effect}, correlation=0, event_share=share)
    assert simulate(spec, seed=0).event.mean() == pytest.approx(share, abs=0.012)


@pytest.mark.parametrize(("fraction", "low", "high"), [(0.2, 0.1, 0.3), (0.8, 0.7, 0.9)])
def test_gaps_can_depend_on_an_observed_column(fraction, low, high):
    cohort = simulate(Spec(patients=4000, markers=11, correlation=0), seed=0).select("M*", ["M1"])
    gaps = np.isnan(mask(cohort, fraction, seed=0, depends_on="M2").values)
    assert not gaps[:2].any()
    upper = cohort.values[1] > 0
    assert [gaps[2:, ~upper].mean(), gaps[2:, upper].mean()] == pytest.approx([low, high], abs=0.02)
    assert np.isnan(mask(cohort, fraction, seed=0).values[1:]).mean() == pytest.approx(
        fraction, 0.05
    )


def test_parisi_twin_has_the_published_shape():
    twin = load_cohort("parisi-twin")
    assert (len(twin), len(twin.markers), len(twin.clinical), len(twin.variables)) == (
        638,
        14,
        7,
        18,
    )
    assert twin.simulated and twin.time.max() > 15
    large = simulate(replace(PARISI, patients=20_000), seed=0)
    assert len(large.complete_cases()) / 20_000 == pytest.approx(509 / 638, abs=0.01)
    frame = large.frame
    assert ((frame["nodes"] > 0) == frame["node_positive"]).all()
    assert ((frame["age"] > 50) == frame["age_over_50"]).all()
    assert frame["nodes"][frame["nodes"] > 0].mean() == pytest.approx(6.3, abs=0.2)
    assert frame["size"].mean() == pytest.approx(2.9, abs=0.05)
    positive = [(frame["er"] > 0).mean(), (frame["pr"] > 0).mean(), (frame["her2"] > 1).mean()]
    assert positive == pytest.approx([0.52, 0.46, 0.14], abs=0.012)


def test_emerson_twin_has_the_published_shape():
    twin = load_cohort("emerson-twin")
    assert twin.column("set").value_counts().to_dict() == {"train": 236, "validation": 338}
    markers = twin.select(clinical=()).values
    assert len(markers) == 42 and np.nanmin(markers) > 0
    assert np.isnan(markers).mean() == pytest.approx(0.2, abs=0.01)
    frame = simulate(replace(EMERSON, patients=20_000), seed=0).frame
    gaps = frame[["age", "size", "grade", "nodes"]].isna().groupby(frame["set"]).mean()
    np.testing.assert_allclose(gaps, [[0, 0, 0.038, 0.004], [0, 0.109, 0.083, 0]], atol=0.009)


def test_chacolla_twin_has_batches_and_repeated_patients():
    twin = simulate(replace(CHACOLLA, markers=600, effects={"M5": 0.4}), seed=0)
    assert sorted(np.bincount(twin.stratum)) == [55, 77, 136, 159, 189, 198, 225, 249, 286]
    again = np.flatnonzero(twin.column("id") != twin.column("true_id"))
    first = twin.column("true_id").to_numpy()[again] - 1
    assert len(again) == 103 and (twin.stratum[again] != twin.stratum[first]).all()
    np.testing.assert_array_equal(twin.time[again], twin.time[first])
    means = np.array([twin.values[:, twin.stratum == s].mean(axis=1) for s in range(9)])
    assert np.sqrt(means.var(axis=0, ddof=1).mean()) == pytest.approx(0.7, abs=0.05)
    alike = np.corrcoef(twin.values.T - means[twin.stratum])
    assert alike[again, first].min() > 0.85 > 0.5 > alike[again[1:], first[:-1]].max()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"effects": {"M99": 1}}, "'M99', which are not among the markers"),
        ({"markers": ("nothing",)}, "GSE1992 has no 'nothing'"),
        ({"event_share": 1}, "event_share"),
        ({"missing": 20}, "fraction missing"),
        ({"patients": 0}, "patients"),
    ],
)
def test_a_faulty_specification_names_the_cause(change, cause):
    with pytest.raises(ValueError, match=cause):
        simulate(Spec(**change), seed=0)
