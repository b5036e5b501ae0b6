"""Read and write the text of ``model.json``, whichever release wrote it."""

import json
from pathlib import Path
from typing import Any

from survmark.io.export import write_bytes
from survmark.model.published import read_published

# Version 2 only adds fields. Each one's default is what a version 1 file meant without it.
FORMAT, VERSION = "survmark-model", 2


def write_model(content: dict[str, Any], path: str | Path) -> None:
    """Write a field to a line, and a step to a line."""

    def encoded(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)

    content = {"format": FORMAT, "version": VERSION, **content}
    steps = ",".join(f"\n    {encoded(step)}" for step in content.pop("steps"))
    fields = {name: encoded(value) for name, value in content.items()}
    fields["steps"] = f"[{steps}\n  ]"
    lines = ",\n".join(f'  "{name}": {value}' for name, value in fields.items())
    write_bytes(f"{{\n{lines}\n}}\n".encode(), path)


def read_model(path: str | Path) -> dict[str, Any]:
    """A file's fields, as the present version has them."""
    try:
        written = Path(path).read_bytes()
    except OSError as error:
        raise ValueError(f"Cannot read the model {path}: {error.strerror}.") from None
    if Path(path).suffix.lower() in (".yml", ".yaml"):
        return read_published(written, Path(path))
    try:
        content = json.loads(written)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not a model file: it is not JSON ({error}).") from None
    if not isinstance(content, dict) or content.pop("format", None) != FORMAT:
        raise ValueError(f"{path} is not a survmark model. Give the model.json of a run.")
    if (version := content.pop("version", None)) not in range(1, VERSION + 1):
        raise ValueError(
            f"{path} is in version {version} of the model format, and this survmark reads up to "
            f"version {VERSION}. Upgrade survmark."
        )
    return content
