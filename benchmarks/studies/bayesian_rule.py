"""The Bayesian rule against stepMI: ``python -m benchmarks.studies.bayesian_rule``."""

from benchmarks.studies.record import write_study
from survmark.studies.emerson.recovery import Blocks, Recovery, bayesian_panel, marker_recovery

EFFECTS = (4, 2, 1, 0.5)
DATASETS, NULLS, STEP_MI_NULLS, ALLOCATIONS = 100, 250, 50, 20
RULES = {"Bayesian": bayesian_panel, "stepMI": Blocks("multiple", ALLOCATIONS)}
DESIGN = "236 patients, 42 markers correlated as in GSE1992, 20% missing"
METHOD = (
    f"{DATASETS} simulated cohorts: {DESIGN}; four markers placed at random, with log hazard "
    f"ratios {', '.join(map(str, EFFECTS))}. stepMI uses {ALLOCATIONS} allocations."
)
ANY = "data sets with a pick"


def against(recovery: Recovery, column: str) -> str:
    """Both rules' counts for each data set, and the standard error of their paired difference."""
    counts = recovery.picks[column].unstack("rule")
    error = (counts["Bayesian"] - counts["stepMI"]).sem()
    means = counts.mean()
    return (
        f"{means['Bayesian']:.2f} against {means['stepMI']:.2f} {column} a data set "
        f"(SE of the difference {error:.2f})"
    )


def share(recovery: Recovery, rule: str) -> str:
    picked = recovery.picks[ANY].xs(rule, level="rule")
    return f"{picked.mean():.1%} (SE {picked.sem():.1%})"


def main() -> None:
    [paper] = marker_recovery(RULES, EFFECTS, datasets=DATASETS)
    [null] = marker_recovery({"Bayesian": RULES["Bayesian"]}, (), datasets=NULLS)
    [published] = marker_recovery({"stepMI": RULES["stepMI"]}, (), datasets=STEP_MI_NULLS)
    print(paper, null, published, sep="\n")
    false = paper.table["false picks"]
    rows = [
        (
            "At the paper's effects the Bayesian rule finds as many true markers as stepMI",
            "at least as many",
            against(paper, "true picks"),
            METHOD,
        ),
        (
            "At the paper's effects the Bayesian rule makes far fewer false picks than stepMI",
            "at most 20% as many",
            f"{false['Bayesian'] / false['stepMI']:.0%} as many: {against(paper, 'false picks')}",
            METHOD,
        ),
        (
            "The Bayesian rule seldom picks anything when no marker matters",
            "at most 10% of data sets",
            share(null, "Bayesian"),
            f"{NULLS:,} simulated cohorts: {DESIGN}. On the first {STEP_MI_NULLS}, stepMI picks "
            f"something in {share(published, 'stepMI')}.",
        ),
    ]
    write_study("bayesian_rule", rows)


if __name__ == "__main__":
    main()
