"""Finding patients who appear more than once: by id, by expression, or as a pasted row."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from survmark.assays.matrix import batches_of, centre_rows, numeric_markers
from survmark.cohort.cohort import Cohort
from survmark.cohort.outcome import stratum_rows
from survmark.cohort.patients import id_keys

FEWEST_MARKERS = 200
NEIGHBOUR = 5
_MOST_MARKERS = 4000
_MOST_VALUES = 8_000_000  # Every pair of rows is compared, so many rows use fewer markers.
_SMALLEST_STUDY = 10
_ROWS_AT_ONCE = 768
# Six or more copies of one array are each other's neighbours, so the ratio would miss them.
_CERTAIN = 0.95
_RATIO = 0.6  # a pair's distance must be below this share of both distances to fifth neighbours


@dataclass(frozen=True)
class Repeats:
    """The rows of a cohort that seem to be the same patient.

    Attributes:
        groups: A label per row, shared by the rows of one patient. Pass it as ``groups`` when
            splitting, so that nobody is on both sides.
        pairs: A row per pair: ids, studies, correlation, and the ``evidence`` that showed it.
        nearest: A row per cohort row: its correlation with the ``closest`` other row and with the
            ``fifth`` closest. None if there were too few markers to compare expression.
    """

    groups: np.ndarray
    pairs: pd.DataFrame
    nearest: pd.DataFrame | None

    @property
    def first(self) -> np.ndarray:
        """A mask that keeps the first row of each patient."""
        return ~pd.Index(self.groups).duplicated()

    def __repr__(self) -> str:
        return f"Repeats({len(self.groups):,} rows hold {self.first.sum():,} patients)"


def find_repeats(cohort: Cohort) -> Repeats:
    """Find rows that share an id or a ``patient``, have the same expression profile, or are copies.

    Copies agree in every variable and in the outcome, far more often than chance allows.

    For profiles, up to 4,000 of the most variable markers are standardised within each batch (or
    else stratum), leaving out those with few values, such as mutations. The distance
    between two rows is one minus their correlation. Tumours of one subtype are all close
    together, so no fixed correlation marks a repeat. A repeat is a pair much closer to each
    other than either is to its fifth nearest neighbour.
    With under 200 continuous markers, profiles are not compared.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ids = "patient" if "patient" in cohort else cohort.id
    by_id = _pairs(pd.factorize(id_keys(cohort.column(ids)))[0]) if ids else set()
    profiles = _profiles(cohort)
    by_expression, nearest = (set(), None) if profiles is None else _same_profile(profiles)
    evidence = {"id": by_id, "copy": _copies(cohort), "expression": by_expression}
    linked = sorted(set().union(*evidence.values()))
    first, second = np.array(linked, dtype=np.int64).reshape(-1, 2).T
    links = coo_array((np.ones(len(first)), (first, second)), shape=(len(cohort), len(cohort)))
    names = cohort.column(cohort.id).to_numpy() if cohort.id else np.arange(1, len(cohort) + 1)
    study = np.array(cohort.stratum_labels)[cohort.stratum]
    pairs = pd.DataFrame(
        {
            "first": names[first],
            "second": names[second],
            "first_study": study[first],
            "second_study": study[second],
            "correlation": [
                np.nan if profiles is None else profiles[i] @ profiles[j] for i, j in linked
            ],
            "evidence": [" and ".join(k for k in evidence if p in evidence[k]) for p in linked],
        }
    )
    return Repeats(connected_components(links, directed=False)[1].astype(np.int64), pairs, nearest)


def _pairs(group: np.ndarray) -> set[tuple[int, int]]:
    """Each row of a group with that group's first. A negative code is no group."""
    _, first, own = np.unique(group, return_index=True, return_inverse=True)
    later = np.flatnonzero((first[own] != np.arange(len(group))) & (group >= 0))
    return set(zip(first[own[later]].tolist(), later.tolist(), strict=True))


def _copies(cohort: Cohort) -> set[tuple[int, int]]:
    """Identical rows, unless coarse variables and rounded times would give them by chance."""
    from scipy.special import pdtrc

    rows = pd.DataFrame({"time": cohort.time, "event": cohort.event, "stratum": cohort.stratum})
    rows["values"] = [hash(patient.tobytes()) for patient in cohort.values.T]
    if not rows.duplicated().any():
        return set()
    found, *apart = (
        (sizes := rows.value_counts(columns).to_numpy(float)) @ (sizes - 1) / 2
        for columns in (None, ["time", "event"], ["stratum", "values"])
    )
    by_chance = apart[0] * apart[1] / (len(rows) * (len(rows) - 1) / 2)
    # Patients who are alike also fare alike, so allow three times what independence gives.
    if pdtrc(found - 1, 3 * by_chance) > 0.01:
        return set()
    return _pairs(rows.groupby(list(rows), sort=False).ngroup().to_numpy())


