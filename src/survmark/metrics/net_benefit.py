"""Net benefit: what acting on predicted risks would gain, across thresholds for treatment."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survmark.cohort.arrays import checked_numbers
from survmark.cohort.outcome import Outcome
from survmark.metrics.estimate import Z95
from survmark.metrics.horizon import Horizon

TREAT_ALL = "Treat all"


def decision_curve(
    outcome: Outcome,
    risks: Mapping[str, ArrayLike],
    at: float,
    *,
    thresholds: ArrayLike | None = None,
) -> pd.DataFrame:
    """The net benefit of treating patients whose predicted risk by ``at`` exceeds each threshold.

    Net benefit is true positives less false positives times the threshold's odds, per patient.
    The risk among those treated is Kaplan-Meier's (Vickers et al. 2008), and is NaN if they are
    not followed to ``at``. Treating nobody scores 0.

    Args:
        outcome: The patients' follow-up. Strata play no part.
        risks: For each model's name, every patient's predicted chance of the event by ``at``.
        at: The time.
        thresholds: Risks between 0 and 1; by default, each whole percentage.

    Returns:
        A row for each model (then ``"Treat all"``) and threshold: ``model``, ``threshold``,
        ``treated`` (the share of patients), ``net_benefit`` and its 95% limits ``low``, ``high``.
    """
    horizon = Horizon(outcome.unstratified(), at)
    cuts = np.arange(1, 100) / 100 if thresholds is None else np.atleast_1d(thresholds)
    cuts = checked_numbers(cuts, "thresholds")
    if not len(cuts) or ((cuts <= 0) | (cuts >= 1)).any():
        raise ValueError("Thresholds are risks between 0 and 1: write 20% as 0.2.")
    order = horizon.in_time_order()
    chances = {name: horizon.checked_risk(risk)[order] for name, risk in risks.items()}
    parts = []
    for name, chance in {**chances, TREAT_ALL: np.ones(len(order))}.items():
        counts = len(chance) - np.searchsorted(np.sort(chance), cuts, side="right")
        observed = {0: (0.0, 0.0)}
        for cut, count in zip(cuts, counts, strict=True):
            if count not in observed:
                observed[count] = horizon.observed_risk(order[chance > cut])
        risk, variance = np.transpose([observed[count] for count in counts])
        treated, gain = counts / len(chance), (risk - cuts) / (1 - cuts)
        spread = gain**2 * treated * (1 - treated) / len(chance)
        margin = Z95 * np.sqrt(spread + treated**2 * variance / (1 - cuts) ** 2)
        benefit = treated * gain + 0.0  # adding zero turns -0 into 0
        columns = {"net_benefit": benefit, "low": benefit - margin, "high": benefit + margin}
        parts.append(
            pd.DataFrame({"model": name, "threshold": cuts, "treated": treated, **columns})
        )
    return pd.concat(parts, ignore_index=True)
