"""Test every marker on its own."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from survmark.cohort.block import positions
from survmark.cohort.cohort import Cohort
from survmark.cox.engine import ALIASED, FITTED, UNBOUNDED, newton
from survmark.cox.inference import two_sided_p
from survmark.cox.inputs import require_an_event
from survmark.cox.lanes import fit_each
from survmark.cox.likelihood import partial_loglik
from survmark.cox.risk_sets import risk_sets

_NOTES = {FITTED: "", ALIASED: "constant", UNBOUNDED: "unbounded"}
_FEW = 8  # fewer markers would leave most of the lanes idle, so they go to the general engine


def screen(cohort: Cohort, *, ties: str = "efron") -> pd.DataFrame:
    """Fit each marker alone, stratified by the cohort's strata and without clinical variables.

    The test is the likelihood ratio, since Wald's makes false discoveries among rare mutations.

    Returns:
        A row for each marker, in the cohort's order: ``coef``, ``se``, their ratio ``z``, ``p``,
        the Benjamini-Hochberg ``q``, and a ``note``. A marker that is constant or unbounded is
        noted so, has no numbers, and does not count as a test. A category of three or more
        levels has no single coefficient, and its ``p`` tests all the levels together.

    Raises:
        ValueError: A marker has a missing value, or there are no events.

    >>> from survmark import load_cohort, screen
    >>> screen(load_cohort("gbsg"))["p"].idxmin()
    'pr'
    """
    markers = cohort.markers
    require_an_event(cohort)
    risk = risk_sets(cohort.outcome, ties)
    position = positions(cohort.variables)
    rows = np.array([position[name] for name in markers], dtype=np.int64)
    few = len(rows) < _FEW
    found = np.full((3, len(rows)), np.nan) if few else fit_each(cohort.values, risk, rows)
    coef, variance, ratio = found
    null = partial_loglik(np.zeros(len(cohort)), risk)
    note, df = np.full(len(markers), "", dtype=object), np.ones(len(markers))
    for j in np.flatnonzero(np.isnan(variance)).tolist():
        # A gap leaves its marker unsettled, which spares the others a search for one.
        if np.isnan(cohort.values[rows[j]]).any():
            cohort.select(clinical=()).require_complete()
        fit = newton(cohort.values, risk, rows[j : j + 1], np.zeros(1), np.zeros(1))
        note[j] = _NOTES[fit.status[0]]
        own = fit.coef[0], fit.covariance[0, 0], 2 * (fit.loglik - null)
        found[:, j] = np.nan if note[j] else own
    for name, levels in cohort.levels.items():
        if len(levels) > 2 and name in markers:
            j = markers.index(name)
            x, zeros = cohort.select([name], ()).design().x, np.zeros(len(levels) - 1)
            fit = newton(x, risk, np.arange(len(x)), zeros, zeros)
            df[j] = np.count_nonzero(fit.status == FITTED)
            note[j] = (
                "unbounded" if UNBOUNDED in fit.status else "category" if df[j] else "constant"
            )
            found[:, j] = (
                np.nan,
                np.nan,
                2 * (fit.loglik - null) if note[j] == "category" else np.nan,
            )
    se, ratio = np.sqrt(variance), np.maximum(ratio, 0.0)
    p = two_sided_p(np.sqrt(ratio))  # on one degree of freedom, and far quicker than chdtrc
    p[df > 1] = chdtrc(df[df > 1], ratio[df > 1])
    # Benjamini and Hochberg's rule. SciPy has it, but its import would slow every worker's start.
    q, rank = p.copy(), np.arange(np.count_nonzero(~np.isnan(p)), 0, -1)
    falling = np.argsort(p)[rank - 1]
    q[falling] = np.minimum.accumulate(p[falling] * (rank.size / rank))
    table = {"coef": coef, "se": se, "z": coef / se, "p": p, "q": q}
    return pd.DataFrame({**table, "note": note}, pd.Index(markers, dtype=object, name="marker"))
