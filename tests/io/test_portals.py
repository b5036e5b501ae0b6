import numpy as np
import pandas as pd
import pytest

from survmark import published_model
from survmark.io.read import read_cohort
from survmark.model.predict import predict_file

XENA = """\
sampleID _PATIENT OS.time OS purity
TCGA-AA-0001-11 TCGA-AA-0001 100 1 0
TCGA-AA-0001-06 TCGA-AA-0001 100 1 6
TCGA-AA-0001-01 TCGA-AA-0001 100 1 1
TCGA-AA-0002-06 TCGA-AA-0002 200 0 6
TCGA-AA-0003-11 TCGA-AA-0003 300 1 0
TCGA-AA-0004-01 TCGA-AA-0004 400 0 1
"""
OS = dict(time="OS.time", event="OS")
GDC = """\
a dead 348 '-- false IV surgery
a dead 348 300 true I surgery
a dead 348 300 true I radiation
b alive '-- 90 false III surgery
b alive '-- '-- true '-- radiation
c alive '-- '-- '-- II surgery
c alive '-- 70 '-- II radiation
"""
LAYOUTS = (
    "case_id case_submitter_id vital_status days_to_death days_to_last_follow_up "
    "diagnosis_is_primary_disease stage treatment_type",
    "cases.case_id cases.submitter_id demographic.vital_status demographic.days_to_death "
    "diagnoses.days_to_last_follow_up diagnoses.diagnosis_is_primary_disease diagnoses.stage "
    "treatments.treatment_type",
)
DEATH = dict(
    time={"event": "days_to_death", "censored": "days_to_last_follow_up"}, event="vital_status"
)
CBIOPORTAL = dict(time="OS_MONTHS", event="OS_STATUS")


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text.replace(" ", "\t").replace("~", " "))
        return tmp_path / name

    return write


def remaining(cohort):
    return [count for _, count in cohort.flow]


@pytest.mark.parametrize("text", [XENA, XENA.replace("_PATIENT", "other").replace("-", ".")])
def test_xena_has_one_tumour_a_patient(write, text):
    cohort = read_cohort(write("matrix", text), **OS, markers="purity")
    assert (cohort.time.tolist(), cohort.values.tolist()) == ([100, 200, 400], [[1, 6, 1]])
    assert remaining(cohort) == [6, 4, 3]
    assert cohort.flow[0][0] == "Samples of 4 patients"
    assert "several: 1; by a metastasis or recurrence: 1" in cohort.flow[2][0]


def test_rows_choose_other_samples(write):
    path = write("matrix", XENA)
    assert read_cohort(path, **OS, markers="purity", rows="purity < 6").time.tolist() == [100, 400]
    assert read_cohort(path, **OS, markers="purity", rows="purity > 1").values.tolist() == [[6, 6]]


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("TCGA-AA-0001-11 TCGA-AA-0001-01A TCGA-AA-0001-06 TCGA-AA-0004-01", [2, 4]),
        ("TCGA-AA-0001-11 TCGA-AA-0003-11 TCGA-AA-0001-06 TCGA-AA-0004-01", [3, 4]),
        ("TCGA-AA-0001-01B TCGA-AA-0001-01A TCGA-AA-0004-01 TCGA-AA-0003-11", [2, 3]),
        ("TCGA-AA-0004 TCGA-AA-0001 TCGA-AA-0008 TCGA-AA-0009", [2, 1]),
    ],
)
@pytest.mark.parametrize("by_sample", [True, False])
def test_markers_come_from_the_best_measured_tumour(write, header, values, by_sample):
    patients = "id OS.time OS\nTCGA-AA-0001 100 1\nTCGA-AA-0003 300 1\nTCGA-AA-0004 400 0\n"
    genes = write("genes", f"sample {header}\nESR1 1 2 3 4\n")
    cohort = read_cohort(write("matrix", XENA if by_sample else patients), **OS, marker_file=genes)
    assert (cohort.time.tolist(), cohort.values.tolist()) == ([100, 400], [values])


def test_xena_without_its_samples_still_counts_each_patient_once(write):
    path = write("matrix", "\n".join(line.partition(" ")[2] for line in XENA.splitlines()))
    assert read_cohort(path, **OS, markers=()).time.tolist() == [100, 200, 300, 400]
    with pytest.raises(ValueError, match="'purity' differs"):
        read_cohort(path, **OS, markers="purity")


def test_a_sample_twice_is_an_error(write):
    with pytest.raises(ValueError, match="'TCGA-AA-0004-01' more than once"):
        read_cohort(write("matrix", XENA + XENA.splitlines()[-1]), **OS, markers="purity")


@pytest.fixture(params=[*LAYOUTS, LAYOUTS[0].upper()], ids=["plain", "prefixed", "capitals"])
def gdc(write, request):
    rows = [f"uuid-{row[0]} {row}" for row in GDC.splitlines()]
    return write("clinical.tsv", "\n".join([request.param, *rows]))


