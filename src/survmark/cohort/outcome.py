"""The outcome: how long each patient was followed, and how that ended."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survmark.cohort.arrays import checked_codes, checked_numbers, refuse
from survmark.cohort.units import usual_time

_STILL_FOLLOWED = 0.15  # of every stratum, at the default horizon


@dataclass(frozen=True, eq=False, repr=False)
class Outcome:
    """Each patient's follow-up. Take a cohort's ``outcome``, or make one with :meth:`of`.

    Attributes:
        time: Follow-up times. Those that differed only by rounding are equal.
        event: 1 where follow-up ended with the event, and otherwise 0.
        competing: 1 where another cause ended it, after which the event cannot happen.
        stratum: Each patient's position in ``stratum_labels``. Patients are compared only within
            a stratum, and each has its own baseline hazard.
        stratum_labels: The strata's names.
        unit: What the times are measured in, if that is known.

    >>> from survmark import load_cohort
    >>> load_cohort("rotterdam-relapse").outcome.censor(5)
    <Outcome: 2,982 patients, 1,181 events, 94 competing>
    """

    time: np.ndarray
    event: np.ndarray
    competing: np.ndarray
    stratum: np.ndarray
    stratum_labels: tuple[str, ...] = ("all",)
    unit: str | None = None

    @classmethod
    def of(
        cls,
        time: ArrayLike,
        event: ArrayLike,
        *,
        competing: ArrayLike | None = None,
        strata: ArrayLike | None = None,
        unit: str | None = None,
    ) -> "Outcome":
        """Check plain arrays: times, events as 0 or 1, and any labels for the strata."""
        times = checked_numbers(time, "time")
        events = _indicator(event, "event", len(times))
        if not len(times):
            raise ValueError("There are no patients to measure.")
        refuse(times < 0, "time is negative", "Follow-up starts at zero.")
        none = np.zeros(len(times), np.int64)
        other = none if competing is None else _indicator(competing, "competing", len(times))
        refuse(
            events + other > 1, "event and competing are both 1", "Keep the one that came first."
        )
        outcome = cls(tie_times(times), events, other, none, unit=unit)
        if strata is None:
            return outcome
        codes, labels = checked_codes(strata, "strata", len(times))
        return replace(outcome, stratum=codes, stratum_labels=tuple(map(str, labels)))

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        other = f", {self.competing.sum():,} competing" if self.competing.any() else ""
        return f"<Outcome: {len(self):,} patients, {self.event.sum():,} events{other}>"

    def take(self, rows: np.ndarray) -> "Outcome":
        """The patients at these positions, or under this mask."""
        own = self.time[rows], self.event[rows], self.competing[rows], self.stratum[rows]
        return Outcome(*own, self.stratum_labels, self.unit)

    def censor(self, at: float) -> "Outcome":
        """Follow-up stopped at a time; an event at that very time counts."""
        if not at > 0:
            raise ValueError(f"The time at which to censor must be positive, not {at}.")
        time, seen = np.minimum(self.time, at), self.time <= at
        return replace(self, time=time, event=self.event * seen, competing=self.competing * seen)

    def unstratified(self) -> "Outcome":
        """The same patients as one stratum."""
        return replace(self, stratum=np.zeros_like(self.stratum), stratum_labels=("all",))

    def cause_specific(self) -> "Outcome":
        """The same patients with competing events counted as censoring."""
        return replace(self, competing=np.zeros_like(self.competing))

    def swapped(self) -> "Outcome":
        """The same patients with the competing event as the event, and the other way round."""
        return replace(self, event=self.competing, competing=self.event)

    def known_at(self, at: float) -> bool:
        """Whether the risk by a time can be told: someone is followed to it, or nobody is left."""
        if not len(self):
            return False
        last = self.time.max()
        ended = (self.event + self.competing)[self.time == last]
        return bool(last >= at * (1 - 1e-9) or ended.all())

    def permuted(self, rng: np.random.Generator) -> "Outcome":
        """The outcomes shuffled among the patients of each stratum."""
        shuffled = rng.permutation(len(self))
        donor = np.empty_like(shuffled)
        donor[np.argsort(self.stratum, kind="stable")] = shuffled[
            np.argsort(self.stratum[shuffled], kind="stable")
        ]
        return self.take(donor)

    def usual_horizon(self, latest: float = np.inf) -> float:
        """The default time for a risk, no later than ``latest``.

        It is five years, or else a round time to which 15% of every stratum are still followed.
        If no event comes by then, it lies midway between the first and the end of follow-up.
        """
        by_stratum = pd.Series(self.time).groupby(self.stratum)
        usual = usual_time(min(by_stratum.quantile(1 - _STILL_FOLLOWED).min(), latest), self.unit)
        first = self.time[self.event == 1].min(initial=np.inf)
        last = min(by_stratum.max().min(), latest)
        return float((first + last) / 2 if first <= last and not first <= usual > 0 else usual)


def tie_times(time: ArrayLike) -> np.ndarray:
    """Return times with those that differ only by rounding made equal, as R's ``aeqSurv`` does."""
    times = np.array(time, dtype=np.float64)
    distinct = np.unique(times)
    distinct = distinct[np.isfinite(distinct)]
    if len(distinct) < 2:
        return times
    tolerance = np.sqrt(np.finfo(np.float64).eps) * max(1.0, np.abs(distinct).mean())
    apart = np.diff(distinct) > tolerance
    if apart.all():
        return times
    cuts = distinct[np.append(True, apart)]
    tied = cuts[np.searchsorted(cuts, times, side="right") - 1]
    return np.where(np.isfinite(times), tied, times)


def stratum_rows(stratum: np.ndarray) -> list[np.ndarray]:
    """The row numbers of each stratum that has patients."""
    order = np.argsort(stratum, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1)


def _indicator(values: ArrayLike, name: str, patients: int) -> np.ndarray:
    ones = checked_numbers(values, name, patients)
    refuse((ones != 0) & (ones != 1), f"{name} is not 0 or 1", "Code an event 1, censoring 0.")
    return ones.astype(np.int64)
