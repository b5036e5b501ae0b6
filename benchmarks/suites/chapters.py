"""Each chapter on ten times its usual patients, at the quick book's settings."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from benchmarks.checkout import ROOT
from benchmarks.clock import Measured
from benchmarks.inputs import Shape, draw
from benchmarks.launch import SURVMARK, launch
from benchmarks.race import as_row
from benchmarks.results import Row
from survmark import fit_cox
from survmark.model.finish import finish_cox
from survmark.publish.chapters import all_chapters, pages_of

_PANEL = Shape(5000, 15, clinical=True, strata=4, visits=120)
_GENOME = Shape(4000, 7000, strata=9, visits=120)
_SHAPES = {
    "compare": replace(_PANEL, patients=2400, missing=0.1),
    "imputation": replace(_PANEL, patients=5740, markers=42, missing=0.2),
    "gene-signature": _GENOME,
    "microarray": _GENOME,
    "marker": replace(_PANEL, markers=10, missing=0.1),
}
_WITHOUT_A_COHORT = {"qpcr": {"samples": 100}, "imputation-simulation": {"patients": 2360}}


def run(smoke: bool) -> Iterator[Row]:
    for name, chapter in all_chapters(ROOT / "notebooks").items():
        if smoke and name != "validate":
            continue
        settings = pages_of(chapter)[name].quick or {}
        if name in _WITHOUT_A_COHORT:
            measured = run_chapter(name, None, settings | _WITHOUT_A_COHORT[name])
        else:
            measured = run_chapter(name, _SHAPES.get(name, _PANEL), settings)
        yield as_row(name, "10× patients", measured)


def run_chapter(name: str, shape: Shape | None, settings: dict[str, Any]) -> Measured:
    """Time ``survmark run`` on a user's file: CSV for a panel, Parquet for a whole genome."""
    with TemporaryDirectory() as text:
        folder = Path(text)
        if shape:
            cohort = draw(shape)
            file = folder / ("cohort.csv" if shape.markers < 1000 else "cohort.parquet")
            save = cohort.frame.to_csv if file.suffix == ".csv" else cohort.frame.to_parquet
            save(file, index=False)
            roles = {"time": "time", "event": "event", "markers": "M*", "strata": cohort.strata}
            roles |= {"cohort": file.name, "clinical": list(cohort.clinical), "time_unit": "years"}
            settings = settings | roles
            if name == "validate":
                finish_cox(cohort, fit_cox(cohort)).save(folder / "model.json")
                settings["model"] = "model.json"
        (folder / "settings.yml").write_text(yaml.safe_dump(settings), encoding="utf-8")
        return launch(SURVMARK, "run", name, "-f", "settings.yml", "--out", "out", cwd=folder)
