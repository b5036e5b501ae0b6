"""Make a selector's coefficients fit for new patients: shrunk, and of few enough markers."""

import numpy as np
import pandas as pd
from scipy.special import chdtri

from survmark.cohort.cohort import Cohort
from survmark.cox.inputs import checked_risk_sets
from survmark.model.table import positions_in
from survmark.selection.panel import centred, finite_fit


def centred_score(cohort: Cohort, coef: pd.Series) -> np.ndarray:
    """Each prepared patient's linear predictor, centred within strata."""
    design = cohort.design()
    weights = np.zeros(len(design.x))
    weights[positions_in(design.columns, coef.index.tolist())] = coef.to_numpy()
    return centred(weights @ design.x, cohort.stratum)


def shrunk(cohort: Cohort, markers: pd.Series, guide: np.ndarray) -> pd.Series:
    """As much as can be trusted of markers' coefficients that were fitted without a penalty.

    They keep the larger of two shares. The usual one is the slope of ``guide`` on what they add to
    the clinical variables. That slights a few strong markers among very many: see `_earned`.

    Args:
        cohort: Prepared patients with no gaps.
        markers: The coefficients.
        guide: The scores of a penalised model of every variable, which no selection flatters.
    """
    x, score = (
        centred(cohort.select(markers=()).design().x, cohort.stratum),
        centred_score(cohort, markers),
    )
    extra = score - _projection(x, score) @ x
    if not extra @ extra > 1e-12 * (score @ score):
        return 0 * markers
    slope = extra @ guide / (extra @ extra)
    return markers * np.clip(max(slope, _earned(cohort, x, extra, len(markers))), 0, 1)


def reduced(cohort: Cohort, coef: pd.Series, most: int) -> pd.Series:
    """The model of the clinical terms and ``most`` markers that best mimics the scores of ``coef``.

    Markers join one at a time, each with all its terms, and least squares gives the coefficients
    (projection; Piironen, Paasiniemi and Vehtari 2020). The scores were shrunk, so these are too;
    where a few strong markers have earned more weight than that, they get it.
    """
    design, coef = cohort.design(), coef[coef != 0]
    rows = positions_in(design.columns, coef.index.tolist())
    steps = cohort.origin.steps if cohort.origin else ()
    source = {made: name for step in steps for made, name in step.sources.items()}
    names = [cohort.variables[variable] for variable in design.variable[rows].tolist()]
    owner, owners = pd.factorize(np.array([source.get(name, name) for name in names], object))
    is_clinical = np.isin(owners, cohort.clinical)[owner]
    if len(np.unique(owner[~is_clinical])) <= most:
        return coef
    x = centred(design.x[rows], cohort.stratum)
    chosen = _forward(x, coef.to_numpy() @ x, owner, is_clinical, most)

    def mimic(kept: np.ndarray) -> np.ndarray:
        found = np.where(kept, coef, 0.0)
        found[kept] += _projection(x[kept], (coef.to_numpy() - found) @ x)
        return found[chosen]

    base, fitted, terms = mimic(is_clinical), mimic(chosen), int((chosen & ~is_clinical).sum())
    earned = _earned(cohort, x[is_clinical], (fitted - base) @ x[chosen], terms)
    return pd.Series(base + max(earned, 1) * (fitted - base), coef.index[chosen])


def _forward(
    x: np.ndarray, target: np.ndarray, owner: np.ndarray, forced: np.ndarray, steps: int
) -> np.ndarray:
    """The rows that forward least squares adds to the ``forced`` ones, an owner's at a time."""
    whole, overlap = np.einsum("ij,ij->i", x, x), x @ target
    room, basis, chosen, joining = whole, np.empty((0, len(target))), forced, forced
    for _ in range(steps):
        for term in x[joining]:  # take it out of the target and the other rows (Gram-Schmidt)
            new = term - basis @ term @ basis
            if (length := np.linalg.norm(new)) > 1e-6 * np.linalg.norm(term):
                basis = np.vstack([basis, new / length])
                along = x @ basis[-1]
                overlap, room = overlap - along * (basis[-1] @ target), room - along**2
        gain = np.bincount(owner, overlap**2 / np.maximum(room, 1e-6 * whole + 1e-300))
        gain[owner[chosen]] = -1
        joining = owner == np.argmax(gain >= gain.max() * (1 - 1e-9))
        chosen = chosen | joining
    return chosen


def _earned(cohort: Cohort, clinical: np.ndarray, score: np.ndarray, terms: int) -> float:
    """A marker score's Cox coefficient, as far as its likelihood ratio is beyond all luck.

    Luck is the chi-square to expect of the best ``terms`` among all the candidates. The share
    kept is nothing at twice that, and three quarters at four times.
    """
    x, risk = np.vstack([clinical, score]), checked_risk_sets(cohort, "efron")
    both, alone = (finite_fit(x, risk, np.arange(size)) for size in (len(x), len(clinical)))
    candidates = max(len(cohort.variables) - len(cohort.clinical), terms)
    edge = chdtri(1, terms / candidates)
    luck = terms + candidates * np.sqrt(2 * edge / np.pi) * np.exp(-edge / 2)
    return both.coef[-1] * (1 - (luck / max(both.loglik - alone.loglik, luck)) ** 2)


def _projection(x: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Least-squares coefficients; zero for a row of zeros, as of a level that nobody has."""
    size = np.linalg.norm(x, axis=1)
    size[size == 0] = np.inf
    return np.linalg.lstsq(x.T / size, target, rcond=1e-8)[0] / size
