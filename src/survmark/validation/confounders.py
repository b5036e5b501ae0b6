"""Find the thresholds and interactions of clinical variables that markers would take credit for.

Curves cannot follow a sharp step, nor additive terms an interaction. Leaving such a term out does
harm only if a marker and the outcome both follow it: it then moves the marker's z statistic by
about the product of their two z statistics for the term, over the root of the patients. So a term
joins the clinical model when that product is too large for chance, and large enough to matter.
"""

from collections.abc import Collection, Iterator

import numpy as np

from survmark.cohort.cells import label
from survmark.cohort.cohort import Cohort
from survmark.cohort.ranks import normal_scores
from survmark.model.clinical import clinical_design, within_batches
from survmark.validation.null_model import NullModel, Span

# The product that a first term needs, and later ones, once the model is known to be lacking.
_FIRST, _LATER = 6.0, 4.5
_HARMLESS = 0.2  # a z statistic that is off by this much passes 1.96 in 5.5% of null cohorts
_MOST_TERMS, _EVENTS_A_TERM = 8, 15
_PAIRS_TRIED = 3

Terms = dict[str, np.ndarray]


def confounders(cohort: Cohort, markers: np.ndarray, without: Collection[str] = ()) -> Terms:
    """Terms such as ``age > 50`` and ``size × nodes`` to add to the clinical model; usually none.

    Args:
        cohort: The patients. A term has a gap where its variables have.
        markers: A few markers or scores, by patients. They may have gaps.
        without: Clinical variables to build no term from, as for those whose form is fixed.
    """
    design, outcome = clinical_design(cohort), within_batches(cohort)
    fixed = {*without, *(name for name, form in cohort.transform.items() if form != "spline")}
    factors = {
        column: term
        for column, term, row in zip(design.columns, design.x, design.variable, strict=True)
        if (name := cohort.variables[row]) not in fixed and column not in (f"{name}'", f"{name}''")
    }
    measured = {
        name: cohort.reading.recorded(name, values)
        for name, values in zip(cohort.clinical, cohort.values, strict=False)
        if name in factors
    }
    complete, found = ~np.isnan(design.x).any(axis=0), Terms()
    most = min(_MOST_TERMS, cohort.event[complete].sum() // _EVENTS_A_TERM)
    if not (factors and most):
        return found
    residual = np.zeros(len(cohort))
    residual[complete] = NullModel(design.x[:, complete], outcome.take(complete)).residuals[0]
    for marker in normal_scores(markers, axis=1):
        rows = np.flatnonzero(complete & ~np.isnan(marker))
        if cohort.event[rows].sum() < _EVENTS_A_TERM:
            continue
        for _ in range(most - len(found)):
            span = Span(np.vstack([design.x, *found.values()])[:, rows], outcome.stratum[rows])
            pair = span.unexplained(np.array([marker[rows], residual[rows]]))
            tried = dict([*_steps(measured, found, pair, rows), *_products(factors, pair, rows)])
            terms = span.unexplained(np.array([term[rows] for term in tried.values()]))
            # Sandwich errors, so that neither a rare marker nor a long-tailed product misleads.
            z = pair @ terms.T / np.sqrt(pair**2 @ (terms**2).T + 1e-12)
            harm = np.abs(z.prod(axis=0)).round(6)
            # More variables offer more terms, and so more large products by chance.
            chance = (_LATER if found else _FIRST) + 1.5 * np.log(len(factors))
            if harm.max() < max(chance, _HARMLESS * np.sqrt(len(rows))):
                break
            name = list(tried)[harm.argmax()]
            found[name] = tried[name]
    return found


def _steps(
    measured: Terms, found: Terms, pair: np.ndarray, rows: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """Each measurement's likeliest threshold, overall and on each side of those found.

    It is where the running sums of the marker's and the outcome's residuals peak together.
    """
    parts = {"": np.ones(1)}
    for name, step in found.items():
        if name.rpartition(" > ")[0] in measured:
            parts |= {f"{name} and ": step, f"{' ≤ '.join(name.rsplit(' > ', 1))} and ": 1 - step}
    for name, values in measured.items():
        seen, place = np.unique(values[rows], return_inverse=True)
        for words, part in parts.items():
            sums = np.cumsum(
                [np.bincount(place, own * (part[rows] if words else 1)) for own in pair], axis=1
            )
            cut = seen[np.abs(sums.prod(axis=0)).round(6).argmax()]
            step = np.where(np.isnan(values), np.nan, values > cut)
            yield f"{words}{name} > {_written(cut, values)}", part * step


def _written(cut: float, values: np.ndarray) -> str:
    """The cut-off in the fewest digits that divide the patients alike."""
    following = values[values > cut].min(initial=np.inf)
    shorter = (float(f"{cut:.{digits}g}") for digits in range(1, 18))
    return label(next(short for short in shorter if cut <= short < following))


def _products(
    factors: Terms, pair: np.ndarray, rows: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """The few likeliest products of two factors, or of one with itself."""
    names, x = list(factors), np.array([factor[rows] for factor in factors.values()])
    x -= x.mean(axis=1, keepdims=True)
    promise = np.abs((x * pair[0] @ x.T) * (x * pair[1] @ x.T)) / (x**2 @ (x**2).T + 1e-12)
    first, second = np.triu_indices(len(x))
    for k in np.argsort(-promise[first, second].round(6), kind="stable")[:_PAIRS_TRIED]:
        one, other = names[first[k]], names[second[k]]
        yield f"{one} × {other}", factors[one] * factors[other]
