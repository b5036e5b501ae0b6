"""Run one chapter with a user's parameters, and write its report."""

import os
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from survmark.publish.cells import without_lessons
from survmark.publish.chapters import Chapter, choose, find_chapter, pages_of
from survmark.publish.execute import Execution
from survmark.publish.folder import displaced, files_in, install, staged
from survmark.publish.parameter_file import ParameterFile, read_parameter_file, write_parameter_file
from survmark.publish.parameters import parse_value, with_words
from survmark.publish.progress import follow
from survmark.publish.report import report_html
from survmark.publish.results import Results
from survmark.publish.warm_up import compiling_ahead


def checked_parameters(chapter: Chapter, given: dict[str, Any]) -> dict[str, Any]:
    """Every parameter of the chapter: the given values, checked, over the defaults."""
    values = {name: parameter.default for name, parameter in chapter.parameters.items()}
    for name, value in given.items():
        parameter = choose(f"{chapter.name} parameter", name, chapter.parameters)
        values[name] = parameter.check(value)
    return values


def run_as_asked(
    early: Any,
    chapter: str,
    pairs: list[list[str]],
    file: Path | None,
    out: Path,
    page: str | None,
    quick: bool,
) -> None:
    """``survmark run``: the ``pairs`` override the ``file``, which overrides the book's page."""
    found = find_chapter(chapter)
    notebook, pages = without_lessons(found.read()), pages_of(found)
    stored = read_parameter_file(file, found) if file else ParameterFile({})
    given = stored.values | {name: parse_value(value) for name, value in pairs}
    if stored.note:
        print(stored.note, flush=True)
    if page or quick or (found.name in pages and not stored.is_whole):
        entry = choose(f"{found.name} page", page or found.name, pages)
        settings = entry.settings(quick)
        if not page and checked_parameters(found, settings | given).get("cohort") != entry.cohort:
            settings = entry.quick if quick else {}  # the others suit only the page's own cohort
        given = settings | given
        if page and not entry.results_only:
            notebook = found.read()
    if kept := run_chapter(found, notebook, given, out, early):
        print(f"Kept the earlier files in {kept}")
    print(f"Wrote {out / 'report.html'}")


def run_chapter(
    chapter: Chapter, notebook: NotebookNode, given: dict[str, Any], out: Path, early: Any = None
) -> Path | None:
    """Run ``notebook`` into ``out``, and return the folder that keeps any earlier results."""
    values = checked_parameters(chapter, given)
    at_risk = displaced(out)
    for name, value in values.items():
        for word in _words(value):
            if os.path.isfile(word) and Path(word).resolve() in at_risk:
                raise ValueError(
                    f"The results would displace {word}, which is this run's {name!r}. "
                    "Give --out another folder."
                )
    with staged(out) as stage, compiling_ahead(values.get("n_jobs", 1)):
        with Execution(notebook, values, stage, cwd=Path.cwd(), early=early) as execution:
            report_html("", notebook, Results())  # colours the code while the kernel starts
            follow(execution, chapter.name)
            executed = execution.result.result()
        write_outputs(chapter, executed, values, stage)
        return install(stage, out)


def write_outputs(
    chapter: Chapter, executed: NotebookNode, values: dict[str, Any], folder: Path
) -> None:
    """Add the notebook, parameters and report to what the chapter itself wrote in ``folder``."""
    path = folder / "results.json"
    results = Results.read(path) if path.exists() else Results.started()
    results.chapter = chapter.name
    results.parameters = _with_absolute_paths(values, results.inputs)
    write_parameter_file(folder / "params.yml", chapter.name, results.parameters)
    nbformat.write(executed, folder / f"{chapter.name}.ipynb")
    report = report_html(chapter.title, executed, results)
    (folder / "report.html").write_text(report, encoding="utf-8")
    results.files = sorted({*files_in(folder), path.name})
    results.write(path)


def _with_absolute_paths(values: dict[str, Any], inputs: dict[str, str]) -> dict[str, Any]:
    """Spell out the values that named an input, or its folder, so that they work from anywhere."""
    words = _words(values)
    paths: set[str] = set()
    for path in map(Path, inputs):
        exact = {word for word in words if _absolute(word) == path}
        paths |= exact or {word for word in words if word and _absolute(word) == path.parent}
    return with_words(values, lambda word: str(_absolute(word)) if word in paths else word)


def _absolute(word: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(word)))


def _words(value: Any) -> list[str]:
    found: list[str] = []
    with_words(value, found.append)
    return found
