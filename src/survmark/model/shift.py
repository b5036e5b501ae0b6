"""Compare new patients' variables with the training patients', as a change of assay would show."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from survmark.cohort.design import expand
from survmark.cohort.names import listing
from survmark.cohort.suspects import codes_apart, ending_in_code, looks_like_code
from survmark.model.batches import batch_place
from survmark.model.model import Model
from survmark.model.step import run_steps
from survmark.model.table import Table, positions_in

_FALSE_ALARMS = 0.002  # over all the variables, were they normal; skew makes it a few times that
_MOST = 3.0  # SDs that one patient can count for, so that an outlier is no shift
_SMALLEST = 0.4  # SDs; in a large file any change of case mix would be significant
_FAR = 6.0  # SDs from the training mean, beyond which a value such as 999 is taken for a code
_SAMPLE = 20_000  # patients, evenly spaced; more would change no verdict


def shift_notes(model: Model, patients: pd.DataFrame) -> list[str]:
    """Name the variables whose mean or spread is not that of the training patients.

    They are compared after the model's opening logs and its batch step.
    """
    sample = patients.iloc[:: -(-len(patients) // _SAMPLE)]
    table = Table.of(sample, model.variables, model.levels, model.reading)
    place, batch = batch_place(model.steps)
    run_steps(model.steps[: place + (batch is not None)], table)
    names, mean, sd = _training(model)
    if not len(names):
        return []
    design = expand(table.values, table.names, table.levels)
    values = design.x[positions_in(design.columns, tuple(names))]
    z = (values - mean[:, None]) / np.where(sd > 0, sd, np.inf)[:, None]
    count, held = np.maximum((~np.isnan(z)).sum(axis=1), 1), np.clip(z, -_MOST, _MOST)
    critical = -NormalDist().inv_cdf(_FALSE_ALARMS / (2 * len(names)))
    margin = critical * np.sqrt(1 / count + 1 / max(model.training.patients, 1))
    moved = np.abs(np.nansum(held, axis=1)) / count > np.maximum(margin, _SMALLEST)
    # Even in one patient: a curve, flat at its ends, would hide wrong units from the score.
    moved |= 2 * (np.abs(z) > 2 * _FAR).sum(axis=1) > count
    # A square that is held to 9 and has a mean of 1 has an SD of at most the root of 8.
    wider = np.nansum(held**2, axis=1) / count > 1 + np.maximum(8**0.5 * margin, 1)
    shift, notes = np.nansum(z, axis=1) / count, []
    advice = (
        "Check the units. Markers from another batch or assay need --calibrate; otherwise these "
        "patients are unlike those on whom the model was built."
    )
    if moved.any():
        rows = sorted(np.flatnonzero(moved), key=lambda row: -abs(shift[row]))
        shown = ", ".join(f"{names[row]!r} ({shift[row]:+.1f} SD)" for row in rows[:6])
        more = f" and {len(rows) - 6:,} more" if len(rows) > 6 else ""
        notes.append(f"Shifted from the training patients' mean: {shown}{more}. {advice}")
    if (wider := wider & ~moved).any():
        notes.append(f"Far more spread out than in training: {listing(names[wider])}. {advice}")
    return notes


def unknown_codes(model: Model, table: Table) -> np.ndarray:
    """Which of a table's values, as read, seem to be codes for a gap that the model lacks."""
    found, (names, mean, sd) = np.zeros(table.values.shape, bool), _training(model)
    place, batch = batch_place(model.steps)
    rescaled = {name for step in model.steps[: place + bool(batch)] for name in step.columns}
    usual, logs = dict(zip(names, zip(mean, sd, strict=True), strict=True)), model.reading.zeros
    rows = {*ending_in_code(table.values).tolist(), *positions_in(table.names, list(logs))}
    for row in rows:
        name, values = table.names[row], table.values[row]
        if name in model.levels or model.reading.missing.get(name) == ():
            continue
        recorded = model.reading.recorded(name, values)
        if np.isfinite(values).sum() >= 20:  # enough to judge the column by itself
            found[row] = np.isin(recorded, codes_apart(recorded, len(table.names)))
        if name in usual and name not in rescaled:
            far = np.flatnonzero(np.abs(values - usual[name][0]) > _FAR * usual[name][1])
            found[row, far] |= looks_like_code(recorded[far]) & ~np.isin(recorded[far], (8, 9))
    return found


def _training(model: Model) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The design columns' names, means and SDs. A version 1 file has only its markers'."""
    known = [model.reference, *filter(None, [model.training.others])]
    mean, sd = np.hstack([[part.means, part.sds] for part in known])
    return np.array([name for part in known for name in part.columns], object), mean, sd
