"""Turn executed pages and prose into the site, with Jupyter Book."""

import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import nbformat
from nbformat.v4 import new_markdown_cell, new_notebook

from survmark.publish.book.layout import laid_out
from survmark.publish.book.reference import write_reference
from survmark.publish.book.scoreboard import scoreboard
from survmark.publish.chapters import BookPage
from survmark.publish.results import Results

# Sphinx keeps nearly all that it makes, so the collector would search it in vain.
_JUPYTER_BOOK = "import gc; gc.set_threshold(10**6); from jupyter_book.cli.main import main; main()"


def require_jupyter_book() -> None:
    """Refuse before the chapters run, rather than after."""
    if find_spec("jupyter_book") is None:
        raise ValueError("The book needs Jupyter Book. Run make book, or: pip install '.[book]'")


def build_site(root: Path, pages: dict[str, BookPage], runs: Path) -> Path:
    """Build ``_build/html`` from the pages' runs. The last site stays unless this one succeeds."""
    chapters, generated = root / "book" / "chapters", root / "book" / "generated"
    stage, site = root / "_build" / "unfinished", root / "_build" / "html"
    for folder in (chapters, generated, stage):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
    in_order = re.findall(r"file: book/chapters/(\S+)", (root / "_toc.yml").read_text("utf-8"))
    finished = []
    for name in dict.fromkeys(name for name in [*in_order, *pages] if name in pages):
        page = pages[name]
        if (runs / name).is_dir():
            finished.append((page, results := Results.read(runs / name / "results.json")))
            executed = nbformat.read(runs / name / f"{page.chapter.name}.ipynb", as_version=4)
            notebook = laid_out(page, executed, results)
            nbformat.write(page.notebook(), generated / f"{name}.ipynb")
        else:
            words = f"# {page.title or page.chapter.title}\n\nThis page has not been run."
            notebook = new_notebook(cells=[new_markdown_cell(words)])
        nbformat.write(notebook, chapters / f"{name}.ipynb")
    (generated / "scoreboard.md").write_text(scoreboard(finished), encoding="utf-8")
    write_reference(root, generated)

    # Links into a page that has not been run cannot resolve, so then warnings are only shown.
    options = ["-W"] * (len(finished) == len(pages))
    options += ["-n", "--keep-going", "-q", "--path-output", str(stage)]
    print("Building the site", flush=True)
    command = [sys.executable, "-c", _JUPYTER_BOOK, "build", str(root), *options]
    build = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    print(_without_traceback(build.stderr), end="", file=sys.stderr)
    if build.returncode:
        raise ValueError("Jupyter Book could not build the site, for the reasons above.")
    if site.exists():
        site.rename(stage / "last")
    (stage / "_build" / "html").rename(site)
    shutil.rmtree(stage)
    return site / "index.html"


def _without_traceback(messages: str) -> str:
    """Jupyter Book ends Sphinx's warnings with a traceback of its own that adds nothing."""
    warnings, _, _ = messages.partition("Traceback (most recent call last):")
    return warnings if "WARNING" in warnings or "ERROR" in warnings else messages
