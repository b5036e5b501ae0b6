"""Turn Markdown and tables into HTML in which users' text stays text."""

import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin

# What Markdown, MyST or maths would read as markup: anywhere, or only at the start of a line.
_MARKUP = re.compile(r"[\\`*_\[\]<>&$|#~{}]|^[-+=:%(]|(?<=\d)[.)](?= )|!$")
_PANDAS_TABLE = re.compile(r'(?s)<table [^>]*class="dataframe">(.*?</table>)')
_TAG = re.compile(r"<[^>]*>")
_MARKDOWN = (
    MarkdownIt("commonmark")
    .enable("table")
    .use(
        dollarmath_plugin,
        double_inline=True,
        renderer=lambda latex, options: _mathml(latex, options["display_mode"]),
    )
)


def text(value: object) -> str:
    """Escape a name or other users' text so that Markdown shows it as it is.

    Use it outside backticks, where Markdown would show the escapes too.
    """
    return _MARKUP.sub(lambda match: "\\" + match.group(), " ".join(str(value).split()))


def to_html(markdown: str) -> str:
    """Render Markdown, with maths as MathML, which browsers draw without a script."""
    return _MARKDOWN.render(markdown)


def inline_html(markdown: str) -> str:
    """Render one line of Markdown without a paragraph around it."""
    return _MARKDOWN.renderInline(markdown)


def styled_paragraphs(markdown: str) -> Iterator[list[tuple[str, bool, bool]]]:
    """Each paragraph's pieces of plain text, with whether each is bold and whether italic."""
    for block in _MARKDOWN.parse(markdown):
        pieces, depth = [], {"strong": 0, "em": 0}
        for token in block.children or []:
            if token.tag in depth:
                depth[token.tag] += token.nesting
            elif words := " " if token.tag == "br" else token.content:
                pieces.append((words, depth["strong"] > 0, depth["em"] > 0))
        if pieces:
            yield pieces


def grid_html(header: list[str], rows: list[list[str]]) -> str:
    """Lay out a table of words whose cells are Markdown."""
    cells = [[inline_html(cell) for cell in row] for row in rows]
    return table_html([*map(inline_html, header)], cells, "sm-words", [False] * len(header))


def table_html(
    header: list[str], rows: list[list[str]], kind: str, is_number: Sequence[bool]
) -> str:
    """Lay out cells that are already HTML, each marked for the style sheet."""
    import pandas as pd

    def marked(html: str, number: bool, column: str = "") -> str:
        # An interval must not break across lines, nor a sentence be squeezed to a word a line.
        style = "number" if number else "short" if len(_TAG.sub("", html)) <= 24 else "long"
        label = f' data-label="{_TAG.sub("", column)}"' if column and kind == "sm-words" else ""
        return f'<span class="sm-{style}"{label}>{" ".join(html.split())}</span>'

    cells = [[*map(marked, row, is_number, header)] for row in rows]
    frame = pd.DataFrame(cells, columns=[*map(marked, header, is_number)])
    return restyled(frame.to_html(index=False, escape=False), kind)


def restyled(html: str, kind: str = "sm-frame") -> str:
    """Give each table that pandas wrote the page's style, and a box in which to scroll."""
    start = f'<div class="sm-scroll" tabindex="0"><table class="{kind}">'
    return _PANDAS_TABLE.sub(lambda table: f"{start}{table[1]}</div>", html)


def verdict_html(verdict: str) -> str:
    """A verdict as a coloured badge."""
    return f'<span class="sm-verdict sm-{verdict.replace(" ", "-")}">{verdict}</span>'


def _mathml(latex: str, block: bool) -> str:
    from latex2mathml.converter import convert

    # The converter knows the starred environment but not its inner form, and passes the
    # characters of \text through as they are.
    latex = latex.replace("{aligned}", "{align*}")
    mathml = convert(latex, display="block" if block else "inline")
    return re.sub(r"<(?!/?m[a-z]+[ />])", "&lt;", mathml)