def test_gdc_rows_become_patients_by_their_primary_disease(gdc):
    cohort = read_cohort(gdc, **DEATH, markers="stage")
    assert (cohort.time.tolist(), cohort.event.tolist()) == ([348, 90, 70], [1, 0, 0])
    assert cohort.column("stage").astype(object).fillna("gap").tolist() == ["I", "gap", "II"]
    assert remaining(cohort) == [7, 5, 3]
    assert not any("treatment" in name for name in cohort.frame)


def test_what_still_differs_in_gdc_is_an_error_that_rows_settle(gdc):
    with pytest.raises(ValueError, match=r"'a' has 'surgery', 'radiation' in rows 3, 4.*rows="):
        read_cohort(gdc, **DEATH, markers="treatment_type")
    cohort = read_cohort(gdc, **DEATH, markers="treat*", rows="treatment_type == radiation")
    assert cohort.time.tolist() == [348, 90, 70]


@pytest.mark.parametrize("time", DEATH["time"].values())
def test_one_of_the_two_times_is_refused(gdc, time):
    with pytest.raises(ValueError, match=r"(?i)Give time=\{event: .*days_to_death, censored"):
        read_cohort(gdc, time=time, event="vital_status", markers="stage")


@pytest.fixture
def study(write):
    write(
        "data_clinical_sample.txt",
        "#Sample Patient Type Burden\nSAMPLE_ID PATIENT_ID SAMPLE_TYPE TMB\n"
        "s1 P1 Metastasis 1\ns2 P1 Primary 2\ns4 P2 Primary 4\ns3 P2 Primary 3\n"
        "s5 P3 Metastasis 5\ns9 P9 Primary 9\n",
    )
    return write(
        "data_clinical_patient.txt",
        "#Patient Months Status\nPATIENT_ID OS_MONTHS OS_STATUS\n"
        "P1 1 1:DECEASED\nP2 2 0:LIVING\nP3 3 1:DECEASED\nP4 4 0:LIVING\n",
    )


def test_cbioportal_offers_the_columns_of_samples(study):
    cohort = read_cohort(study, **CBIOPORTAL, markers="TMB")
    np.testing.assert_array_equal(cohort.values, [[2, 3, 5, np.nan]])
    assert "several: 2; by a metastasis or recurrence: 1" in cohort.flow[1][0]


def test_cbioportal_joins_markers_through_samples(study, write):
    genes = write("data_cna.txt", "Hugo_Symbol s5 s4 s2 s1\nAR 50 40 20 10\n")
    cohort = read_cohort(study, **CBIOPORTAL, marker_file=genes, clinical="TMB")
    assert cohort.values.tolist() == [[2, 4, 5], [20, 40, 50]]
    assert remaining(cohort) == [6, 4, 3]


@pytest.fixture
def series(write):
    write("GPL1.annot", "!platform_table_begin\nID Gene~symbol\na_at ESR1\nb_at ESR1\nc_at PGR\n")
    return write(
        "GSE1_series_matrix.txt",
        "!Series_title x\n!Sample_geo_accession GSM1 GSM2\n"
        "!Sample_characteristics_ch1 t:~5;~e:~1 t:~7;~e:~0\n"
        "!Sample_characteristics_ch1 info:~age:~50 info:~age:~60\n!series_matrix_table_begin\n"
        "ID_REF GSM2 GSM1\na_at 1 2\nb_at 3 6\nc_at 5 7\n!series_matrix_table_end\n",
    )


def test_a_series_matrix_is_a_cohort(series, write):
    cohort = read_cohort(series, time="t", event="e", clinical="age")
    assert cohort.variables == ("age", "a_at", "b_at", "c_at")
    assert cohort.values.tolist() == [[50, 60], [2, 1], [6, 3], [7, 5]]
    genes = dict(time="t", event="e", markers="ESR1", annotation=series.with_name("GPL1.annot"))
    assert read_cohort(series, **genes).values.tolist() == [[4, 2]]
    patients = write("outcomes.txt", "array t e\nGSM2 1 1\nGSM1 2 0\n")
    assert read_cohort(patients, marker_file=series, **genes).values.tolist() == [[2, 4]]


@pytest.mark.parametrize(
    ("source", "variable", "scores"),
    [
        ("xena", "purity", {"TCGA-AA-0001": 1, "TCGA-AA-0002": 6, "TCGA-AA-0004": 1}),
        ("gdc", "days_to_last_follow_up", {"a": 300, "b": 90, "c": 70}),
        ("study", "TMB", {"P1": 2, "P2": 3, "P3": 5}),
        ("series", "ESR1", {"GSM1": 4, "GSM2": 2}),
    ],
)
def test_predict_scores_each_patient_once(request, write, tmp_path, source, variable, scores):
    if source == "gdc":
        path = write("clinical.tsv", f"{LAYOUTS[1].partition(' ')[2]}\n{GDC}")
    else:
        path = write("matrix", XENA) if source == "xena" else request.getfixturevalue(source)
    published_model({variable: 1.0}).save(tmp_path / "model.json")
    genes = tmp_path / "GPL1.annot" if source == "series" else None
    predict_file(tmp_path / "model.json", path, tmp_path / "out.csv", annotation=genes)
    found = pd.read_csv(tmp_path / "out.csv", index_col=0)["risk_score"]
    assert found.dropna().to_dict() == scores


