"""The book command, on a two-page book made from the tiny chapter."""

import re
import shutil

import nbformat
import pytest

RUNS = """
- page: tiny
  quick: {draws: 50}
- page: tiny-twin
  title: The tiny twin
  results_only: true
  parameters: {cohort: parisi-twin}
"""
CONTENTS = """
format: jb-book
root: book/scoreboard
chapters:
  - file: book/chapters/tiny
  - file: book/chapters/tiny-twin
  - file: book/reference/data
"""
# The engine now takes Breslow's rule for ties whatever it is asked for.
ENGINE_CHANGE = """
import survmark.cox.inputs as fit
from survmark.cox.risk_sets import risk_sets
fit.risk_sets = lambda outcome, ties: risk_sets(outcome, "breslow")
page = Page()"""


@pytest.fixture(scope="module")
def built(tmp_path_factory, checkout, tiny_chapter, survmark):
    root = tmp_path_factory.mktemp("book")
    for folder in ("book/runs", "book/reference", "notebooks"):
        (root / folder).mkdir(parents=True)
    for name in ("book/_static", "src/survmark/publish/static"):
        shutil.copytree(checkout / name, root / name)
    for name in ("_config.yml", "book/scoreboard.md"):
        shutil.copy(checkout / name, root / name)
    shutil.copy(tiny_chapter, root / "notebooks" / "tiny.py")
    (root / "book" / "runs" / "tiny.yml").write_text(RUNS)
    (root / "book" / "reference" / "data.md").write_text("# Data")
    (root / "_toc.yml").write_text(CONTENTS)
    survmark("book", "--quick", "--update", cwd=root)
    return root


@pytest.fixture
def edited(built, tmp_path):
    """A copy of the built book with one edit to its chapter."""

    def edit(old, new):
        root = shutil.copytree(built, tmp_path / "book")
        chapter = root / "notebooks" / "tiny.py"
        chapter.write_text(chapter.read_text().replace(old, new))
        return root

    return edit


def html(root, page):
    whole = (root / "_build" / "html" / "book" / f"{page}.html").read_text()
    return re.search(r"<article.*</article>", whole, re.DOTALL)[0]


def test_a_chapter_has_prose_results_and_one_folded_solution(built):
    page = html(built, "chapters/tiny")
    (solution,) = re.findall(r'<details class="sm-solution">.*?</details>', page, re.DOTALL)
    assert "Multiply them" in solution and "The answer is 42" in solution
    assert "Exercise 1." in page and "A side example" in page
    assert "Teaching prose" in page and "The markers are er, pr" in page and "quick build" in page


def test_a_results_page_repeats_no_prose_and_no_empty_heading(built):
    page = html(built, "chapters/tiny-twin")
    assert "The tiny twin" in page and "The fit" in page and "Simulated cohort" in page
    for absent in (
        "Teaching prose",
        "What to do differently",
        "Exercise",
        "side example",
        "fit_cox",
    ):
        assert absent not in page


def test_the_scoreboard_sets_real_beside_simulated(built):
    cells = dict(re.findall(r'data-label="(.*?)">(.*?)</span></td>', html(built, "scoreboard")))
    assert (cells["Claim"], cells["Published"]) == ("It fits", "1.0")
    real, twin = re.findall(r"</em> (\S+)", cells["Found (95% interval)"])
    for found, page in ((real, "tiny"), (twin, "tiny-twin")):
        assert f">{found}</span>" in html(built, f"chapters/{page}")
    assert real != twin


def test_the_download_runs_with_its_pages_parameters(built, monkeypatch):
    link = re.search(r'href="\.\./\.\./(_downloads/.*?)"', html(built, "chapters/tiny-twin"))[1]
    notebook = nbformat.read(built / "_build" / "html" / link, as_version=4)
    namespace = {}
    exec("\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code"), namespace)
    assert namespace["patients"].name == "parisi-twin"


def test_a_rerun_passes_the_check_and_keeps_the_other_pages(edited, survmark):
    root = edited("Teaching prose", "Other prose")
    survmark("book", "--quick", "--check", "--only", "tiny", cwd=root)
    assert "Simulated cohort" in html(root, "chapters/tiny-twin")


def test_a_page_that_has_never_run_stands_empty(edited, survmark):
    root = edited("", "")
    shutil.rmtree(root / "_build" / "pages" / "tiny-twin")
    survmark("book", "--only", cwd=root)
    assert "has not been run" in html(root, "chapters/tiny-twin")
    assert "Teaching prose" in html(root, "chapters/tiny")


def test_a_change_to_the_engine_fails_the_check(edited, survmark):
    root = edited("\npage = Page()", ENGINE_CHANGE)
    done = survmark("book", "--quick", "--check", "--only", "tiny", cwd=root, status=1)
    assert re.search(r"chapter tiny, page tiny: coef\[\w+\] was .* a drift of [-+]\d", done.stderr)
    assert "mean" not in done.stderr.replace("meant", "")


def test_a_cell_that_raises_fails_the_build_and_leaves_the_site(edited, survmark, snapshot):
    root = edited("from pydantic import PositiveInt", "from pydantic import PositiveInt\n1 / 0")
    before = snapshot(root / "_build" / "html"), snapshot(root / "tests")
    done = survmark("book", "--quick", "--update", cwd=root, status=1)
    assert "Page tiny failed: ZeroDivisionError" in done.stderr
    assert (snapshot(root / "_build" / "html"), snapshot(root / "tests")) == before


def test_a_broken_link_fails_the_build(edited, survmark):
    root = edited("", "")
    (root / "book" / "scoreboard.md").write_text("# Front\n\n[Nowhere](absent.md)\n")
    assert "absent.md" in survmark("book", "--only", cwd=root, status=1).stderr
