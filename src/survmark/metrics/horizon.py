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
    exactly that time, is a control; so is one with a competing event. Those censored earlier
    weigh nothing, and the rest stand in for them. This assumes that, within a stratum, censoring
    is unrelated to risk.

    Raises:
        ValueError: If there is no case or no control, or a stratum is not followed to ``at``.
    """

    def __init__(self, outcome: Outcome, at: float) -> None:
        times, self.stratum = outcome.time.copy(), outcome.stratum
        if not 0 < at < np.inf:
            raise ValueError(f"The time at which to judge predictions must be positive, not {at}.")
        self.at = float(at)
        times[np.isclose(times, at, rtol=1e-9, atol=0)] = at
        self.outcome = replace(outcome, time=times).censor(at)
        self.time, self.case = self.outcome.time, self.outcome.event
        self.control = ((self.time == at) & (self.case == 0)) | (self.outcome.competing == 1)
        for rows in stratum_rows(self.stratum):
            if not (times.max() >= at and self.outcome.take(rows).known_at(at)):
                who = "No patient" if len(rows) == len(times) else "In one stratum, no patient"
                raise ValueError(
                    f"{who} is followed to time {at:g}: the longest follow-up is "
                    f"{times[rows].max():g}. Choose an earlier time, in the cohort's own unit."
                )
        if not (self.case.any() and self.control.any()):
            who = "Every patient still followed" if self.case.any() else "No patient"
            raise ValueError(f"{who} has the event by time {at:g}. Choose another time.")
        self.censoring = Censoring(self.outcome)
        self.weight = (self.case + self.control) / self.censoring.followed

    def mean(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        """The mean that ``values`` would have without censoring, and each patient's influence."""
        return self.censoring.mean((self.case + self.control) * values)

    def checked_risk(self, risk: ArrayLike) -> np.ndarray:
        """One predicted chance of the event for each patient."""
        chance = checked_numbers(risk, "risk", len(self.time))
        remedy = "Give each patient's chance of the event, not a risk score."
        refuse((chance < 0) | (chance > 1), "risk is outside 0 to 1", remedy)
        return chance


def can_judge(outcome: Outcome, at: float) -> bool:
    """Whether risks by ``at`` can be judged in these patients, even if follow-up ends just then."""
    try:
        Horizon(outcome, at)
    except ValueError:
        return False
    return True
