"""Run each student's lab in a folder, and check that it gives its page's numbers."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from survmark.publish.book.drift import drift, expected_seconds, guarded
from survmark.publish.cells import tags
from survmark.publish.chapters import find_chapter

EXPECTED = Path(__file__).resolve().parents[1] / "tests" / "expected" / "full"


def chapter_of(lab: Path) -> str:
    return re.sub(r"^\d+[a-z]?-", "", lab.stem)


def expected(lab: Path) -> Path:
    return EXPECTED / f"{chapter_of(lab)}.json"


def lost_with_solutions(lab: Path) -> tuple[str, ...]:
    """The endings of the drift that is due: a result is missing whose name a solution gives."""
    cells = find_chapter(chapter_of(lab)).read().cells
    code = "\n".join(cell.source for cell in cells if "solution" in tags(cell))
    names = re.findall(r'\(\s*"([^"]+)",', code)  # the first argument of a call
    return tuple(f" {name} is no longer recorded" for name in names)


def faults(lab: Path) -> list[str]:
    run = lab.with_suffix("").resolve()
    command = [sys.executable, "-m", "papermill", "--no-progress-bar", lab.name, os.devnull]
    environment = os.environ | {"SURVMARK_OUTPUT": str(run), "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, cwd=lab.parent, env=environment, capture_output=True, text=True)
    if done.returncode:
        return [f"{lab.name}: {done.stderr[-2000:]}"]
    due = lost_with_solutions(lab)
    moved = [line for line in drift(expected(lab), run) if not f" {line}".endswith(due)]
    print(f"{lab.name}: {len(guarded(run))} results, {len(moved)} moved", flush=True)
    return [f"{lab.name}: {line}" for line in moved]


if __name__ == "__main__":
    labs = sorted(Path(sys.argv[1]).glob("*.ipynb"), key=lambda x: -expected_seconds(expected(x)))
    with ThreadPoolExecutor(2) as pool:
        found = [line for own in pool.map(faults, labs) for line in own]
    sys.exit("\n".join(found) or not labs)
