"""Nested cross-validation on noise: its mean score, and how often each test finds a difference."""

from benchmarks.studies.record import write_study
from survmark import Cohort, load_cohort, nested_cv, screen
from survmark.resampling.noise import noise_check
from survmark.studies.parisi.variable_sets import false_positive_rates

DATASETS = 400
PERMUTATIONS = 200


def nested(cohort: Cohort, seed: int) -> float:
    return nested_cv(cohort, repeats=1, seed=seed).folds["reduced"].mean()


def leaky(cohort: Cohort, seed: int) -> float:
    best = cohort.keep(list(screen(cohort)["p"].nsmallest(3).index))
    return nested_cv(best, repeats=1, seed=seed).folds["full"].mean()


def main() -> None:
    cohort = load_cohort("parisi-public").complete_cases()
    honest, control = (noise_check(f, cohort, permutations=PERMUTATIONS) for f in (nested, leaky))
    rows = [
        (
            "Nested cross-validation scores 0.5 on noise",
            "within 3 SE of 0.5; a leaky control is not",
            f"{honest}; control {control}",
            "Mean test AUC of the reduced model on parisi-public, outcomes shuffled within "
            "strata. The control picks three markers on all patients first.",
        )
    ]
    rates = false_positive_rates(cohort.select(markers=()), datasets=DATASETS, n_jobs=-1)
    rows += [
        (
            f"False positives when comparing full and reduced models: {rule.lower()}",
            "5%",
            f"corrected test {found['Corrected test']:.1%}; Mann-Whitney "
            f"{found['Mann-Whitney']:.1%}; mean AUC {found['Full']:.3f} full, "
            f"{found['Reduced']:.3f} reduced",
            f"{DATASETS:,} shuffled sets of parisi-public's five clinical variables, each with "
            "100 x 10 x 10 folds.",
        )
        for rule, found in rates.iterrows()
    ]
    write_study("nested_null", rows)


if __name__ == "__main__":
    main()
