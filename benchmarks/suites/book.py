"""The whole book, built in a copy of the checkout with no kernel compiled yet."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.checkout import copy_checkout, copy_first_release
from benchmarks.launch import SURVMARK, launch
from benchmarks.race import as_row
from benchmarks.results import FIRST_RELEASE, OLDER_PAGES, OURS, Row


def run(smoke: bool) -> Iterator[Row]:
    yield from (rows := list(build("full", (), ["empty cache"], smoke)))
    if smoke:
        return
    with TemporaryDirectory() as folder:
        old = copy_first_release(Path(folder, "old"))
        environment = {"PYTHONPATH": old / "src", "NUMBA_CACHE_DIR": Path(folder, "cache")}
        before = _pages(launch(SURVMARK, "book", cwd=old, environment=environment).answer)
    now = {row.work: row.seconds or 0.0 for row in rows}
    for program, times in (OURS, now), (FIRST_RELEASE, before):
        yield Row(OLDER_PAGES, "plain", program, sum(times[page] for page in before.keys() & now))


def build(scale: str, options: Sequence[str], caches: Sequence[str], smoke: bool) -> Iterator[Row]:
    """A row for each build, and for each page of the last. The builds share one kernel cache."""
    with TemporaryDirectory() as folder:
        environment = {} if smoke else {"NUMBA_CACHE_DIR": Path(folder, "cache")}
        only = ("--only", "validate") if smoke else ()
        for cache in caches[-1:] if smoke else caches:
            copy = copy_checkout(Path(folder, cache.replace(" ", "-")))
            built = launch(SURVMARK, "book", *options, *only, cwd=copy, environment=environment)
            yield as_row(f"`{' '.join(['survmark book', *options])}`", cache, built)
    for page, seconds in _pages(built.answer).items():
        yield Row(page, f"{scale} book", seconds=seconds)


def _pages(printed: str) -> dict[str, float]:
    found = re.findall(r"\[\d+/\d+\] (\S+): (\d+) s", printed)
    return {page: float(seconds) for page, seconds in sorted(found)}
