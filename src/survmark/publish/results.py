"""The contents of ``results.json``."""

import json
import math
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any, Literal

from pydantic import BaseModel

Verdict = Literal["holds", "does not hold", "unclear", "not testable"]
_LIBRARIES = ("survmark", "numpy", "scipy", "pandas", "numba", "scikit-learn", "lifelines")


class Value(BaseModel):
    """A recorded result, with its Monte Carlo standard error if it comes from random draws."""

    value: Any
    error: Any = None


class Claim(BaseModel):
    """One claim of a published study, set against what the chapter found. Text is Markdown."""

    claim: str
    published: str
    found: str
    bar: str = ""
    verdict: Verdict


class CohortSummary(BaseModel):
    """A cohort that the chapter analysed."""

    name: str
    simulated: bool
    patients: int
    events: int


class Results(BaseModel):
    """Everything that one run of a chapter recorded."""

    format_version: Literal[1] = 1
    chapter: str | None = None
    parameters: dict[str, Any] = {}
    versions: dict[str, str] = {}
    inputs: dict[str, str] = {}
    cohorts: list[CohortSummary] = []
    warnings: list[str] = []
    values: dict[str, Value] = {}
    claims: dict[str, Claim] = {}
    files: list[str] = []

    @classmethod
    def started(cls) -> "Results":
        """Nothing yet but the versions of Python and the libraries on which the numbers depend."""
        return cls(versions={"python": python_version()} | {n: version(n) for n in _LIBRARIES})

    @classmethod
    def read(cls, path: Path) -> "Results":
        """Read a ``results.json``."""
        return cls.model_validate_json(path.read_bytes())

    def write(self, path: Path) -> None:
        """Write the results as strict JSON."""
        content = json.dumps(self.model_dump(), indent=1, ensure_ascii=False, allow_nan=False)
        path.write_text(content + "\n", encoding="utf-8")


def plain(value: Any) -> Any:
    """Convert NumPy and pandas values to JSON's types. NaN and infinity become ``None``."""
    if hasattr(value, "to_dict"):
        value = value.to_dict()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {
            " / ".join(map(str, key)) if isinstance(key, tuple) else str(key): plain(item)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    raise TypeError(f"Only numbers, text and collections of them can be recorded, not {value!r}.")
