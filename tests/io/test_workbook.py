import re
from zipfile import ZipFile

import pytest
from openpyxl import Workbook

from survmark.io.table import read_table

HEADER, ROWS = ["time", "event", "site", "x"], [[5, 1, "A", 0.5], [6, 0, "A", 2], [7, 1, "B", 3]]
OUTCOME = ["time", "event"]


@pytest.fixture
def save(tmp_path):
    def save(merge=(), hide=(), **sheets):
        book = Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name in hide else "visible"
            for row in rows:
                sheet.append(row)
        for cells in merge:
            sheet.merge_cells(cells)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


@pytest.mark.parametrize("expect", [OUTCOME, ()])
def test_two_sheets_that_would_do_are_listed(save, expect):
    path = save(old=[HEADER, *ROWS[:2]], current=[HEADER, *ROWS])
    with pytest.raises(ValueError, match=r"'old' \(3 rows\), 'current' \(4 rows\).*sheet="):
        read_table(path, expect=expect)
    assert read_table(path, expect=expect, sheet="Current").to_numpy().tolist() == ROWS
    with pytest.raises(ValueError, match="one of 'old', 'current'"):
        read_table(path, sheet="new")


def test_a_codebook_or_a_hidden_sheet_is_no_rival(save):
    codebook = [["column", "meaning"], *([name, "..."] for name in HEADER)]
    path = save(codebook=codebook, old=[HEADER, ROWS[0]], data=[HEADER, *ROWS], hide=["old"])
    assert read_table(path, expect=OUTCOME).to_numpy().tolist() == ROWS
    assert len(read_table(path, sheet="old")) == 1


def test_a_formula_needs_a_saved_value(save, tmp_path):
    path = save(data=[HEADER, *ROWS, [8, 0, "B", "=A5/2"]])
    with pytest.raises(ValueError, match="row 5: the formula in D5 has no saved value"):
        read_table(path, expect=OUTCOME)

    def worked_out(kind, value):
        cell = f'<c r="D5" t="{kind}"><f>A5/2</f><v>{value}</v></c>'.encode()
        with ZipFile(path) as old, ZipFile(tmp_path / "saved.xlsx", "w") as new:
            for name in old.namelist():
                new.writestr(name, re.sub(rb'<c r="D5".*?</c>', cell, old.read(name)))
        return read_table(tmp_path / "saved.xlsx")["x"].fillna("gap")[5]

    assert worked_out("n", 4) == 4
    assert worked_out("str", "") == "gap"
    assert worked_out("e", "#DIV/0!") == "#DIV/0!"


@pytest.mark.parametrize("expect", [OUTCOME, ()])
def test_merged_titles_headers_and_labels(save, expect):
    rows = [["Patients"], ["time", "event", "Tumour"], [None, None, "site", "x"], *ROWS]
    path = save(data=rows, merge=["A1:D1", "A2:A3", "B2:B3", "C2:D2", "C4:C5"])
    frame = read_table(path, expect=expect)
    assert (list(frame), frame.to_numpy().tolist()) == (HEADER, ROWS)


def test_a_merged_number_is_refused(save):
    with pytest.raises(ValueError, match="row 2: '5' lies in merged cells"):
        read_table(save(data=[HEADER, *ROWS], merge=["A2:A3"]), expect=OUTCOME)
