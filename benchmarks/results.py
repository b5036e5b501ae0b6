"""A timing, and the file that keeps the latest run of each suite."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

OURS = "survmark"
FIRST_RELEASE = "the first release"
OLDER_PAGES = "The pages that the book had in the first release"
NOT_RUN = "not run"  # the peer is not installed
REFUSED = "refused"  # a ValueError: the input is past a limit, or has no answer
FAILED = "failed"
DIFFERS = "answers differ"


@dataclass(frozen=True)
class Row:
    """One program's cost for one piece of work. Without ``seconds``, the ``note`` says why."""

    work: str
    input: str
    program: str = OURS
    seconds: float | None = None
    megabytes: float | None = None
    note: str = ""

    @property
    def is_fault(self) -> bool:
        return self.note in (FAILED, DIFFERS)


@dataclass(frozen=True)
class Run:
    """The rows of one suite, all measured in one call, so that their ratios mean something."""

    machine: str
    date: str
    rows: list[Row]


def read_runs(path: Path) -> dict[str, Run]:
    """The saved runs by suite; none if there is no file."""
    saved = json.loads(path.read_text("utf-8")) if path.exists() else {}
    return {
        name: Run(run["machine"], run["date"], [Row(**row) for row in run["rows"]])
        for name, run in saved.items()
    }


def write_runs(runs: dict[str, Run], path: Path) -> None:
    """Save the runs, with every measurement to four digits."""
    exact = json.dumps({name: asdict(run) for name, run in runs.items()})
    rounded = json.loads(exact, parse_float=lambda digits: float(f"{float(digits):.4g}"))
    path.write_text(json.dumps(rounded, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
