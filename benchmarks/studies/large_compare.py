"""Peak memory of the default ``compare`` on a tall cohort and on a wide one."""

from benchmarks.inputs import Shape
from benchmarks.studies.record import write_study
from benchmarks.suites.chapters import run_chapter


def main() -> None:
    rows = []
    for patients, markers in (1000, 20_000), (20_000, 50):
        shape = Shape(patients, markers, clinical=True, missing=0.1)
        measured = run_chapter("compare", shape, {"n_jobs": 2})
        found = measured.note or f"{measured.megabytes / 1000:.1f} GB"
        print(found, f"{measured.seconds or 0:.0f} s", flush=True)
        rows.append(
            (
                f"A default `compare` of {patients:,} patients and {markers:,} markers",
                "Finishes within 4 GB",
                found,
                "The command on two cores, from a simulated file with a tenth of its values "
                "missing. Peak resident memory of the process that runs every fold.",
            )
        )
    write_study("large_compare", rows)


if __name__ == "__main__":
    main()
