"""Restricted cubic splines: smooth between the knots and straight beyond them."""

from collections.abc import Sequence

import numpy as np

_QUANTILES = {3: (0.1, 0.5, 0.9), 4: (0.05, 0.35, 0.65, 0.95)}  # Harrell's


def usual_knots(values: np.ndarray, count: int) -> np.ndarray:
    """Three or four knots at quantiles of the values, which may have gaps."""
    known = values[~np.isnan(values)]
    knots = np.quantile(known, _QUANTILES[count])
    tied = (np.diff(knots) <= 1e-9 * np.ptp(knots)).any()  # as when most have no positive nodes
    return np.quantile(np.unique(known), _QUANTILES[count]) if tied else knots


def spline_terms(x: np.ndarray, knots: Sequence[float]) -> np.ndarray:
    """The non-linear terms, a row for each knot but the last two, scaled as in R's ``rms::rcs``."""

    def cubed(knot: float) -> np.ndarray:
        beyond = np.maximum(x - knot, 0.0)
        return beyond * beyond * beyond

    first, inner, last = knots[0], knots[-2], knots[-1]
    terms = [
        cubed(knot) + (cubed(last) * (inner - knot) - cubed(inner) * (last - knot)) / (last - inner)
        for knot in knots[:-2]
    ]
    return np.array(terms) / (last - first) ** 2
