"""Net benefit: what acting on predicted risks would gain, across thresholds for treatment."""

from collections.abc import Iterator, Mapping
from dataclasses import astuple
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survmark.cohort.arrays import checked_numbers
from survmark.cohort.outcome import Outcome
from survmark.metrics.censoring import Censoring
from survmark.metrics.estimate import Estimate
from survmark.metrics.horizon import Horizon

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TREAT_ALL = "Treat all"


class DecisionCurve(pd.DataFrame):
    """The table that :func:`decision_curve` gives."""

    def plot(self) -> "Figure":
        """Draw each model's net benefit against the threshold."""
        from survmark.plots.performance import decision_plot

        return decision_plot(self)


def decision_curve(
    outcome: Outcome,
    risks: Mapping[str, ArrayLike],
    at: float,
    *,
    thresholds: ArrayLike | None = None,
) -> DecisionCurve:
    """The net benefit of treating patients whose predicted risk by ``at`` exceeds each threshold.

    Net benefit is true positives less false positives times the threshold's odds, per patient.
    The risk among those treated is their cumulative incidence (Vickers et al. 2008), and is NaN if
    they are not followed to ``at``. Treating nobody scores 0.

    Args:
        outcome: The patients' follow-up. Strata play no part.
        risks: For each model's name, every patient's predicted chance of the event by ``at``.
        at: The time.
        thresholds: Risks between 0 and 1; by default, each whole percentage.

    Returns:
        A row for each model (then ``"Treat all"``) and threshold: ``model``, ``threshold``,
        ``treated`` (the share of patients), ``net_benefit`` and its 95% limits ``low``, ``high``.
    """
    horizon, cuts = Horizon(outcome.unstratified(), at), _checked(thresholds)
    rows = []
    for name, risk in {**risks, TREAT_ALL: np.ones(len(outcome))}.items():
        chance = horizon.checked_risk(risk)
        for cut, found in zip(cuts, _benefits(horizon, chance, cuts), strict=True):
            value, _, low, high = astuple(Estimate.jackknife(*found))
            rows.append((name, cut, np.mean(chance > cut), value, low, high))
    columns = ["model", "threshold", "treated", "net_benefit", "low", "high"]
    return DecisionCurve(rows, columns=columns)


def net_benefit_gain(
    outcome: Outcome,
    risk: ArrayLike,
    reference: ArrayLike,
    at: float,
    *,
    thresholds: ArrayLike | None = None,
) -> pd.DataFrame:
    """The net benefit of ``risk`` minus that of ``reference``, paired on the same patients.

    A row for each threshold holds ``value``, ``se`` and the 95% limits ``low`` and ``high``.
    """
    horizon, cuts = Horizon(outcome.unstratified(), at), _checked(thresholds)
    both = [_benefits(horizon, horizon.checked_risk(own), cuts) for own in (risk, reference)]
    rows = [astuple(gain) for gain in map(Estimate.paired, *both)]
    return pd.DataFrame(rows, pd.Index(cuts, name="threshold"), ["value", "se", "low", "high"])


def _checked(thresholds: ArrayLike | None) -> np.ndarray:
    cuts = np.arange(1, 100) / 100 if thresholds is None else np.atleast_1d(thresholds)
    cuts = checked_numbers(cuts, "thresholds")
    if not len(cuts) or ((cuts <= 0) | (cuts >= 1)).any():
        raise ValueError("Thresholds are risks between 0 and 1: write 20% as 0.2.")
    return cuts


def _benefits(
    horizon: Horizon, chance: np.ndarray, cuts: np.ndarray
) -> Iterator[tuple[float, np.ndarray]]:
    """The net benefit at each threshold, and each patient's influence on it."""
    order = np.argsort(horizon.time, kind="stable")  # which makes every later sort quick
    count, risk, effect = 0, 0.0, np.zeros(0)
    for cut in cuts:
        treated = order[chance[order] > cut]
        if len(treated) != count:
            own, count = horizon.outcome.take(treated), len(treated)
            risk, effect = np.nan if count else 0.0, np.zeros(count)
            if own.known_at(horizon.at):
                risk, effect = Censoring(own).mean(own.event)
        each = np.zeros(len(chance))
        each[treated] = (risk - cut + count * effect) / (1 - cut)
        benefit = float(each.mean())
        yield benefit, (each - benefit) / len(each)
