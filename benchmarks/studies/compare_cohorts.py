"""The recommended model against the three published methods, on three real cohorts.

Run as ``python -m benchmarks.studies.compare_cohorts FOLDER``, where the folder holds
``chemo614/{clinical,expression}.csv.gz`` and ``metabric/{clinical,expression_z_489}.csv.gz``.
"""

import sys
from pathlib import Path

from benchmarks.studies.record import write_study
from survmark import Cohort, compare, load_cohort, read_cohort
from survmark.datasets.panels import PARISI_MARKERS

PUBLISHED = ("nested", "blocks", "swarm")
REPEATS = 3


def cohorts(folder: Path) -> dict[str, tuple[Cohort, bool]]:
    """Each cohort, and whether it is genome-wide."""
    chemo = read_cohort(
        folder / "chemo614/clinical.csv.gz",
        marker_file=folder / "chemo614/expression.csv.gz",
        id="sample",
        time="time",
        event="status",
    )
    metabric = read_cohort(
        folder / "metabric/clinical.csv.gz",
        marker_file=folder / "metabric/expression_z_489.csv.gz",
        id="patient",
        time="os_months",
        event="dss_event",
        clinical=["age", "size_mm", "grade", "nodes_positive"],
    ).censor(180)
    panel = [gene for gene in PARISI_MARKERS if gene in metabric.markers]
    panel = list(dict.fromkeys([*panel, *metabric.markers]))[:40]
    return {
        "the three merged series": (load_cohort("chacolla-public"), True),
        "chemo614": (chemo, True),
        "METABRIC": (metabric, False),
        "METABRIC, a small panel": (metabric.select(markers=panel), False),
    }


def main(folder: Path) -> None:
    rows = []
    for name, (cohort, genome_wide) in cohorts(folder).items():
        result = compare(cohort, repeats=REPEATS, bootstraps=200, n_jobs=-1)
        c_index = result.summary["c_index"]
        rivals = ", ".join(f"{key} {c_index[key]:.3f}" for key in PUBLISHED if key in c_index)
        rows.append(
            (
                f"The recommended model against the published methods: {name}",
                "at most 0.01 below the best" + "; 0.05 above the swarm" * genome_wide,
                f"{result.recommended} {result.expected.value:.3f} corrected "
                f"({c_index.iloc[0]:.3f} uncorrected); {rivals}",
                f"Held-out C over {REPEATS} x 5 folds of {len(cohort):,} patients with "
                f"{len(cohort.markers):,} markers. A method that is not listed does not apply.",
            )
        )
        print(name, result, sep="\n")
    write_study("compare_cohorts", rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
