"""What a user waits for, against the first release, on the wall clock and the same libraries."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.checkout import ROOT, copy_first_release
from benchmarks.clock import Measured
from benchmarks.inputs import Shape, draw
from benchmarks.launch import SURVMARK, launch
from benchmarks.race import as_row
from benchmarks.results import FIRST_RELEASE, OURS, Row

_ROLES = "-p time time -p event event -p markers M* -p time_unit years"
_NEARLY_EMPTY = """# %% [markdown]
# # Almost nothing

# %% tags=["parameters"]
# A number.
size: int = 1

# %%
from survmark.publish.page import Page

Page().say("Done.")
"""


def run(smoke: bool) -> Iterator[Row]:
    if smoke:
        return  # a shallow clone has no first release
    with TemporaryDirectory() as text:
        folder = Path(text)
        old = copy_first_release(folder / "old")
        clinical = _write_inputs(folder)
        for program, root in (OURS, ROOT), (FIRST_RELEASE, old):
            for work, measured in _waits(folder, root, clinical):
                yield as_row(work, "plain", measured, program)
        pandas = launch(sys.executable, "-c", "import pandas", cwd=folder, repeats=5)
        yield as_row("`survmark predict`, one patient", "plain", pandas, "import pandas")


def _write_inputs(folder: Path) -> tuple[str, ...]:
    for name, patients, markers in ("small", 150, 4), ("usual", 600, 50):
        cohort = draw(Shape(patients, markers, clinical=True, missing=0.1))
        cohort.frame.to_csv(folder / f"{name}.csv", index=False)
    new = draw(Shape(1_000_000, 4, clinical=True)).frame.round(4)
    new.to_csv(folder / "million.csv", index=False)
    new.head(1).to_csv(folder / "one.csv", index=False)
    (folder / "empty.py").write_text(_NEARLY_EMPTY, encoding="utf-8")
    return cohort.clinical


def _waits(folder: Path, root: Path, clinical: tuple[str, ...]) -> Iterator[tuple[str, Measured]]:
    """The first run starts with no compiled kernel, and the later ones use what it left."""
    out = folder / f"out-{root.name}"
    environment = {"PYTHONPATH": root / "src", "NUMBA_CACHE_DIR": out / "kernels"}
    timed = partial(launch, SURVMARK, cwd=folder, environment=environment)
    compare = ["run", "compare", *_ROLES.split(), "-p", "clinical", f"[{', '.join(clinical)}]"]
    small, usual = (["-p", "cohort", f"{n}.csv", "--out", out / n] for n in ("small", "usual"))
    yield "First `compare`, 150 × 4", timed(*compare, *small)
    yield "`compare`, 600 × 50", timed(*compare, *usual, repeats=2)  # the first may compile more
    yield "A nearly empty chapter", timed("run", "empty.py", "--out", out / "empty", repeats=3)
    for name, size, repeats in ("one", "one patient", 5), ("million", "a million patients", 2):
        files = out / "small" / "model.json", f"{name}.csv", "--out", out / f"{name}.csv"
        yield f"`survmark predict`, {size}", timed("predict", *files, repeats=repeats)
