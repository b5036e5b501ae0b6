"""Error rates of the marker chapter's tests: ``python -m benchmarks.studies.marker``."""

import sys

import numpy as np
import pandas as pd

from benchmarks.studies.added_value import PATIENTS, Case, interaction, simulated, threshold
from benchmarks.studies.record import write_study
from survmark.resampling.seeds import generator
from survmark.validation.marker.cut import best_cut
from survmark.validation.marker.study import marker_effects

STEP = 0.7  # the log hazard ratio above the true cut-off
DESIGN = (
    f"simulated cohorts of {PATIENTS} patients with 120 events. The marker follows a clinical "
    "variable whose log hazard ratio is 0.9 per SD."
)


def searches(effect: float, replicates: int) -> pd.DataFrame:
    """The best cut-off in cohorts whose hazard steps up by ``effect`` at the marker's median."""
    rows = []
    for k in range(replicates):
        case = Case(1, twist="step", effects=(effect,))
        cut = best_cut(simulated(case, generator(0, "cut", k)), "m0", seed=k)
        assert cut is not None
        for name, p, ratio in (
            ("corrected", cut.p, cut.hazard_ratio),
            ("naive", cut.naive_p, cut.naive_hazard_ratio),
        ):
            covers = ratio.low < np.exp(effect) < ratio.high
            rows.append((name, p <= 0.05, np.log(ratio.value), covers))
    return pd.DataFrame(rows, columns=["name", "yes", "coef", "covers"]).groupby("name").mean()


def pooled_claims(effect: float, replicates: int) -> float:
    """How often the pooled test says yes, with gaps in the marker and the clinical variable."""
    claims = []
    for k in range(replicates):
        rng = generator(0, "pooled", k)
        cohort = simulated(Case(1, 0.7, "U", (effect,)), rng)
        gappy = np.where(rng.random(cohort.values.shape) < 0.3, np.nan, cohort.values)
        claims.append(marker_effects(cohort.with_values(gappy), seed=k)["p"].iloc[0] <= 0.05)
    return float(np.mean(claims))


def confounded_claims(case: Case, replicates: int, gaps: float = 0.0) -> float:
    """How often `marker_effects` says yes, with this share of every variable missing."""
    claims = []
    for k in range(replicates):
        cohort = simulated(case, rng := generator(0, "confounded", k))
        gappy = np.where(rng.random(cohort.values.shape) < gaps, np.nan, cohort.values)
        claims.append(marker_effects(cohort.with_values(gappy), seed=k)["p"].iloc[0] <= 0.05)
    return float(np.mean(claims))


def main(replicates: int = 1000) -> None:
    null, real = searches(0.0, replicates), searches(STEP, replicates // 4)
    size, power = pooled_claims(0.0, replicates // 2), pooled_claims(0.5, replicates // 10)

    def found(table: pd.DataFrame, name: str) -> str:
        yes, coef, covers = table.loc[name]
        return f"yes in {yes:.1%}, mean hazard ratio {np.exp(coef):.2f}, coverage {covers:.1%}"

    rows = [
        (
            "The corrected best cut-off claims nothing for a useless marker",
            "yes in at most 7%",
            found(null, "corrected"),
            f"{replicates:,} {DESIGN} Uncorrected: {found(null, 'naive')}.",
        ),
        (
            f"The corrected best cut-off finds a hazard ratio of {np.exp(STEP):.2f} at the median",
            "none set",
            found(real, "corrected"),
            f"{replicates // 4:,} {DESIGN} Uncorrected: {found(real, 'naive')}.",
        ),
        (
            "`marker_effects` claims nothing for a useless marker when it and a clinical variable "
            "with a U-shaped effect are each 30% missing",
            "yes in at most 8%",
            f"{size:.1%}",
            f"{replicates // 2:,} {DESIGN} In {replicates // 10:,} more, it found a log hazard "
            f"ratio of 0.5 per SD in {power:.0%}.",
        ),
    ]
    for words, shape, gaps, count in (
        ("a threshold anywhere in a clinical variable", threshold, 0.0, replicates),
        ("such a threshold, with every variable 15% missing", threshold, 0.15, replicates // 2),
        ("an interaction of two clinical variables", interaction, 0.0, replicates),
    ):
        size = confounded_claims(Case(1, 0.7, shape=shape), count, gaps)
        power = confounded_claims(Case(1, 0.7, effects=(0.4,), shape=shape), count // 5, gaps)
        rows.append(
            (
                f"`marker_effects` claims nothing for a useless marker that follows {words}",
                "yes in at most 8%" + " (not met)" * (size > 0.08),
                f"{size:.1%}",
                f"{count:,} {DESIGN} In {count // 5:,} more, it found a log hazard ratio of 0.4 "
                f"per SD in {power:.0%}.",
            )
        )
    write_study("marker", rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
