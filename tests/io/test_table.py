import gzip
import random

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

from survmark.cohort import limits
from survmark.io.read import read_cohort
from survmark.io.records import bulk_rows
from survmark.io.table import read_table

CLEAN = "id,time,status,größe,dose\n007,1.5,dead,1200.25,3\n012,2.25,alive,,4\n103,30,dead,-0.5,5\n"
EXPECTED = pd.DataFrame(
    {
        "id": ["007", "012", "103"],
        "time": [1.5, 2.25, 30],
        "status": ["dead", "alive", "dead"],
        "größe": [1200.25, np.nan, -0.5],
        "dose": [3, 4, 5],
    }
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SPELLINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands spaces": GERMAN.replace("1200", "1\u00a0200"),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "typographic minus": CLEAN.replace("-", "−"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "\n".join('"' + row.replace(",", '", "') + '"' for row in CLEAN.split()),
    "title": "Patients, as of May\n\n" + CLEAN,
    "padded title": "Patients,,,,\nExported,2020-01-01,,,\n,,,,\n" + CLEAN,
    "group names": ",Outcome,,Markers,Drug\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "comments": "#a,b,c,d,e\n# it's \"new\n" + CLEAN + "# end\n",
    "commented header": "#" + CLEAN,
    "empty rows": CLEAN.replace("\n012", "\n\n  \n,,,,\n012") + ",,,,\n",
    "units": CLEAN.replace("\n007", "\n-,(months),-,[ng/ml],\n007"),
    "empty column": CLEAN.replace("\n", ",\n"),
    **{f"gap {gap}": CLEAN.replace(",,", f",{gap},") for gap in ("NA", "n/a", ".", "#N/A", " ? ")},
}


def read(tmp_path, content, name="patients.csv", **keywords):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, **keywords)


def assert_clean(frame):
    pd.testing.assert_frame_equal(frame.reset_index(drop=True), EXPECTED, check_exact=True)


@pytest.mark.parametrize("expect", [(), ("time", "status")])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_reads_like_the_clean_file(tmp_path, spelling, expect):
    assert_clean(read(tmp_path, SPELLINGS[spelling], expect=expect))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_excel_encodings_and_gzip(tmp_path, encoding):
    assert_clean(read(tmp_path, gzip.compress(CLEAN.encode(encoding)), "patients.CSV.GZ"))


def test_workbook_with_notes_and_a_title(tmp_path):
    book = Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in [["Patients"], [], list(EXPECTED), *EXPECTED.replace({np.nan: None}).to_numpy()]:
        sheet.append(list(row))
    book.save(tmp_path / "patients.xlsx")
    for expect in ((), ["time"]):
        frame = read_table(tmp_path / "patients.xlsx", expect=expect)
        assert_clean(frame)
        assert frame.index.tolist() == [4, 5, 6]


def test_parquet_keeps_a_named_index(tmp_path):
    EXPECTED.set_index("id").to_parquet(tmp_path / "patients.parquet")
    assert_clean(read_table(tmp_path / "patients.parquet"))


def test_floats_read_back_exactly(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(50, 2)) * [1e-9, 1e6], columns=["a", "b"])
    for style in ({}, {"sep": ";", "decimal": ","}):
        found = read(tmp_path, frame.to_csv(index=False, **style))
        np.testing.assert_array_equal(found, frame)


def test_row_labels_without_a_name(tmp_path):
    for text in ('"a"\t"b"\n"p1"\t1\t2\n"p2"\t3\t4\n', ",a,b\np1,1,2\np2,3,4\n"):
        frame = read(tmp_path, text)
        assert frame[["a", "b"]].to_numpy().tolist() == [[1, 2], [3, 4]]
        assert frame.iloc[:, 0].tolist() == ["p1", "p2"]


def test_rows_keep_their_numbers_in_the_file(tmp_path):
    frame = read(tmp_path, 'Title\nid,note\n\n1e3,"two\nlines"\n2,"a ""b"", c"', text=["id"])
    assert frame.to_dict() == {"id": {4: "1e3", 6: "2"}, "note": {4: "two lines", 6: 'a "b", c'}}


