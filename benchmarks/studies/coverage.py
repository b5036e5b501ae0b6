"""Bias and coverage of the default imputation: ``python -m benchmarks.studies.coverage``."""

import pandas as pd

from benchmarks.studies.record import write_study
from survmark.imputation.multiple import FORMS
from survmark.studies.emerson.coverage import coverage_study

REPLICATES = 1000
# Each effect, and the column on which the chance of a gap depends.
SETTINGS = ((0.5, None), (2.0, None), (2.0, "event"))
COMPARED = ("Complete data", FORMS["no-outcome"], FORMS["outcome"])


def describe(row: pd.Series) -> str:
    return (
        f"coverage {row['coverage']:.1%} (SE {row['coverage_se']:.1%}), "
        f"bias {row['bias']:+.1%} (SE {row['bias_se']:.1%})"
    )


def main() -> None:
    rows = []
    for effect, depends_on in SETTINGS:
        table = coverage_study([effect], replicates=REPLICATES, depends_on=depends_on).loc[effect]
        print(effect, depends_on, table.round(3).to_string(), sep="\n")
        gaps = "likelier in patients with an event" if depends_on else "completely at random"
        others = [f"{name.lower()}: {describe(table.loc[name])}" for name in COMPARED]
        rows.append(
            {
                "claim": f"Default imputation gives honest intervals at log hazard ratio "
                f"{effect:g}, with gaps {gaps}",
                "target": "coverage 92-98%, bias under 10%",
                "found": describe(table.loc[FORMS["cox"]]),
                "method": f"{table.loc[FORMS['cox'], 'replicates']:,} simulated cohorts of 236 "
                "patients; five markers correlated at 0.3, each 20% missing; 20 imputations. "
                f"On the same cohorts, {'; '.join(others)}.",
            }
        )
    write_study("coverage", rows)


if __name__ == "__main__":
    main()
