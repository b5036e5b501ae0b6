"""What each command does. Imports are local so that each command loads only what it uses."""

import os
import sys
import textwrap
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
    settings = page.parameters if page else {}
    print(found.title, end="\n\n")
    for name, parameter in found.parameters.items():
        own = settings.get(name, parameter.default)
        aside = f" ({as_typed(own)} for the book's cohort)" if own != parameter.default else ""
        print(f"{name} = {as_typed(parameter.default)}{aside}")
        print(textwrap.indent(textwrap.fill(parameter.meaning, 76), "    "))


def run(**options: Any) -> None:
    from survmark.publish.kernel import early_kernel, import_without

    if sys.stderr.isatty() and os.environ.get("SURVMARK_PROGRESS") != "0":
        print("Starting", end="\r", file=sys.stderr)
    with early_kernel({}) as early:
        import_without("papermill", "pyarrow.fs")
        from survmark.publish.run import run_as_asked

        run_as_asked(early, **options)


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
