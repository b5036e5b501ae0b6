"""One Cox model fitted to each completed copy of a cohort: pooled hazard ratios and tests."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from survmark.cox.engine import ALIASED, FITTED, UNBOUNDED, newton
from survmark.cox.inference import ChiSquareTest
from survmark.cox.likelihood import partial_loglik
from survmark.cox.risk_sets import RiskSets
from survmark.imputation.pooling import rubin
from survmark.metrics.estimate import Z95

_ADRIFT = 10.0  # a standard error whose interval spans 17 powers of ten


class Fits:
    """The fits of ``copies``, each terms by patients. One copy gives the usual results."""

    def __init__(self, copies: Sequence[np.ndarray], risk: RiskSets) -> None:
        self.copies, self.risk = copies, risk
        columns, zeros = np.arange(len(copies[0])), np.zeros(len(copies[0]))
        first = newton(copies[0], risk, columns, zeros, zeros)
        start = zeros if UNBOUNDED in first.status else first.coef
        self.fits = [first, *(newton(x, risk, columns, start, zeros) for x in copies[1:])]

    def ratios(
        self, contrasts: np.ndarray, index: pd.Index | None = None, **more: Any
    ) -> pd.DataFrame:
        """The ``coef``, ``se``, ``hazard_ratio``, ``low`` and ``high`` of each row of weights.

        The weights are for the model's last terms. A row is NaN if it has no finite estimate.
        Any ``more`` columns follow.
        """
        own = slice(len(self.copies[0]) - contrasts.shape[1], None)
        coefs = np.array([contrasts @ fit.coef[own] for fit in self.fits])
        variances = [((contrasts @ f.covariance[own, own]) * contrasts).sum(1) for f in self.fits]
        lost = np.any([fit.status[own] != FITTED for fit in self.fits], axis=0)
        coefs[:, (contrasts[:, lost] != 0).any(axis=1)] = np.nan
        coef, se = coefs[0], np.sqrt(np.abs(variances[0]))
        se[np.isnan(coef)] = np.nan
        low, high = coef - Z95 * se, coef + Z95 * se
        if len(self.fits) > 1:
            spare = max(len(self.risk.before) - len(self.copies[0]), 1)
            pooled = rubin(coefs, np.maximum(variances, 1e-300), spare)
            coef, se, _, _, low, high, _ = pooled.to_numpy().T
        # Against a level of one patient that drifts off for ever, a ratio can seem to have settled.
        coef, se, low, high = np.where(se < _ADRIFT, [coef, se, low, high], np.nan)
        ratio, low, high = np.exp(np.minimum([coef, low, high], 700))
        return pd.DataFrame(
            {"coef": coef, "se": se, "hazard_ratio": ratio, "low": low, "high": high, **more}, index
        )

    def test(self, without: "Fits") -> float:
        """The p-value of the likelihood ratio against a model that is nested in this one.

        Copies are pooled by Meng and Rubin's (1992) rule or, where that breaks down, by the Wald
        test of Li, Raghunathan and Rubin (1991). It is NaN if the models do not differ.
        """
        df, count = self._size() - without._size(), max(len(self.fits), len(without.fits))
        if df < 1:
            return np.nan
        each = np.maximum(2 * (self._logliks() - without._logliks()), 0.0)
        own = float(each.mean())
        if count == 1:
            return ChiSquareTest(own, df).p
        shared = max(2 * (self._shared_loglik() - without._shared_loglik()), 0.0)
        draws = df * (count - 1)
        lost = max((count + 1) * (own - shared) / draws, 1e-6)  # the variance that gaps add
        # Unbounded coefficients have no mean, which leaves the spread of the copies' statistics.
        spread = max((1 + 1 / count) * np.sqrt(each).var(ddof=1), 1e-6)
        by_spread = max(own - spread * draws / (count + 1), 0.0), spread
        if shared > own + 1:
            shared, lost = by_spread
        elif (ratio := (shared + 0.1) / (1 + lost)) < own / 2:
            # A few wild draws can ruin the likelihood at the mean coefficients, and so give p = 1.
            other, other_lost = self._wald(without, df) or by_spread
            if ratio < min(other, own) / (1 + other_lost) / 2:
                shared, lost = other, other_lost
        spare = (
            4 + (draws - 4) * (1 + (1 - 2 / draws) / lost) ** 2
            if draws > 4
            else draws * (1 + 1 / df) * (1 + 1 / lost) ** 2 / 2
        )
        return float(fdtrc(df, min(spare, 1e7), shared / (df * (1 + lost))))

    def _wald(self, without: "Fits", df: int) -> tuple[float, float] | None:
        """The Wald statistic of what ``without`` lacks, and the variance that gaps add to it."""
        # It sets to zero those combinations of the coefficients that its own terms cannot make.
        used = np.any([fit.status != ALIASED for fit in self.fits], axis=0)
        x, fewer = self._centred(self.copies[0][used]), self._centred(without.copies[0])
        scale, theirs = (np.linalg.norm(own, axis=1) + 1e-300 for own in (x, fewer))
        made = np.linalg.lstsq(x.T / scale, fewer.T / theirs, rcond=None)[0]
        weights = np.zeros((df, len(used)))
        weights[:, used] = np.linalg.svd(made)[0].T[-df:].round(9) * scale
        if any(fit.status[weights.any(axis=0)].any() for fit in self.fits):
            return None
        coefs, count = np.array([weights @ fit.coef for fit in self.fits]), len(self.fits)
        within = weights @ np.mean([fit.covariance for fit in self.fits], axis=0) @ weights.T
        mean, precision = coefs.mean(axis=0), np.linalg.inv(within)
        between = ((coefs - mean) @ precision * (coefs - mean)).sum() / max(count - 1, 1) / df
        return mean @ precision @ mean, max((1 + 1 / count) * between, 1e-6)

    def _centred(self, x: np.ndarray) -> np.ndarray:
        """The terms of the patients who are fitted, less their mean in each stratum."""
        x, starts = x[:, self.risk.order], np.unique(self.risk.starts).astype(np.int64)
        sizes = np.diff(starts)
        return x - np.repeat(np.add.reduceat(x, starts[:-1], axis=1) / sizes, sizes, axis=1)

    def _size(self) -> int:
        return min(int(np.count_nonzero(fit.status != ALIASED)) for fit in self.fits)

    def _logliks(self) -> np.ndarray:
        return np.array([fit.loglik for fit in self.fits])

    def _shared_loglik(self) -> float:
        """The mean log-likelihood at the pooled coefficients."""
        coef = np.mean([fit.coef for fit in self.fits], axis=0)
        return float(np.mean([partial_loglik(coef @ x, self.risk) for x in self.copies]))
