"""Turn executed pages and prose into the site, with Jupyter Book."""

import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import nbformat
import yaml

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


def build_site(root: Path, pages: dict[str, BookPage], runs: Path, *, partial: bool) -> Path:
    """Build ``_build/html`` from the pages' runs. The last site stays unless this one succeeds."""
    chapters, generated = root / "book" / "chapters", root / "book" / "generated"
    stage, site = root / "_build" / "unfinished", root / "_build" / "html"
    for folder in (chapters, generated, stage):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
    listing = (root / "_toc.yml").read_text(encoding="utf-8")
    in_order = re.findall(r"file: book/chapters/(\S+)", listing)
    finished = [
        (pages[name], Results.read(runs / name / "results.json"))
        for name in dict.fromkeys([*in_order, *pages])
        if name in pages and (runs / name).is_dir()
    ]
    for page, results in finished:
        executed = nbformat.read(runs / page.page / f"{page.chapter.name}.ipynb", as_version=4)
        nbformat.write(laid_out(page, executed, results), chapters / f"{page.page}.ipynb")
        download = page.notebook()
        nbformat.write(download, generated / f"{page.page}.ipynb")
    (generated / "scoreboard.md").write_text(scoreboard(finished), encoding="utf-8")
    write_reference(root, generated)

    options = ["-W", "-n", "--keep-going", "-q", "--path-output", str(stage)]
    contents = yaml.safe_load(listing)
    if partial and (present := _present(contents, root)) != contents:
        # Links to the pages that are left out cannot resolve, so warnings are only shown.
        (stage / "_toc.yml").write_text(yaml.safe_dump(present), encoding="utf-8")
        options = [*options[1:], "--toc", str(stage / "_toc.yml")]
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


def _present(entry: dict[str, Any], root: Path) -> dict[str, Any] | None:
    """The table of contents without the pages that have no file."""
    if "file" in entry and not any(root.glob(entry["file"] + ".*")):
        return None
    kept = dict(entry)
    for key in entry.keys() & {"parts", "chapters", "sections"}:
        kept[key] = [found for child in entry[key] if (found := _present(child, root))]
        if not kept[key]:
            del kept[key]
    return kept if kept.keys() - {"caption", "numbered"} else None


def _without_traceback(messages: str) -> str:
    """Jupyter Book ends Sphinx's warnings with a traceback of its own that adds nothing."""
    warnings, _, _ = messages.partition("Traceback (most recent call last):")
    return warnings if "WARNING" in warnings or "ERROR" in warnings else messages
