"""Read a chapter's parameters from its source, and check the values that a user gives them."""

import ast
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from pydantic import ConfigDict, TypeAdapter, ValidationError

from survmark.publish import shared

SHARED = Path(shared.__file__).read_text("utf-8").rpartition('"""')[2].lstrip()
_SHARED_IMPORT = "from survmark.publish.shared import *"
_NULLS = ("", "~", "null", "Null", "NULL")
# Narrower than YAML 1.1, which reads the gene NO as false and the id 010 as eight.
_JSON_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Parameter:
    """One line of a parameters cell, with the comment above it."""

    name: str
    meaning: str
    annotation: str
    default: Any
    adapter: TypeAdapter[Any] = field(compare=False)

    def check(self, given: Any) -> Any:
        """Return ``given``, a value or a YAML node, as the annotated type, or raise ValueError."""
        problems = []
        for value, strict in _interpretations(given):
            try:
                checked = self.adapter.validate_json(json.dumps(value), strict=strict)
            except ValidationError as error:
                problems.append((value, error.errors()[0]["msg"]))
            else:
                return self.adapter.dump_python(checked, mode="json")
        value, reason = problems[0]
        raise ValueError(
            f"Parameter {self.name!r} cannot be {value!r}. {reason} (its type is "
            f"{self.annotation}). Its meaning: {self.meaning}"
        )


def declared_parameters(cell: str, earlier_cells: list[str]) -> dict[str, Parameter]:
    """Parse ``name: annotation = literal`` lines, each below a comment that gives its meaning."""
    lines = cell.splitlines()
    earlier = ast.parse("\n".join([*earlier_cells, cell])).body
    parameters = {}
    for node in ast.parse(cell).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            continue
        if not (isinstance(node, ast.AnnAssign) and node.value):
            raise ValueError(f"Write {ast.unparse(node)!r} as 'name: type = default'.")
        start = node.lineno - 1
        while start and lines[start - 1].startswith("#"):
            start -= 1
        name = ast.unparse(node.target)
        annotated = _evaluate(node.annotation, earlier)
        parameters[name] = Parameter(
            name=name,
            meaning=" ".join(line.lstrip("# ") for line in lines[start : node.lineno - 1]),
            annotation=ast.unparse(node.annotation),
            default=ast.literal_eval(node.value),
            adapter=TypeAdapter(annotated, config=ConfigDict(allow_inf_nan=False)),
        )
    return parameters


def with_shared_parameters(cell: str) -> str:
    """Write the shared declarations in place of their import, except those that the cell makes."""
    if _SHARED_IMPORT not in cell:
        return cell
    imports, _, declarations = SHARED.partition("\n\n")
    for name in re.findall(r"(?m)^(\w+):", cell):
        declarations = re.sub(rf"(?m)^(#.*\n)+{name}:.*\n", "", declarations)
    return f"{imports}\n\n" + re.sub(
        rf"{re.escape(_SHARED_IMPORT)}\n*", lambda _: declarations, cell
    )


def parse_value(typed: str) -> yaml.Node:
    """Read one command-line value: a YAML list, mapping or quoted string, or else as it stands."""
    literal = yaml.ScalarNode("", "null" if typed == "None" else typed.strip())
    if not typed.lstrip().startswith(("[", "{", '"', "'")):
        return literal
    try:
        return yaml.compose(typed) or literal
    except yaml.YAMLError:
        if typed.lstrip().startswith("[") and not re.fullmatch(r"\[\w+\]\S+", typed):
            raise ValueError(
                f"{typed!r} is not a YAML list. Close the bracket, and quote any name that holds "
                "a comma or starts with a symbol."
            ) from None
        return literal


def as_typed(value: Any) -> str:
    """A value as it would be typed after ``-p``."""
    listed = yaml.safe_dump(
        json.loads(json.dumps([value])),
        default_flow_style=True,
        sort_keys=False,
        allow_unicode=True,
        width=float("inf"),
    )
    return listed.strip()[1:-1]


def with_words(value: Any, change: Callable[[str], Any]) -> Any:
    """A parameter's value with ``change`` applied to each text in it."""
    if isinstance(value, dict):
        return {key: with_words(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [with_words(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def is_null(node: yaml.Node) -> bool:
    """Whether a YAML value stands for no value."""
    return isinstance(node, yaml.ScalarNode) and not node.style and node.value in _NULLS


def _interpretations(given: Any) -> Iterator[tuple[Any, bool]]:
    """Ways to read a value, most literal first, each with whether its type must match exactly."""
    if not isinstance(given, yaml.Node):
        yield given, True
        yield given, False
        return
    try:
        typed, words = _construct(given, typed=True), _construct(given, typed=False)
    except RecursionError:
        raise ValueError("A parameter's value contains itself. Remove the YAML alias.") from None
    yield typed, True
    yield words, False
    if isinstance(words, str):
        yield [words], False  # one name where a list is wanted


def _construct(node: yaml.Node, *, typed: bool) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return [_construct(item, typed=typed) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        return {str(key.value): _construct(item, typed=typed) for key, item in node.value}
    if node.style:  # type: ignore[attr-defined]
        return node.value
    if is_null(node):
        return None
    if typed and (node.value.lower() in ("true", "false") or _JSON_NUMBER.fullmatch(node.value)):
        return json.loads(node.value.lower())
    return node.value


def _evaluate(expression: ast.expr, earlier: list[ast.stmt]) -> Any:
    """Evaluate an annotation, running only the imports and aliases that it needs."""
    needed = {node.id for node in ast.walk(expression) if isinstance(node, ast.Name)}
    namespace: dict[str, Any] = {}
    for position, node in enumerate(earlier):
        if isinstance(node, ast.Import | ast.ImportFrom):
            if needed & {alias.asname or alias.name for alias in node.names}:
                exec(ast.unparse(node), namespace)
        elif isinstance(node, ast.Assign) and (name := ast.unparse(node.targets[0])) in needed:
            namespace[name] = _evaluate(node.value, earlier[:position])
    return eval(ast.unparse(expression), namespace)
