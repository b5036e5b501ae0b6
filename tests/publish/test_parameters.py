from contextlib import suppress

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from survmark.publish.chapters import Chapter, all_chapters, book_pages, find_chapter
from survmark.publish.parameter_file import read_parameter_file, write_parameter_file
from survmark.publish.parameters import (
    as_typed,
    declared_parameters,
    parse_value,
)
from survmark.publish.run import checked_parameters

CELL = """
# Repeats of the
# cross-validation.
repeats: PositiveInt = 100
# A column.
time: str | None = None
# Markers.
markers: list[str] | str | None = None
# Clinical variables.
clinical: list[str] | None = None
# A time.
censor_at: float | None = 15
# The event.
event_value: int | str | None = None
# A rule.
ties: Ties = "efron"
# Sets.
sets: dict[str, list[str]] = {
    "a=b": ["x"],
}
# A switch.
log: bool = False
"""
IMPORTS = """
import not_installed
from typing import Literal
from pydantic import PositiveInt
Ties = Literal["efron", "breslow"]
"""
COMPARE = find_chapter("compare")
PARAMETERS = declared_parameters(CELL, [IMPORTS])


def test_meaning_and_default_come_from_the_cell():
    assert PARAMETERS["repeats"].meaning == "Repeats of the cross-validation."
    assert PARAMETERS["sets"].default == {"a=b": ["x"]}


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("repeats", "3", 3),
        ("time", "2020", "2020"),
        ("time", "1.10", "1.10"),
        ("time", "Time #1: months", "Time #1: months"),
        ("time", "[t]months", "[t]months"),
        ("time", "null", None),
        ("time", "'null'", "null"),
        ("markers", "[NO, ON, 010, 1e3, 1007_s_at]", ["NO", "ON", "010", "1e3", "1007_s_at"]),
        ("markers", "*_at", "*_at"),
        ("clinical", "age", ["age"]),
        ("clinical", "[]", []),
        ("censor_at", "1e-3", 0.001),
        ("event_value", "2", 2),
        ("event_value", "yes", "yes"),
        ("event_value", "1:DECEASED", "1:DECEASED"),
        ("sets", "{both: [a, 1]}", {"both": ["a", "1"]}),
        ("log", "yes", True),
    ],
)
def test_a_typed_value_is_read_by_its_annotation(name, typed, value):
    checked = PARAMETERS[name].check(parse_value(typed))
    assert checked == value and type(checked) is type(value)


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("repeats", "0"),
        ("repeats", "2.5"),
        ("repeats", "true"),
        ("repeats", "many"),
        ("censor_at", "nan"),
        ("censor_at", "1e999"),
        ("ties", "exact"),
        ("time", "[a, b]"),
    ],
)
def test_a_wrong_value_names_its_parameter(name, typed):
    with pytest.raises(ValueError, match=f"Parameter '{name}' cannot be"):
        PARAMETERS[name].check(parse_value(typed))


def test_an_unclosed_list_is_not_taken_for_a_name():
    with pytest.raises(ValueError, match="not a YAML list"):
        parse_value("[ESR1, PGR")


def test_a_misspelt_parameter_gets_the_nearest_name(tiny_chapter):
    with pytest.raises(ValueError, match=r"'markrs'\. Did you mean 'markers'"):
        checked_parameters(Chapter(tiny_chapter), {"markrs": "er"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("seed: 1\nseed: 2", "twice"),
        ("- seed", "name: value"),
        ("a: [", "not valid YAML"),
        ("# survmark parameters, format version 3\nseed: 1", "Upgrade"),
    ],
)
def test_a_bad_parameter_file_is_named(tmp_path, content, message):
    (tmp_path / "p.yml").write_text(content)
    with pytest.raises(ValueError, match=f"p.yml.*{message}"):
        read_parameter_file(tmp_path / "p.yml", COMPARE)


NAMES = st.text("aNO01.e_ #:'\"[*ö-") | st.sampled_from(["None", "null", "NO", "1e3", "~"])


@given(st.lists(NAMES), NAMES)
def test_written_parameters_read_back_the_same(tmp_path_factory, markers, event_value):
    path = tmp_path_factory.getbasetemp() / "params.yml"
    values = {"markers": markers, "event_value": event_value, "censor_at": 1e-7, "time": None}
    write_parameter_file(path, "chapter", values)
    stored = read_parameter_file(path, COMPARE).values
    assert {k: PARAMETERS[k].check(v) for k, v in stored.items()} == values
    assert yaml.safe_load(path.read_bytes()) == values  # as papermill reads it
    assert PARAMETERS["markers"].check(parse_value(as_typed(markers))) == markers


@settings(max_examples=300)
@given(st.sampled_from(list(PARAMETERS)), st.text("a1[]{},:&*!?|>'\"-. \n\0"))
def test_any_typing_gives_a_value_or_a_value_error(name, typed):
    with suppress(ValueError):
        value = PARAMETERS[name].check(parse_value(typed))
        assert PARAMETERS[name].check(value) == value


@pytest.mark.parametrize("chapter", all_chapters().values(), ids=lambda chapter: chapter.name)
def test_every_chapter_explains_and_accepts_its_own_defaults(chapter):
    assert chapter.parameters
    for parameter in chapter.parameters.values():
        assert parameter.meaning, parameter.name
        parameter.check(parameter.default)


def test_the_contents_list_exactly_the_pages_that_run(checkout):
    pages = book_pages(checkout)
    for page in pages.values():
        checked_parameters(page.chapter, page.settings(quick=True))
        checked_parameters(page.chapter, page.settings(quick=False))
    lines = (checkout / "_toc.yml").read_text().splitlines()
    assert {line.split("/")[-1] for line in lines if "file: book/chapters/" in line} == set(pages)
