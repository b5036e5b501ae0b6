"""Run the book's pages two at a time, check their results, and build the site."""

import shutil
import sys
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock

from survmark.publish.book.drift import drift, expected_seconds, write_expected
from survmark.publish.book.site import build_site, require_jupyter_book
from survmark.publish.cells import without_lessons
from survmark.publish.chapters import BookPage, book_pages, choose
from survmark.publish.errors import ChapterError
from survmark.publish.execute import Execution
from survmark.publish.progress import overall_bar
from survmark.publish.run import checked_parameters, write_outputs

_PAGES_AT_ONCE = 2
_WHILE_COMPILING = 3
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


@dataclass
class _PageRun:
    page: BookPage
    values: dict[str, Any]
    expected: Path
    started: float = 0
    seconds: float = 0
    resources: ExitStack = field(default_factory=ExitStack)

    @cached_property
    def work(self) -> float:
        return expected_seconds(self.expected)

    @property
    def work_done(self) -> float:
        if self.seconds:
            return self.work
        return min(time.monotonic() - self.started, self.work) if self.started else 0


def build_book(
    root: Path, *, quick: bool, check: bool, update: bool, only: list[str] | None = None
) -> Path:
    """Build the book under ``root``, and return its front page.

    With ``only``, the other pages come from their last run, or are left out if they have none.
    """
    require_jupyter_book()
    pages = book_pages(root)
    chosen = pages if only is None else {name: choose("page", name, pages) for name in only}
    expected = root / "tests" / "expected" / ("quick" if quick else "full")
    jobs = [_PageRun(p, _values(p, quick), expected / f"{name}.json") for name, p in chosen.items()]
    runs = root / "_build" / "pages"
    runs.mkdir(parents=True, exist_ok=True)
    with FileLock(runs / ".lock", timeout=0):
        if failures := _run_all(_longest_first(jobs), runs):
            raise ValueError("The book was not built. " + " ".join(failures))
        drifted = []
        for job in jobs:
            run = runs / job.page.page
            if update:
                write_expected(job.expected, run, job.seconds)
            if check:
                where = f"chapter {job.page.chapter.name}, page {job.page.page}"
                drifted += [f"{where}: {line}" for line in drift(job.expected, run)]
        if drifted:
            print(*drifted, sep="\n", file=sys.stderr)
            raise ValueError(
                f"{len(drifted)} of the results drifted, as listed above. If the change is meant, "
                f"run survmark book {'--quick ' * quick}--update and commit tests/expected."
            )
        return build_site(root, pages, runs, partial=only is not None)


def _values(page: BookPage, quick: bool) -> dict[str, Any]:
    one_core = {"n_jobs": 1} if "n_jobs" in page.chapter.parameters else {}
    return checked_parameters(page.chapter, page.settings(quick) | one_core)


def _longest_first(jobs: list[_PageRun]) -> list[_PageRun]:
    """Longest first, so that the cores finish together.

    The exception is the start: the second core takes a few short pages while the first compiles
    the Cox engine, which later pages then find in the cache.
    """
    jobs = sorted(jobs, key=lambda job: -job.work)
    first, rest = jobs[:1], jobs[1:]
    return first + rest[-_WHILE_COMPILING:] + rest[:-_WHILE_COMPILING]


def _run_all(jobs: list[_PageRun], runs: Path) -> list[str]:
    waiting, failures = list(jobs), []
    running: dict[Future[Any], _PageRun] = {}
    with ExitStack() as everything:
        bar = everything.enter_context(overall_bar("Pages", sum(job.work for job in jobs)))
        while waiting or running:
            bar.n = sum(job.work_done for job in jobs)
            bar.refresh()
            while waiting and len(running) < _PAGES_AT_ONCE:
                job = waiting.pop(0)
                everything.enter_context(job.resources)
                running[_start(job, runs)] = job
            for result in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                job = running.pop(result)
                job.seconds = time.monotonic() - job.started
                outcome = f"{job.seconds:.0f} s"
                with job.resources:
                    try:
                        _finish_page(job, result.result(), runs)
                    except ChapterError as error:
                        bar.write(error.trace, file=sys.stderr)
                        failures.append(f"Page {job.page.page} failed: {error}")
                        outcome = "FAILED"
                done = len(jobs) - len(waiting) - len(running)
                bar.write(f"[{done}/{len(jobs)}] {job.page.page}: {outcome}", file=sys.stderr)
    return failures


def _start(job: _PageRun, runs: Path) -> Future[Any]:
    notebook = job.page.chapter.read()
    if job.page.results_only:
        notebook = without_lessons(notebook)
    stage = _stage(job, runs)
    shutil.rmtree(stage, ignore_errors=True)
    stage.mkdir()
    job.resources.callback(shutil.rmtree, stage, ignore_errors=True)
    cwd = Path(job.resources.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
    environment = _ONE_THREAD | {"SURVMARK_PROGRESS": "0"}
    execution = Execution(notebook, job.values, stage, cwd=cwd, environment=environment)
    job.started = time.monotonic()
    return job.resources.enter_context(execution).result


def _finish_page(job: _PageRun, executed: Any, runs: Path) -> None:
    stage, folder = _stage(job, runs), runs / job.page.page
    write_outputs(job.page.chapter, executed, job.values, stage)
    shutil.rmtree(folder, ignore_errors=True)
    stage.rename(folder)


def _stage(job: _PageRun, runs: Path) -> Path:
    return runs / f".{job.page.page}"
