"""A Sphinx extension that ties the glossary to the pages, in both directions."""

import re
from pathlib import PurePosixPath
from typing import Any

from docutils import nodes
from sphinx.addnodes import glossary, index, pending_xref

_HOME = "book/glossary"
# These have an everyday sense too, so a link would often mislead.
_EVERYDAY = {"bias", "event", "grade", "information", "marker", "risk", "strategy", "ties"}
_NO_LINKS = (nodes.reference, nodes.literal, nodes.math, nodes.raw, glossary)


def setup(app: Any) -> dict[str, Any]:
    app.connect("doctree-resolved", _link_terms)
    app.connect("doctree-resolved", _rank_pages)
    return {"parallel_read_safe": True}


def _rank_pages(app: Any, tree: nodes.document, page: str) -> None:
    """Have a search for a term find first the page that its entry points to."""
    if _HOME not in app.env.found_docs:
        return
    for own in list(tree.findall(index)) if page == _HOME else ():
        own["entries"] = []
    for entry in app.env.get_doctree(_HOME).findall(nodes.definition_list_item):
        links = [link["reftarget"] for link in entry.findall(pending_xref)]
        if links and page.endswith(PurePosixPath(links[-1]).stem):
            terms = [term.astext() for term in entry.findall(nodes.term)]
            tree += index(entries=[("single", term, "", "main", None) for term in terms])


def _link_terms(app: Any, tree: nodes.document, page: str) -> None:
    """Link the page's first use of each term to its entry."""
    entries = app.env.get_domain("std").objects.items()
    terms = {name: place for (kind, name), place in entries if kind == "term"}
    # The longest first, so that "hazard ratio" is not taken for "hazard".
    names = sorted((name for name in terms if name.lower() not in _EVERYDAY), key=len, reverse=True)
    if not names:
        return
    any_term = "|".join(f"({_spellings(name)})" for name in names)
    pattern, linked = re.compile(rf"(?<![\w-])(?:{any_term})s?(?![\w-])"), set()
    for text in list(tree.findall(nodes.Text)):
        if not _is_prose(text):
            continue
        parts: list[nodes.Node] = []
        done = 0
        for found in pattern.finditer(text):
            home, anchor = terms[name := names[(found.lastindex or 0) - 1]]
            if name not in linked and home != page:
                linked.add(name)
                target = f"{app.builder.get_relative_uri(page, home)}#{anchor}"
                link = nodes.reference(
                    "", found[0], refuri=target, internal=True, classes=["sm-term"]
                )
                parts += [nodes.Text(text[done : found.start()]), link]
                done = found.end()
        if parts:
            text.parent.replace(text, [*parts, nodes.Text(text[done:])])


def _spellings(term: str) -> str:
    """A term at the start or in the middle of a sentence."""
    first = term[0] if term[:2].isupper() else f"[{term[0].upper()}{term[0].lower()}]"
    rest = r"[\s-]".join(map(re.escape, re.split("[ -]", term[1:]))).replace("'", "['’]")
    return first + rest


def _is_prose(node: nodes.Node) -> bool:
    in_paragraph = False
    while (node := node.parent) is not None:
        if isinstance(node, _NO_LINKS):
            return False
        in_paragraph |= isinstance(node, nodes.paragraph)
    return in_paragraph
