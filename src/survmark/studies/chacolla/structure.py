"""What dominates a merged cohort's expression: principal components, clusters, and the study."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import linkage
from scipy.linalg import eigh
from scipy.spatial.distance import squareform

from survmark.assays.matrix import batches_of, centre_rows, numeric_markers
from survmark.cohort.cohort import Cohort

MOST_ARRAYS = 2000
_COMPONENTS = 5
_MARKERS_AT_ONCE = 1024


@dataclass(frozen=True)
class Structure:
    """A cohort's expression seen as a whole.

    Attributes:
        study: The batch of each patient shown, by her position in the cohort.
        scores: Each patient's first principal components.
        components: A row per component: its share of all ``variance``, and the share of its own
            variance that lies between studies (``study``).
        tree: Patients' Ward clustering on Euclidean distance, as SciPy's linkage matrix.
        same_study: The share of patients whose nearest neighbour is from their own study.
    """

    study: pd.Series
    scores: pd.DataFrame
    components: pd.DataFrame
    tree: np.ndarray
    same_study: float

    @property
    def shares(self) -> pd.Series:
        """How far the study dominates."""
        names = ["variance in PC1", "PC1 explained by study", "nearest array in same study"]
        return pd.Series([*self.components.iloc[0], self.same_study], names)


def expression_structure(cohort: Cohort) -> Structure:
    """Find the principal components and clusters of a cohort's markers; a gap counts as the mean.

    Both come from the patients' matrix of inner products, so the cost is linear in the markers.
    Of more than 2,000 patients, which no figure could show, an even spread of 2,000 is taken.
    """
    rows, size = numeric_markers(cohort)[1], min(len(cohort), MOST_ARRAYS)
    shown, batches = np.arange(size) * len(cohort) // size, batches_of(cohort)
    codes = np.empty(len(cohort), int)
    for code, patients in enumerate(batches.values()):
        codes[patients] = code
    codes = codes[shown]
    count = min(_COMPONENTS, size - 1, len(rows))
    if count < 2:
        raise ValueError("Principal components need at least three patients and two markers.")
    products = np.zeros((size, size))
    for start in range(0, len(rows), _MARKERS_AT_ONCE):
        block = cohort.values[rows[start : start + _MARKERS_AT_ONCE]].take(shown, axis=1)
        centre_rows(block)
        products += block.T @ block
    variance, vectors = eigh(products, subset_by_index=(size - count, size - 1))
    vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(count)])
    names = pd.Index([f"PC{number + 1}" for number in range(count)], name="component")
    variance = np.maximum(variance[::-1], 0)
    unit = pd.DataFrame(vectors[:, ::-1], columns=names)
    study = pd.Series(pd.Categorical.from_codes(codes, list(batches)), shown)
    between = (unit.groupby(codes).transform("mean") ** 2).sum()

    lengths = np.diag(products)
    distance = np.sqrt(np.maximum(lengths[:, None] + lengths - 2 * products, 0))
    tree = linkage(squareform(distance, checks=False), "ward")
    np.fill_diagonal(distance, np.inf)
    return Structure(
        study,
        unit * np.sqrt(variance),
        pd.DataFrame({"variance": variance / lengths.sum(), "study": between}, names),
        tree,
        float(np.mean(codes[distance.argmin(axis=1)] == codes)),
    )
