"""The chance of still being followed, whose inverse undoes censoring."""

import numpy as np

from survmark.cohort.outcome import Outcome, stratum_rows


class Censoring:
    """The Kaplan-Meier estimate of censoring, within each stratum.

    An event of either kind comes before a censoring at the same time.

    Attributes:
        followed: Each patient's chance of being followed up to their own time. They were at risk
            throughout, so it is never zero.
    """

    def __init__(self, outcome: Outcome) -> None:
        time = outcome.time
        self.followed = np.empty(len(time))
        self._censored = 1 - outcome.event - outcome.competing
        self._strata = []
        for rows in stratum_rows(outcome.stratum):
            _, position, leaving = np.unique(time[rows], return_inverse=True, return_counts=True)
            lost = np.bincount(position, self._censored[rows])
            later = len(rows) - leaving.cumsum()
            hazard = lost / np.maximum(lost + later, 1)
            self.followed[rows] = np.append(1.0, np.cumprod(1 - hazard))[position]
            self._strata.append((rows, position, hazard, np.maximum(later, 1)))

    def mean(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        """The mean that ``values``, zero for the censored, would have without censoring.

        With it comes each patient's influence: the derivative with respect to her weight, whose
        Euclidean norm is the infinitesimal-jackknife standard error. It allows for the censoring
        weights being estimated.
        """
        terms = values / self.followed
        mean, effect = float(terms.mean()), np.empty(len(terms))
        # How each patient's weight in the Kaplan-Meier estimate moves the sum of the terms.
        for rows, position, hazard, later in self._strata:
            sums = np.bincount(position, terms[rows])
            mean_later = (sums.sum() - sums.cumsum()) / later
            exposure = hazard * mean_later
            own = (mean_later - exposure)[position] * self._censored[rows]
            effect[rows] = own - (exposure.cumsum() - exposure)[position]
        return mean, (terms - mean + effect) / len(terms)
