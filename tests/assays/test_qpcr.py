import numpy as np
import pandas as pd
import pytest
from scipy.stats import linregress, t

from survmark.assays.ct_table import read_ct
from survmark.assays.qpcr import (
    Replicates,
    average_replicates,
    relative_expression,
    standard_curves,
)
from survmark.studies.chacolla.example_plate import simulate_plate


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "ct.csv").write_text(text, encoding="utf-8")
        return read_ct(tmp_path / "ct.csv", **options)

    return read


LAYOUTS = {
    "long": "sample,gene,ct\n007,A,20\n007,A,20.2\n007,R,15\n007,R,15\n"
    "p2,A,22\np2,A,Undetermined\nP2 ,a,22.4\np2,R,16\np2,R,16",
    "instrument": "Block Type,96well\nChemistry,SYBR\n\n"
    "Well,Omit,Sample Name,Target Name,Task,Cт,Cт Mean,Quantity\n"
    "A1,false,007,A,UNKNOWN,20.1,1,55\nA2,true,007,A,UNKNOWN,20.3,1,55\n"
    "A3,false,007,R,UNKNOWN,15,1,9\nA4,false,p2,A,UNKNOWN,22.2,1,4\n"
    "A5,false,p2,R,UNKNOWN,16,1,4\nA6,false,,A,NTC,Undetermined,,\nA7,false,,,,,,",
    "decimal commas": "Sample;Gene;Cq\n007;A;20,100\n007;R;15,000\np2;A;22,200\np2;R;16,000",
    "genes across": "Patient ID,Plate,A,R,remark\n007,1,20,15,ok\n007,1,20.2,15,\np2,1,22.2,16,",
    "numbered genes": "sample,A_1,A_2,R_1,R_2\n007,20,20.2,15,15\np2,22.2,22.2,16,16",
    "samples across": "Gene,007,p2,NTC\nA,20,22.2,n.d.\nA,20.2,22.2,40\nR,15,16,>40",
    "replicates across": "sample,gene,Ct 1,Ct 2\n007,A,20,20.2\n007,R,15,15\n"
    "p2,A,22,22.4\np2,R,16,16",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_means(read, layout):
    ct = average_replicates(read(LAYOUTS[layout])).ct
    assert (list(ct.index), list(ct.columns)) == (["007", "p2"], ["A", "R"])
    np.testing.assert_allclose(ct, [[20.1, 15], [22.2, 16]])


@pytest.mark.parametrize(
    ("headers", "shape"),
    [
        ("sample,IL-1,IL-6,MMP-2,MMP-9", (1, 4)),
        ("gene,Patient 1,Patient 2,Control 1,Control 2", (4, 1)),
        ("gene,P1 rep 1,P1 rep 2,P2 rep 1,P2 rep 2", (2, 1)),
    ],
)
def test_numbered_headers_are_replicates_only_where_plain(read, headers, shape):
    assert average_replicates(read(f"{headers}\nx,20,20,21,21")).ct.shape == shape


def test_numbered_names_that_are_not_replicates_stay_apart(read):
    wells = read("sample,IL-1,IL-6,GAPDH\ns,20,25,15\nNT,21,26,15")
    assert average_replicates(wells).ct.loc["NT"].to_dict() == {"IL-1": 21, "IL-6": 26, "GAPDH": 15}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample,gene,ct\na,A,20\na,A,2o.1", r"Column 'ct', row 3: '2o\.1' is not a Ct"),
        ("sample,gene,ct\na,A,20\na,A,201", "row 3: '201' is not a Ct"),
        ("sample,gene,ct\na,A,20\n,A,20.1", "Rows 3 have a Ct but no sample"),
        ("tube,gene,ct\na,A,20\nb,A,21", "no sample.*columns="),
        ("sample,gene,cycle,tm\na,A,20,50\nb,A,21,50", "which of 'cycle', 'tm' holds the Ct"),
        ("gene,quantity,ct\nA,1,20\nA,inf,21", "row 3: 'inf' is not a quantity"),
        ("task,quantity,ct\nstd,1,20\nstd,,21", "row 3: .* is not a quantity"),
        ("sample,gene,ct\na,A,Undetermined\nb,A,40", "No well has a Ct"),
    ],
)
def test_bad_tables_name_the_file_and_cause(read, text, message):
    with pytest.raises(ValueError, match=f"ct.csv: .*{message}"):
        read(text)


def test_headers_can_be_named(read):
    wells = read("tube,gene,cycle,tm\na,A,20,80", columns={"sample": "Tube", "ct": "cycle"})
    assert wells[["sample", "ct"]].to_numpy().tolist() == [["a", 20]]


