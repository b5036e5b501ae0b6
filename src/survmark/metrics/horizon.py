"""Who has had the event by a set time, allowing for patients who were censored before it."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from survmark.cohort.arrays import checked_numbers, refuse
from survmark.cohort.outcome import Outcome, stratum_rows
from survmark.metrics.censoring import Censoring


class Horizon:
    """Follow-up stopped at time ``at``, with inverse-probability-of-censoring weights.

    A case has the event by ``at``. A patient followed to ``at`` without it, even one censored at
    exactly that time, is a control. Those censored earlier weigh nothing, and the rest stand in
    for them. This assumes that, within a stratum, censoring is unrelated to risk.

    Raises:
        ValueError: If there is no case or no control, or a stratum is not followed to ``at``.
    """

    def __init__(self, outcome: Outcome, at: float) -> None:
        times, events, self.stratum = outcome.time.copy(), outcome.event, outcome.stratum
        if not 0 < at < np.inf:
            raise ValueError(f"The time at which to judge predictions must be positive, not {at}.")
        self.at = float(at)
        times[np.isclose(times, at, rtol=1e-9, atol=0)] = at
        self.outcome = replace(outcome, time=times).censor(at)
        self.time, self.case = self.outcome.time, self.outcome.event
        self.control = (self.time == at) & (self.case == 0)
        for rows in stratum_rows(self.stratum):
            last = rows[times[rows] == times[rows].max()]
            if times[last[0]] < at and not (self.control.any() and events[last].all()):
                who = "No patient" if len(rows) == len(times) else "In one stratum, no patient"
                raise ValueError(
                    f"{who} is followed to time {at:g}: the longest follow-up is "
                    f"{times[last[0]]:g}. Choose an earlier time, in the cohort's own unit."
                )
        if not (self.case.any() and self.control.any()):
            who = "Every patient still followed" if self.case.any() else "No patient"
            raise ValueError(f"{who} has the event by time {at:g}. Choose another time.")
        self._censoring = Censoring(self.outcome)
        self.weight = (self.case + self.control) / self._censoring.followed

    def mean(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        """The mean that ``values`` would have without censoring, and each patient's influence.

        The influence is the derivative with respect to the patient's weight, so its Euclidean
        norm is the infinitesimal-jackknife standard error. It allows for the censoring weights
        being estimated.
        """
        terms = self.weight * values
        mean = float(terms.mean())
        return mean, (terms - mean + self._censoring.effect_on(terms)) / len(terms)

    def checked_risk(self, risk: ArrayLike) -> np.ndarray:
        """One predicted chance of the event for each patient."""
        chance = checked_numbers(risk, "risk", len(self.time))
        remedy = "Give each patient's chance of the event, not a risk score."
        refuse((chance < 0) | (chance > 1), "risk is outside 0 to 1", remedy)
        return chance

    def in_time_order(self) -> np.ndarray:
        """Row numbers by time, with events before the censorings that tie with them."""
        return np.lexsort((-self.case, self.time))

    def observed_risk(self, rows: np.ndarray) -> tuple[float, float]:
        """The Kaplan-Meier risk and Greenwood's variance, for some of :meth:`in_time_order`.

        Both are NaN if the last of these patients is censored too early to tell.
        """
        if not len(rows) or not (self.case[rows[-1]] or self.control[rows[-1]]):
            return np.nan, np.nan
        at_risk = len(rows) - np.flatnonzero(self.case[rows]).astype(float)
        survival = float(np.prod(1 - 1 / at_risk))
        return 1 - survival, survival**2 * float(np.sum(1 / (at_risk * np.maximum(at_risk - 1, 1))))
