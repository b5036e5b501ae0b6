"""Name the files that a page makes, and remember what each one shows."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from survmark.publish.exhibits import ShownFigure, ShownTable

TABLE, DRAWING, IMAGE = "tables/{}.csv", "figures/{}.svg", "figures/{}.png"


class Outputs:
    """A run's files. Without a ``folder`` they are named but not written."""

    def __init__(self, folder: str | None) -> None:
        # By file: a table and a figure may share a name.
        self.exhibits: dict[str, str | ShownTable | ShownFigure] = {}
        self._folder = folder
        self._names: dict[tuple[str, str], dict[str, int]] = {}

    def save(self, pattern: str, name: str, write: Callable[[Path], object]) -> str:
        """Have ``write`` make the file that a pattern such as ``tables/{}.csv`` gives ``name``."""
        file = self._file(pattern, name)
        if self._folder:
            (path := Path(self._folder, file)).parent.mkdir(parents=True, exist_ok=True)
            write(path)
        return file

    def made(self, names: str | Sequence[str]) -> list[str]:
        """The files of the tables and figures with these names, as far as this run has made any."""
        names = [names] if isinstance(names, str) else names
        files = (self._file(own, name) for name in names for own in ("{}", TABLE, DRAWING))
        return [file for file in files if file in self.exhibits]

    def _file(self, pattern: str, name: str) -> str:
        # A name may hold users' text, and two names may differ only in what a file name cannot.
        stem = re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-")[:80] or "unnamed"
        namesakes = self._names.setdefault((pattern.rpartition("/")[0], stem), {})
        position = namesakes.setdefault(name, len(namesakes))
        return pattern.format(f"{stem}.{position + 1}" if position else stem)
