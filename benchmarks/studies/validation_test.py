"""How often the default and the published validation tests reject, with and without an effect."""

from dataclasses import replace

import numpy as np

from benchmarks.studies.record import write_study
from survmark.cohort.simulate import simulate
from survmark.cohort.twins import EMERSON
from survmark.datasets.spec import Spec
from survmark.resampling.loops import run_tasks
from survmark.resampling.seeds import derive
from survmark.selection.blocks.panel import blocks_panel
from survmark.studies.emerson.imputed_pairs import validate_panel
from survmark.studies.emerson.split import split_by_column

PAIRS = 10

# Nodes are left out: markers that stand in for an omitted predictor do add to the baseline.
_CLINICAL = tuple(column for column in EMERSON.clinical if column.role == "clinical")
_NULL = replace(EMERSON, clinical=_CLINICAL, effects={}, measured_as="normal")
_ECHOED = tuple(
    replace(column, like="GATA3", effect=0.9, missing=0.3) if column.name == "grade" else column
    for column in _CLINICAL
)
_WEAK = {marker: effect / 2 for marker, effect in EMERSON.effects.items()}

#: What is simulated, in words and as a specification, with the replicates and the target.
SCENARIOS = (
    ("no marker has an effect", _NULL, 1000, "3% to 7%"),
    (
        "markers only echo a strong clinical variable that is 30% missing",
        replace(_NULL, clinical=_ECHOED),
        1000,
        "3% to 7%",
    ),
    (
        "four markers have log hazard ratios of 0.075 to 0.25 in size",
        replace(_NULL, effects=_WEAK),
        400,
        "more often than the published test",
    ),
)


def p_values(spec: Spec, seed: int) -> np.ndarray:
    """Choose a panel in one simulated cohort, and test it both ways in another."""
    training, validation = split_by_column(simulate(spec, seed=seed), "set")
    panel = blocks_panel(training, seed, allocations=3, imputations=2, shortlist=8)
    tests = validate_panel(training, validation, panel, imputations=PAIRS, seed=seed).tests
    return tests[["p", "published_p"]].to_numpy()[0]


def main() -> None:
    rows = []
    for number, (words, spec, replicates, target) in enumerate(SCENARIOS):
        seeds = [derive(0, "validation test", number, k) for k in range(replicates)]
        found = run_tasks(p_values, spec, seeds, n_jobs=1, label="Cohorts")
        default, published = (np.array(found) < 0.05).mean(axis=0)
        rows.append(
            {
                "claim": f"The default validation test rejects at the 5% level when {words}",
                "target": target,
                "found": f"{default:.1%} (published test: {published:.1%})",
                "method": f"{replicates:,} simulated pairs of 236 training and 338 validation "
                "patients, 42 markers with 20% missing and three clinical variables. Each chooses "
                f"its own four markers (3 allocations) and imputes {PAIRS} times.",
            }
        )
    write_study("validation_test", rows)


if __name__ == "__main__":
    main()
