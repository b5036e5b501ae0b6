"""Calibrate a model's steps to markers measured in a new batch, study or assay."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from survmark.assays.batch import SMALLEST_BATCH
from survmark.cohort.design import expand
from survmark.model.arithmetic import moments
from survmark.model.fields import NameList, Numbers, Part
from survmark.model.step import Step, run_steps
from survmark.model.steps import BatchRescale, ConditionalFill, Fill, Log
from survmark.model.table import Table, group_rows


class Reference(Part):
    """The training markers' means and SDs, to which a new batch is matched.

    They are taken just after the model's batch step or, without one, after any opening logs.
    """

    columns: NameList
    means: Numbers
    sds: Numbers
    aligned = ("columns", "means", "sds")


def batch_place(steps: Sequence[Step]) -> tuple[int, BatchRescale | None]:
    """The position of the batch step, or where one would go, and the step if there is one."""
    found = [(place, step) for place, step in enumerate(steps) if isinstance(step, BatchRescale)]
    if not found:
        return next(
            (k for k, step in enumerate(steps) if not isinstance(step, Log)), len(steps)
        ), None
    place, batch = found[0]
    if len(found) > 1:
        raise ValueError("A model can hold only one BatchRescale step.")
    for step in steps[:place]:
        if isinstance(step, Fill | ConditionalFill) and set(step.columns) & set(batch.columns):
            raise ValueError(
                "Put BatchRescale before filling: a filled value is on no batch's scale."
            )
    return place, batch


def run_for_reference(
    steps: Sequence[Step], table: Table, markers: Sequence[str]
) -> tuple[Reference, Reference]:
    """Run all the steps on a training table, measuring the markers, and the rest, on the way."""
    place, batch = batch_place(steps)
    place += batch is not None
    columns = batch.columns if batch else tuple(n for n in markers if n not in table.levels)
    count, mean, sd = moments(run_steps(steps[:place], table).values[table.rows(columns)])
    # A 0/1 marker has no scale to match. It shows in a variance of mean x (1 - mean).
    binary = np.isclose(sd**2 * (count - 1), count * mean * (1 - mean), rtol=1e-11, atol=0)
    keep = np.ones(len(columns), bool) if batch else ~binary & (sd > 0)
    names = np.array(columns, object)[keep].tolist()
    reference = Reference(columns=names, means=mean[keep].tolist(), sds=sd[keep].tolist())
    taken = set(names)
    rest = tuple([name for name in table.names if name not in taken])
    design = expand(table.values[table.rows(rest)], rest, table.levels)
    _, mean, sd = moments(design.x)
    run_steps(steps[place:], table)
    return reference, Reference(columns=design.columns, means=mean.tolist(), sds=sd.tolist())


def calibrated_steps(steps: Sequence[Step], reference: Reference, table: Table) -> tuple[Step, ...]:
    """The steps, with a batch step that maps the table's batches onto the reference."""
    if not reference.columns:
        return tuple(steps)
    place, old = batch_place(steps)
    values = run_steps(steps[:place], table).values[table.rows(reference.columns)]
    groups = (
        group_rows(table.patients, old.batch, list(old.centres), table.reading)
        if old and old.batch
        else None
    )
    centres: dict[str, Any] = dict(old.centres) if old and groups else {}
    scales: dict[str, Any] = dict(old.scales) if old and groups else {}
    batch = old.batch if old and groups else None
    for label, patients in (groups or {"new batch": np.arange(values.shape[1])}).items():
        if label is None:
            row = table.row_labels[patients[0]]
            raise ValueError(f"Column {batch!r} is blank in row {row}. Name the batch.")
        where = f"batch {label!r}" if groups else "these patients"
        centres[label], scales[label] = _matching(values[:, patients], reference, where)
    step = BatchRescale(columns=reference.columns, batch=batch, centres=centres, scales=scales)
    return (*steps[:place], step, *steps[place + (old is not None) :])


def _matching(
    values: np.ndarray, reference: Reference, where: str
) -> tuple[np.ndarray, np.ndarray]:
    count, mean, sd = moments(values)
    if count.min() < SMALLEST_BATCH:
        raise ValueError(
            f"Marker {reference.columns[count.argmin()]!r} has {count.min():.0f} value(s) in "
            f"{where}. Calibrating needs at least {SMALLEST_BATCH}, and dozens to be reliable."
        )
    target = np.array(reference.sds)
    varies = (sd > 0) & (target > 0)
    # A marker that is constant here says nothing about anyone, so it goes to the training mean.
    scale = np.divide(sd, target, out=np.ones(len(sd)), where=varies)
    return mean - scale * np.array(reference.means), scale
