"""Every chapter that analyses a cohort reads one in the same way."""

from inspect import signature
from symtable import symtable

import pytest

from survmark import Cohort, read_cohort
from survmark.publish.cells import tags, without_lessons
from survmark.publish.chapters import all_chapters
from survmark.publish.page import Page

CHAPTERS = [chapter for chapter in all_chapters().values() if "cohort" in chapter.parameters]
KEYWORDS = {*signature(read_cohort).parameters, *signature(Cohort).parameters}
KEYWORDS -= {"path", "frame", "keywords"}
each_chapter = pytest.mark.parametrize("chapter", CHAPTERS, ids=lambda chapter: chapter.name)


@each_chapter
def test_a_chapter_takes_whatever_read_cohort_takes(chapter):
    parameters = chapter.parameters
    assert {"seed", "n_jobs", "scheduler", "censor_at", "predict_at"} <= set(parameters)
    assert {parameters[name].default for name in KEYWORDS} == {None}
    for name, value in [
        ("time", ["diagnosed", "last seen"]),
        ("time", {"event": "died", "censored": "last seen"}),
        ("markers", "HS_*"),
        ("event_value", 2),
        ("event_value", ["Died of disease", "Relapsed"]),
        ("missing", {"nodes": [-1, 99.9], "age": []}),
        ("levels", {"subtype": [1, 2], "stage": {"early": ["I", "II"], "late": ["III"]}}),
    ]:
        assert parameters[name].check(value) == value


@each_chapter
def test_no_cell_reuses_a_keywords_name(chapter):
    """Or the cell that makes the page would pick up that value when it is run again."""
    code = [c for c in chapter.read().cells if c.cell_type == "code"]
    source = "\n".join(c.source for c in code if "parameters" not in tags(c))
    symbols = symtable(source, chapter.name, "exec").get_symbols()
    assert not KEYWORDS & {s.get_name() for s in symbols if s.is_assigned() or s.is_imported()}


@each_chapter
def test_a_report_says_how_its_columns_were_read(chapter):
    source = "".join(cell.source for cell in without_lessons(chapter.read()).cells)
    assert "page.patients(" in source or "page.open(" in source


def test_the_page_keeps_the_keywords_that_were_set_when_it_was_made():
    namespace = {"cohort": "gbsg", "markers": ["pr"], "clinical": [], "rows": None, "seed": 1}
    page = Page(namespace)
    namespace["rows"] = [1, 2]
    assert page.keywords == {"markers": ["pr"], "clinical": []}
