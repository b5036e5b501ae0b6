"""Compare a page's results with the committed ones."""

import csv
import json
import math
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from survmark.publish.results import Results

# A seeded run repeats, but another processor sums in another order, and may take one Newton step
# more or fewer.
RELATIVE, ABSOLUTE = 1e-5, 1e-7
_TYPICAL_SECONDS = 20
_MOST_COLUMNS = 16  # a table of expression has one for every array
_NUMBER_IN_TEXT = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?(?:e[-+]\d+)?(?!\w)")


def guarded(run: Path) -> dict[str, Any]:
    """What the check holds still in a run's folder: counts, values, verdicts and tables."""
    results = Results.read(run / "results.json")
    cohorts = {
        f"cohort {number}": {"patients": cohort.patients, "events": cohort.events}
        for number, cohort in enumerate(results.cohorts, 1)
    }
    values = {name: recorded.value for name, recorded in results.values.items()}
    verdicts = {f"verdict on {name}": claim.verdict for name, claim in results.claims.items()}
    tables = {f"table {path.stem}": _checksums(path) for path in sorted(run.glob("tables/*.csv"))}
    return cohorts | values | verdicts | tables


def _checksums(path: Path) -> dict[str, float]:
    """A table's rows, and a sum over each column's numbers, in which no outlier drowns the rest."""
    with path.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    sums = {"rows": float(len(rows))}
    for name, *cells in islice(zip(header, *rows, strict=True), _MOST_COLUMNS):
        if numbers := _NUMBER_IN_TEXT.findall(" ".join(cells).replace("−", "-")):
            total = math.fsum(math.asinh(float(number)) for number in numbers)
            sums[f"sum of {name}"] = float(f"{total:.8g}")
    return sums


def write_expected(path: Path, run: Path, seconds: float) -> None:
    """Commit a page's values, one to a line, with a run time that only orders the next build."""
    lines = [f"  {json.dumps(name)}: {json.dumps(v)}" for name, v in guarded(run).items()]
    values = ",\n".join(lines)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'{{"seconds": {seconds:.0f}, "values": {{\n{values}\n}}}}\n', encoding="utf-8")


def expected_seconds(path: Path) -> float:
    """How long the page took when its results were committed, or else a guess."""
    return json.loads(path.read_bytes())["seconds"] if path.is_file() else _TYPICAL_SECONDS


def drift(path: Path, run: Path) -> list[str]:
    """One line for each value that differs from those in ``path`` by more than rounding."""
    if not path.is_file():
        return ["no expected results are committed"]
    return list(_differences("", json.loads(path.read_bytes())["values"], guarded(run)))


def _differences(name: str, old: Any, new: Any) -> Iterator[str]:
    if isinstance(old, list) and isinstance(new, list):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            entry = f"{name}[{key}]" if name else key
            if key in old and key in new:
                yield from _differences(entry, old[key], new[key])
            else:
                yield f"{entry} is {'new' if key in new else 'no longer recorded'}"
    elif isinstance(old, int | float) and isinstance(new, int | float):
        if abs(change := new - old) > ABSOLUTE + RELATIVE * abs(old):
            yield f"{name} was {old:.7g} and is {new:.7g}: a drift of {change:+.3g}"
    elif old != new:
        yield f"{name} was {old!r} and is {new!r}"
