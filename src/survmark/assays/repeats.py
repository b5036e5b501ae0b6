"""Finding patients who appear more than once, by id and by expression, never by outcome."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from survmark.assays.matrix import batches_of, centre_rows, numeric_markers
from survmark.cohort.cohort import Cohort
from survmark.cohort.outcome import stratum_rows

FEWEST_MARKERS = 200
NEIGHBOUR = 5
_MARKERS_USED = 4000
_ROWS_AT_ONCE = 512
# Six or more copies of one array are each other's neighbours, so the ratio would miss them.
_CERTAIN = 0.95


@dataclass(frozen=True)
class Repeats:
    """The rows of a cohort that seem to be the same patient.

    Attributes:
        groups: A label per row, shared by the rows of one patient. Pass it as ``groups`` when
            splitting, so that nobody is on both sides.
        pairs: A row per pair: ids, studies, correlation, and whether id or expression showed it.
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

    @property
    def compared_expression(self) -> bool:
        """Whether there were enough markers to look beyond ids."""
        return self.nearest is not None

    def __repr__(self) -> str:
        return f"Repeats({len(self.groups):,} rows hold {self.first.sum():,} patients)"


def find_repeats(cohort: Cohort, *, id: str | None = None, ratio: float = 0.6) -> Repeats:
    """Find rows that share a patient id or have the same expression profile.

    The 4,000 most variable markers are standardised within each stratum, and the distance
    between two rows is one minus their correlation. Tumours of one subtype are all close
    together, so no fixed correlation marks a repeat. A repeat is a pair much closer to each
    other than either is to its fifth nearest neighbour.

    Args:
        cohort: With under 200 numeric markers, only ids are compared.
        id: A column of patient ids, which may repeat; by default ``patient``, if there is one.
        ratio: A pair's distance must be below this share of both distances to fifth neighbours.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    if not 0 < ratio < 1:
        raise ValueError(f"ratio must be between 0 and 1, not {ratio}.")
    by_id = _same_id(cohort, id)
    profiles = _profiles(cohort)
    by_expression, nearest = (set(), None) if profiles is None else _same_profile(profiles, ratio)
    linked = sorted(by_id | by_expression)
    first, second = np.array(linked, dtype=np.int64).reshape(-1, 2).T
    links = coo_array((np.ones(len(first)), (first, second)), shape=(len(cohort), len(cohort)))
    names = cohort.column(cohort.id).to_numpy() if cohort.id else np.arange(1, len(cohort) + 1)
    study = np.array(cohort.outcome.stratum_labels)[cohort.stratum]
    evidence = ("expression", "id", "id and expression")
    pairs = pd.DataFrame(
        {
            "first": names[first],
            "second": names[second],
            "first_study": study[first],
            "second_study": study[second],
            "correlation": [
                np.nan if profiles is None else profiles[i] @ profiles[j] for i, j in linked
            ],
            "evidence": [evidence[(p in by_id) * (1 + (p in by_expression))] for p in linked],
        }
    )
    return Repeats(connected_components(links, directed=False)[1].astype(np.int64), pairs, nearest)


def _same_id(cohort: Cohort, column: str | None) -> set[tuple[int, int]]:
    try:
        ids = cohort.column(column or "patient")
    except ValueError:
        if column:
            raise
        if not cohort.id:
            return set()
        ids = cohort.column(cohort.id)
    earliest: dict[str, int] = {}
    pairs = set()
    for row, patient in ids.dropna().astype(str).str.strip().str.casefold().items():
        if patient and earliest.setdefault(patient, row) != row:
            pairs.add((earliest[patient], row))
    return pairs


def _profiles(cohort: Cohort) -> np.ndarray | None:
    """A row per patient, of unit length, so that products of rows are correlations."""
    rows = numeric_markers(cohort)[1]
    if len(rows) < FEWEST_MARKERS or len(cohort) <= NEIGHBOUR:
        return None
    studies = batches_of(cohort).values() if cohort.batch else stratum_rows(cohort.stratum)
    studies = [rows for rows in studies if len(rows)]
    spread = sum(_standardise(cohort.values[np.ix_(rows, study)]) for study in studies)
    rows = rows[np.sort(np.argsort(spread, kind="stable")[-_MARKERS_USED:])]
    profiles = np.empty((len(cohort), len(rows)))
    for study in studies:
        block = cohort.values[np.ix_(rows, study)]
        _standardise(block)
        # Clipping keeps a few extreme markers, as in an amplified region, from making a match.
        profiles[study] = np.clip(block, -3, 3).T
    _standardise(profiles)
    return profiles / np.sqrt(len(rows))


def _standardise(block: np.ndarray) -> np.ndarray:
    """Standardise each row in place, making gaps zero, and return its SD."""
    count, _, squares = centre_rows(block)
    sd = np.sqrt(squares / np.maximum(count, 1))
    block /= np.maximum(sd, 1e-9)[:, None]
    return sd


def _same_profile(profiles: np.ndarray, ratio: float) -> tuple[set[tuple[int, int]], pd.DataFrame]:
    patients = len(profiles)
    neighbours = np.empty((patients, NEIGHBOUR), dtype=np.int64)
    correlation = np.empty((patients, NEIGHBOUR))
    for start in range(0, patients, _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        block = profiles[rows] @ profiles.T
        np.fill_diagonal(block[:, start:], -np.inf)
        neighbours[rows] = np.argpartition(block, -NEIGHBOUR, axis=1)[:, -NEIGHBOUR:]
        correlation[rows] = np.take_along_axis(block, neighbours[rows], axis=1)
    fifth = correlation.min(axis=1)
    usual = 1 - np.maximum(fifth[:, None], fifth[neighbours])
    same = (1 - correlation < ratio * usual) | (correlation > _CERTAIN)
    first, second = np.sort([np.nonzero(same)[0], neighbours[same]], axis=0).tolist()
    nearest = pd.DataFrame({"closest": correlation.max(axis=1), "fifth": fifth})
    return set(zip(first, second, strict=True)), nearest
