"""How often the default and the published validation tests reject, with and without an effect."""

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.studies.record import write_study
from survmark.cohort.cohort import Cohort
from survmark.cohort.simulate import simulate
from survmark.cohort.twins import EMERSON
from survmark.datasets.spec import Spec
from survmark.resampling.loops import run_tasks
from survmark.resampling.seeds import derive, generator
from survmark.selection.blocks.panel import blocks_panel
from survmark.studies.emerson.frozen_score import frozen_score_test
from survmark.studies.emerson.imputed_pairs import validate_panel
from survmark.studies.emerson.split import split_by_column

PAIRS = 5

# Nodes are left out: markers that stand in for an omitted predictor do add to the baseline.
_CLINICAL = tuple(column for column in EMERSON.clinical if column.role == "clinical")
_NULL = replace(EMERSON, clinical=_CLINICAL, effects={}, measured_as="normal")
_WEAK = {marker: effect / 2 for marker, effect in EMERSON.effects.items()}

#: What is simulated, in words and as a specification, with the replicates and the target.
SCENARIOS = (
    ("no marker has an effect", _NULL, 1000, "3% to 7%"),
    (
        "four markers have log hazard ratios of 0.075 to 0.25 in size",
        replace(_NULL, effects=_WEAK),
        400,
        "more often than the published test",
    ),
)

_AGE = generator(0, "age").normal(size=338)

#: How a clinical variable may defeat a straight line: from its normal score, the log hazard, what
#: is recorded, and the share of it that is missing.
FOLLOWERS = {
    "has a U-shaped effect": (lambda z: 0.45 * (z + 0.7) ** 2, lambda z: z, 0.0),
    "is log-normal": (lambda z: 0.9 * z, lambda z: np.exp(1.5 * z), 0.0),
    "is 40% missing": (lambda z: 0.9 * z, lambda z: z, 0.4),
    "has a threshold effect": (lambda z: 1.6 * (z > 0.5), lambda z: z, 0.0),
    "has one at its 15th percentile": (lambda z: 1.6 * (z > -1.04), lambda z: z, 0.0),
    "has one at its 45th percentile": (lambda z: 1.6 * (z > -0.13), lambda z: z, 0.0),
    "has one at its 90th percentile": (lambda z: 1.6 * (z > 1.28), lambda z: z, 0.0),
    "interacts with another": (lambda z: 0.5 * (z + 1) * (_AGE + 1), lambda z: z, 0.0),
}


def follower_p(kind: str, seed: int, effect: float = 0.0) -> float:
    """The test of four markers, 20% missing, that follow the clinical variable's true effect."""
    log_hazard, recorded, gaps = FOLLOWERS[kind]
    rng = generator(seed, "followers")
    z, noise = rng.normal(size=338), rng.normal(size=(338, 4))
    true = log_hazard(z) - log_hazard(z).mean()
    markers = pd.DataFrame(
        0.7 * (true / true.std())[:, None] + 0.51**0.5 * noise, columns=[*"abcd"]
    )
    time = rng.exponential(np.exp(-true - effect * noise.sum(axis=1) / 2))
    censoring = rng.uniform(0, 1.5, 338)
    frame = markers.mask(rng.random(markers.shape) < 0.2).assign(
        time=np.minimum(time, censoring),
        event=time <= censoring,
        size=np.where(rng.random(338) < gaps, np.nan, recorded(z)),
    )
    clinical = ["size", "age"] if kind == "interacts with another" else ["size"]
    frame["age"] = _AGE
    patients = Cohort(frame, time="time", event="event", markers=[*"abcd"], clinical=clinical)
    return frozen_score_test(patients, pd.Series(1.0, patients.variables), patients.markers).p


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
    for kind in FOLLOWERS:
        size, power = (
            np.mean([follower_p(kind, seed, effect) < 0.05 for seed in range(replicates)])
            for effect, replicates in ((0.0, 1000), (0.3, 400))
        )
        rows.append(
            {
                "claim": "The default validation test rejects at the 5% level when markers only "
                f"follow a clinical variable that {kind}",
                "target": "at most 8%" + " (not met)" * bool(size > 0.08),
                "found": f"{size:.1%} (power, with an effect of their own: {power:.0%})",
                "method": "1,000 cohorts of 338 patients, with four markers that correlate at 0.7 "
                "with the variable's effect and are 20% missing. For power, 400 cohorts in which "
                "the rest of their sum has a log hazard ratio of 0.3 per SD.",
            }
        )
    write_study("validation_test", rows)


if __name__ == "__main__":
    main()
