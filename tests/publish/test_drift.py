import pytest

from survmark.publish.book.drift import drift, write_expected
from survmark.publish.results import Claim, Results, Value


@pytest.fixture
def changed(tmp_path):
    def save(results, table):
        (tmp_path / "tables").mkdir(exist_ok=True)
        (tmp_path / "tables" / "c.csv").write_text(table)
        results.write(tmp_path / "results.json")

    def compare(before, after, tables=("x\n", "x\n")):
        save(before, tables[0])
        write_expected(tmp_path / "page.json", tmp_path, 1)
        save(after, tables[1])
        return drift(tmp_path / "page.json", tmp_path)

    return compare


@pytest.fixture
def moved(changed):
    return lambda old, new, error: changed(
        *(Results(values={"c": Value(value=value, error=error)}) for value in (old, new))
    )


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        (0.7, 0.7 + 1e-9, None),
        (1e-17, -3e-16, None),
        (None, None, None),
        ({"a": 1.0, "b": "x"}, {"b": "x", "a": 1.0}, 0.1),
    ],
)
def test_rounding_passes(moved, old, new, error):
    assert moved(old, new, error) == []


@pytest.mark.parametrize(
    ("old", "new", "error", "message"),
    [
        (0.7, 0.7001, None, "c was 0.7 and is 0.7001: a drift of +0.0001"),
        (686, 685, None, "a drift of -1"),
        (0.70, 0.701, 0.2, "a drift of +0.001"),
        (0.7, None, 0.01, "c was 0.7 and is None"),
        ({"a": 1.0, "b": 1.0}, {"a": 1.5, "b": 1.0}, {"a": 1, "b": 1}, "c[a] was 1 and is 1.5"),
        (["ESR1"], ["PGR"], 0.1, "c[0] was 'ESR1' and is 'PGR'"),
        ([1], [1, 2], None, "c[1] is new"),
        ({"a": 1}, {}, 0.1, "c[a] is no longer recorded"),
        ([1], 1, None, "c was [1] and is 1"),
    ],
)
def test_drift_is_named_with_its_size(moved, old, new, error, message):
    (line,) = moved(old, new, error)
    assert message in line


def test_a_lost_value_or_file_fails(changed, tmp_path):
    assert drift(tmp_path / "page.json", tmp_path) == ["no expected results are committed"]
    before = Results(values={"c": Value(value=1, error=0.1)})
    assert changed(before, Results()) == ["c is no longer recorded"]


def test_a_flipped_verdict_fails(changed):
    before, after = (
        Results(claims={"size": Claim(claim="", published="", found="", verdict=verdict)})
        for verdict in ("holds", "unclear")
    )
    assert changed(before, after) == ["verdict on size was 'holds' and is 'unclear'"]


@pytest.mark.parametrize(
    ("old", "new", "caught"),
    [("0.607", "0.608", 1), ("0.61 (0.55", "0.61 (0.54", 1), ("0.607", "0.607000001", 0)],
)
def test_a_number_that_only_a_table_shows_is_held_too(changed, old, new, caught):
    table = "set,C,interval\ntest,0.607,0.61 (0.55 to 0.66)\nodd,1e+30,none\n"
    assert len(changed(Results(), Results(), (table, table.replace(old, new)))) == caught
