"""Divide a cohort into training and validation patients."""

import numpy as np
import pandas as pd

from survmark.assays.batch import SMALLEST_BATCH
from survmark.assays.matrix import batches_of
from survmark.cohort.cells import categories, key
from survmark.cohort.cohort import Cohort
from survmark.cohort.names import listing
from survmark.resampling.seeds import generator

_TRAINING = {"train", "training", "discovery", "development", "derivation"}
_MOST_PATIENTS = 0.9  # losing more than the rest to unseen categories points to a mistake


def split_by_column(
    cohort: Cohort, column: str, training_value: object = None
) -> tuple[Cohort, Cohort]:
    """The training and validation patients, as a column marks them.

    Args:
        cohort: All the patients. Those with a blank in the column are in neither part.
        column: The column that marks the split.
        training_value: The value that marks training patients; every other marks validation. It
            is not needed for two groups of which one is called train, training, discovery,
            development or derivation.
    """
    codes, groups = categories(cohort.column(column))
    wanted = _TRAINING if training_value is None else {key(training_value)}
    found = [code for code, group in enumerate(groups) if key(group) in wanted]
    if len(groups) < 2:
        raise ValueError(f"Column {column!r} cannot split the cohort: it needs two values.")
    if len(found) != 1 or (training_value is None and len(groups) > 2):
        raise ValueError(
            f"Column {column!r} holds {listing(groups)}. "
            "Set training_value to the one that marks the training patients."
        )
    return _parts(cohort, codes == found[0], (codes != found[0]) & (codes >= 0))


def split_at_random(cohort: Cohort, validation_share: float, seed: int) -> tuple[Cohort, Cohort]:
    """A random split in which the events, and each stratum's, are shared out in proportion."""
    if not 0 < validation_share < 1:
        raise ValueError(f"validation_share must lie between 0 and 1, not {validation_share}.")
    rng = generator(seed, "split")
    order = np.lexsort((rng.random(len(cohort)), cohort.stratum, cohort.event))
    due = np.floor(np.arange(len(cohort) + 1) * validation_share + rng.random())
    held_out = np.empty(len(cohort), bool)
    held_out[order] = np.diff(due) > 0
    return _parts(cohort, ~held_out, held_out)


def require_separate(training: Cohort, validation: Cohort) -> None:
    """Refuse two cohorts that cannot test a model: one has no events, or they share patients.

    Two files may both number their patients from 1, so a shared id alone proves nothing. The
    outcome must match too, for most of the shared ids.
    """
    for name, part in (("training", training), ("validation", validation)):
        if not part.event.any():
            raise ValueError(f"None of the {len(part)} {name} patients has an event.")
    if training.id is None or validation.id is None:
        return
    first, second = (
        pd.DataFrame({"id": part.column(str(part.id)).map(key), "time": part.time}).assign(
            event=part.event
        )
        for part in (training, validation)
    )
    shared, same = first.merge(second, on="id"), first.merge(second)
    if len(same) > len(shared) / 2:
        raise ValueError(
            f"Patients {listing(same['id'])} are in both the training and the validation cohort, "
            "with the same outcome. Leave them out of one."
        )


def with_known_categories(validation: Cohort, training: Cohort) -> tuple[Cohort, list[str]]:
    """The validation patients whom a model can score, and the categories of those it cannot.

    A category that no training patient has can have no coefficient. Nor can a new batch be put on
    the training scale, if it is too small to have a scale of its own.
    """
    keep, unseen = np.ones(len(validation), bool), []
    for name, levels in training.observed_levels().levels.items():
        if name in validation.variables:
            codes, found = categories(validation.column(name))
            known = {key(level) for level in levels}
            new = [code for code, level in enumerate(found) if key(level) not in known]
            keep &= ~np.isin(codes, new)
            unseen += [f"{name}: {found[code]}" for code in new]
    for label, rows in new_batches(validation, training).items():
        if keep[rows].sum() < SMALLEST_BATCH:
            keep[rows] = False
            unseen.append(f"{training.batch}: {label}")
    if not unseen:
        return validation, unseen
    if keep.mean() < _MOST_PATIENTS:
        raise ValueError(
            f"{(~keep).sum():,} of {len(keep):,} validation patients have a category that no "
            f"training patient has: {listing(unseen)}. Spell them alike, or merge rare ones."
        )
    return validation.where(keep, "With categories seen in training"), unseen


def new_batches(validation: Cohort, training: Cohort) -> dict[str, np.ndarray]:
    """The validation patients' positions in each batch that has no training patient."""
    known = set(map(key, batches_of(training)))
    batches = batches_of(validation) if training.batch else {}
    return {label: rows for label, rows in batches.items() if key(label) not in known}


def _parts(cohort: Cohort, training: np.ndarray, validation: np.ndarray) -> tuple[Cohort, Cohort]:
    parts = cohort.where(training, "Training patients"), cohort.where(validation, "Held out")
    require_separate(*parts)
    return parts
