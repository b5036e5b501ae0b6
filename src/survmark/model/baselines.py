"""A model's baseline hazards, one for each stratum, and its model of a competing event."""

from bisect import bisect_right
from operator import ge, gt
from typing import Any

import numpy as np
from pydantic import FiniteFloat

from survmark.model.fields import NameList, Numbers, Part, require_one_each

_SLACK = 1e-9  # a time converted from another unit may be off by rounding


class Baseline(Part):
    """One stratum's cumulative hazard at a risk score of zero: a step function of time.

    A paper prints it at a few times only. It is then ``tabulated``, and unknown between them.
    """

    times: Numbers
    cumulative_hazard: Numbers
    follow_up: FiniteFloat
    tabulated: bool = False

    def model_post_init(self, context: Any) -> None:
        times, hazard = self.times, self.cumulative_hazard
        require_one_each(times, cumulative_hazard=hazard)
        if any(map(ge, times, times[1:])) or any(map(gt, (0, *hazard), hazard)):
            raise ValueError("times must rise, and cumulative_hazard must not fall or be negative")

    def at(self, time: float) -> float:
        """The cumulative hazard by ``time``; NaN where it is not known."""
        steps = self.steps_by(time)
        if time * (1 - _SLACK) > self.follow_up or (
            self.tabulated and (self.times[steps - 1] if steps else 0) < time * (1 - _SLACK)
        ):
            return np.nan
        return self.cumulative_hazard[steps - 1] if steps else 0.0

    def steps_by(self, time: float) -> int:
        """How many of ``times`` have come by ``time``."""
        return bisect_right(self.times, time * (1 + _SLACK))


class CompetingModel(Part):
    """The cause-specific hazard of the competing event, on terms that the model's steps make."""

    terms: NameList
    coefficients: Numbers
    centres: Numbers
    baselines: dict[str, Baseline]
    events: int = 0
    aligned = ("terms", "coefficients", "centres")
