"""Shorten a chapter's code for reading: keep the analysis, drop the writing of sentences.

The reader would otherwise meet each sentence twice, once in a string and once on the page.
"""

import ast
from typing import Any

_NARRATION = {"page.say", "page.warn", "page.record", "page.claim", "page.claims", "page.model"}
_CAPTIONED = {"page.table", "page.figure"}
_LINE_LENGTH = 88


def abridged(sources: list[str]) -> list[str]:
    """The cells without narration, captions, and the names that only those used."""
    trees = [ast.parse(source) for source in sources]
    imported = {
        alias.asname or alias.name
        for tree in trees
        for node in tree.body
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    } - {"text", "readable", "np", "pd"}
    shown, narrated = set[str](), set[str]()
    shortened = []
    for source, tree in zip(reversed(sources), reversed(trees), strict=True):
        lines = source.splitlines()
        for node in reversed(tree.body):
            made, used = _names(node, ast.Store), _names(node, ast.Load)
            only_feeds_narration = (
                isinstance(node, ast.Assign)
                and made & narrated
                and not (made & shown or used & imported or _calls_a_method(node))
            )
            if _narrates(node) or only_feeds_narration:
                narrated |= used
                del lines[node.lineno - 1 : node.end_lineno]
            else:
                calls: list[Any] = [
                    part for part in ast.walk(node) if _called(part) in _NARRATION | _CAPTIONED
                ]
                for call in sorted(calls, key=lambda call: -call.lineno):
                    lines[call.lineno - 1 : call.end_lineno] = [_without_words(source, call)]
                narrated |= used
                shown |= _names(node, ast.Load)
        shortened.append("\n".join(lines).strip())
    return shortened[::-1]


def _names(node: ast.AST, context: type) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, context)}


def _called(node: ast.AST) -> str:
    is_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    return ast.unparse(node.value.func) if is_call else ""  # type: ignore[attr-defined]


def _calls_a_method(node: ast.Assign) -> bool:
    """Whether the value is that of a method, as in ``model.predict(frame)``: a step to show."""
    return isinstance(node.value, ast.Call) and isinstance(node.value.func, ast.Attribute)


def _narrates(node: ast.stmt) -> bool:
    if isinstance(node, ast.If | ast.For):
        return all(map(_narrates, node.body + node.orelse))
    return _called(node) in _NARRATION


def _without_words(source: str, statement: Any) -> str:
    """Write a call on the page with dots for its words, and take those out of the tree too."""
    call, name, indent = statement.value, _called(statement), " " * statement.col_offset
    call.args, call.keywords = call.args if name in _CAPTIONED else [], []
    arguments = [*(ast.get_source_segment(source, argument) or "" for argument in call.args), "..."]
    line = f"{indent}{name}({', '.join(arguments)})"
    if len(line) <= _LINE_LENGTH and "\n" not in line:
        return line
    inside = f",\n{indent}    ".join(arguments)
    return f"{indent}{name}(\n{indent}    {inside}\n{indent})"
