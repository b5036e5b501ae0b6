"""Fine and Gray's regression of the cumulative incidence, which smooths a calibration curve."""

import numpy as np

from survmark.metrics.horizon import Horizon

_MOST_STEPS = 30


class Subdistribution:
    """A Cox model in which a patient with a competing event stays at risk.

    She weighs what her chance would be of still being followed. Without competing events it is
    the plain Cox model. Ties follow Efron.

    Args:
        horizon: The patients' follow-up, as one stratum.
        x: A few terms, by patients.

    Attributes:
        fitted: False if a term is constant, or the likelihood has no maximum.
    """

    def __init__(self, horizon: Horizon, x: np.ndarray) -> None:
        order = np.lexsort((-horizon.case, horizon.time))  # events lead among tied times
        followed = horizon.censoring.followed[order]
        self._cases = np.flatnonzero(horizon.case[order])
        times = horizon.time[order][self._cases]
        first, last = np.searchsorted(times, times), np.searchsorted(times, times, side="right")
        self._gone = (np.arange(len(times)) - first) / (last - first)
        self._first, self._after = self._cases[first], self._cases[last - 1] + 1
        self._stays = horizon.outcome.competing[order] / followed
        self._followed = followed[self._cases]
        self._mean, self._scale = x.mean(axis=1)[:, None], x.std(axis=1)[:, None]
        self.fitted = bool((self._scale > 1e-10).all()) and self._fit(self._standard(x)[:, order])

    def log_hazard(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log cumulative hazard at the horizon, and its loadings on each source of error."""
        z = self._standard(x)
        loadings = np.linalg.cholesky(self._covariance).T @ (z - self._centre[:, None])
        errors = np.vstack([np.full(z.shape[1], self._baseline_se), loadings])
        return self._baseline + self._coef @ z, errors

    def _standard(self, x: np.ndarray) -> np.ndarray:
        return (x - self._mean) / self._scale

    def _sums(self, values: np.ndarray) -> np.ndarray:
        """The total over each case's risk set, along the last axis."""
        zero = np.zeros((*values.shape[:-1], 1))
        later = np.cumsum(np.concatenate([values, zero], -1)[..., ::-1], axis=-1)[..., ::-1]
        stayed = np.cumsum(np.concatenate([zero, values * self._stays], -1), axis=-1)
        own = (1 - self._gone) * later[..., self._first] + self._gone * later[..., self._after]
        return own + self._followed * stayed[..., self._first]

    def _fit(self, z: np.ndarray) -> bool:
        coef, step, best = np.zeros(len(z)), np.zeros(len(z)), -np.inf
        for _ in range(_MOST_STEPS):
            eta = (coef + step) @ z
            weight = np.exp(np.maximum(eta - eta.max(), -300))
            total = self._sums(weight)
            loglik = np.log(weight[self._cases] / total).sum()
            if loglik < best - 1e-9 * abs(best):
                step = step / 2
                continue
            coef, best, mean = coef + step, loglik, self._sums(z * weight) / total
            information = (self._sums(z[:, None] * z * weight) / total).sum(axis=2) - mean @ mean.T
            if np.linalg.eigvalsh(information).min(initial=1) < 1e-7:
                return False
            self._coef, self._covariance = coef, np.linalg.inv(information)
            step = self._covariance @ (z[:, self._cases] - mean).sum(axis=1)
            if np.abs(step).max(initial=0) < 1e-7:
                # The hazard, its error for fixed coefficients, and where they add none to that.
                share = (1 / total) / np.sum(1 / total)
                self._baseline = np.log(np.sum(1 / total)) - eta.max()
                self._baseline_se, self._centre = np.linalg.norm(share), mean @ share
                return True
        return False
