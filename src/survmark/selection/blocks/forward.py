"""Build a panel marker by marker, on the log-likelihood averaged over imputations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.resampling.loops import require_positive
from survmark.selection.blocks.forward_fits import ImputedFits
from survmark.selection.blocks.ranking import candidate_markers

_NO_GAIN = 1e-8  # what rounding lets a constant or a copy add to the log-likelihood


@dataclass(frozen=True, repr=False, eq=False)
class ForwardSelection:
    """A panel and how well each model on the way to it fits the training patients.

    Attributes:
        panel: The markers, in the order in which they entered.
        table: Models M1, M2, ... and, with a comparator, Comparator and Combined: the mean and SD
            over imputations of the gain on the clinical model in Harrell's R2 and log-likelihood.
        runner_up: The marker that would have entered next, if there is one.
        runner_up_gain: What it would have added to the mean log-likelihood.
    """

    panel: tuple[str, ...]
    table: pd.DataFrame
    runner_up: str | None
    runner_up_gain: float

    def __repr__(self) -> str:
        return self.table.to_string(float_format="{:.4f}".format)


def forward_selection(
    cohort: Cohort,
    *,
    size: int = 4,
    imputations: int = 100,
    comparator: str | None = None,
    seed: int = 0,
) -> ForwardSelection:
    """Add markers to the clinical model one at a time (Emerson et al. 2009, Table 3).

    The gains are measured on the patients who chose the markers, so they are too optimistic.

    Args:
        cohort: Training patients and a shortlist of markers, which are imputed together.
        size: Markers in the panel; fewer if the rest are constants or copies.
        imputations: Completed sets, the same for every model.
        comparator: A column, such as positive nodes, to set the panel against. It is in neither
            the clinical model nor the panel.
        seed: Fixes the imputations.
    """
    require_positive(size=size, imputations=imputations)
    cohort = without_comparator(cohort, comparator)
    left, clinical = list(candidate_markers(cohort)), cohort.clinical
    rival = [] if comparator is None else [comparator]
    fits = ImputedFits(cohort.select(clinical=[*clinical, *rival]), imputations, seed)

    order: list[str] = []
    path = [fits.loglik(clinical)]
    while left and len(order) <= size:
        trials = np.array([fits.loglik({*clinical, *order, marker}) for marker in left])
        best = int(trials.mean(axis=1).argmax())
        if (trials[best] - path[-1]).mean() < _NO_GAIN:
            break
        order.append(left.pop(best))
        path.append(trials[best])

    panel = order[:size]
    models = {
        f"M{k}": (f"{f'M{k - 1}' if k > 1 else 'Baseline'} + {marker}", path[k])
        for k, marker in enumerate(panel, start=1)
    }
    if rival:
        last = f"M{len(panel)}" if panel else "Baseline"
        models["Comparator"] = (f"Baseline + {comparator}", fits.loglik({*clinical, *rival}))
        models["Combined"] = (f"{last} + {comparator}", fits.loglik({*clinical, *rival, *panel}))
    rows = [
        (variables, *_spread(fits.r2(loglik) - fits.r2(path[0])), *_spread(loglik - path[0]))
        for variables, loglik in models.values()
    ]
    columns = ["variables", "r2", "r2_sd", "loglik", "loglik_sd"]
    table = pd.DataFrame(rows, pd.Index(list(models), name="model"), columns)
    if len(order) > size:
        return ForwardSelection(tuple(panel), table, order[-1], (path[-1] - path[-2]).mean())
    return ForwardSelection(tuple(panel), table, None, 0.0)


def without_comparator(cohort: Cohort, comparator: str | None) -> Cohort:
    """The cohort with this column, which must exist, as neither clinical variable nor marker."""
    if comparator is None:
        return cohort
    named = cohort.select(markers=(), clinical=[comparator]).clinical

    def others(names: Sequence[str]) -> list[str]:
        return [name for name in names if name not in named]

    if named != (comparator,):
        raise ValueError(f"comparator must be the exact name of one column, not {comparator!r}.")
    return cohort.select(markers=others(cohort.markers), clinical=others(cohort.clinical))


def _spread(values: np.ndarray) -> tuple[float, float]:
    return values.mean(), values.std(ddof=1) if len(values) > 1 else 0.0
