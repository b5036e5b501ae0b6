"""Whether held-out risks of death from breast cancer come true at each age, in METABRIC.

Run as ``python -m benchmarks.studies.competing_metabric FOLDER``, where the folder holds
``metabric/clinical.csv.gz``.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.studies.record import write_study
from survmark import Strategy, cross_validate, fit_cox, read_cohort
from survmark.metrics.incidence import observed_risk

AT = 120  # months


def main(folder: Path) -> None:
    cohort = read_cohort(
        folder / "metabric/clinical.csv.gz",
        time="os_months",
        event="vital_status",
        event_value="Died of Disease",
        competing="Died of Other Causes",
        markers=[],
        clinical=["age", "size_mm", "grade", "nodes_positive"],
    ).complete_cases()
    strategies = ["clinical", Strategy("plain", lambda training, seed: fit_cox(training))]
    default, plain = cross_validate(cohort, strategies, at=AT).risk.mean(axis=1)
    censoring = cohort.with_outcome(cohort.time, cohort.event)
    ignoring = cross_validate(censoring, ["clinical"], at=AT).risk.mean(axis=1)[0]
    age, rows = cohort.column("age").to_numpy(), []
    ages = {"under 50": age < 50, "50 to 70": (age >= 50) & (age <= 70), "over 70": age > 70}
    for name, own in ages.items():
        seen = observed_risk(cohort.outcome.take(own), AT)
        rows.append(
            (
                f"Ten-year risk of death from breast cancer in METABRIC, ages {name}",
                f"inside the observed {seen:.1%}",
                f"{np.mean(default[own]):.1%}; {np.mean(plain[own]):.1%} from plain Cox models",
                f"Mean held-out prediction for {own.sum():,} complete cases over 5 x 5 folds, from "
                "age, size, grade and nodes by the clinical strategy. With other deaths censored "
                f"it is {np.mean(ignoring[own]):.1%}.",
            )
        )
    write_study("competing_metabric", rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
