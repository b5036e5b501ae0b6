import numpy as np
import pandas as pd
import pytest

from survmark.io.read import read_cohort

PATIENTS = "id,time,event,age\np1,5,1,50\np2,6,0,60\np3,,1,70\np4,8,1,80\np5,9,0,90\n"
GENES = pd.DataFrame(
    {"ESR1": [4.5, 1.5, 9.5, 2.5, 3.5], "PGR": [40, 10, 90, None, 30]},
    index=pd.Index(["P4", "p1", "p9", "p2", "p3"], name="sample"),
)
STARTS = pd.to_datetime(["2010-03-14", "2011-07-01", "2012-02-03"])
ENDS = pd.to_datetime(["2010-03-14", "2012-07-01", "2012-03-02"])


@pytest.fixture
def read(tmp_path):
    def read(patients=PATIENTS, genes=None, **keywords):
        (tmp_path / "patients.csv").write_text(patients)
        if genes is not None:
            keywords["marker_file"] = tmp_path / "genes.txt"
            keywords["marker_file"].write_text(genes)
        return read_cohort(tmp_path / "patients.csv", **dict(time="time", event="event") | keywords)

    return read


def dated(starts, ends):
    return pd.DataFrame({"from": starts, "to": ends, "event": 1, "x": 1}).to_csv(index=False)


def test_errors_name_file_column_and_row(read):
    with pytest.raises(ValueError, match=r"^patients.csv: Column 'age', row 5: 'n.d.'"):
        read("Title\n\n" + PATIENTS.replace("60", "n.d."), markers="age")
    with pytest.raises(ValueError, match="Name the markers"):
        read()


@pytest.mark.parametrize("id", ["id", None])
@pytest.mark.parametrize(
    "genes",
    [
        GENES.to_csv(),
        GENES.T.to_csv(sep="\t"),
        GENES.T.assign(gene=list(GENES)).to_csv(index=False),
    ],
    ids=["down", "across", "names last"],
)
def test_marker_file_in_either_orientation(read, genes, id):
    cohort = read(genes=genes, clinical="age", id=id)
    assert cohort.variables == ("age", "ESR1", "PGR")
    np.testing.assert_array_equal(cohort.values, [[50, 60, 80], [1.5, 2.5, 4.5], [10, np.nan, 40]])
    assert cohort.time.tolist() == [5, 6, 8]
    assert [left for _, left in cohort.flow] == [5, 4, 3]
    assert "not used: 1" in cohort.flow[1][0]


@pytest.mark.parametrize(
    ("markers", "picked"),
    [("pgr", ("pgr",)), ("E*", ("ESR1",)), (["PGR", "age"], ("age", "PGR")), ("ag*", ("age",))],
)
def test_markers_pick_among_both_files(read, markers, picked):
    cohort = read(genes=GENES.T.to_csv(), markers=markers)
    assert cohort.markers == picked
    assert cohort.values[-1, 0] == {"pgr": 10, "esr1": 1.5, "age": 50}[picked[-1].lower()]


def test_a_copy_of_the_outcome_never_becomes_a_marker(read):
    cohort = read(genes=GENES.assign(Time=1.0, event=0).reset_index().to_csv())
    assert cohort.markers == ("ESR1", "PGR")
    assert "'Time', 'event'" in cohort.description


def test_cbioportal_files_as_downloaded(read):
    patients = (
        "#Patient Identifier\tSurvival\tStatus\n#Id\tMonths\tStatus\n#STRING\tNUMBER\tSTRING\n"
        "#1\t1\t1\nPATIENT_ID\tOS_MONTHS\tOS_STATUS\nTCGA-A1-0001\t4.5\t1:DECEASED\n"
        "TCGA-A1-0002\t9\t0:LIVING\nTCGA-A1-0003\t[Not Available]\t0:LIVING\n"
    )
    genes = (
        "Hugo_Symbol\tEntrez_Gene_Id\tTCGA-A1-0002-01\tTCGA-A1-0001-01\tTCGA-A1-0001-06\n"
        "\t100\t1\t2\t3\nESR1\t2099\t4\t5\t6\nX\t7\t7\t8\t9\nX\t8\t10\t11\t12\nY\t\tNA\tNA\tNA\n"
    )
    cohort = read(patients, genes, time="OS_MONTHS", event="OS_STATUS")
    assert cohort.markers == ("100", "ESR1", "X (1)", "X (2)")
    assert cohort.values.tolist() == [[2, 1], [5, 4], [8, 7], [11, 10]]
    assert cohort.event.tolist() == [1, 0]
    assert "patients with several: 1" in cohort.flow[1][0] and "'Y'" in cohort.description


