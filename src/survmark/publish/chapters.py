"""Find chapters, read them as notebooks, and list the book pages that each one makes."""

from copy import deepcopy
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import jupytext
import yaml
from nbformat import NotebookNode, from_dict
from nbformat.v4 import new_code_cell, new_notebook
from pydantic import BaseModel, ConfigDict

from survmark.publish.cells import tags, with_defaults
from survmark.publish.parameters import Parameter, declared_parameters, with_shared_parameters

_PACKAGE = Path(__file__).resolve().parents[1]
_CHECKOUT = _PACKAGE.parents[1]


@dataclass(frozen=True)
class Chapter:
    """A parameterised notebook, kept as a jupytext ``.py`` file."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.stem

    @cached_property
    def title(self) -> str:
        first = next((c.source for c in self._cells if c.cell_type == "markdown"), self.name)
        return first.strip().partition("\n")[0].lstrip("# ")

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        code = [cell for cell in self._cells if cell.cell_type == "code"]
        for position, cell in enumerate(code):
            if "parameters" in tags(cell):
                return declared_parameters(cell.source, [c.source for c in code[:position]])
        return {}

    def read(self) -> NotebookNode:
        """A fresh, unexecuted copy of the notebook."""
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        return new_notebook(cells=deepcopy(self._cells), metadata=from_dict({"kernelspec": kernel}))

    @cached_property
    def _cells(self) -> list[NotebookNode]:
        cells, numbers = jupytext.read(self.path, fmt="py:percent").cells, count(1)
        for cell in cells:
            if "exercise" in tags(cell):
                cell.source = f"**Exercise {next(numbers)}.** {cell.source}"
            if "parameters" in tags(cell):
                cell.source = with_shared_parameters(cell.source).strip()
        return cells


class BookPage(BaseModel):
    """One entry of ``book/runs/<chapter>.yml``: a chapter run with one set of parameters."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    chapter: Chapter
    page: str
    title: str | None = None
    results_only: bool = False
    parameters: dict[str, Any] = {}
    quick: dict[str, Any] = {}

    def settings(self, quick: bool) -> dict[str, Any]:
        """The page's parameters, with the lighter ones laid over them if ``quick``."""
        return self.parameters | (self.quick if quick else {})

    @property
    def cohort(self) -> str | None:
        """The cohort that the page's settings suit, if its chapter takes one."""
        declared = self.chapter.parameters.get("cohort")
        return self.parameters.get("cohort", declared.default) if declared else None

    def notebook(self) -> NotebookNode:
        """The chapter set up as on this page, for a reader to run and change."""
        settings = dict(self.parameters)
        if self.cohort is None:
            return with_defaults(self.chapter.read(), settings)
        notebook = with_defaults(
            self.chapter.read(), {"cohort": settings.pop("cohort", self.cohort)}
        )
        if settings:
            lines = [
                "# The page's settings, which suit only its cohort. They override the cell above.",
                f"if cohort == {self.cohort!r}:",
                *(f"    {name} = {value!r}" for name, value in settings.items()),
            ]
            # Papermill replaces a cell with this tag by its own.
            cell = new_code_cell("\n".join(lines), metadata={"tags": ["injected-parameters"]})
            above = next(i for i, c in enumerate(notebook.cells) if "parameters" in tags(c))
            notebook.cells.insert(above + 1, cell)
        return notebook

    def lightened(self, used: dict[str, Any]) -> list[str]:
        """The parameters for which a run used the lighter value and not the page's own."""
        full = {name: p.default for name, p in self.chapter.parameters.items()} | self.parameters
        return [name for name in self.quick if used[name] != full[name]]


def book_root() -> Path:
    """The checkout: the working folder if it is one, else the one that survmark runs from."""
    for root in (Path.cwd(), _CHECKOUT):
        if (root / "book" / "runs").is_dir() and (root / "notebooks").is_dir():
            return root
    raise ValueError("This needs the book's sources. Run it in a clone of the survmark repository.")


def all_chapters(folder: Path | None = None) -> dict[str, Chapter]:
    """The chapters in ``folder``, by default those that come with survmark."""
    if folder is None:
        shipped = _PACKAGE / "notebooks"  # in a wheel; an editable install reads the checkout
        folder = shipped if shipped.is_dir() else _CHECKOUT / "notebooks"
    return {path.stem: Chapter(path) for path in sorted(folder.glob("*.py"))}


def find_chapter(name: str) -> Chapter:
    """The chapter with this name, or the notebook at this ``.py`` path."""
    if name.endswith(".py"):
        return Chapter(Path(name).resolve(strict=True))
    return choose("chapter", name, all_chapters())


def book_pages(root: Path) -> dict[str, BookPage]:
    """Every page that ``book/runs`` lists."""
    chapters = all_chapters(root / "notebooks").values()
    return {name: page for chapter in chapters for name, page in pages_of(chapter).items()}


def pages_of(chapter: Chapter) -> dict[str, BookPage]:
    """The pages that one chapter makes; none if it is not part of a book."""
    runs = chapter.path.parents[1] / "book" / "runs" / f"{chapter.name}.yml"
    entries = yaml.safe_load(runs.read_bytes()) if runs.is_file() else []
    return {entry["page"]: BookPage(chapter=chapter, **entry) for entry in entries}


def choose(kind: str, name: str, options: dict[str, Any]) -> Any:
    """Look ``name`` up, or raise an error that offers the nearest name."""
    if name in options:
        return options[name]
    nearest = get_close_matches(name.lower(), options, n=1)
    remedy = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(options)}."
    raise ValueError(f"There is no {kind} {name!r}. {remedy if options else ''}".strip())
