"""Packages import one way, and no files import each other in a circle."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import survmark

LAYERS = (
    *("compiled", "cohort", "io", "datasets", "resampling", "cox", "metrics", "imputation"),
    *("assays", "model", "selection", "validation", "plots", "studies", "publish"),
)
# These are built on the bundled data, but users import them from survmark.cohort.
ELSEWHERE = {"cohort.simulate": "datasets", "cohort.twins": "datasets"}
ROOT = Path(survmark.__file__).parent


def outside_plot_methods(node):
    """A result draws itself by loading its figure's module only when asked to."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not (isinstance(child, ast.FunctionDef) and child.name == "plot"):
            yield from outside_plot_methods(child)


def imports():
    found = {}
    for path in ROOT.glob("*/**/*.py"):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        found[module] = {
            name.removeprefix("survmark.")
            for node in outside_plot_methods(ast.parse(path.read_bytes()))
            if isinstance(node, ast.ImportFrom) and node.module.startswith("survmark.")
            for name in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
        }
    return {module: used & {*found, "compiled"} for module, used in found.items()}


def layer(module):
    return LAYERS.index(ELSEWHERE.get(module, module.split(".")[0]))


def test_a_package_imports_only_those_before_it():
    pairs = [(module, other) for module, used in imports().items() for other in used]
    assert len(pairs) > 300
    assert [pair for pair in pairs if layer(pair[1]) > layer(pair[0])] == []


def test_no_files_import_each_other_in_a_circle():
    graph = imports()
    assert set(TopologicalSorter(graph).static_order()) >= set(graph)


def test_every_public_name_loads_and_is_documented():
    assert all(getattr(survmark, name).__doc__ for name in survmark.__all__)
