"""Choose and rewrite a notebook's cells for each kind of reader."""

import ast
import re
from collections.abc import Callable, Iterable
from copy import deepcopy
from itertools import groupby
from typing import Any

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

_HEADING = re.compile(r"^(#{1,6}) .*$", re.MULTILINE)
_FENCED_CODE = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)


def tags(cell: NotebookNode) -> list[str]:
    """A cell's tags."""
    return cell.metadata.get("tags", [])


def headings(cell: NotebookNode) -> list[str]:
    """The heading lines of a Markdown cell."""
    prose = _FENCED_CODE.sub("", cell.source) if cell.cell_type == "markdown" else ""
    return [match.group() for match in _HEADING.finditer(prose)]


def with_cells(notebook: NotebookNode, cells: list[NotebookNode]) -> NotebookNode:
    """A copy of ``notebook`` that holds ``cells``."""
    return deepcopy(NotebookNode(notebook, cells=cells))


def without_lessons(notebook: NotebookNode) -> NotebookNode:
    """Drop what serves only the book's reader: side examples, and the section of exercises."""
    cells: list[NotebookNode] = []
    for cell in deepcopy(notebook.cells):
        if {"example", "exercise", "solution"} & set(tags(cell)):
            continue
        if cell.cell_type == "markdown":
            cell.source = re.sub(r"(?ms)^## Exercises?\b.*?(?=^## |\Z)", "", cell.source)
        if cell.source.strip():
            cells.append(cell)
    return with_cells(notebook, cells)


def for_students(notebook: NotebookNode) -> NotebookNode:
    """Replace each solution with one empty cell to work in."""
    cells = _replace_solutions(notebook.cells, lambda _: [new_code_cell("# Your answer")])
    return with_cells(notebook, cells)


def with_solutions_folded(cells: list[NotebookNode]) -> list[NotebookNode]:
    """Put each solution's cells inside one HTML fold."""
    start = '<details class="sm-solution"><summary>Solution</summary>'
    return _replace_solutions(
        cells, lambda answer: [new_markdown_cell(start), *answer, new_markdown_cell("</details>")]
    )


def _replace_solutions(
    cells: list[NotebookNode], replace: Callable[[Iterable[NotebookNode]], list[NotebookNode]]
) -> list[NotebookNode]:
    runs = groupby(cells, key=lambda cell: "solution" in tags(cell))
    return [cell for is_solution, run in runs for cell in (replace(run) if is_solution else run)]


def with_defaults(notebook: NotebookNode, values: dict[str, Any]) -> NotebookNode:
    """Write ``values`` into the parameters cell itself, in place of papermill's extra cell."""
    result = with_cells(
        notebook, [cell for cell in notebook.cells if "injected-parameters" not in tags(cell)]
    )
    for cell in result.cells:
        if "parameters" in tags(cell):
            lines = cell.source.splitlines()
            for node in reversed(ast.parse(cell.source).body):
                if not isinstance(node, ast.AnnAssign) or node.value is None:
                    continue
                name = ast.unparse(node.target)
                if name in values and values[name] != ast.literal_eval(node.value):
                    line = f"{name}: {ast.unparse(node.annotation)} = {values[name]!r}"
                    lines[node.lineno - 1 : node.end_lineno] = [line]
            cell.source = "\n".join(lines)
    return result
