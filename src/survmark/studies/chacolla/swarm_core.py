"""The thesis's route from many swarms to one signature: a small core, then its completion."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.resampling.seeds import derive
from survmark.selection.panel import largest_panel, panel_coef, ranked_markers
from survmark.selection.swarm.search import SwarmSearch, swarm_search


@dataclass(frozen=True, repr=False, eq=False)
class CoreSignature:
    """A signature built around a core.

    Attributes:
        prefiltered: The search at each size of prefilter.
        core: The markers that those searches chose most often.
        markers: The core, then the markers that most often joined it.
    """

    prefiltered: dict[int, SwarmSearch]
    core: list[str]
    markers: list[str]


def core_signature(
    cohort: Cohort,
    prefilters: Sequence[int],
    *,
    size: int = 10,
    core_size: int = 4,
    seed: int = 0,
    **search: Any,
) -> CoreSignature:
    """Search at each size of prefilter, fix the commonest markers, and search for the rest.

    The thesis describes these steps only in its figure titles, so this is a reconstruction.

    Args:
        prefilters: Numbers of top-ranked markers to search among; held between ``size`` and all.
        size: Markers in each model, and in the signature; at most one for every two events.
        core_size: How many of them form the core; at least one is left to search for.
        **search: Other keywords of ``swarm_search``.
    """
    if not prefilters or core_size < 0:
        raise ValueError("Give at least one prefilter, and a core_size of zero or more.")
    ranked = ranked_markers(cohort).index.tolist()
    size = largest_panel(cohort, min(size, len(ranked)))
    core_size = min(core_size, size - 1)
    prefilters = sorted({min(max(count, size), len(ranked)) for count in prefilters})
    prefiltered = {
        count: swarm_search(
            cohort,
            size=size,
            prefilter=ranked[:count],
            seed=derive(seed, "prefilter", count),
            **search,
        )
        for count in prefilters
    }
    shares = pd.concat([found.frequency for found in prefiltered.values()], axis=1).mean(axis=1)
    core = shares.round(12).nlargest(core_size).index.tolist()
    completion = swarm_search(cohort, size=size, core=core, seed=derive(seed, "core"), **search)
    return CoreSignature(prefiltered, core, completion.most_frequent(size))


def core_coef(cohort: Cohort, seed: int = 0, **settings: Any) -> pd.Series:
    """Coefficients of the clinical variables and the markers of :func:`core_signature`."""
    markers = core_signature(cohort, seed=seed, **settings).markers
    return panel_coef(cohort, markers)
