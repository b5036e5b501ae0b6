"""False claims and power of `added_value`: ``python -m benchmarks.studies.added_value``."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.studies.record import write_study
from survmark import Cohort, fit_cox
from survmark.cox.inference import ChiSquareTest
from survmark.resampling.seeds import generator
from survmark.validation.added import added_value

REPLICATES = 1000
PATIENTS = 300
EVENT_SHARE = 0.4


@dataclass(frozen=True)
class Case:
    """One kind of cohort. The markers follow a clinical variable with log hazard ratio 0.9."""

    markers: int = 10
    follows: float = 0.4
    twist: str = ""
    effects: tuple[float, ...] = ()
    factor: float = 0.0  # the effect of a factor that all the markers share
    shape: Callable[..., np.ndarray] | None = None  # the effect of two clinical variables
    trial: float | None = None  # the power to match


def threshold(first: np.ndarray, second: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A step somewhere between the 10th and 90th percentiles, drawn anew for each cohort."""
    return first > np.quantile(first, rng.uniform(0.1, 0.9))


def interaction(first: np.ndarray, second: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return first + second + first * second


def both_high(first: np.ndarray, second: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (first > rng.uniform(-0.5, 0.5)) & (second > rng.uniform(-0.5, 0.5))


CASES = {
    "10 markers at r = 0.4": Case(),
    "1,000 such markers": Case(1000),
    "100 rare binary markers": Case(100, twist="rare"),
    "a U-shaped clinical effect, r = 0.7": Case(follows=0.7, twist="U"),
    "a log-normal clinical variable, r = 0.7": Case(follows=0.7, twist="log-normal"),
    "a clinical variable 40% missing, r = 0.7": Case(follows=0.7, twist="clinical gaps"),
    "markers 30% missing at random, r = 0.7": Case(follows=0.7, twist="marker gaps"),
    "markers missing in 70% of the censored, r = 0.7": Case(follows=0.7, twist="outcome gaps"),
    "100 strata of three, r = 0.7": Case(follows=0.7, twist="strata"),
    "ten batches that differ in markers and outcome, r = 0.7": Case(follows=0.7, twist="batches"),
    "one marker, and ten more clinical variables, r = 0.7": Case(1, 0.7, "crowded"),
    "a threshold anywhere in a clinical variable, r = 0.7": Case(follows=0.7, shape=threshold),
    "such a threshold, r = 0.4": Case(shape=threshold),
    "such a threshold and one marker, r = 0.7": Case(1, 0.7, shape=threshold),
    "an interaction of two clinical variables, r = 0.7": Case(follows=0.7, shape=interaction),
    "a risk that needs both of two to be high, r = 0.7": Case(follows=0.7, shape=both_high),
    "one of 10 markers at 0.4 per SD": Case(effects=(0.4,), trial=0.83),
    "both of two markers at 0.2 per SD": Case(2, effects=(0.2, 0.2), trial=0.79),
    "both of those, if they follow no clinical variable": Case(
        2, 0, effects=(0.2, 0.2), trial=0.79
    ),
    "1,000 markers that share a factor of 0.3 per SD": Case(1000, factor=0.3, trial=0.85),
}


def simulated(case: Case, rng: np.random.Generator) -> Cohort:
    clinical, factor = rng.standard_normal((2, PATIENTS))
    recorded = rng.standard_normal((2 if case.shape else 0, PATIENTS))
    if case.shape:
        effect = case.shape(*recorded, rng)
        clinical = (effect - effect.mean()) / effect.std()
    own = rng.standard_normal((case.markers, PATIENTS))
    own = 0.3 * factor + np.sqrt(1 - 0.3**2) * own if case.factor else own
    markers = case.follows * clinical + np.sqrt(1 - case.follows**2) * own
    score = 0.9 * ((clinical**2 - 1) / np.sqrt(2) if case.twist == "U" else clinical)
    acting = (markers > 0 if case.twist == "step" else markers)[: len(case.effects)]
    score = score + case.factor * factor + np.dot(case.effects, acting)
    groups = {"strata": PATIENTS // 3, "batches": 10}.get(case.twist, 0)
    group = np.arange(PATIENTS) % max(groups, 1)
    if groups:
        shift = rng.standard_normal(groups)[group]
        score, markers = score + shift, markers + shift
    waiting = rng.standard_exponential(PATIENTS) / np.exp(score)
    leaving = rng.uniform(0.2, 1, PATIENTS)
    leaving *= np.quantile(waiting / leaving, EVENT_SHARE)
    event = waiting <= leaving

    chance = rng.random(markers.shape)
    if case.twist == "rare":
        markers = (markers > 2.05).astype(float)  # 2% are carriers
    elif case.twist == "log-normal":
        clinical = np.exp(clinical)
    elif case.twist == "clinical gaps":
        clinical[chance[0] < 0.4] = np.nan
    elif case.twist == "marker gaps":
        markers[chance < np.where(clinical > 0, 0.45, 0.15)] = np.nan
    elif case.twist == "outcome gaps":
        markers[:, ~event & (chance[0] < 0.7)] = np.nan
    others = rng.standard_normal((10 if case.twist == "crowded" else 0, PATIENTS))
    if case.shape:
        clinical, others = recorded[0], recorded[1:]
    names = [f"m{j}" for j in range(len(markers))], [f"c{j}" for j in range(1 + len(others))]
    frame = pd.DataFrame(np.vstack([markers, clinical, others]).T, columns=names[0] + names[1])
    return Cohort(
        frame.assign(time=np.minimum(waiting, leaving), event=event, group=group),
        time="time",
        event="event",
        markers=names[0],
        clinical=names[1],
        strata="group" if case.twist == "strata" else None,
        batch="group" if case.twist == "batches" else None,
    )


def says_yes(name: str, replicates: int) -> float:
    cohorts = (simulated(CASES[name], generator(0, name, k)) for k in range(replicates))
    return float(np.mean([added_value(one, seed=k).evidence for k, one in enumerate(cohorts)]))


def true_model_says_yes(name: str, replicates: int) -> float:
    """The power of the likelihood ratio on the same cohorts, given each effect's true form."""
    claims = []
    for k in range(replicates):
        cohort = simulated(CASES[name], generator(0, name, k))
        gain = fit_cox(cohort).loglik - fit_cox(cohort.select(())).loglik
        claims.append(ChiSquareTest(2 * gain, len(cohort.markers)).p <= 0.05)
    return float(np.mean(claims))


def main(replicates: int = REPLICATES) -> None:
    rows = []
    for name, case in CASES.items():
        share = says_yes(name, replicates)
        print(name, share, flush=True)
        more = " Each marker loads 0.3 on the factor." * bool(case.factor)
        if case.effects:
            power = true_model_says_yes(name, replicates)
            more = f" The likelihood ratio of the true model says yes in {power:.1%}."
        aim = "finds" if case.trial else "claims nothing for useless markers, with"
        met = share >= case.trial - 0.05 if case.trial else share <= 0.08
        target = f"yes in at least {case.trial - 0.05:.0%}" if case.trial else "yes in at most 8%"
        rows.append(
            (
                f"`added_value` {aim} {name}",
                target + " (not met)" * (not met),
                f"{share:.1%} (SE {np.sqrt(share * (1 - share) / replicates):.1%})",
                f"{replicates:,} simulated cohorts of {PATIENTS} patients with "
                f"{EVENT_SHARE * PATIENTS:.0f} events. A clinical effect has a log hazard ratio "
                f"of 0.9 per SD, and the markers follow it at r = {case.follows:g}." + more,
            )
        )
    write_study("added_value", rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
