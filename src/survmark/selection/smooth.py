"""A penalised additive Cox model that bends where the data support it, and tunes itself.

Each variable has a straight term and, if it has a :class:`Curve`, a few waves through the same
knots. The terms fall into groups: clinical or marker, straight or bent. Each group has a normal
prior, whose variance is estimated from the marginal likelihood, so there are no inner folds.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from survmark.cohort.cohort import Cohort
from survmark.cox.inputs import checked_risk_sets
from survmark.cox.likelihood import expected_events, partial_loglik
from survmark.model.curve import Bend, Curve
from survmark.selection.panel import centred

MOST_BENT = 100  # markers; among more, only those whose transform is "spline" may bend
_WAVES = 4
_SLIGHT = 0.02  # a bend that moves the log hazard by a smaller SD is dropped
_ROUNDS = 4
_VARIANCES = np.geomspace(1e-4, 30, 60)  # candidates for what a group adds to the log hazard's
# The log prior of each candidate: a half-Cauchy SD, with a scale of 1 or about 0.3.
_WIDE, _NARROW = (0.5 * np.log(_VARIANCES) - np.log1p(_VARIANCES / scale) for scale in (1, 0.1))


class Additive(NamedTuple):
    """Coefficients, and the steps that add the bends among their terms."""

    coef: pd.Series
    bends: tuple[Bend, ...] = ()


def smooth_fit(cohort: Cohort) -> Additive:
    """Fit patients whom :meth:`Curve.learn` has prepared, and whose gaps have been filled."""
    knots, design, forms = _knots(cohort), cohort.design(), cohort.transform
    measured = knots.keys() | forms.keys()
    x, spread = centred(design.x, cohort.stratum), np.ptp(design.x, axis=1)
    sd = np.sqrt(np.einsum("ij,ij->i", x, x) / len(cohort))
    varies = (spread > 0) & (sd > 1e-9 * spread)
    # An indicator's prior does not widen as it gets rarer, and a sparse column's only so far.
    graded = np.array([name in measured for name in design.columns], bool)
    spread = np.where(varies, np.where(graded, np.maximum(sd, spread / 6), spread / 2), 1 / 2)
    x *= (varies / spread)[:, None]
    is_clinical = design.variable < len(cohort.clinical)

    # A category's first level gets a term too, so that the choice of reference changes nothing.
    categories = np.flatnonzero(np.bincount(design.variable) > 1)
    members = (design.variable == categories[:, None]).astype(float)
    first, clinical = -members @ x, categories < len(cohort.clinical)
    straight = [
        np.vstack([x[is_clinical], first[clinical]]),
        np.vstack([x[is_clinical.sum() :], first[~clinical]]),
    ]

    row = {name: place for place, name in enumerate(design.columns)}
    able = [name for name, own in knots.items() if len(own) > 2 and varies[row[name]]]
    markers = [name for name in able if name not in cohort.clinical and name not in forms]
    sets = [
        [name for name in able if name in forms],
        [name for name in able if name in cohort.clinical and name not in forms],
        markers if len(markers) <= MOST_BENT else [],
    ]
    waves = {n: _waves(design.x[row[n]], knots[n]) for names in sets for n in names}
    bent = [
        [np.interp(design.x[row[n]], knots[n], wave) for n in names for wave in waves[n]]
        for names in sets
    ]
    groups = [centred(np.reshape(own, (-1, len(cohort))), cohort.stratum) for own in bent]
    found = _empirical_bayes(cohort, [*straight, *groups], [_WIDE, _WIDE, _WIDE, _NARROW, _NARROW])

    own, firsts = zip(
        *map(np.split, found, [[is_clinical.sum()], [(~is_clinical).sum()]]), strict=True
    )
    coef = (np.concatenate(own) - np.concatenate(firsts) @ members) / spread
    weights = iter(np.concatenate(found[2:]))
    heights = {n: sum(next(weights) * wave for wave in waves[n]) for n in waves}
    kept = [
        name
        for name in cohort.variables
        if name in waves
        and (
            name in forms
            or np.interp(design.x[row[name]], knots[name], heights[name]).std() > _SLIGHT
        )
    ]
    bends = tuple(
        Bend(columns=names, knots=[knots[n] for n in names], values=[heights[n] for n in names])
        for role in (True, False)
        if (names := [name for name in kept if (name in cohort.clinical) == role])
    )
    terms = [*design.columns, *(name for bend in bends for name in bend.makes)]
    return Additive(pd.Series([*coef, *[1.0] * len(kept)], terms, float, "coef"), bends)


def _knots(cohort: Cohort) -> dict[str, tuple[float, ...]]:
    """The knots of each variable that a curve has prepared, on the scale that it now has."""
    steps = cohort.origin.steps if cohort.origin else ()
    curves = [step for step in steps if isinstance(step, Curve)]
    knots = dict(zip(curves[-1].columns, curves[-1].values, strict=True)) if curves else {}
    return {name: knots[name] for name in cohort.variables if name in knots}


def _waves(values: np.ndarray, knots: tuple[float, ...]) -> np.ndarray:
    """Ever faster and fainter cosines, at the knots, less their straight parts."""
    order = np.arange(1, min(_WAVES, len(knots) - 2) + 1)[:, None]
    along = np.subtract(knots, knots[0]) / (knots[-1] - knots[0])
    waves, spread = np.cos(np.pi * (order + 1) * along) / order, values - values.mean()
    slopes = np.array([np.interp(values, knots, wave) @ spread for wave in waves])
    return waves - np.outer(slopes / (spread @ spread), knots)


def _empirical_bayes(
    cohort: Cohort, groups: Sequence[np.ndarray], priors: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """The coefficients of each group's rows, under a ridge penalty that the group sets itself.

    A group is first rotated onto its principal components, of which there are no more than
    patients. Their information is nearly diagonal, so Laplace's approximation to the marginal
    likelihood is a sum over them. The variance is its posterior mean on the log scale.
    """
    from scipy.optimize import minimize

    risk, event = checked_risk_sets(cohort, "efron"), cohort.event
    parts = [_components(group) for group in groups]
    x, sizes = np.concatenate(parts), [len(part) for part in parts]
    spans = [slice(end - size, end) for end, size in zip(np.cumsum(sizes), sizes, strict=True)]
    coef, squares = np.zeros(len(x)), np.einsum("ij,ij->i", x, x)
    total = np.repeat([squares[span].sum() / len(event) for span in spans], sizes)
    ridge, information = total / 0.1, squares * event.mean()

    def loss(scaled: np.ndarray, unit: np.ndarray) -> tuple[float, np.ndarray]:
        coef = scaled * unit
        eta = coef @ x
        gradient = x @ (expected_events(eta, risk) - event) + ridge * coef
        return 0.5 * ridge @ coef**2 - partial_loglik(eta, risk), gradient * unit

    def mode(start: np.ndarray, tolerance: float) -> np.ndarray:
        unit, options = 1 / np.sqrt(information + ridge), {"ftol": 0, "gtol": tolerance}
        return minimize(loss, start / unit, (unit,), "L-BFGS-B", True, options=options).x * unit

    for _ in range(_ROUNDS if len(x) else 0):
        coef = mode(coef, 1e-4)
        expected = expected_events(coef @ x, risk)
        information = np.einsum("ij,ij,j->i", x, x, expected) - (x @ expected) ** 2 / event.sum()
        penalty = total / _VARIANCES[:, None]
        gain = ((information + ridge) * coef) ** 2 / (information + penalty)
        evidence = 0.5 * (gain - np.log1p(information / penalty))
        for span, prior in zip(spans, priors, strict=True):
            posterior = softmax(evidence[:, span].sum(axis=1) + prior)
            ridge[span] = total[span] / np.exp(posterior @ np.log(_VARIANCES))
    coef = mode(coef, 1e-7) / squares if len(x) else coef
    return [group @ (coef[span] @ x[span]) for group, span in zip(groups, spans, strict=True)]


def _components(x: np.ndarray) -> np.ndarray:
    wide = len(x) > x.shape[1]
    squares, axes = np.linalg.eigh(x.T @ x if wide else x @ x.T)
    real = squares > 1e-10 * squares.max(initial=0)
    return (axes[:, real] * np.sqrt(squares[real])).T if wide else axes[:, real].T @ x
