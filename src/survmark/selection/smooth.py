"""A penalised additive Cox model that bends where the data support it, and tunes itself.

Each variable has a straight term and, if it has a :class:`Curve`, a few waves through the same
knots. The terms fall into groups: clinical or marker, straight or bent. Each group has a normal
prior, whose variance is estimated from the marginal likelihood, so there are no inner folds.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cohort.design import Design
from survmark.cox.inputs import checked_risk_sets
from survmark.cox.quasi_newton import climb
from survmark.cox.risk_sets import RiskSets
from survmark.model.curve import Bend, Curve
from survmark.selection.panel import centred

_MOST_BENT = 100  # markers; among more, only those whose transform is "spline" may bend
_WAVES = 4
_SLIGHT = 0.02  # a bend that moves the log hazard by a smaller SD is dropped
_ROUNDS = 4
_VARIANCES = np.geomspace(1e-4, 30, 60)  # candidates for what a group adds to the log hazard's
# The log prior of each candidate: a half-Cauchy SD, with a scale of 1 or about 0.3.
_WIDE, _NARROW = (0.5 * np.log(_VARIANCES) - np.log1p(_VARIANCES / scale) for scale in (1, 0.1))
# By group: straight clinical terms and markers; bends asked for, clinical, and of markers.
_PRIORS = np.transpose([_WIDE, _WIDE, _WIDE, _NARROW, _NARROW])


class Additive(NamedTuple):
    """Coefficients, and the steps that add the bends among their terms."""

    coef: pd.Series
    bends: tuple[Bend, ...] = ()


class SmoothTerms:
    """The terms of patients whom :meth:`Curve.learn` has prepared, and whose gaps are filled."""

    def __init__(self, cohort: Cohort) -> None:
        knots, design, forms = _knots(cohort), cohort.design(), cohort.transform
        self._cohort, self._knots, self._columns = cohort, knots, design.columns
        x, self._spread = _scaled(design, cohort.stratum, knots.keys() | forms.keys())
        # A category's first level gets a term too, so the choice of reference changes nothing.
        categories = np.flatnonzero(np.bincount(design.variable) > 1)
        self._members = (design.variable == categories[:, None]).astype(float)
        terms = np.vstack([x, -self._members @ x])
        self._is_clinical = np.append(design.variable, categories) < len(cohort.clinical)
        straight = terms[self._is_clinical], terms[~self._is_clinical]

        values = {
            name: design.x[row]
            for row, name in enumerate(design.columns)
            if len(knots.get(name, ())) > 2 and x[row].any()
        }
        asked = [name for name in values if name in forms]
        clinical = [name for name in values if name in cohort.clinical and name not in forms]
        markers = [name for name in values if name not in cohort.clinical and name not in forms]
        sets = asked, clinical, markers if len(markers) <= _MOST_BENT else []
        self._waves = {n: _waves(values[n], knots[n]) for names in sets for n in names}
        bent = (np.vstack([x[:0], *(self._waves[name][1] for name in names)]) for names in sets)
        self._groups = [*straight, *(centred(rows, cohort.stratum) for rows in bent)]
        self._parts = [_components(group) for group in self._groups]
        self._risk = checked_risk_sets(cohort, "efron")

    def fit(self, offset: np.ndarray | float = 0.0) -> Additive:
        """``offset`` is a part of each patient's log hazard that is taken as known."""
        cohort, size = self._cohort, len(self._columns)
        offset = centred(offset + np.zeros(len(cohort)), cohort.stratum)
        duals = _empirical_bayes(self._parts, offset, self._risk)
        of_clinical, of_markers, *wavy = map(np.matmul, self._groups, duals)
        straight = np.empty(len(self._is_clinical))
        straight[self._is_clinical], straight[~self._is_clinical] = of_clinical, of_markers
        coef = (straight[:size] - straight[size:] @ self._members) / self._spread

        weights, bends = np.concatenate(wavy), {}
        for name, (at_knots, at_patients) in self._waves.items():
            own, weights = weights[: len(at_knots)], weights[len(at_knots) :]
            if name in cohort.transform or (own @ at_patients).std() > _SLIGHT:
                bends[name] = tuple((own @ at_knots).tolist())
        steps = tuple(  # clinical variables apart, so that their bends are clinical too
            Bend(
                columns=names,
                knots=tuple(self._knots[n] for n in names),
                values=tuple(bends[n] for n in names),
            )
            for role in (True, False)
            if (names := tuple(name for name in bends if (name in cohort.clinical) == role))
        )
        terms = [*self._columns, *(name for step in steps for name in step.makes)]
        return Additive(pd.Series(np.append(coef, np.ones(len(bends))), terms, name="coef"), steps)