@pytest.mark.parametrize(
    ("readings", "mean", "decision"),
    [
        ("20 20.2 20.4", 20.2, None),
        ("20 20.2 23", 20.1, "Outlying"),
        ("20 20.2 40", 20.1, "Undetermined"),
        ("20 21 22", 21, "disagree"),
        ("20 23", 21.5, "disagree"),
        ("20 40 40", np.nan, "Some wells failed"),
        ("38 40 40", 40, "Not detected"),
        ("Undetermined 0 >40", 40, "Not detected"),
        ("32 32 32", np.nan, "no-template"),
    ],
)
def test_replicate_rules(read, readings, mean, decision):
    rows = "".join(f"s,A,{ct}\n" for ct in readings.split())
    result = average_replicates(read(f"sample,gene,ct\n{rows}NTC,A,36\nWater,A,40\nNTC,B,21"))
    np.testing.assert_allclose(result.ct, [[mean]])
    assert [decision in made for made in result.issues["decision"]] == [True] * bool(decision)
    assert result.controls.loc["A"].tolist() == [2, 1, 36]


def test_a_no_rt_control_affects_only_its_own_sample(read):
    wells = read("sample,gene,prep,ct\na,A,+RT,25\na,A,-RT,27\nb,A,+RT,25\nb,A,-RT,")
    np.testing.assert_allclose(average_replicates(wells).ct, [[np.nan], [25]])


def test_a_standard_curve_matches_scipy(read):
    quantity = np.repeat([1, 0.1, 0.01, 0.001], 3)
    ct = 20 - 3.5 * np.log10(quantity) + np.random.default_rng(0).normal(0, 0.1, 12)
    rows = pd.DataFrame({"dilution": [*quantity, 1, 1], "cq": [*ct, 25, 40]})
    fit = standard_curves(read(rows.to_csv(index=False))).table.iloc[0]
    line = linregress(np.log10(quantity), ct)
    slopes = line.slope + np.array([0, -1, 1]) * t.ppf(0.975, 10) * line.stderr
    expected = [12, line.slope, line.intercept, line.rvalue**2, *(10 ** (-1 / slopes) - 1)]
    np.testing.assert_allclose(fit.drop("note").astype(float), expected)


def test_curves_that_cannot_be_fitted_say_why(read):
    rows = "A,1,20\nA,10,23.3\nA,100,26.6\nB,1,20\nB,10,17"
    table = standard_curves(read(f"gene,dilution,ct\n{rows}")).table
    assert table["efficiency"].isna().all()
    assert "not folds" in table.loc["A", "note"]
    assert "Fewer than three" in table.loc["B", "note"]


def test_stepone_gives_the_instruments_own_efficiency(shared_data):
    wells = read_ct(shared_data / "qpcr" / "stepone_standard_curve.csv")
    fit = standard_curves(wells).table.iloc[0]
    assert (round(fit["slope"], 3), round(100 * fit["efficiency"], 2)) == (-3.477, 93.91)
    result = average_replicates(wells)
    assert (result.ct.shape, result.controls["amplified"].sum()) == ((2, 1), 0)


def test_other_real_tables(shared_data):
    folder = shared_data / "qpcr"
    curves = standard_curves(read_ct(folder / "lc480_calibration_tidy.csv")).table
    assert len(curves) == 16
    assert 0.8 < curves["efficiency"].median() < 1.3
    assert average_replicates(read_ct(folder / "pcr_ct1.csv")).ct.shape == (12, 2)
    assert list(standard_curves(read_ct(folder / "pcr_ct4.csv")).table.index) == ["ref", "target"]


def measured(**genes):
    ct = pd.DataFrame(genes, dtype=float)
    return Replicates(ct, ct == 40, None, None)


CT = measured(A=[20, 23], R1=[15, 17], R2=[17, np.nan])


def test_a_lower_ct_is_more_expression():
    assert relative_expression(CT, "r1")["A"].tolist() == [-5, -6]
    np.testing.assert_array_equal(relative_expression(CT, ["R1", "R2"]), [[-4], [np.nan]])


def test_efficiencies_give_pfaffls_ratio():
    expression = relative_expression(CT, "R1", pd.Series({"A": 0.9}))["A"]
    assert 2 ** (expression[1] - expression[0]) == pytest.approx(1.9**-3 / 2.0**-2)


def test_a_missing_reference_gene_is_named():
    with pytest.raises(ValueError, match=r"reference gene 'GAPDH' was not measured.*'A', 'R1'"):
        relative_expression(CT, "GAPDH")
    with pytest.raises(ValueError, match="'R2' has no usable Ct"):
        relative_expression(measured(A=[20], R2=[40]), "R2")


def test_the_chain_recovers_a_simulated_plate(read):
    truth = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=list("ABC"))
    wells = read(simulate_plate(truth.rename(index="S{}".format)).to_csv(index=False))
    result = average_replicates(wells)
    found = relative_expression(result, "GAPDH").reset_index(drop=True)
    assert found.corrwith(truth).min() > 0.9
    assert len(result.issues) == 3
    assert standard_curves(wells).table["efficiency"].between(0.83, 1.08).all()


