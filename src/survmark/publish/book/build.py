"""Run the book's pages two at a time, check their results, and build the site."""

import shutil
import sys
import time
from multiprocessing.pool import ThreadPool
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

from filelock import FileLock

from survmark.publish.book.drift import drift, expected_seconds, write_expected
from survmark.publish.book.site import build_site, require_jupyter_book
from survmark.publish.cells import without_lessons
from survmark.publish.chapters import BookPage, book_pages, choose
from survmark.publish.errors import ChapterError
from survmark.publish.execute import Execution
from survmark.publish.progress import progress_bar
from survmark.publish.run import checked_parameters, write_outputs

_PAGES_AT_ONCE = 2
_WHILE_COMPILING = 3
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
_rendering = Lock()  # the Markdown parser is shared


def build_book(
    root: Path, *, quick: bool, check: bool, update: bool, only: list[str] | None = None
) -> Path:
    """Build the book under ``root``, and return its front page.

    With ``only``, the other pages come from their last run, or stand empty if they have none.
    """
    require_jupyter_book()
    pages, runs = book_pages(root), root / "_build" / "pages"
    chosen = pages if only is None else {name: choose("page", name, pages) for name in only}
    folder = root / "tests" / "expected" / ("quick" if quick else "full")
    expected = {name: folder / f"{name}.json" for name in chosen}
    runs.mkdir(parents=True, exist_ok=True)
    with FileLock(runs / ".lock", timeout=0):
        work = {name: expected_seconds(path) for name, path in expected.items()}
        seconds, drifted = _run_all(chosen, work, quick, runs), []
        for name, path in expected.items():
            if update:
                write_expected(path, runs / name, seconds[name])
            if check:
                where = f"chapter {pages[name].chapter.name}, page {name}"
                drifted += [f"{where}: {line}" for line in drift(path, runs / name)]
        if drifted:
            print(*drifted, sep="\n", file=sys.stderr)
            raise ValueError(
                f"{len(drifted)} of the results drifted, as listed above. If the change is meant, "
                f"run survmark book {'--quick ' * quick}--update and commit tests/expected."
            )
        return build_site(root, pages, runs)


def _run_all(
    pages: dict[str, BookPage], work: dict[str, float], quick: bool, runs: Path
) -> dict[str, float]:
    """Run each page into its folder, and return the seconds that each took."""
    values = {name: _values(page, quick) for name, page in pages.items()}

    def run(name: str) -> tuple[str, float | ChapterError]:
        started = time.monotonic()
        try:
            _run_page(pages[name], values[name], runs)
        except ChapterError as error:
            return name, error
        return name, time.monotonic() - started

    # Longest first, so that the cores finish together. But the second core starts with a few short
    # pages, while the first compiles the Cox engine, which later pages then find in the cache.
    order = sorted(pages, key=lambda name: -work[name])
    order[1:] = order[1:][-_WHILE_COMPILING:] + order[1:][:-_WHILE_COMPILING]
    seconds, failures = {}, []
    with progress_bar("Pages", sum(work.values())) as bar, ThreadPool(_PAGES_AT_ONCE) as pool:
        for done, (name, outcome) in enumerate(pool.imap_unordered(run, order), 1):
            if isinstance(outcome, ChapterError):
                failures.append(f"Page {name} failed: {outcome}")
                words = f"FAILED\n{outcome.trace}"
            else:
                seconds[name], words = outcome, f"{outcome:.0f} s"
            bar.write(f"[{done}/{len(pages)}] {name}: {words}", file=sys.stderr)
            bar.update(work[name])
    if failures:
        raise ValueError("The book was not built. " + " ".join(failures))
    return seconds


def _values(page: BookPage, quick: bool) -> dict[str, Any]:
    one_core = {"n_jobs": 1} if "n_jobs" in page.chapter.parameters else {}
    return checked_parameters(page.chapter, page.settings(quick) | one_core)


def _run_page(page: BookPage, values: dict[str, Any], runs: Path) -> None:
    chapter = page.chapter
    notebook = without_lessons(chapter.read()) if page.results_only else chapter.read()
    environment = _ONE_THREAD | {"SURVMARK_PROGRESS": "0"}
    with TemporaryDirectory(prefix=".", dir=runs, ignore_cleanup_errors=True) as cwd:
        (stage := Path(cwd, "results")).mkdir()
        with Execution(notebook, values, stage, cwd=Path(cwd), environment=environment) as running:
            executed = running.result.result()
        with _rendering:
            write_outputs(chapter, executed, values, stage)
        shutil.rmtree(runs / page.page, ignore_errors=True)
        stage.rename(runs / page.page)