def _scaled(
    design: Design, stratum: np.ndarray, measured: set[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The columns, centred and divided by their spreads; and those. A constant one becomes zero.

    An indicator's spread is half its range, so that its prior does not widen as it gets rarer.
    A sparse measurement's widens only so far.
    """
    x, width = centred(design.x, stratum), np.ptp(design.x, axis=1)
    sd = np.sqrt(np.einsum("ij,ij->i", x, x) / len(stratum))
    varies = (width > 0) & (sd > 1e-9 * width)
    graded = np.array([name in measured for name in design.columns], bool)
    spread = np.where(varies, np.where(graded, np.maximum(sd, width / 6), width / 2), 1 / 2)
    x *= (varies / spread)[:, None]
    return x, spread


def _knots(cohort: Cohort) -> dict[str, tuple[float, ...]]:
    """The knots of each variable that a curve has prepared, on the scale that it now has."""
    steps = cohort.origin.steps if cohort.origin else ()
    curves = [step for step in steps if isinstance(step, Curve)]
    knots = dict(zip(curves[-1].columns, curves[-1].values, strict=True)) if curves else {}
    return {name: knots[name] for name in cohort.variables if name in knots}


def _waves(values: np.ndarray, knots: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Ever faster and fainter cosines, less their straight parts: at the knots and ``values``."""
    order, at = np.arange(1, min(_WAVES, len(knots) - 2) + 1)[:, None], np.array(knots)
    waves = np.cos(np.pi * (order + 1) * (at - at[0]) / (at[-1] - at[0])) / order
    # A line through the knots is its first height, plus each rise times how much of it is climbed.
    climbed = ((values - at[:-1, None]) / np.diff(at)[:, None]).clip(0, 1)
    spread = values - values.mean()
    waves -= np.outer(np.diff(waves) @ (climbed @ spread) / (spread @ spread), at)
    return waves, waves[:, :1] + np.diff(waves) @ climbed


def _empirical_bayes(
    parts: Sequence[np.ndarray], offset: np.ndarray, risk: RiskSets
) -> list[np.ndarray]:
    """Fit the groups' principal components, under a ridge penalty that each group sets itself.

    Their information is nearly diagonal, so Laplace's approximation to the marginal likelihood is
    a sum over them. The variance is its posterior mean on the log scale.

    Returns:
        For each group, weights on the patients, by which its rows give their coefficients.
    """
    z, offset = np.concatenate(parts).take(risk.order, axis=1), offset[risk.order]
    group = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    member, events = np.eye(len(parts))[group], len(risk.before)
    coef, squares = np.zeros(len(z)), np.einsum("ij,ij->i", z, z)
    total = (squares @ member)[group] / len(offset)
    ridge, information = total / 0.1, squares * events / len(offset)
    penalty = total / _VARIANCES[:, None]
    for _ in range(_ROUNDS):
        expected = climb(z, offset, risk, coef, ridge, information, 1e-5)
        information = np.einsum("ij,ij,j->i", z, z, expected) - (z @ expected) ** 2 / events
        gain = ((information + ridge) * coef) ** 2 / (information + penalty)
        evidence = 0.5 * (gain - np.log1p(information / penalty)) @ member + _PRIORS
        posterior = np.exp(evidence - evidence.max(axis=0))
        ridge = total / np.exp(np.log(_VARIANCES) @ posterior / posterior.sum(axis=0))[group]
    climb(z, offset, risk, coef, ridge, information, 1e-7)
    return [(coef / squares)[group == k] @ part for k, part in enumerate(parts)]


def _components(x: np.ndarray) -> np.ndarray:
    """The rows' principal components, of which there are no more than patients."""
    if not len(x):
        return x
    wide = len(x) > x.shape[1]
    squares, axes = np.linalg.eigh(x.T @ x if wide else x @ x.T)
    real = squares > 1e-10 * squares.max(initial=0)
    return (axes[:, real] * np.sqrt(squares[real])).T if wide else axes[:, real].T @ x
