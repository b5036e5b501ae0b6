import gzip
import shutil
import struct
import subprocess

import numpy as np
import pytest

from benchmarks.studies.affy_agreement import compare, copy_test3
from survmark.assays.affy import process_arrays, tukey_biweight
from survmark.assays.cdf import read_cdf
from survmark.assays.cel import read_cel
from survmark.studies.chacolla.example_chip import simulate_arrays


@pytest.fixture
def folder(chip_folder, tmp_path):
    return shutil.copytree(chip_folder, tmp_path / "arrays")


def test_expression_matches_affy(chip_folder, from_r):
    expression = process_arrays(chip_folder).expression
    assert list(expression.index) == ["array1", "array2", "array3"]
    np.testing.assert_allclose(expression[from_r["probe_sets"]], from_r["expression"], atol=1e-8)


def test_the_chain_recovers_differences_between_arrays(tmp_path):
    truth = simulate_arrays(tmp_path, arrays=30, side=50)
    found = process_arrays(tmp_path, n_jobs=2).expression.loc[truth.index]
    assert found.corrwith(truth).median() > 0.7


def test_the_biweight_ignores_a_wild_probe():
    assert tukey_biweight(np.array([[4.0, 5, 5, 6, 5, 4, 6, 100]])) == pytest.approx([5])


@pytest.mark.parametrize("margin", [2, 4])
def test_binary_and_gzipped_files_read_like_text(chip_folder, tmp_path, binary_cel, margin):
    text = read_cel(chip_folder / "array1.CEL")
    path = tmp_path / "binary.CEL.gz"
    path.write_bytes(gzip.compress(binary_cel(text.intensity[:40], margin=margin)))
    scan = read_cel(path)
    np.testing.assert_allclose(scan.intensity, text.intensity[:40], rtol=1e-7)
    assert scan.chip == text.chip == "Simulated"


def test_windows_line_ends_lower_case_and_gzip_change_nothing(chip_folder, tmp_path):
    for path in chip_folder.iterdir():
        content = gzip.compress(path.read_bytes().replace(b"\n", b"\r\n"), 1)
        (tmp_path / f"{path.name.lower()}.gz").write_bytes(content)
    assert process_arrays(tmp_path).expression.equals(process_arrays(chip_folder).expression)


@pytest.mark.parametrize("share", [0.001, 0.3, 0.99])
def test_truncated_files_are_named(chip_folder, tmp_path, binary_cel, calvin_cel, share):
    text = (chip_folder / "array1.CEL").read_bytes()
    cases = {
        "text.CEL": (read_cel, text),
        "text.CEL.gz": (read_cel, gzip.compress(text, 1)),
        "binary.CEL": (read_cel, binary_cel(np.ones((50, 50)))),
        "calvin.CEL": (read_cel, calvin_cel(np.ones((50, 50)))),
        "chip.CDF": (read_cdf, (chip_folder / "Simulated.CDF").read_bytes()),
    }
    for name, (read, content) in cases.items():
        (tmp_path / name).write_bytes(content[: int(share * len(content))])
        with pytest.raises(ValueError, match=f"{name}: the file is truncated"):
            read(tmp_path / name)


@pytest.mark.parametrize(
    ("read", "start", "named"),
    [
        (read_cel, b"\x3b\x01\0\0\0\x01", "no single channel"),
        (read_cel, b"CCEL\r\n\x1a\n", "compact CEL"),
        (read_cel, b"<html>", "not a CEL file"),
        (read_cdf, struct.pack("<ii", 67, 4), "version 4"),
        (read_cdf, b"#%chip_type=HuGene", "not a CDF"),
    ],
)
def test_other_formats_are_named(tmp_path, read, start, named):
    (tmp_path / "file").write_bytes(start + bytes(50))
    with pytest.raises(ValueError, match=named):
        read(tmp_path / "file")


def test_another_chip_of_the_same_size_is_refused(folder):
    path = folder / "array2.CEL"
    path.write_bytes(path.read_bytes().replace(b"Simulated.1sq", b"HG-U133B.1sq"))
    with pytest.raises(ValueError, match=r"array2.CEL is a HG-U133B chip.*describes Simulated"):
        process_arrays(folder)


def test_faults_of_the_folder_are_named(folder, tmp_path):
    with pytest.raises(ValueError, match="no such folder"):
        process_arrays(tmp_path / "absent")
    with pytest.raises(ValueError, match="no file here ends"):
        process_arrays(tmp_path)
    (folder / "Simulated.CDF").unlink()
    with pytest.raises(ValueError, match="0 CDF files"):
        process_arrays(folder)
    shutil.copy(folder / "array1.CEL", folder / "array1.CEL.gz")
    with pytest.raises(ValueError, match=r"repeats array1\.CEL"):
        process_arrays(folder)


def test_calvin_and_binary_cdf_files_read_like_text(chip_folder, tmp_path, calvin_cel, binary_cdf):
    intensity = read_cel(chip_folder / "array1.CEL").intensity[:40]
    (tmp_path / "a.CEL").write_bytes(calvin_cel(intensity))
    scan = read_cel(tmp_path / "a.CEL")
    np.testing.assert_allclose(scan.intensity, intensity, rtol=1e-7)
    assert scan.chip == "Simulated"
    text = read_cdf(chip_folder / "Simulated.CDF")
    (tmp_path / "Simulated.cdf").write_bytes(binary_cdf(text, rows=70))
    binary = read_cdf(tmp_path / "Simulated.cdf")
    np.testing.assert_equal(vars(binary), vars(text) | {"shape": (70, 62)})


def test_real_calvin_and_binary_files_equal_their_text_twins(shared_data, tmp_path):
    found = []
    for cel, cdf in (("text", "text"), ("calvin", "xda")):
        (tmp_path / cel).mkdir()
        for path in (shared_data / "cel").glob(f"*.{cel}.CEL"):
            shutil.copy(path, tmp_path / cel)
        found.append(process_arrays(tmp_path / cel, shared_data / "cel" / f"Test3.{cdf}.CDF"))
    assert found[0].expression.columns.equals(found[1].expression.columns)
    np.testing.assert_allclose(found[0].image, found[1].image, rtol=1e-7)
    np.testing.assert_allclose(found[0].expression, found[1].expression, atol=1e-4)


def test_real_arrays_match_affy(shared_data, tmp_path):
    probe = ["-e", "quit(status = system.file(package = 'makecdfenv') == '')"]
    if not shutil.which("Rscript") or subprocess.run(["Rscript", *probe]).returncode:
        pytest.skip("no R with affy and makecdfenv")
    assert compare(copy_test3(shared_data / "cel", tmp_path))[0] < 1e-8
