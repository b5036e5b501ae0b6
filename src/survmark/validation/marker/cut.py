"""A marker's best cut-off, with its p-value and hazard ratio corrected for the search."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from survmark.cohort.cohort import Cohort
from survmark.cox.risk_sets import risk_sets
from survmark.imputation.fits import Fits
from survmark.metrics.estimate import Z95, Estimate
from survmark.model.clinical import clinical_design, within_batches
from survmark.resampling.seeds import generator
from survmark.validation.confounders import confounders
from survmark.validation.marker.completed import on_one_scale
from survmark.validation.null_model import FEWEST_EVENTS, NullModel, as_extreme, relative_to_mean

_SIMULATIONS = 999
_PERCENTILES = np.arange(10, 91)
_RESOLVED = 0.01  # the smallest p-value that so many simulations pin down


@dataclass(frozen=True)
class BestCut:
    """Patients above ``cut`` against the rest, adjusted for the clinical variables.

    Attributes:
        cut: The cut-off, as the marker was recorded.
        tried: How many cut-offs were searched.
        patients: Those with the marker and every clinical variable.
        p: The p-value, corrected for the search.
        hazard_ratio: The ratio, shrunk until it is only as surprising as ``p`` says.
        naive_p: What a fit at this cut-off prints, as if it had been chosen in advance.
        naive_hazard_ratio: The same fit's ratio.
    """

    cut: float
    tried: int
    patients: int
    p: float
    hazard_ratio: Estimate
    naive_p: float
    naive_hazard_ratio: Estimate


def best_cut(cohort: Cohort, marker: str, *, seed: int = 0) -> BestCut | None:
    """Search the 10th to 90th percentiles for the largest score statistic.

    The same search is repeated on outcomes simulated from the clinical model. Returns None for a
    category, or if there are too few events or no cut-off to try.
    """
    others = [name for name in cohort.clinical if name != marker]
    cohort = on_one_scale(cohort.select([marker], others)).complete_cases()
    if marker in cohort.levels or cohort.event.sum() < FEWEST_EVENTS:
        return None
    values = cohort.values[-1]
    cuts = np.unique(np.percentile(values, _PERCENTILES, method="lower"))
    above = (values > cuts[:, None]).astype(float)
    terms = np.vstack([clinical_design(cohort).x, *confounders(cohort, values[None]).values()])
    outcome = within_batches(cohort)
    null = NullModel(terms, outcome)
    null.simulate(_SIMULATIONS, generator(seed, "best cut"))
    squares = relative_to_mean(null.squared_scores(above))
    if not squares.any():
        return None
    best, largest = np.argmax(squares[:, 0].round(9)), squares.max(axis=0)
    p = float(as_extreme(largest)[0] / len(largest))

    risk = risk_sets(outcome)
    fit = Fits([np.vstack([terms, above[best]])], risk)
    coef, se = fit.ratios(np.eye(1)).loc[0, ["coef", "se"]].to_numpy(float)
    # The statistic that one test, chosen in advance, would need for this p-value. Far out in the
    # tail, the search adds a nearly constant amount to it.
    fair = chdtri(1, max(p, _RESOLVED))
    if p < _RESOLVED:
        fair += max((coef / se) ** 2 - np.quantile(largest[1:], 1 - _RESOLVED), 0.0)
    shrunk = np.sign(coef) * min(abs(coef), se * np.sqrt(fair))
    return BestCut(
        float(cohort.reading.recorded(marker, cuts[[best]])[0]),
        int(squares.any(axis=1).sum()),
        len(cohort),
        p,
        _ratio(shrunk, se),
        fit.test(Fits([terms], risk)),
        _ratio(coef, se),
    )


def _ratio(coef: float, se: float) -> Estimate:
    ratio, low, high = np.exp([coef, coef - Z95 * se, coef + Z95 * se]).tolist()
    return Estimate(ratio, ratio * se, low, high)
