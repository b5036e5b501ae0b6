"""Read and write ``params.yml``, and bring one of version 1 up to date."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from survmark.publish.chapters import Chapter
from survmark.publish.parameters import is_null

_VERSION = 2
_HEADER = re.compile(r"# survmark parameters, format version (\d+)")
_SINCE_VERSION_2 = {"batch", "censored", "competing"}


@dataclass(frozen=True)
class ParameterFile:
    """A file's values, each left for its parameter to type, and what a migration added to them.

    A file that ``is_whole`` was written by a run, so it takes nothing from a book page.
    """

    values: dict[str, Any]
    is_whole: bool = False
    note: str = ""


def read_parameter_file(path: Path, chapter: Chapter) -> ParameterFile:
    """Read a YAML file of ``name: value`` lines."""
    content = path.read_bytes()
    try:
        document = yaml.compose(content) or yaml.MappingNode("", [])
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(document, yaml.MappingNode):
        raise ValueError(f"{path} must hold one 'name: value' line for each parameter.")
    given: dict[str, Any] = {}
    for key, value in document.value:
        if str(key.value) in given:
            raise ValueError(f"{path} sets {key.value!r} twice. Remove one of the two.")
        given[str(key.value)] = value
    header = _HEADER.match(content.decode("utf-8-sig", "replace"))
    version = int(header[1]) if header else 2 if given.keys() & _SINCE_VERSION_2 else 1
    if version > _VERSION:
        raise ValueError(f"{path} has format version {version}. Upgrade survmark to read it.")
    added = _migrate(given, chapter) if version == 1 else []
    note = f"Read {path} as format version 1, in which {' and '.join(added)}." if added else ""
    return ParameterFile(given, bool(header), note)


def write_parameter_file(path: Path, chapter: str, values: dict[str, Any]) -> None:
    """Write ``params.yml``. The version is a comment, since papermill takes every key as a name."""
    header = (
        f"# survmark parameters, format version {_VERSION}\n"
        f"# Rerun with: survmark run {chapter} -f params.yml --out DIR\n"
    )
    body = yaml.safe_dump(values, sort_keys=False, allow_unicode=True)
    path.write_text(header + body, encoding="utf-8")


def _migrate(given: dict[str, Any], chapter: Chapter) -> list[str]:
    """Spell out in ``given`` what version 1 left unsaid, and return that in words."""
    stated = {name: node.value for name, node in given.items() if not is_null(node)}
    added, unsaid = [], chapter.parameters.keys() - given.keys()
    if "event_value" in stated and "censored" in unsaid:
        given["censored"] = "*"
        added.append("every value but the event_value is censored")
    if chapter.name == "primer-checking":
        given.pop("cause_value", None)
        if given.pop("cause", None) is not None and "cause" in stated:
            added.append("cause served a section that is now the chapter primer-competing-risks")
    # These two chapters adjusted by default, and compare only when it was given a method.
    by_default = "adjust" not in given and chapter.name in ("gene-signature", "microarray")
    adjusts = by_default or stated.get("adjust") in ("standardise", "combat")
    if adjusts and "strata" in stated and "batch" in unsaid:
        given["batch"] = given["strata"]
        added.append("the strata are also the batches")
    return added