def _profiles(cohort: Cohort) -> np.ndarray | None:
    """A row per patient, of unit length, so that products of rows are correlations."""
    if len(cohort.markers) < FEWEST_MARKERS or len(cohort) <= NEIGHBOUR:
        return None
    rows = _continuous(cohort.values, numeric_markers(cohort)[1])
    if len(rows) < FEWEST_MARKERS:
        return None
    studies = _scaling_groups(cohort)
    if len(rows) > (used := min(_MOST_MARKERS, max(_MOST_VALUES // len(cohort), FEWEST_MARKERS))):
        spread = [
            sum(_standardise(block.take(study, axis=1)) for study in studies)
            for block in (cohort.values[part] for part in np.array_split(rows, len(rows) // 100))
        ]
        rows = rows[np.sort(np.argsort(np.concatenate(spread), kind="stable")[-used:])]
    profiles = np.empty((len(cohort), len(rows)))
    for study in studies:
        block = cohort.values[np.ix_(rows, study)]
        _standardise(block)
        # Clipping keeps a few extreme markers, as in an amplified region, from making a match.
        profiles[study] = np.clip(block, -3, 3, out=block).T
    _standardise(profiles)
    profiles /= np.sqrt(len(rows))
    return profiles


def _continuous(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The rows in which patients seldom tie. Two who share one rare mutation are not one person."""
    some = values[np.ix_(rows, np.arange(0, values.shape[1], 1 + values.shape[1] // 200))]
    half = some.shape[1] // 2
    difference = some[:, :half] - some[:, : -half - 1 : -1]
    return rows[(difference == 0).sum(axis=1) < 0.2 * np.isfinite(difference).sum(axis=1)]


def _scaling_groups(cohort: Cohort) -> list[np.ndarray]:
    """The groups to standardise within. Small ones are joined: scaling a few makes them alike."""
    groups = list(batches_of(cohort).values()) if cohort.batch else stratum_rows(cohort.stratum)
    small = np.concatenate([[], *(rows for rows in groups if len(rows) < _SMALLEST_STUDY)])
    large = [rows for rows in groups if len(rows) >= _SMALLEST_STUDY]
    if large and len(small) < _SMALLEST_STUDY:
        return [np.r_[large[0], small].astype(int), *large[1:]]
    return [*large, small.astype(int)]


def _standardise(block: np.ndarray) -> np.ndarray:
    """Standardise each row in place, making gaps zero, and return its SD."""
    count, _, squares = centre_rows(block)
    sd = np.sqrt(squares / np.maximum(count, 1))
    block /= np.maximum(sd, 1e-9)[:, None]
    return sd


def _same_profile(profiles: np.ndarray) -> tuple[set[tuple[int, int]], pd.DataFrame]:
    neighbours = _nearest(profiles.astype(np.float32))
    correlation = np.array([profiles[own] @ profiles[row] for row, own in enumerate(neighbours)])
    fifth = correlation.min(axis=1)
    usual = 1 - np.maximum(fifth[:, None], fifth[neighbours])
    same = (1 - correlation < _RATIO * usual) | (correlation > _CERTAIN)
    first, second = np.sort([np.nonzero(same)[0], neighbours[same]], axis=0).tolist()
    nearest = pd.DataFrame({"closest": correlation.max(axis=1), "fifth": fifth})
    return set(zip(first, second, strict=True)), nearest


def _nearest(profiles: np.ndarray) -> np.ndarray:
    """Each row's closest other rows. No tree helps in so many dimensions, so each pair is met."""
    best = np.full((len(profiles), NEIGHBOUR), -np.inf, profiles.dtype)
    neighbours = np.zeros(best.shape, np.int64)
    parts = np.array_split(np.arange(len(profiles)), -(-len(profiles) // _ROWS_AT_ONCE))
    for one, other in combinations_with_replacement(parts, 2):
        block = profiles[one[0] : one[-1] + 1] @ profiles[other[0] : other[-1] + 1].T
        if one is other:
            np.fill_diagonal(block, -np.inf)
        for rows, rivals, scores in [(one, other, block), (other, one, block.T)][one is other :]:
            gains = scores.max(axis=1) > best[rows].min(axis=1)
            rows, scores = rows[gains], np.hstack([best[rows[gains]], scores[gains]])
            top = np.argpartition(scores, -NEIGHBOUR, axis=1)[:, -NEIGHBOUR:]
            kept = np.take_along_axis(neighbours[rows], top % NEIGHBOUR, axis=1)
            neighbours[rows] = np.where(top < NEIGHBOUR, kept, rivals[0] + top - NEIGHBOUR)
            best[rows] = np.take_along_axis(scores, top, axis=1)
    return neighbours