def test_ids_that_lost_their_zeros_still_match(read):
    cohort = read("id,time,event\n007,1,1\n100,2,0\n", "id,x\n100,5\n7,6\n", id="id")
    assert cohort.values.tolist() == [[6, 5]]
    assert cohort.column("id").tolist() == ["007", "100"]


@pytest.mark.parametrize(
    ("genes", "markers", "cause"),
    [
        ("id,x\nq1,1\nq2,2\n", None, r"None of the ids.*'p1'.*'q1'"),
        ("id,x\np1,1\nP1,2\n", None, "more than one sample"),
        ("gene,p1,p2\np1,1,2\np2,3,4\n", None, "both in its first column and in its header"),
        ("gene,p1,p2\nA,1,2\nB,3,n.d.\n", None, "'B' of patient 'p2': 'n.d.'"),
        ("id,age\np1,1\np2,2\n", "age", "Both files have a column 'age'"),
        (GENES.to_csv(), "ESR2", "Did you mean 'ESR1'"),
    ],
)
def test_marker_file_faults_name_it(read, genes, markers, cause):
    with pytest.raises(ValueError, match=f"^genes.txt: .*{cause}"):
        read(genes=genes, markers=markers)


def test_row_numbers_are_not_taken_for_ids(read):
    with pytest.raises(ValueError, match="Give id"):
        read("n,time,event\n1,1,1\n2,2,0\n", "sample,x\n2,5\n1,6\n")


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%Y-%m-%dT10:30:00Z", "%d/%m/%Y", "%m/%d/%Y"),
        *("%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%B %d, %Y", "%d%b%Y"),
    ],
)
def test_follow_up_from_dates(read, form):
    text = dated(STARTS.strftime(form), ENDS.strftime(form))
    cohort = read(text, time=["from", "to"], markers="x")
    assert (cohort.time.tolist(), cohort.time_unit) == ([0, 366, 28], "days")


def test_spreadsheet_dates_and_other_units(read, tmp_path):
    serials = dated([40251, 40725, 40942], ENDS)
    assert read(serials, time=["from", "to"], markers="x").time.tolist() == [0, 366, 28]
    frame = pd.DataFrame({"from": STARTS, "to": [*ENDS[:2], pd.NaT], "event": 1, "x": 1})
    frame.to_excel(tmp_path / "dates.xlsx", index=False)
    frame.to_parquet(tmp_path / "dates.parquet")
    for name in ("dates.xlsx", "dates.parquet"):
        cohort = read_cohort(
            tmp_path / name, time=["from", "to"], event="event", markers="x", time_unit="Year"
        )
        assert cohort.time.tolist() == [0, 366 / 365.25]


@pytest.mark.parametrize(
    ("start", "end", "cause"),
    [
        ("01/02/2020", "03/04/2021", "the day or the month first"),
        ("31/01/2020", "02/28/2021", "other dates have the day first"),
        ("2020-01-31", "2020-01-30", "is before the date in 'from'"),
        ("2020-01-31", "2021-02-30", "not a full date"),
        ("2020-01-31", "9999-12-31", "not a full date"),
        ("31/01/20", "28/02/21", "not a full date"),
        (2010, 2015, "not a full date"),
    ],
)
def test_doubtful_dates_are_refused(read, start, end, cause):
    with pytest.raises(ValueError, match=f"row 2: .*{cause}"):
        read(dated([start], [end]), time=["from", "to"], markers="x")


def test_metabric_from_cbioportal(shared_data):
    path = shared_data / "cbioportal" / "data_clinical_patient.txt"
    cohort = read_cohort(path, time="OS_MONTHS", event="OS_STATUS", markers="NPI", id="PATIENT_ID")
    assert [left for _, left in cohort.flow] == [2509, 1980]
    assert cohort.event.sum() == 1143
