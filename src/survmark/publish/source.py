"""Open the cohort that a chapter's parameters name, and hash what was read."""

import hashlib
import os
from pathlib import Path
from typing import Any

from survmark.assays.recipe import RECIPES, is_recipe, load_recipe
from survmark.cohort.cohort import Cohort
from survmark.datasets.bundled import is_bundled, load_cohort
from survmark.io.portals import companions
from survmark.io.read import read_cohort


def open_cohort(source: str, columns: dict[str, Any]) -> tuple[Cohort, dict[str, str]]:
    """A user's file, a recipe or a bundled cohort, with the SHA-256 hash of each input."""
    path = Path(source).expanduser()
    if is_bundled(source) or is_recipe(source):
        return _open_named(source, columns)
    if not (path.exists() or path.suffix or len(path.parts) > 1):
        load_cohort(source)  # most likely a misspelt name, and this error offers the nearest
    for role in ("time", "event"):
        if role not in columns:
            raise ValueError(f"Say which column of {source} is the {role}: -p {role} COLUMN.")
    cohort = read_cohort(path, **columns)
    named = [Path(columns[key]) for key in ("marker_file", "annotation") if key in columns]
    files = [path, *companions(path), *named]
    return cohort, {name: digest for file in files for name, digest in file_hashes(file).items()}


def file_hashes(path: Path) -> dict[str, str]:
    """The hash of a file, or of each file in a folder, by absolute path."""
    path = Path(os.path.abspath(path.expanduser()))
    hashes = {}
    for file in sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]:
        with file.open("rb") as content:
            hashes[str(file)] = hashlib.file_digest(content, "sha256").hexdigest()
    return hashes


def _open_named(name: str, columns: dict[str, Any]) -> tuple[Cohort, dict[str, str]]:
    time_unit = columns.pop("time_unit", None)
    fixed = columns.keys() - {"markers", "clinical"} if is_recipe(name) else set()
    if refused := sorted(fixed | columns.keys() & {"marker_file", "annotation", "sheet"}):
        raise ValueError(f"{refused[0]} goes with a cohort file of your own, not with {name}.")
    if is_bundled(name):
        cohort, hashes = load_cohort(name, time_unit=time_unit, **columns), {}
    else:
        cohort = load_recipe(name).select(**columns)
        if time_unit not in (None, cohort.time_unit):
            raise ValueError(f"Times in {name} are in {cohort.time_unit}. Leave time_unit unset.")
        hashes = {} if name in RECIPES else file_hashes(Path(name))
    digest = hashlib.sha256()
    for array in (cohort.time, cohort.event, cohort.values):
        digest.update(array.data)
    return cohort, hashes | {f"cohort:{name}": digest.hexdigest()}
