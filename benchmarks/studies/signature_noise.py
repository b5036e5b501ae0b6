"""Whether every held-out C of the gene-signature chapter is 0.5 when outcomes are shuffled."""

from functools import partial

import pandas as pd

from benchmarks.studies.record import write_study
from survmark.assays.repeats import find_repeats
from survmark.datasets.bundled import load_cohort
from survmark.resampling.noise import NoiseCheck
from survmark.resampling.seeds import generator
from survmark.selection.swarm.search import swarm_coef
from survmark.studies.chacolla.signature import selection_bias, signature_methods
from survmark.studies.chacolla.splits import (
    Holdout,
    array_steps,
    c_by_split,
    random_splits,
    study_splits,
)
from survmark.validation.cross_validation import cross_validate

PERMUTATIONS, SWARMS = 40, 3
TARGET = "0.5, within three standard errors"


def judged(name: str, scores: pd.Series) -> str:
    check = NoiseCheck(scores.to_numpy())
    return f"{name.lower()} {check.mean:.3f} (SE {check.se:.3f}{'' if check.passed else '; fails'})"


def main() -> None:
    cohort = load_cohort("chacolla-public")
    cohort = cohort.take(find_repeats(cohort).first)
    methods = signature_methods(array_steps(cohort), [25, 200, 2000], models=SWARMS)
    studies = list(study_splits(cohort, 3).values())
    runs = []
    for seed in range(PERMUTATIONS):
        noise = cohort.permuted(generator(seed, "signature noise"))
        (half,) = random_splits(noise, 1, seed=seed)
        result = cross_validate(noise, methods, test=[half, studies[seed % 3]], seed=seed)
        runs.append(c_by_split(result).set_axis(["a random half", "a left-out study"]))
    design = f"{PERMUTATIONS} shuffles of the outcome within the three real series"
    rows = [
        (
            f"Every way of choosing a gene signature scores 0.5 on noise, in {split}",
            TARGET,
            "; ".join(judged(*each) for each in scores.items()),
            f"{design}, {len(cohort.markers):,} genes; {SWARMS} swarms (one for the core).",
        )
        for split, scores in pd.concat(runs).groupby(level=0, sort=False)
    ]
    (held,) = random_splits(cohort, 1)
    leaks = selection_bias(
        Holdout(cohort, held), partial(swarm_coef, models=1), permutations=PERMUTATIONS
    )
    rows.append(
        (
            "Choosing genes before the split fails that check",
            "the first two fail",
            "; ".join(judged(*each) for each in leaks.items()),
            f"{design}; one swarm to a search.",
        )
    )
    write_study("signature_noise", rows)


if __name__ == "__main__":
    main()
