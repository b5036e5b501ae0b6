"""What each command does. Imports are local so that each command loads only what it uses."""

import os
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any


def version() -> None:
    from importlib import metadata

    print("survmark", metadata.version("survmark"))


def list_chapters(chapter: str | None) -> None:
    from survmark.publish.chapters import all_chapters, find_chapter, pages_of
    from survmark.publish.parameters import as_typed

    if chapter is None:
        chapters = all_chapters()
        width = max(map(len, chapters), default=0)
        for name, found in chapters.items():
            print(f"{name:{width}}  {found.title}")
        return
    found = find_chapter(chapter)
    page = pages_of(found).get(found.name)
    settings = page.settings(quick=False) if page else {}
    print(found.title, end="\n\n")
    for name, parameter in found.parameters.items():
        own = settings.get(name, parameter.default)
        aside = f" ({as_typed(own)} for the book's cohort)" if own != parameter.default else ""
        print(f"{name} = {as_typed(parameter.default)}{aside}")
        print(textwrap.indent(textwrap.fill(parameter.meaning, 76), "    "))


def run(chapter: str, **options: Any) -> None:
    from survmark.publish.kernel import early_kernel, import_without

    if sys.stderr.isatty() and os.environ.get("SURVMARK_PROGRESS") != "0":
        print("Starting", end="\r", file=sys.stderr)
    with early_kernel({}) as early:
        import_without("papermill", "pyarrow.fs")
        _run_in_kernel(chapter, early, **options)


def _run_in_kernel(
    chapter: str,
    early: Any,
    pairs: list[list[str]],
    file: Path | None,
    out: Path,
    page: str | None,
    quick: bool,
) -> None:
    from survmark.publish.cells import without_lessons
    from survmark.publish.chapters import choose, find_chapter, pages_of
    from survmark.publish.parameter_file import ParameterFile, read_parameter_file
    from survmark.publish.parameters import parse_value
    from survmark.publish.run import run_chapter, settings_that_suit

    found = find_chapter(chapter)
    notebook = without_lessons(found.read())
    stored = read_parameter_file(file, found) if file else ParameterFile({})
    given = stored.values | {name: parse_value(value) for name, value in pairs}
    if stored.note:
        print(stored.note, flush=True)
    pages = pages_of(found)
    if page or quick or (found.name in pages and not stored.is_whole):
        entry = choose(f"{found.name} page", page or found.name, pages)
        given = (entry.settings(quick) if page else settings_that_suit(entry, given, quick)) | given
        if page and not entry.results_only:
            notebook = found.read()
    kept = run_chapter(found, notebook, given, out, early)
    if kept:
        print(f"Kept the earlier files in {kept}")
    print(f"Wrote {out / 'report.html'}")


def predict(model: Path, table: Path, out: Path, **options: Any) -> None:
    from survmark.model.predict import predict_file

    for note in predict_file(model, table, out, **options):
        print(note)
    print(f"Wrote {out}")


def fetch(accessions: list[str]) -> None:
    from survmark.assays.fetch import fetch_series

    for accession in accessions:
        for path in fetch_series(accession):
            print(path)


def book(quick: bool, check: bool, update: bool, only: list[str] | None) -> None:
    from survmark.publish.book.build import build_book
    from survmark.publish.chapters import book_root

    front = build_book(book_root(), quick=quick, check=check, update=update, only=only)
    print(f"Wrote {front}")


def students(out: Path) -> None:
    from survmark.publish.students import write_student_notebooks

    print(f"Wrote {len(write_student_notebooks(out))} notebooks to {out}")


BY_NAME: dict[str, Callable[..., None]] = {
    "list": list_chapters,
    "run": run,
    "predict": predict,
    "fetch": fetch,
    "book": book,
    "students": students,
}
