"""Time survmark and its peers, and write the tables of the book's benchmark page."""

import os
import sys
import time
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

from benchmarks import page
from benchmarks.machine import describe_machine
from benchmarks.results import Run, read_runs, write_runs

SUITES = (
    "jobs", "release", "compilation", "fits", "screen", "nested", "blocks", "swarm", "mice",
    "penalised", "measures", "cores", "functions", "commands", "chapters", "quick_book", "book",
)  # fmt: skip
_RESULTS = Path(__file__).parent / "results"
_THREAD_POOLS = ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")


def main() -> int:
    """Run the chosen suites. The exit status is 1 if a case failed or two answers differed."""
    parser = ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--only",
        nargs="*",
        choices=SUITES,
        default=SUITES,
        metavar="NAME",
        help=f"replace only these suites' rows (none: just redraw the tables): {', '.join(SUITES)}",
    )
    parser.add_argument("--no-book", action="store_true", help="leave out the two book suites")
    parser.add_argument(
        "--smoke", action="store_true", help="try the cases on tiny inputs, and save nothing"
    )
    parser.add_argument("--out", type=Path, default=_RESULTS, metavar="DIR", help="save here")
    options = parser.parse_args()

    # The libraries read these when they load, so the suites are imported afterwards.
    os.environ.update({f"{pool}_NUM_THREADS": "1" for pool in _THREAD_POOLS}, SURVMARK_PROGRESS="0")
    runs = {} if options.smoke else read_runs(options.out / "speed.json")
    faults = 0
    if options.only:  # so that only the suites that mean to will time the compiler
        import_module("benchmarks.first_use").use_every_kernel()
    for name in options.only:
        if options.no_book and name.endswith("book"):
            continue
        started, run = time.monotonic(), Run(describe_machine(), time.strftime("%Y-%m-%d"), [])
        for row in import_module(f"benchmarks.suites.{name}").run(options.smoke):
            print(f"{name}: {row.work}, {row.input}, {row.program}: {page.cell(row)}", flush=True)
            run.rows.append(row)
            faults += row.is_fault
        print(f"{name} took {time.monotonic() - started:.0f} s", flush=True)
        runs[name] = run
        if not options.smoke:
            _save(runs, options.out)
    if not options.smoke:
        _save(runs, options.out)
        print(page.targets_table(runs))
    return int(faults > 0)


def _save(runs: dict[str, Run], folder: Path) -> None:
    ordered = {name: runs[name] for name in SUITES if name in runs}
    folder.mkdir(parents=True, exist_ok=True)
    write_runs(ordered, folder / "speed.json")
    (folder / "speed.md").write_text(page.speed_page(ordered), encoding="utf-8")


if __name__ == "__main__":
    sys.exit(main())
