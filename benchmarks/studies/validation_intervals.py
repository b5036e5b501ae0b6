"""Coverage of the validation intervals: ``python -m benchmarks.studies.validation_intervals``."""

import numpy as np
import pandas as pd

from benchmarks.studies.record import write_study
from survmark.cohort.outcome import Outcome
from survmark.metrics.accuracy import auc_at, brier_score, scaled_brier
from survmark.metrics.calibration import (
    calibration_curve,
    calibration_slope,
    observed_over_expected,
)
from survmark.metrics.concordance import concordance_interval, uno_concordance
from survmark.metrics.estimate import Estimate
from survmark.metrics.net_benefit import decision_curve
from survmark.resampling.seeds import generator
from survmark.validation.external import MEASURES

REPLICATES, PATIENTS, POPULATION, AT, THRESHOLD = 1000, 400, 1_000_000, 5.0, 0.4
#: How far each model stretches the true log hazard ratio.
MODELS = {"calibrated": 1.0, "overfitted": 1.6}
NAMES = MEASURES | {"net_benefit": f"Net benefit at {THRESHOLD:.0%}"}


def measured(patients: int, stretch: float, rng: np.random.Generator) -> dict[str, Estimate]:
    """Every measure of one model in one simulated cohort."""
    truth = rng.normal(0, 0.8, patients)
    onset, lost = rng.exponential(10 / np.exp(truth)), rng.uniform(0, 12, patients)
    end = np.minimum(lost, AT)
    time, event = np.minimum(onset, end), onset <= end
    score = stretch * truth
    risk = 1 - np.exp(-AT / 10 * np.exp(score))
    benefit = decision_curve(
        Outcome.of(time, event), {"model": risk}, AT, thresholds=THRESHOLD
    ).iloc[0]
    return {
        "harrell_c": concordance_interval(Outcome.of(time, event), score),
        "uno_c": uno_concordance(Outcome.of(time, event), score),
        "auc": auc_at(Outcome.of(time, event), score, AT),
        "slope": calibration_slope(Outcome.of(time, event), score),
        "observed_expected": observed_over_expected(Outcome.of(time, event), risk, AT),
        "ici": calibration_curve(Outcome.of(time, event), risk, AT).ici,
        "brier": brier_score(Outcome.of(time, event), risk, AT),
        "scaled_brier": scaled_brier(Outcome.of(time, event), risk, AT),
        "net_benefit": Estimate(benefit["net_benefit"], np.nan, benefit["low"], benefit["high"]),
    }


def coverage(model: str) -> pd.Series:
    truth = measured(POPULATION, MODELS[model], generator(0, model, "population"))
    runs = (measured(PATIENTS, MODELS[model], generator(0, model, k)) for k in range(REPLICATES))
    covered = [{key: e.low <= truth[key].value <= e.high for key, e in run.items()} for run in runs]
    return pd.DataFrame(covered).mean()


def main() -> None:
    shares = {model: coverage(model) for model in MODELS}
    method = (
        f"{REPLICATES:,} simulated cohorts of {PATIENTS} for each model, about a third censored "
        f"before the time judged. The true value is that in {POPULATION:,} patients."
    )
    rows = [
        (
            f"{name}: the 95% interval covers the true value",
            "at least 95%" if key == "ici" else "92-98%",
            ", ".join(f"{share[key]:.1%} ({model} model)" for model, share in shares.items()),
            method,
        )
        for key, name in NAMES.items()
    ]
    write_study("validation_intervals", rows)


if __name__ == "__main__":
    main()
