"""List the API reference's contents: the public names, and whatever the book's code imports."""

import ast
import inspect
import re
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import Any

import survmark

_IMPORT = re.compile(r"^ *(from survmark[\w.]* import (?:\([^)]*\)|.*))", re.MULTILINE)
_PACKAGES = [
    "cohort",
    "io",
    "datasets",
    "resampling",
    "cox",
    "metrics",
    "imputation",
    "assays",
    "model",
    "selection",
    "validation",
    "plots",
    "studies",
    "publish",
]


def api_reference(root: Path) -> str:
    """Markdown that has autodoc describe each name under its package and module."""
    top_level = [getattr(survmark, name) for name in survmark.__all__]
    things = {*top_level, *_imported(root)}
    things |= {result for thing in things for result in _results_of(thing)}
    ordered = sorted(things, key=lambda t: (_PACKAGES.index(_package(t)), t.__module__, t.__name__))
    links = ", ".join(f"{{py:obj}}`~{t.__module__}.{t.__name__}`" for t in top_level)
    parts = [f"These can be imported from `survmark` itself: {links}."]
    for package, members in groupby(ordered, key=_package):
        parts += [f"## {package}", inspect.getdoc(import_module(f"survmark.{package}")) or ""]
        parts += [f"```{{eval-rst}}\n{_directive(thing)}\n```" for thing in members]
    return "\n\n".join(parts) + "\n"


def _imported(root: Path) -> list[Any]:
    sources = [*root.glob("notebooks/*.py"), *root.glob("book/how-to/*.md")]
    found = []
    for path in sources:
        for node in ast.parse("\n".join(_IMPORT.findall(path.read_text("utf-8")))).body:
            if isinstance(node, ast.ImportFrom) and node.module:
                module = import_module(node.module)
                found += [getattr(module, alias.name, None) for alias in node.names]
    return list(filter(_is_ours, found))


def _results_of(thing: Any) -> list[Any]:
    """The class that a function returns, whose attributes its caller needs to know."""
    returned = getattr(thing, "__annotations__", {}).get("return")
    return [returned] if _is_ours(returned) else []


def _is_ours(thing: Any) -> bool:
    is_documented_kind = inspect.isfunction(thing) or inspect.isclass(thing)
    return is_documented_kind and thing.__module__.startswith("survmark.")


def _package(thing: Any) -> str:
    return thing.__module__.split(".")[1]


def _directive(thing: Any) -> str:
    name = f"{thing.__module__}.{thing.__name__}"
    if inspect.isclass(thing):
        return f".. autoclass:: {name}\n   :members:\n   :exclude-members: model_config"
    return f".. autofunction:: {name}"
