import pandas as pd
import pytest

from survmark.io.geo import unpacked


def keyed(*samples):
    table = pd.DataFrame(samples).add_prefix("characteristics_ch1.")
    return unpacked(table).drop(columns=table.columns).fillna("").to_dict("list")


@pytest.mark.parametrize(
    ("cell", "fields"),
    [
        ("Age: 73; Subtype: A;", {"Age": "73", "Subtype": "A"}),
        ("age:73,sex:M", {"age": "73", "sex": "M"}),
        ("age: 73; grade: ; sex:", {"age": "73"}),
        ("stain (0:neg; 1:pos): 0", {"stain (0:neg; 1:pos)": "0"}),
        ("DFS (0=no; 1=any (local, far)): 1", {"DFS (0=no; 1=any (local, far))": "1"}),
        ("dead=1; alive=0: 1", {"dead=1; alive=0": "1"}),
        ("drugs: tamoxifen; CMF, oral", {"drugs": "tamoxifen; CMF, oral"}),
        ("status: 1: dead", {"status": "1: dead"}),
        ("taken: 10:30, 11:45", {"taken": "10:30, 11:45"}),
        ("Clinical info: Follow up months: 87.4", {"Follow up months": "87.4"}),
        ("primary tumour", {"characteristics": "primary tumour"}),
    ],
)
def test_the_fields_of_one_cell(cell, fields):
    assert keyed([cell]) == {name: [value] for name, value in fields.items()}


def test_nested_keys_that_clash_keep_their_group():
    found = keyed(["Tumour: size: 2", "Node: size: 1", "Node: count: 4"], ["Tumour: size: 3"])
    assert found == {"Tumour: size": ["2", "3"], "Node: size": ["1", ""], "count": ["4", ""]}


@pytest.mark.parametrize("other", ["lobular", "lobular: pure"])
def test_a_value_with_a_colon_is_not_a_key(other):
    assert keyed(["type: ductal: mixed"], [f"type: {other}"]) == {"type": ["ductal: mixed", other]}
