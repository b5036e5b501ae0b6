"""Name the files that a page makes, and remember what each one shows."""

import re
from collections.abc import Sequence
from pathlib import Path

from survmark.publish.exhibits import ShownFigure, ShownTable


class Outputs:
    """A run's files. Without a ``folder`` they are named but have no path."""

    def __init__(self, folder: str | None) -> None:
        # By file: a table and a figure may share a name.
        self.exhibits: dict[str, str | ShownTable | ShownFigure] = {}
        self._folder = folder
        self._names: dict[tuple[str, str], dict[str, int]] = {}

    def path(self, kind: str, name: str, suffix: str) -> Path | None:
        """Where to write a file, in the subfolder ``kind``."""
        if not self._folder:
            return None
        folder = Path(self._folder, kind)
        folder.mkdir(parents=True, exist_ok=True)
        return folder / (self._stem(kind, name) + suffix)

    def keep(self, kind: str, name: str, suffix: str, shown: ShownTable | ShownFigure) -> str:
        """Remember a table or figure, and return its file."""
        file = f"{kind}/{self._stem(kind, name)}{suffix}"
        self.exhibits[file] = shown
        return file

    def made(self, names: str | Sequence[str]) -> list[str]:
        """The files of the tables and figures with these names, as far as this run has made any."""
        files = [
            file
            for name in ([names] if isinstance(names, str) else names)
            for file in (
                name,
                f"tables/{self._stem('tables', name)}.csv",
                f"figures/{self._stem('figures', name)}.svg",
            )
        ]
        return [file for file in files if file in self.exhibits]

    def _stem(self, kind: str, name: str) -> str:
        # A name may hold users' text, and two names may differ only in what a file name cannot.
        stem = re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-")[:80] or "unnamed"
        namesakes = self._names.setdefault((kind, stem), {})
        position = namesakes.setdefault(name, len(namesakes))
        return f"{stem}.{position + 1}" if position else stem
