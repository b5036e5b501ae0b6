"""The cumulative incidence: the share of patients who have had the event by each time."""

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cohort.outcome import Outcome
from survmark.metrics.estimate import Z95, Estimate


def cumulative_incidence(cohort: Cohort | Outcome, at: float) -> float:
    """The chance of the event by time ``at``, by Aalen and Johansen's estimator.

    A patient with a competing event can never have the event. Without competing events this is
    one minus Kaplan-Meier. Strata are pooled.

    >>> from survmark import load_cohort
    >>> round(cumulative_incidence(load_cohort("gbsg"), at=5), 2)
    0.51

    Raises:
        ValueError: If follow-up stops before ``at``.
    """
    outcome = cohort.outcome if isinstance(cohort, Cohort) else cohort
    if not 0 <= at < np.inf:
        raise ValueError(f"The time for a cumulative incidence must be zero or more, not {at}.")
    if np.isnan(risk := observed_risk(outcome, at).value):
        raise ValueError(
            f"No patient is followed to time {at:g}: the longest follow-up is "
            f"{outcome.time.max(initial=0):g}. Choose an earlier time, in the cohort's own unit."
        )
    return risk


def observed_risk(outcome: Outcome, at: float) -> Estimate:
    """:func:`cumulative_incidence` with its interval; NaN if follow-up stops too early to tell."""
    if not outcome.known_at(at):
        return Estimate(np.nan, np.nan, np.nan, np.nan)
    curve = incidence_curve(outcome)
    return Estimate(*curve.iloc[curve.index.searchsorted(at * (1 + 1e-9), "right") - 1].tolist())


def incidence_curve(outcome: Outcome) -> pd.DataFrame:
    """The cumulative incidence from time zero and at each follow-up time, with strata pooled.

    The columns are ``risk``, ``se``, and the 95% limits ``low`` and ``high``. The error is the
    infinitesimal jackknife's, which is Greenwood's without competing events. The limits are formed
    on the scale of ``log(-log(1 - risk))``, and are NaN at a risk of 0 or 1.
    """
    times, position, leaving = np.unique(outcome.time, return_inverse=True, return_counts=True)
    at_risk = len(outcome) - leaving.cumsum() + leaving
    hazard = np.bincount(position, outcome.event) / at_risk
    either = np.bincount(position, outcome.event + outcome.competing) / at_risk
    free = np.append(1.0, np.cumprod(1 - either))[:-1]
    risk = np.minimum(np.cumsum(free * hazard), 1)
    # The delta method's sum over earlier times of (risk - risk then)^2 and so on, multiplied out.
    square = either / np.maximum(at_risk * (1 - either), 0.5)
    cross = free * hazard / at_risk
    variance = (
        risk**2 * square.cumsum()
        - 2 * risk * np.cumsum(square * risk + cross)
        + np.cumsum(square * risk**2 + 2 * cross * risk + free * cross * (1 - hazard))
    )
    risk, se = np.append(0.0, risk), np.append(0.0, np.sqrt(np.maximum(variance, 0)))
    left = np.where((risk > 0) & (risk < 1 - 1e-12), 1 - risk, np.nan)
    power = np.exp(Z95 * se / (left * np.log(left)))
    columns = {"risk": risk, "se": se, "low": 1 - left**power, "high": 1 - left ** (1 / power)}
    return pd.DataFrame(columns, pd.Index(np.append(0.0, times), name="time"))