@pytest.mark.parametrize("text", ["x;y\n<0,1;1\n1.200,5;2\n", 'x,y\n<0.1,1\n"1,200.5",2\n'])
def test_a_limit_of_detection_takes_the_decimal_mark(tmp_path, text):
    assert read(tmp_path, text)["x"].tolist() == ["<0.1", "1200.5"]


def test_other_columns_settle_a_thousands_mark(tmp_path):
    assert read(tmp_path, "days;x\n1.234;0,5\n987;1\n")["days"].tolist() == [1234, 987]
    assert read(tmp_path, "days;x\n1.234;0.5\n987;1\n")["days"].tolist() == [1.234, 987]
    assert read(tmp_path, 'days,x\n"1,234",0.5\n987,1\n')["days"].tolist() == [1234, 987]
    assert read(tmp_path, 'days,x\n"1,234",5\n987,1\n')["days"].tolist() == ["1,234", "987"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b,a\n1,2,3\n", "more than one column named 'a'"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", "Row 4 .* has 2 cells"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "Row 4 .* has 3 cells"),
        ("a,b\n1,2,5\n3,4,5\n", "Row 2 .* has 3 cells"),
        ('a,b\n1,"x\n2,y\n3,z\n', "Row 2 opens a quote"),
        ('a,b\n1,"x\n2,y\n3,"z\n4,w\n', "Row 2 opens a quote"),
        ("a,b\np,2\nq,3\nTotal,5\n", "Row 4 holds totals"),
        ("a,b\np,2\n#q,3\n", "Row 3 starts with '#'"),
        ("days;x\n1.234;5\n987;1\n", "'days', row 2.*decimals or thousands"),
        ('x,sites\n1.234,"1,2"\n2.345,3\n', "'x', row 2.*decimals or thousands"),
        (b"\xd0\xcf\x11\xe0abc", "cannot be read as a workbook"),
        (b"PK\x03\x04abc", "cannot be read"),
        (b"PAR1abc", "cannot be read"),
        (b"a,b\n\x00\x01,2", "not plain text"),
    ],
)
def test_unsafe_files_are_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(ValueError, match=f"^patients.csv: .*{cause}"):
        read(tmp_path, content)


