"""Compare new patients' variables with the training patients', as a change of assay would show."""

from statistics import NormalDist

import numpy as np

from survmark.cohort.design import expand
from survmark.cohort.names import listing
from survmark.model.batches import batch_place
from survmark.model.model import Model
from survmark.model.step import run_steps
from survmark.model.table import Table, positions_in

_FALSE_ALARMS = 0.002  # over all the variables, were they normal; skew makes it a few times that
_MOST = 3.0  # SDs that one patient can count for, so that an outlier is no shift
_SMALLEST = 0.4  # SDs; in a large file any change of case mix would be significant
_SAMPLE = 20_000  # patients, evenly spaced; more would change no verdict


def shift_notes(model: Model, table: Table) -> list[str]:
    """Name the variables whose mean or spread is not that of the training patients.

    ``table`` holds the patients as read. It is changed, since they are compared after the model's
    opening logs and its batch step.
    """
    place, batch = batch_place(model.steps)
    run_steps(model.steps[: place + (batch is not None)], table)
    known = [model.reference, *filter(None, [model.training.others])]
    names = np.array([name for part in known for name in part.columns], object)
    mean, sd = np.hstack([[part.means, part.sds] for part in known])
    if not len(names):
        return []
    sample = table.values[:, :: -(-table.values.shape[1] // _SAMPLE)]
    design = expand(sample, table.names, table.levels)
    values = design.x[positions_in(design.columns, tuple(names))]
    z = (values - mean[:, None]) / np.where(sd > 0, sd, np.inf)[:, None]
    count, held = np.maximum((~np.isnan(z)).sum(axis=1), 1), np.clip(z, -_MOST, _MOST)
    critical = -NormalDist().inv_cdf(_FALSE_ALARMS / (2 * len(names)))
    margin = critical * np.sqrt(1 / count + 1 / max(model.training.patients, 1))
    moved = np.abs(np.nansum(held, axis=1)) / count > np.maximum(margin, _SMALLEST)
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
