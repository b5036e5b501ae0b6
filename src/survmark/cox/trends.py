"""Grambsch and Therneau's score test for hazard ratios that change with time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survmark.cohort.design import Design
from survmark.cox.engine import FITTED, Fit
from survmark.cox.inference import ChiSquareTest
from survmark.cox.likelihood import HAZARD, SHARE, centred_rows, evaluate_sorted
from survmark.cox.risk_sets import RiskSets

_NO_INFORMATION = 1e-6  # an eigenvalue, once each measurement has an information of 1


def trend_tests(design: Design, names: Sequence[str], risk: RiskSets, fit: Fit) -> pd.DataFrame:
    """Test adding ``column x g(time)`` to a fit: for each of the variables ``names``, then for all.

    g is one minus the Kaplan-Meier curve. A direction about which the events say nothing, such as
    a level with no events, is left out of the test and of its degrees of freedom.
    """
    x = centred_rows(design.x, risk, np.arange(len(design.x))).T[: len(risk.order)]
    stratum = np.repeat(np.arange(len(risk.starts) - 1), np.diff(risk.starts))
    hazard, share = evaluate_sorted(x @ fit.coef, risk)[[HAZARD, SHARE], : len(x)]
    before, through = (
        part * share[: len(part)] for part in (risk.before_share, risk.through_share)
    )
    sums = _running(hazard[:, None] * x, stratum)
    means = before[:, None] * sums[risk.before] + through[:, None] * sums[risk.through]

    def information(weight: np.ndarray) -> np.ndarray:
        """The sum over events of ``weight`` times the risk set's covariance."""
        steps = np.bincount(risk.before, weight * before, len(x))
        steps += np.bincount(risk.through, weight * through, len(x))
        exposure = _running(steps[::-1], stratum[::-1])[::-1]
        return (x.T * (hazard * exposure)) @ x - (means.T * weight) @ means

    clock = _clock(risk)
    plain, crossed, timed = (information(clock**power) for power in range(3))
    # An indicator keeps its own scale, on which a level with no events shows no information.
    measured = (fit.status == FITTED) & ((design.x != 0) & (design.x != 1)).any(axis=1)
    scale = np.where(measured, np.sqrt(abs(plain.diagonal())), np.ptp(x, axis=0))
    scale[scale == 0] = np.inf
    plain, crossed, timed = (part / np.outer(scale, scale) for part in (plain, crossed, timed))
    schoenfeld = (x[risk.event > 0] - means) / scale
    root = _inverse_root(plain)
    # What the time terms say once the fitted terms have been allowed for.
    score = clock @ schoenfeld - crossed @ root @ (root.T @ schoenfeld.sum(axis=0))
    variance = timed - crossed @ root @ (crossed @ root).T

    rows = []
    for own in [*(design.variable == j for j in range(len(names))), design.variable >= 0]:
        z = score[own] @ _inverse_root(variance[np.ix_(own, own)])
        test = ChiSquareTest(float(z @ z), len(z))
        rows.append((test.statistic, test.df, test.p) if test.df else (np.nan, 0, np.nan))
    return pd.DataFrame(rows, pd.Index([*names, "GLOBAL"], name="variable"), ["chisq", "df", "p"])


def _running(values: np.ndarray, stratum: np.ndarray) -> np.ndarray:
    """Sums down the rows, which start again in each stratum."""
    parts = np.split(values, np.flatnonzero(np.diff(stratum)) + 1)
    return np.concatenate([part.cumsum(axis=0) for part in parts])


def _clock(risk: RiskSets) -> np.ndarray:
    """For each event, all strata's Kaplan-Meier risk just before it, standardised."""
    times, which, counts = np.unique(
        risk.time[risk.event > 0], return_inverse=True, return_counts=True
    )
    at_risk = len(risk.time) - np.searchsorted(np.sort(risk.time), times)
    clock = -np.append(1.0, np.cumprod(1 - counts / at_risk))[which]
    return (clock - clock.mean()) / (clock.std() or 1.0)


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    """R such that R R' inverts the matrix where it holds information; a column for each rank."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > _NO_INFORMATION
    return vectors[:, kept] / np.sqrt(values[kept])
