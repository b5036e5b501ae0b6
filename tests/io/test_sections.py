import pytest
from openpyxl import Workbook

from survmark.io.sections import find_tables

EXPORT = [
    *([f"* Setting {n} = a, b"] for n in range(80)),
    ["[Setup]"],
    ["Well", "Sample", "Colour"],
    ["1", "a", "red"],
    ["[Results]"],
    ["Well", "Sample", "Ct", "Flag", "Flag"],
    ["1", "007", "20.5", "N", "N"],
    [],
    ["2", "12", "21"],
    [],
    ["Control", "18S"],
    ["Well", "Sample", "Ct"],
    ["3", "c", "30"],
    ["!end"],
]


@pytest.mark.parametrize("separator", ["\t", ";", None])
def test_tables_among_settings_and_remarks(tmp_path, separator):
    path = tmp_path / "export"
    if separator:
        path.write_text("\n".join(map(separator.join, EXPORT)))
    else:
        book = Workbook()
        book.active.append(["Well", "Cycle"])
        sheet = book.create_sheet()
        for row in EXPORT:
            sheet.append(row)
        book.save(path)
    first, second = find_tables(path, lambda names: "Ct" in names, text=["sample"])
    assert list(first.frame) == ["Well", "Sample", "Ct", "Flag (1)", "Flag (2)"]
    assert first.frame[["Sample", "Ct"]].to_dict("index") == {
        86: {"Sample": "007", "Ct": 20.5},
        88: {"Sample": "12", "Ct": 21},
    }
    assert first.above[-1] == ["[Results]"]
    assert second.above == [["Control", "18S"]]
    assert second.frame["Ct"].tolist() == [30]
    assert find_tables(path, lambda names: "Cq" in names) == []