def test_an_undetected_gene_is_low_but_a_blank_or_a_failed_reference_is_a_gap(read):
    result = average_replicates(read("sample,A,R\na,n.d.,15\nb,,15\nc,20,Undetermined", cycles=45))
    np.testing.assert_array_equal(relative_expression(result, "R")["A"], [-30, np.nan, np.nan])
    assert result.undetected.sum().tolist() == [1, 1]


ROTOR = "Quantitative analysis of Cycling A.Green ({});;\n;;\nNo.;Name;Type;Ct;Given Conc (ng)\n"
EXPORTS = {
    "QuantStudio": "* Quantification Cycle Method = Ct\n\n"
    "[Sample Setup]\nWell\tSample Name\n1\tp\n\n"
    "[Results]\nWell\tSample Name\tTarget Name\tTask\tCT\tQuantity\n1\tp\tA\tUNKNOWN\t20.5\t7.1\n"
    "2\tq\tA\tUNKNOWN\tUndetermined\t\n3\t\tA\tSTANDARD\t18\t1,000.000\n4\tp\tR\tUNKNOWN\t15\t\n"
    "\nEndogenous Control\tR\n",
    "CFX": ",Well,Fluor,Target,Content,Sample,Cq,Starting Quantity (SQ)\n,A01,A,,Unkn,p,20.5,7.1\n"
    ",A02,A,,Unkn,q,NaN,NaN\n,A03,A,,Std-01,,18,1000\n,A01,R,,Unkn,p,15,NaN\n",
    "Rotor-Gene": "Excel Analysed Data Export;;\n;;\n"
    + ROTOR.format("A")
    + "1;p;Unknown;20.5;\n2;q;Unknown;;\n3;s;Standard;18;1000\n;;\n"
    + ROTOR.format("R")
    + "4;p;Unknown;15;\n",
}
LIGHTCYCLER = "Experiment: x\nInclude\tPos\tName\tCp\tConcentration\tStandard\n"


def check_plate(wells):
    np.testing.assert_array_equal(
        average_replicates(wells).ct[["A", "R"]], [[20.5, 15], [40, np.nan]]
    )
    assert wells.query("role == 'standard'")[["quantity", "ct"]].to_numpy().tolist() == [[1000, 18]]


@pytest.mark.parametrize("maker", EXPORTS)
def test_each_instruments_export_gives_the_same_plate(read, maker):
    check_plate(read(EXPORTS[maker]))


def test_lightcycler_plates_of_one_gene_each_are_named_by_their_files(tmp_path):
    rows = "True\tA1\tp\t20.5\t7.1\t0\nTrue\tA2\tq\t\t\t0\nTrue\tA3\ts\t18\t990\t1000\n"
    (tmp_path / "A.txt").write_text(LIGHTCYCLER + rows + "False\tA4\tp\t21\t5\t0\n")
    (tmp_path / "R.txt").write_text(LIGHTCYCLER + "True\tA1\tp\t15\t\t0\n")
    check_plate(read_ct([tmp_path / "A.txt", tmp_path / "R.txt"]))


@pytest.mark.parametrize("name", ["run.rdml", "run.eds"])
def test_a_run_file_says_what_to_export(tmp_path, name):
    (tmp_path / name).write_bytes(b"PK\x03\x04")
    with pytest.raises(ValueError, match=f"{name}.*export.*a row for each well"):
        read_ct(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "counts", "sample", "gene", "ct"),
    [
        ("appbio_quantstudio_example04.txt", (95, 91, 1), "5K", "RNase P", 27.102),
        ("appbio_quantstudio_example05.txt", (16, 10, 2), "Lung", "TGF-B", 30.155),
        ("appbio_quantstudio_example08.xlsx", (36, 36, 7), "13May2022-Rh-1", "18S", 11.32002),
        ("appbio_quantstudio_design_quantity_test.xlsx", (24, 8, 2), "Std 9", "ABC", 31.70781),
        ("cfx_maestro_example01.csv", (48, 48, 2), "M3905 R Ctx", "FAM", 21.18775),
        ("lc480_Nrd1_calibration_Cq.txt", (384, 279, 1), "Sample 1", "target", 22.78),
        ("rotorgene_28S_irregular.csv", (24, 24, 1), "NK1", "28S", 7.49),
    ],
)
def test_real_exports(shared_data, name, counts, sample, gene, ct):
    wells = read_ct(shared_data / "exports" / "qpcr" / name)
    assert (len(wells), wells["ct"].count(), wells["gene"].nunique()) == counts
    assert wells.query("sample == @sample and gene == @gene")["ct"].iloc[0] == pytest.approx(ct)
    if "04" in name:
        fit = standard_curves(wells).table.iloc[0]
        assert (fit["slope"], fit["efficiency"]) == pytest.approx((-3.383, 0.97505), abs=1e-3)
