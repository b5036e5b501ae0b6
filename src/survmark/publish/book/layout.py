"""Arrange an executed notebook as a page of the book."""

import ast
import os
import re

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from survmark.publish.cells import headings, tags, with_defaults, with_solutions_folded
from survmark.publish.chapters import BookPage
from survmark.publish.results import Results

_LINK_TO_SOURCE = re.compile(r'(<a href="[^":]*)\.(?:md|ipynb)(?=["#])')


def laid_out(page: BookPage, executed: NotebookNode, results: Results) -> NotebookNode:
    """Title and links first, parameters and solutions folded, and no prose on a results page."""
    notebook = with_defaults(executed, results.parameters)
    opening = next(cell for cell in notebook.cells if cell.cell_type == "markdown")
    opening.source = opening.source.strip().partition("\n")[2]
    title = f"# {page.title or page.chapter.title}\n\n{_preface(page, results)}"
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for cell in code:
        _arrange_code(cell, page.results_only)
        for data in (output.data for output in cell.outputs if "data" in output):
            if "text/html" in data:  # Sphinx resolves links in Markdown, but not in captions
                data["text/html"] = _LINK_TO_SOURCE.sub(r"\1.html", data["text/html"])
    cells = _without_empty_sections(notebook.cells) if page.results_only else notebook.cells
    notebook.cells = [new_markdown_cell(title), *with_solutions_folded(cells)]
    return notebook


def _preface(page: BookPage, results: Results) -> str:
    name = page.chapter.name
    links = [f"{{download}}`Download the notebook <../generated/{page.page}.ipynb>`"]
    if repository := os.environ.get("GITHUB_REPOSITORY"):  # set where the site is published
        binder = f"https://mybinder.org/v2/gh/{repository}/HEAD?labpath=notebooks%2F{name}.py"
        links.append(f"[Open in Binder]({binder})")
    links.append(
        f"`survmark run {name}{f' --page {page.page}' * (page.page != name)} --out results`"
    )
    paragraphs = [f":::{{div}} sm-links\n{' · '.join(links)}\n:::"]
    if page.results_only:
        paragraphs.append(
            f"These are the results of [{page.chapter.title}]({name}.ipynb) with other "
            "parameters. That page explains each step."
        )
    if lighter := [f"`{key}`" for key in page.lightened(results.parameters)]:
        paragraphs.append(f"*This is a quick build, with lighter {', '.join(lighter)}.*")
    return "\n\n".join(paragraphs)


def _arrange_code(cell: NotebookNode, results_only: bool) -> None:
    """Fold what teaches nothing. A cell's code is never changed, so it runs when it is copied."""
    if "parameters" in tags(cell):
        _fold(cell, "parameters")
    elif results_only:
        cell.metadata.tags = list({*tags(cell), "remove-input" if cell.outputs else "remove-cell"})
    elif all(isinstance(s, ast.Import | ast.ImportFrom) for s in ast.parse(cell.source).body):
        _fold(cell, "imports")
    elif "hide-input" in tags(cell):
        _fold(cell, "code")


def _fold(cell: NotebookNode, what: str) -> None:
    cell.metadata.tags = list({*tags(cell), "hide-input"})
    cell.metadata.mystnb = {"code_prompt_show": f"Show {what}", "code_prompt_hide": f"Hide {what}"}


def _without_empty_sections(cells: list[NotebookNode]) -> list[NotebookNode]:
    """Keep only the headings of the prose, and of those only the ones with results below."""
    kept: list[NotebookNode] = []
    filled_above = 0  # a heading of a lower level than this has something under it
    for cell in reversed(cells):
        if cell.cell_type == "code":
            kept.append(cell)
            if cell.outputs:
                filled_above = 7
        for heading in reversed(headings(cell)):
            if (level := heading.index(" ")) < filled_above:
                kept.append(new_markdown_cell(heading))
                filled_above = level
    return kept[::-1]
