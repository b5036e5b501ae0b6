"""Whether the swarm beats random search and finds planted genes."""

import numpy as np

from benchmarks.studies.record import write_study
from survmark.assays.repeats import find_repeats
from survmark.cohort.simulate import simulate
from survmark.datasets.bundled import load_cohort
from survmark.datasets.spec import Spec
from survmark.resampling.seeds import generator
from survmark.selection.swarm.search import swarm_search
from survmark.studies.chacolla.splits import Holdout, random_splits

SPLITS, SEARCHES = 10, 10
COHORTS, SWARMS = 20, 100


def against_random_search() -> tuple[str, ...]:
    cohort = load_cohort("chacolla-public")
    cohort = cohort.take(find_repeats(cohort).first)
    means = []
    for seed, held in enumerate(random_splits(cohort, SPLITS)):
        train = Holdout(cohort, held).train
        searches = (
            swarm_search(train, models=SEARCHES, seed=seed, **budget)
            for budget in ({"particles": 20, "epochs": 200}, {"particles": 4000, "epochs": 1})
        )
        means.append([search.models["likelihood_ratio"].mean() for search in searches])
    swarm, blind = np.transpose(means)
    ratio = swarm / blind
    return (
        "At equal numbers of gene sets, the swarm's likelihood ratio beats random search's",
        "at least 1.5 times",
        f"{ratio.mean():.2f} times ({swarm.mean():.0f} against {blind.mean():.0f}); "
        f"{ratio.min():.2f} to {ratio.max():.2f} over the splits",
        f"{SPLITS} training halves of the three real series, {len(cohort.markers):,} genes; on "
        f"each, {SEARCHES} searches of each kind through 4,000 sets of ten genes.",
    )


def planted_genes() -> tuple[str, ...]:
    found = []
    for seed in range(COHORTS):
        planted = [f"M{k + 1}" for k in generator(seed, "planted").choice(2000, 5, replace=False)]
        spec = Spec(patients=700, markers=2000, effects=dict.fromkeys(planted, 0.5), noise=0.5)
        search = swarm_search(simulate(spec, seed=seed), models=SWARMS, seed=seed)
        found.append(len(set(planted) & set(search.most_frequent(10))))
    return (
        "Planted genes are among the swarm's ten most frequent",
        "at least 4 of 5",
        f"{np.mean(found):.2f} of 5 on average; at least 4 in {sum(n >= 4 for n in found)} of "
        f"{COHORTS} cohorts",
        f"{COHORTS} simulated cohorts of 700 patients and 2,000 correlated genes, five of them "
        f"placed at random with a log hazard ratio of 0.5; {SWARMS} swarms on each.",
    )


def main() -> None:
    rows = [against_random_search(), planted_genes()]
    write_study("swarm_recovery", rows)


if __name__ == "__main__":
    main()
