"""The tuned lasso and ridge against ``cv.glmnet``, by C in new patients over many cohorts."""

import numpy as np

from benchmarks.studies.record import write_study
from benchmarks.suites.penalised import SELECTORS, c_index, glmnet, halves

CASES = (("lasso", 50, 30), ("ridge", 50, 30), ("ridge", 500, 20))


def main() -> None:
    rows = []
    for name, markers, cohorts in CASES:
        found = []
        for seed in range(cohorts):
            training, new = halves(markers, seed)
            both = SELECTORS[name](training), glmnet(training, name)[1:]
            found.append([c_index(new, coef) for coef in both])
        ours, theirs = np.transpose(found)
        error = (ours - theirs).std(ddof=1) / np.sqrt(cohorts)
        rows.append(
            (
                f"The tuned {name} ranks as well as glmnet's: {markers} markers",
                "no lower C",
                f"{ours.mean():.4f} against {theirs.mean():.4f}; the difference has an SE of "
                f"{error:.4f}",
                f"Mean C in 3,000 new patients over {cohorts} simulated cohorts of 600. Each side "
                "draws its own five folds, and glmnet takes `lambda.min`.",
            )
        )
    write_study("penalised_accuracy", rows)


if __name__ == "__main__":
    main()
