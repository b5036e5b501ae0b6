"""A chapter's defaults are its page, in a run and in a lab, and go to no other cohort."""

import re

import nbformat
import pytest

from survmark.publish import run
from survmark.publish.cells import tags
from survmark.publish.chapters import all_chapters, pages_of
from survmark.publish.cli import main

CHAPTERS = all_chapters()
each_chapter = pytest.mark.parametrize("name", CHAPTERS)


@pytest.fixture(scope="module")
def labs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labs")
    assert main(["students", "--out", str(folder)]) == 0
    return folder


@pytest.fixture
def used(monkeypatch):
    """The parameters with which the command would start a chapter."""

    def parameters(name, *arguments):
        values = {}
        record = lambda chapter, _, given, *rest: values.update(  # noqa: E731
            run.checked_parameters(chapter, given)
        )
        monkeypatch.setattr(run, "run_chapter", record)
        assert main(["run", name, *map(str, arguments), "--out", "unused"]) == 0
        return values

    return parameters


def cells_of(labs, name):
    (path,) = (p for p in labs.iterdir() if re.fullmatch(rf"(\d\d[a-z]?-)?{name}", p.stem))
    return nbformat.read(path, as_version=4).cells


def sources(cells, *wanted):
    return [cell.source for cell in cells if set(wanted) & set(tags(cell))]


def set_by(code, name):
    namespace = {}
    exec(f"from __future__ import annotations\n{code}", namespace)
    return run.checked_parameters(
        CHAPTERS[name], {k: namespace[k] for k in CHAPTERS[name].parameters}
    )


@each_chapter
def test_a_plain_run_and_a_lab_have_the_pages_parameters(name, labs, used):
    page = run.checked_parameters(CHAPTERS[name], pages_of(CHAPTERS[name])[name].settings(False))
    code = "\n".join(sources(cells_of(labs, name), "parameters", "injected-parameters"))
    assert used(name) == set_by(code, name) == page


@pytest.mark.parametrize("name", [n for n, c in CHAPTERS.items() if "cohort" in c.parameters])
def test_another_cohort_gets_none_of_the_pages_settings(name, labs, used):
    plain = run.checked_parameters(CHAPTERS[name], {"cohort": "mine.csv"})
    first, *rest = sources(cells_of(labs, name), "parameters", "injected-parameters")
    code = "\n".join([first, "cohort = 'mine.csv'", *rest])
    assert used(name, "-p", "cohort", "mine.csv") == set_by(code, name) == plain
    lighter = pages_of(CHAPTERS[name])[name].quick or {}
    assert used(name, "--quick", "-p", "cohort", "mine.csv") == plain | lighter


def test_a_file_that_a_run_wrote_takes_nothing_from_the_page(used, tmp_path):
    (tmp_path / "p.yml").write_text("# survmark parameters, format version 1\nseed: 1")
    assert used("nested-cv", "-f", tmp_path / "p.yml")["censor_at"] is None
    assert used("nested-cv", "-p", "seed", 1)["censor_at"] == 180


@each_chapter
def test_students_get_every_exercise_and_no_solution(name, labs):
    cells, original = cells_of(labs, name), CHAPTERS[name].read().cells
    assert len(sources(cells, "exercise")) == len(sources(original, "exercise")) >= 3
    assert not sources(cells, "solution")


@each_chapter
def test_a_labs_links_lead_to_other_labs(name, labs):
    text = "\n".join(cell.source for cell in cells_of(labs, name))
    for target in re.findall(r"\]\((?!https?:)([^)#]+\.(?:md|ipynb))", text):
        assert (labs / target).is_file()


def test_labs_are_numbered_by_week_and_never_overwritten(labs, capsys):
    assert min(labs.iterdir()).name == "01-primer-time-to-event.ipynb"
    assert main(["students", "--out", str(labs)]) == 1
    assert "may hold someone's answers" in capsys.readouterr().err
