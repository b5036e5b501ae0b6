import numpy as np
import pandas as pd
import pytest

from survmark.datasets.bundled import is_bundled, load_cohort
from survmark.datasets.nottingham import nottingham_index
from survmark.datasets.panels import CHACOLLA_GENES, EMERSON_MARKERS
from survmark.datasets.store import FOLDER


@pytest.mark.parametrize(
    ("name", "patients", "events", "markers"),
    [
        ("gse1992", 124, 35, 15_528),
        ("gse4335", 115, 38, 12_793),
        ("gse3143", 158, 50, 8_659),
        ("hepatoCellular", 227, 97, 29),
        ("rotterdam", 2982, 1713, 2),
        ("rotterdam-relapse", 2982, 1518, 2),
        ("gbsg", 686, 299, 2),
        ("gse7390", 198, 51, 76),
        ("metabric", 1904, 1103, 4),
        ("chop", 181, 105, 3_833),
        ("rchop", 233, 60, 3_833),
        ("lymphoma", 414, 165, 3_833),
        ("parisi-public", 239, 73, 13),
        ("emerson-public", 239, 73, 39),
        ("chacolla-public", 397, 123, 7_106),
    ],
)
def test_real_cohorts_match_their_sources(name, patients, events, markers):
    cohort = load_cohort(name)
    assert (len(cohort), cohort.event.sum(), len(cohort.markers)) == (patients, events, markers)
    assert cohort.name == name and cohort.time_unit and not cohort.simulated


@pytest.mark.parametrize("name", ["gse4335+gse1992", "parisi-public", "emerson-public"])
def test_pooled_series_are_stratified_and_state_their_events(name):
    cohort = load_cohort(name)
    assert cohort.outcome.stratum_labels == ("gse1992", "gse4335")
    assert "relapse in GSE1992" in cohort.description and "death in GSE4335" in cohort.description
    for study in cohort.outcome.stratum_labels:
        part, alone = cohort.where(cohort.column("study") == study, study), load_cohort(study)
        for column in ("id", "time", "grade", "ESR1"):
            pd.testing.assert_series_equal(part.column(column), alone.column(column))
        # Oestrogen receptor status follows its gene only if the rows line up.
        assert part.column("er").corr(part.column("ESR1")) > 0.3


def test_metabric_columns_are_named_as_in_the_full_tables(shared_data):
    folder = shared_data / "metabric"
    full = pd.read_csv(folder / "clinical.csv.gz").merge(
        pd.read_csv(folder / "expression_log2_11.csv.gz").dropna(subset="MKI67")
    )
    ours = load_cohort("metabric").frame
    for name in ("EGFR", "PGR", "ERBB2", "age"):
        assert ours[name].mean() == pytest.approx(full[name].mean(), abs=1e-3)
    for name in ("hormone_therapy", "radiotherapy", "chemotherapy"):
        assert abs(ours[name].sum() - (full[name] == "YES").sum()) <= 2


def test_metabric_columns_behave_as_their_names_say():
    follows_er = load_cohort("metabric").frame.corr()["er"]
    assert follows_er["PGR"] > 0.3 and follows_er["hormone_therapy"] > 0.3
    assert follows_er["EGFR"] < -0.3 and follows_er["chemotherapy"] < -0.3


def test_lymphoma_is_a_training_and_validation_pair():
    both = load_cohort("lymphoma")
    later = both.where(both.column("set") == "validation", "R-CHOP")
    np.testing.assert_array_equal(later.values, load_cohort("rchop").values)
    assert both.time_unit == "years" and "lymphoma" in both.description
    assert not is_bundled("chop+gse1992")


def test_expression_keeps_the_source_values():
    cohort = load_cohort("gse1992")
    assert cohort.values[:3, 0].tolist() == [0.87, 1.449, 0.995]
    assert {*EMERSON_MARKERS, *CHACOLLA_GENES} <= set(cohort.markers)


def test_rotterdam_and_gbsg_share_their_definitions():
    rotterdam, gbsg = (load_cohort(name, clinical=["size_class"]) for name in ("rotterdam", "gbsg"))
    assert rotterdam.censor(5).event.sum() == 1275
    assert rotterdam.levels == gbsg.levels == {"size_class": ("<=20", "20-50", ">50")}
    late = rotterdam.frame.query("recur == 0 and death == 1 and rtime < dtime")
    assert len(late) == 43 and late["event"].all()
    np.testing.assert_allclose(late["time"] * 365.25, late["dtime"])


def test_nottingham_index_by_hand():
    index = nottingham_index([2, 2, 2, 2, 2], [3, 2, 2, 1, 1], [0, 1, 3, 4, np.nan])
    np.testing.assert_array_equal(index, [4.4, 4.4, 4.4, 4.4, np.nan])


def test_choices_can_be_overridden():
    deaths = load_cohort("rotterdam", time="dtime", event="death", strata="grade")
    assert deaths.event.sum() == 1272 and deaths.time_unit is None
    assert deaths.clinical == ("age", "size", "nodes") and "dtime" in deaths.description
    with pytest.raises(ValueError, match="are in years"):
        load_cohort("gbsg", time_unit="months")


def test_an_unknown_name_gets_the_nearest():
    assert not is_bundled("gse1992+rotterdam")
    with pytest.raises(ValueError, match="Did you mean 'rotterdam'"):
        load_cohort("Roterdam")


def test_the_data_stay_small():
    assert sum(path.stat().st_size for path in FOLDER.glob("*.parquet")) < 20e6
