"""Write the chapters as labs for students: numbered by week, with exercises but no solutions."""

import re
from pathlib import Path
from string import ascii_lowercase

import nbformat
from nbformat import NotebookNode

from survmark.publish.cells import for_students, headings
from survmark.publish.chapters import Chapter, all_chapters, pages_of

_LINK = re.compile(r"\[([^\[\]]*)\]\(([\w./-]+)\.(?:md|ipynb)(?:#([\w-]+))?\)")


def write_student_notebooks(out: Path) -> list[Path]:
    """Write one unexecuted notebook for each chapter, set up as on the chapter's page."""
    chapters = all_chapters()
    files = _file_names(chapters)
    if taken := [out / file for file in files.values() if (out / file).exists()]:
        raise ValueError(
            f"{taken[0]} exists and may hold someone's answers. Give --out another folder."
        )
    labs = {name: _lab(chapter) for name, chapter in chapters.items()}

    def relink(link: re.Match[str]) -> str:
        words, name, section = link[1], Path(link[2]).name, link[3]
        if name not in labs or "how-to" in link[2]:
            return words  # the rest of the book is not among the labs
        # Jupyter's anchors keep the capitals and punctuation that the book's drop.
        titles = (h.lstrip("# ").replace(" ", "-") for c in labs[name].cells for h in headings(c))
        anchor = next((f"#{t}" for t in titles if re.sub(r"[^\w-]", "", t.lower()) == section), "")
        return f"[{words}]({files[name]}{anchor})"

    out.mkdir(parents=True, exist_ok=True)
    for name, lab in labs.items():
        for cell in lab.cells:
            cell.source = _LINK.sub(relink, cell.source)
        nbformat.write(lab, out / files[name])
    return sorted(out / file for file in files.values())


def _lab(chapter: Chapter) -> NotebookNode:
    page = pages_of(chapter).get(chapter.name)
    return for_students(page.notebook() if page else chapter.read())


def _file_names(chapters: dict[str, Chapter]) -> dict[str, str]:
    """Each chapter's name, after its week in the course plan's table and its place in that week."""
    plan = next(iter(chapters.values())).path.parents[1] / "book" / "course-plan.md"
    prefixes: dict[str, str] = {}
    for week, row in re.findall(r"(?m)^\| (\d+) \|(.*)", plan.read_text(encoding="utf-8")):
        names = [name for name in re.findall(r"chapters/([\w-]+)\.ipynb", row) if name in chapters]
        for letter, name in zip(ascii_lowercase, names, strict=False):
            prefixes.setdefault(name, f"{int(week):02}{letter * (len(names) > 1)}-")
    return {name: f"{prefixes.get(name, '')}{name}.ipynb" for name in chapters}
