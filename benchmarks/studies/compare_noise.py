"""Every strategy on noise."""

import pandas as pd

from benchmarks.studies.record import write_study
from survmark import Cohort, compare, load_cohort, screen
from survmark.cohort.simulate import mask
from survmark.model.steps import fill_median
from survmark.resampling.loops import run_tasks
from survmark.resampling.noise import NoiseCheck
from survmark.resampling.seeds import generator

PERMUTATIONS = 24
LIGHT = {"repeats": 1, "folds": 3, "bootstraps": 2}


def on_noise(cohort: Cohort, permutation: int) -> pd.Series:
    null = cohort.permuted(generator(0, "noise", permutation))
    scores = compare(null, seed=permutation, **LIGHT).summary["c_index"]
    peeked = null.select(screen(fill_median(null))["p"].nsmallest(4).index, ())
    control = compare(peeked, strategies="full", seed=permutation, **LIGHT)
    return pd.concat([scores, control.summary["c_index"].set_axis(["leaky control"])])


def main() -> None:
    narrow = load_cohort("parisi-public")
    wide = load_cohort("gse1992+gse4335", clinical=narrow.clinical)
    wide = wide.select(markers=wide.markers[:2000])
    rows = []
    for name, cohort in {
        "13 markers": narrow.complete_cases(),
        "13 markers, 20% missing": mask(narrow, 0.2, seed=0),
        "2,000 markers, 10% missing": mask(wide, 0.1, seed=0),
    }.items():
        scores = run_tasks(on_noise, cohort, range(PERMUTATIONS), n_jobs=-1, label=name)
        checks = {key: NoiseCheck(own.to_numpy()) for key, own in pd.DataFrame(scores).items()}
        control = checks.pop("leaky control")
        failed = [f"{key} {check}" for key, check in checks.items() if not check.passed]
        means = [check.mean for check in checks.values()]
        rows.append(
            (
                f"Every strategy scores 0.5 on noise: {name}",
                "within 3 SE of 0.5; a leaky control is not",
                f"{len(checks) - len(failed)} of {len(checks)} pass, from {min(means):.3f} to "
                f"{max(means):.3f}{''.join(f'; fails: {words}' for words in failed)}; "
                f"control {control}",
                f"Three-fold C on {len(cohort)} real patients, outcomes shuffled within strata. "
                "The control picks four markers on all patients first.",
            )
        )
    write_study("compare_noise", rows)


if __name__ == "__main__":
    main()