def test_absent_and_truncated_files(tmp_path):
    with pytest.raises(ValueError, match="no file at"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(ValueError, match="download it again"):
        read(tmp_path, gzip.compress(CLEAN.encode())[:-12], "patients.csv.gz")


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize(("limit", "fits"), [("PATIENTS", 3), ("MARKERS", 5), ("CELLS", 15)])
def test_limits_hold_for_every_format(tmp_path, monkeypatch, suffix, limit, fits):
    path = tmp_path / f"patients.{suffix}"
    getattr(EXPECTED, f"to_{suffix.replace('xlsx', 'excel')}")(path, index=False)
    monkeypatch.setattr(limits, f"MAX_{limit}", fits)
    assert_clean(read_table(path))
    monkeypatch.setattr(limits, f"MAX_{limit}", fits - 1)
    with pytest.raises(ValueError, match=f"past the limit of {fits - 1} {limit.lower()}"):
        read_table(path)


def test_an_oversized_file_is_refused_before_its_end_is_read(tmp_path):
    damaged_at_the_end = gzip.compress(b"a,b\n" + b"1,2\n" * 9_000_000, 1)[:-20]
    with pytest.raises(ValueError, match="past the limit of 5,000,000 patients"):
        read(tmp_path, damaged_at_the_end, "patients.csv.gz")


def mutated(content, rng):
    pieces = [b",", b";", b"\t", b'"', b"\n", b"#", b"\0", b"\xff", b"-", b".", b"1e999", b" ", b""]
    content = bytearray(content)
    for _ in range(rng.randint(1, 6)):
        start = rng.randrange(len(content) + 1)
        content[start : start + rng.choice([0, 1, 1, 2, 12])] = rng.choice(pieces)
    return content


@pytest.mark.parametrize("kind", ["csv", "german", "dates", "markers", "gz", "xlsx", "parquet"])
def test_damaged_files_give_only_clear_errors(tmp_path, kind):
    path, rng = tmp_path / f"damaged.{kind}", random.Random(kind)
    keywords = dict(path=path, time="time", event="status", markers="größe", id="id")
    if kind in ("xlsx", "parquet"):
        getattr(EXPECTED, f"to_{kind.replace('xlsx', 'excel')}")(path, index=False)
    elif kind == "dates":
        path.write_text("id,a,b,status,x\n1,31/01/2020,2021-02-03,1,2\n2,1 Feb 2020,44300,0,3\n")
        keywords |= dict(time=["a", "b"], markers="x")
    elif kind == "markers":
        path.write_text(
            "Hugo_Symbol\tEntrez_Gene_Id\t007\t012\t103\nA\t1\t.5\t2\t3\n\t2\t4\t5\t6\n"
        )
        (tmp_path / "damaged.csv").write_bytes(CLEAN.encode())
        keywords |= dict(path=tmp_path / "damaged.csv", marker_file=path, markers=None)
    else:
        text = (GERMAN if kind == "german" else CLEAN).encode()
        path.write_bytes(gzip.compress(text, mtime=0) if kind == "gz" else text)
    whole, refused = path.read_bytes(), 0
    assert len(read_cohort(**keywords)) > 1
    for _ in range(200):
        path.write_bytes(mutated(whole, rng))
        try:
            cohort = read_cohort(**keywords)
        except ValueError as error:
            # Our messages name the file and are sentences; a library's own would not be.
            assert str(error).startswith("damaged.") and str(error).endswith("."), error
            refused += 1
        else:
            assert (cohort.time >= 0).all() and not np.isinf(cohort.values).any()
    assert refused > 20


def test_a_first_patient_with_only_gaps_is_kept(tmp_path):
    assert read(tmp_path, "a,b\nNA,[Not Available]\n1,2\n").index.tolist() == [2, 3]


def test_a_long_file_keeps_its_row_numbers_and_its_checks(tmp_path):
    lines = ["id,x", *(f"p{row},{row}" for row in range(2, 4000))]
    lines[1200], lines[1700], lines[2200] = ",", "# a remark", '"p2201",2201'
    (path := tmp_path / "long.csv").write_text("\n".join(lines))
    table = read_table(path)
    assert len(table) == 3996 and (table["x"] == table.index).all()
    for wide in (slice(699, 700), slice(499, 999)):
        wrong = lines.copy()
        wrong[wide] = [f"{line},9" for line in lines[wide]]
        path.write_text("\n".join(wrong))
        with pytest.raises(ValueError, match=f"Row {wide.start + 1} .* has 3 cells"):
            read_table(path)


@pytest.mark.parametrize("place", [3, 999, 1000, 1001, 12_000, 24_000, 24_001, 24_002, 25_000])
@pytest.mark.parametrize("odd", ["7,x,2", "", ",,", "# a remark", "7,x", "7,x,2,,", "Total,x,9"])
def test_a_tall_file_reads_in_bulk_as_it_does_row_by_row(tmp_path, monkeypatch, place, odd):
    lines = ["id,kind,size", *(f"{k},y,1.5" for k in range(25_000))]
    lines[place] = odd
    (path := tmp_path / "tall.csv").write_text("\n".join(lines) + "\n" * (place % 2))

    def read():
        try:
            return read_table(path)
        except ValueError as error:
            return pd.DataFrame([str(error)])

    quick = read()
    if odd == "7,x,2":
        assert quick.loc[place + 1, "kind"] == "x"
        assert len(bulk_rows(path.read_text(), ",")) < 2002
    monkeypatch.setattr("survmark.io.table.bulk_rows", lambda *_: {})
    pd.testing.assert_frame_equal(quick, read())
