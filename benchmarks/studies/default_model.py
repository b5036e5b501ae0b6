"""The default model beside plain Cox, ridge, a lasso, a forest and boosting, on the same folds.

Run as ``python -m benchmarks.studies.default_model``, with the ``peers`` group and R's glmnet.
Name learners, as in ``... default_model smooth ridge``, to keep the others' saved results.
"""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.rscript import run_baseline
from benchmarks.studies.record import RESULTS, write_study
from survmark import Cohort, fit_model, load_cohort
from survmark.cox.baseline import baseline_hazard
from survmark.metrics.accuracy import brier_score
from survmark.metrics.calibration import calibration_slope
from survmark.metrics.concordance import harrell_c
from survmark.model.step import prepared
from survmark.model.steps import Fill
from survmark.resampling.folds import balanced_folds
from survmark.resampling.seeds import generator
from survmark.selection.panel import panel_coef

SETS = (
    *("actg", "cancer", "colon", "GBSG2", "hepatoCellular", "mgus", "nki70", "nwtco", "ova"),
    *("prostate", "rdata", "rott2", "stagec", "support2", "veteran", "vlbw", "whas500"),
)
MOST_ROWS, REPEATS, FOLDS = 2000, 2, 5
SAVED = RESULTS.parent / "default_model_by_set.csv"

#: The held-out patients' scores and risks, and the CPU seconds of the fit.
Predicted = tuple[np.ndarray, np.ndarray, float]


def survset(name: str) -> Cohort:
    from SurvSet.data import SurvLoader

    frame = SurvLoader().load_dataset(name)["df"].drop(columns="pid")
    frame = frame.sample(min(len(frame), MOST_ROWS), random_state=0).sort_index()
    for column in frame.filter(like="fac_"):  # a level called "missing" is a level for everyone
        frame[column] = "level " + frame[column].cat.codes.astype(str)
    return Cohort(frame, time="time", event="event", markers="*")


def filled(cohort: Cohort, test: np.ndarray) -> Cohort:
    """Everyone, with gaps at the training medians."""
    return prepared(cohort, [Fill.learn(cohort.take(~test))]).as_recorded()


def with_baseline(cohort: Cohort, test: np.ndarray, at: float, score: np.ndarray) -> np.ndarray:
    score = score - score[~test].mean()
    (hazard,) = baseline_hazard(cohort.take(~test), score[~test]).values()
    return -np.expm1(-hazard.asof(at) * np.exp(np.minimum(score[test], 50)))


def ours(strategy: str, cohort: Cohort, test: np.ndarray, at: float) -> Predicted:
    start, model = time.process_time(), fit_model(cohort.take(~test), strategy)
    seconds, held = time.process_time() - start, cohort.take(test)
    return model.predict(held).to_numpy(), model.absolute_risk(held, at).to_numpy(), seconds


def plain_cox(cohort: Cohort, test: np.ndarray, at: float) -> Predicted:
    cohort, start = filled(cohort, test), time.process_time()
    coef = panel_coef(cohort.take(~test), cohort.markers).to_numpy()
    seconds, score = time.process_time() - start, coef @ cohort.design().x
    return score[test], with_baseline(cohort, test, at, score), seconds


def glmnet(cohort: Cohort, tests: np.ndarray, at: float) -> Iterator[Predicted]:
    with TemporaryDirectory() as folder:  # all the splits at once, as R is slow to start
        paths = [Path(folder) / f"{number}.csv" for number in range(len(tests))]
        for path, test in zip(paths, tests, strict=True):
            table = np.vstack([cohort.time, cohort.event, test, filled(cohort, test).design().x])
            np.savetxt(path, table.T, delimiter=",")
        printed = np.loadtxt(run_baseline("held_out_lasso.R", *paths).splitlines())
    for test, seconds, score in zip(tests, printed[:, 0], printed[:, 1:], strict=True):
        yield score[test], with_baseline(cohort, test, at, score), seconds


def forest(cohort: Cohort, test: np.ndarray, at: float) -> Predicted:
    from sksurv.ensemble import RandomSurvivalForest
    from sksurv.util import Surv

    x, y = filled(cohort, test).design().x.T, Surv.from_arrays(cohort.event, cohort.time)
    start = time.process_time()
    fit = RandomSurvivalForest(100, min_samples_leaf=15, random_state=0).fit(x[~test], y[~test])
    seconds = time.process_time() - start
    survival = fit.predict_survival_function(x[test], return_array=True)
    return fit.predict(x[test]), 1 - survival[:, fit.unique_times_ <= at][:, -1], seconds


def xgboost(cohort: Cohort, test: np.ndarray, at: float) -> Predicted:
    from xgboost import XGBRegressor

    x = filled(cohort, test).design().x.T
    y = (cohort.time + 1) * np.where(cohort.event, 1, -1)  # a negative time is a censored one
    settings = {"learning_rate": 0.03, "max_depth": 2, "subsample": 0.7, "colsample_bytree": 0.7}
    start = time.process_time()
    fit = XGBRegressor(objective="survival:cox", n_estimators=200, n_jobs=1, **settings)
    fit.fit(x[~test], y[~test])
    seconds, score = time.process_time() - start, fit.predict(x, output_margin=True).astype(float)
    return score[test], with_baseline(cohort, test, at, score), seconds


