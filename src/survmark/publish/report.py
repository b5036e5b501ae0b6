"""Render an executed notebook as one HTML file that needs no network and no script."""

import os
import re
from functools import cache
from html import escape
from pathlib import Path

from jinja2 import Environment, FileSystemLoader
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from survmark.publish.cells import with_defaults, with_solutions_folded
from survmark.publish.markup import to_html
from survmark.publish.parameters import as_typed, with_words
from survmark.publish.results import Results

_TEMPLATES = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
_CODE = HtmlFormatter(style="friendly")
_LINK_INTO_BOOK = re.compile(
    r'<a href="(?!https?:|mailto:|#(?:tables|figures)/|#methods")[^"]*">(.*?)</a>', re.DOTALL
)
_SECTION = re.compile(r"<h2>(.*?)</h2>")


def report_html(title: str, notebook: NotebookNode, results: Results) -> str:
    """The report: prose and results, code folded away, then a record of how it was made."""
    parameters = with_words(results.parameters, _without_folders)
    cells = with_solutions_folded(with_defaults(notebook, parameters).cells)
    body = _LINK_INTO_BOOK.sub(r"\1", "\n".join(map(_cell_html, cells)))
    sections: list[str] = []

    def anchor(heading: re.Match[str]) -> str:
        sections.append(heading[1])
        return f'<h2 id="section-{len(sections)}">{heading[1]}</h2>'

    return _TEMPLATES.get_template("report.html.j2").render(
        title=title,
        body=_SECTION.sub(anchor, body),
        sections=sections,
        code_style=_CODE.get_style_defs(".highlight"),
        results=results,
        parameters=[
            (name, as_typed(value)) for name, value in parameters.items() if value is not None
        ],
        inputs=[(Path(name).name, digest) for name, digest in results.inputs.items()],
    )


def _without_folders(word: str) -> str:
    """A report gets shared, and a path can name its writer, their hospital or a patient."""
    path = os.path.expanduser(word)
    return Path(path).name or word if os.path.isabs(path) or os.path.exists(path) else word


def _cell_html(cell: NotebookNode) -> str:
    if cell.cell_type == "markdown":
        return to_html(cell.source)
    return _code_html(cell.source) + "".join(map(_output, cell.get("outputs", [])))


@cache
def _code_html(source: str) -> str:
    return f'<div class="code">{highlight(source, PythonLexer(), _CODE)}</div>'


def _output(output: NotebookNode) -> str:
    data = output.get("data", {})
    if "text/html" in data:
        return f'<div class="output">{data["text/html"]}</div>'
    if "text/markdown" in data:
        return to_html(data["text/markdown"])
    if "image/png" in data:
        return f'<img alt="Figure" src="data:image/png;base64,{data["image/png"]}">'
    return f"<pre>{escape(data.get('text/plain', output.get('text', '')))}</pre>"