def test_predict_takes_a_marker_file(study, write, tmp_path):
    genes = write("data_cna.txt", "Hugo_Symbol s5 s4 s2 s1\nAR 50 40 20 10\n")
    published_model({"AR": 1.0, "TMB": 1.0}).save(tmp_path / "model.json")
    notes = predict_file(tmp_path / "model.json", study, tmp_path / "out.csv", marker_file=genes)
    found = pd.read_csv(tmp_path / "out.csv", index_col=0)["risk_score"]
    assert found.to_dict() == {"P1": 22, "P2": 44, "P3": 55}
    assert "With markers in data_cna.txt (ids there that are not used: 1): 3." in notes


BRCA = "cbioportal/brca_tcga_pan_can_atlas_2018/data_clinical_patient.txt.gz"
PROSTATE = "cbioportal/prostate_msk_2024/data_clinical_patient.txt.gz"


@pytest.mark.parametrize(
    ("name", "keywords", "flow", "events"),
    [
        ("xena/LUAD_clinicalMatrix.gz", OS, [706, 586, 584, 508], 184),
        (
            "xena/LUAD_clinicalMatrix.gz",
            OS | dict(rows="sample_type == Primary Tumor"),
            [706, 520, 507],
            184,
        ),
        ("gdc/TCGA-CESC/clinical.tsv.gz", DEATH, [608, 304], 72),
        ("gdc/TCGA-LIHC/clinical.tsv.gz", DEATH, [2977, 1654, 377, 376], 132),
        (PROSTATE, CBIOPORTAL, [2260, 2257, 2201], 916),
        (BRCA, CBIOPORTAL, [1084], 151),
        (BRCA, dict(time="DSS_MONTHS", event="DSS_STATUS"), [1084, 1063], 83),
        (BRCA, dict(time="DFS_MONTHS", event="DFS_STATUS"), [1084, 941], 84),
        (BRCA, dict(time="PFS_MONTHS", event="PFS_STATUS"), [1084, 1082], 145),
        (
            "geo/GSE14333_pdata.csv.gz",
            dict(time="DFS_Time", event="DFS_Cens", event_value=0),
            [290, 226],
            50,
        ),
        ("stats/whas500.sav", dict(time="lenfol", event="fstat"), [500], 215),
        ("stats/prostatecancer.dta", dict(time="_t", event="_d"), [506], 356),
        (
            "stats/prostatecancer.dta",
            dict(time="time", event="status", event_value=1, competing=["CVD", "Other"]),
            [506],
            155,
        ),
        ("stats/gbcs.sas7bdat", dict(time="RECTIME", event="CENSREC", event_value=1), [686], 299),
        ("stats/gbcs.sas7bdat", dict(time="SURVTIME", event="CENSDEAD", event_value=1), [686], 171),
    ],
)
def test_real_downloads(shared_data, name, keywords, flow, events):
    cohort = read_cohort(shared_data / "exports" / name, markers=(), **keywords)
    assert (remaining(cohort), cohort.event.sum()) == (flow, events)


@pytest.mark.parametrize(
    ("name", "keywords", "patient", "outcome"),
    [
        ("xena/LUAD_clinicalMatrix.gz", OS, "TCGA-05-4249", (1523, 0)),
        ("gdc/TCGA-CESC/clinical.tsv.gz", DEATH, "TCGA-C5-A0TN", (348, 1)),
        ("gdc/TCGA-LIHC/clinical.tsv.gz", DEATH, "TCGA-2Y-A9GS", (724, 1)),
    ],
)
def test_a_real_patient(shared_data, name, keywords, patient, outcome):
    cohort = read_cohort(shared_data / "exports" / name, markers=(), **keywords)
    own = (cohort.column(cohort.id) == patient).to_numpy()
    assert (*cohort.time[own], *cohort.event[own]) == outcome


def test_real_copy_numbers_follow_their_samples(shared_data):
    path = shared_data / "exports" / PROSTATE
    cohort = read_cohort(path, **CBIOPORTAL, marker_file=path.with_name("data_CNA.txt.gz"))
    written = pd.read_csv(path.with_name("data_CNA.txt.gz"), sep="\t", index_col=0)
    assert cohort.values.shape == (541, 2201)
    np.testing.assert_array_equal(cohort.values, written[cohort.column("SAMPLE_ID")])
