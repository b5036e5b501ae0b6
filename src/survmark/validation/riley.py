"""How many patients a model needs, by the criteria of Riley et al. (2019, 2020)."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survmark.cohort.names import counted
from survmark.cohort.outcome import Outcome
from survmark.cox.engine import newton
from survmark.cox.likelihood import partial_loglik
from survmark.cox.risk_sets import risk_sets
from survmark.metrics.estimate import Z95

_SHRINKAGE = 0.9
_OPTIMISM = 0.05  # in Nagelkerke's R2
_MARGIN = 0.05  # in the overall risk
_ASSUMED_SHARE = 0.15  # of the largest possible R2, which they advise where nothing is known


@dataclass(frozen=True)
class SampleSize:
    """The result of :func:`sample_size`.

    Attributes:
        table: The ``patients`` and ``events`` that each criterion needs, then the cohort's own.
        parameters: The candidate coefficients.
        r2: The Cox-Snell R2 that was anticipated.
        assumed: Whether that is Riley's default, for want of a score that predicts.
    """

    table: pd.DataFrame
    parameters: int
    r2: float
    assumed: bool

    @property
    def needed(self) -> int:
        """The patients who meet all three criteria."""
        return int(self.table["patients"].iloc[:-1].max())

    def __str__(self) -> str:
        has = int(self.table["patients"].iloc[-1])
        size = counted(self.parameters, "candidate coefficient")
        source = "assumed, as 15% of the largest possible" if self.assumed else "estimated"
        return (
            f"By Riley's criteria, a model with {size} and a Cox-Snell R² of {self.r2:.3f} "
            f"({source}) needs {self.needed:,} patients like these to develop; "
            f"this cohort has {'' if has >= self.needed else 'only '}{has:,}."
        )


def sample_size(
    outcome: Outcome,
    parameters: int,
    at: float,
    *,
    score: ArrayLike | None = None,
    r2: float | None = None,
) -> SampleSize:
    """The patients needed to develop a model, given this cohort's event rate and follow-up.

    Args:
        outcome: The cohort's follow-up.
        parameters: Candidate coefficients, before any selection.
        at: The time at which risks are to be predicted.
        score: Risk scores from a model that did not see these patients, which give the R2.
        r2: The Cox-Snell R2 to anticipate, in place of that.
    """
    patients, events = len(outcome), int(outcome.event.sum())
    share, rate = events / patients, events / outcome.time.sum()
    largest = -math.expm1(2 * share * (math.log(share) - 1))
    if r2 is None:
        r2 = 0.0 if score is None else _explained(outcome, np.asarray(score, float))
    assumed = not 0 < r2 < largest
    r2 = _ASSUMED_SHARE * largest if assumed else r2

    def for_shrinkage(factor: float) -> float:
        return parameters / ((factor - 1) * math.log1p(-r2 / factor))

    # With exponential times, the log of the rate has a variance of one over the events.
    spread = rate * at * math.exp(-rate * at)
    needs = {
        "Shrinkage of at most 10%": for_shrinkage(_SHRINKAGE),
        "Optimism in R² of at most 0.05": for_shrinkage(r2 / (r2 + _OPTIMISM * largest)),
        "Overall risk within 5 points": (Z95 * spread / _MARGIN) ** 2 / share,
    }
    counts = pd.Series(
        {name: math.ceil(n) for name, n in needs.items()} | {"This cohort": patients}
    )
    table = pd.DataFrame({"patients": counts, "events": (counts * share).round().astype(int)})
    return SampleSize(table.rename_axis("Criterion"), parameters, r2, assumed)


def _explained(outcome: Outcome, score: np.ndarray) -> float:
    """The score's R2, less the one unit of likelihood ratio that fitting its slope earns."""
    risk, zero = risk_sets(outcome), np.zeros(1)
    fit = newton(np.array([score]), risk, np.arange(1), zero, zero)
    ratio = 2 * (fit.loglik - partial_loglik(np.zeros(len(score)), risk)) - 1
    return -math.expm1(-ratio / len(score)) if fit.coef[0] > 0 else 0.0