def each(learner: Callable[..., Predicted]) -> Callable[..., Iterator[Predicted]]:
    return lambda cohort, tests, at: (learner(cohort, test, at) for test in tests)


LEARNERS = {
    "smooth": each(partial(ours, "smooth")),
    "ridge": each(partial(ours, "ridge")),
    "Cox": each(plain_cox),
    "glmnet": glmnet,
    "forest": each(forest),
    "XGBoost": each(xgboost),
}


def measures(cohort: Cohort, learner: str) -> dict[str, float]:
    """The mean C of the folds, and the Brier score and slope of all the held-out risks."""
    at = float(np.median(cohort.time[cohort.event == 1]))
    streams = (generator(0, "study", repeat) for repeat in range(REPEATS))
    folds = [balanced_folds(cohort.event, cohort.stratum, FOLDS, stream) for stream in streams]
    tests = np.array([fold == held for fold in folds for held in range(FOLDS)])
    scores, risks, seconds = zip(*LEARNERS[learner](cohort, tests, at), strict=True)
    outcomes = [cohort.outcome.take(test) for test in tests]
    outcome, risk = cohort.outcome.take(np.nonzero(tests)[1]), np.concatenate(risks)
    log_hazard = np.log(-np.log1p(-np.clip(risk, 1e-4, 1 - 1e-4)))
    return {
        "C": np.mean(list(map(harrell_c, outcomes, scores))),
        "Brier": brier_score(outcome, risk, at).value,
        "slope": calibration_slope(outcome, log_hazard).value,
        "seconds": np.median(seconds),
    }


def claims(table: pd.DataFrame) -> list[tuple[str, str, str, str]]:
    def listed(values: pd.Series, digits: int) -> str:
        return ", ".join(f"{name} {values[name]:.{digits}f}" for name in LEARNERS)

    c_index, by_learner = table["C"].unstack(0), table.groupby("learner")
    behind, means = c_index.max(axis=1) - c_index["smooth"], by_learner.mean()
    return [
        (
            "`smooth` ranks held-out patients best",
            "the highest mean C, and 0.01 above plain Cox",
            listed(means["C"], 4),
            f"{REPEATS} x {FOLDS} folds of {len(SETS)} SurvSet cohorts, of at most {MOST_ROWS:,} "
            "rows. The peers fill gaps by medians; the forest (100 trees, leaves of 15) and "
            "XGBoost (200 trees of depth 2) are not tuned. The constants in `smooth` were chosen "
            "on these cohorts, which flatters it.",
        ),
        (
            "`smooth` is never far behind",
            "never 0.02 below the best on a cohort",
            f"at most {behind.max():.3f} ({behind.idxmax()})",
            "The same folds; the best is chosen with hindsight.",
        ),
        (
            "`smooth` gives accurate, calibrated risks",
            "a low Brier score, and a slope near 1",
            f"mean Brier score: {listed(means['Brier'], 4)}; median slope: "
            f"{listed(by_learner['slope'].median(), 2)}",
            "The same folds, at each cohort's median event time.",
        ),
        (
            "`smooth` is quick",
            "a fifth of the forest's time",
            f"{means['seconds']['smooth'] / means['seconds']['forest']:.3f} of it; seconds: "
            f"{listed(means['seconds'], 3)}",
            "CPU seconds a fit, on one core. Ours include filling gaps and the baseline hazard.",
        ),
    ]


def transported() -> tuple[str, str, str, str]:
    columns = ["age", "size", "grade", "nodes", "er", "pr"]
    old, new = (load_cohort(name).select(columns, ()) for name in ("rotterdam", "gbsg"))
    score, outcome = fit_model(old).predict(new), new.censor(5).outcome
    return (
        "`smooth` travels from Rotterdam to GBSG",
        "C of at least 0.675, and a slope from 0.85 to 1.3",
        f"C {harrell_c(outcome, score):.3f}, slope {calibration_slope(outcome, score).value:.2f}",
        "Six raw columns and no options, judged at five years. This pair was also in view when the "
        "form of the curves was chosen.",
    )


def main(learners: list[str]) -> None:
    cohorts = {name: survset(name) for name in SETS}
    for learner in learners:
        found = {(learner, name): measures(cohorts[name], learner) for name in SETS}
        table = pd.DataFrame(found).T.rename_axis(["learner", "set"]).round(5)
        if SAVED.exists():
            table = table.combine_first(pd.read_csv(SAVED, index_col=[0, 1]))
        table.to_csv(SAVED)
    write_study("default_model", [*claims(table), transported()])


if __name__ == "__main__":
    main(sys.argv[1:] or list(LEARNERS))
