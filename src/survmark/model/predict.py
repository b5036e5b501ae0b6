"""Apply a saved model to a file of patients: the work of ``survmark predict``."""

import re
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from survmark.cohort.cells import bad_cell, categories
from survmark.cohort.names import absent_column, fold, listing, respell
from survmark.cohort.patients import require_distinct_ids
from survmark.cohort.units import usual_time, written_time
from survmark.io.export import write_csv
from survmark.io.files import naming
from survmark.io.patient_file import PatientFile
from survmark.model.load import load_model
from survmark.model.model import Model
from survmark.model.shift import shift_notes, unknown_codes
from survmark.model.table import Table

_ID_NAMES = ("id", "patient_id", "patient id", "sample_id", "sample id", "patient", "sample")
_OWN_TABLE = re.compile(
    rb'([^,\r\n]*|"[^\r\n]*"),risk_score(,risk_group)?(,"?absolute_risk_[^,\r\n]*)?\r?\n'
)
_OWN_MODEL = re.compile(rb'\{\s*"format": "survmark-model"')


def predict_file(
    model_path: str | Path,
    table_path: str | Path,
    out_path: str | Path,
    *,
    id: str | None = None,
    at: float | None = None,
    calibrate: bool = False,
    sheet: str | None = None,
    marker_file: str | Path | None = None,
    annotation: str | Path | None = None,
) -> list[str]:
    """Write each patient's risk score, risk group and absolute risk, in the order of the input.

    Args:
        model_path: A ``model.json``, or a published model's YAML.
        table_path: The patients, one to a row, with the model's inputs among the columns.
        out_path: The CSV file to write. It replaces no file but one of earlier predictions.
        id: The column of ids to carry over as typed. By default it is the training cohort's, or
            one with a name such as ``id`` or ``patient``; failing that, the file's row numbers.
        at: The time of the absolute risk, in the model's unit. By default five years, or a round
            time within the training follow-up.
        calibrate: First calibrate the model to these patients' batch or assay. The calibrated
            model is saved beside the output, as ``<output name>.model.json``.
        sheet: Which sheet of a workbook to read, where several would do.
        marker_file: A second table that holds the markers, as for ``read_cohort``.
        annotation: A GEO platform's annotation, which turns a series matrix's probes into genes.

    Returns:
        What the user should be told about the result.
    """
    model_path, table_path, out = (Path(p).expanduser() for p in (model_path, table_path, out_path))
    frozen = out.parent / f"{out.stem}.model.json"
    _require_own(out, frozen if calibrate else None, (model_path, table_path))
    model = load_model(model_path)
    at = _checked_time(model, at)
    names = [id] if id is not None else [*filter(None, [model.training.id]), *_ID_NAMES]
    labels = [*model.levels, *filter(None, [model.strata, model.batch])]
    file = PatientFile(
        table_path,
        [*model.variables, *names, *labels],
        text=(*names, *labels),
        expect=model.variables,
        sheet=sheet,
        id=id,
        marker_file=marker_file,
        annotation=annotation,
    )
    with naming(table_path):
        file.one_row_each(model.variables)
    file.join(list(model.variables))
    patients, flow = file.frame, file.flow
    names += [file.id] if file.id and id is None else []
    with naming(table_path):
        # A row of dashes is as empty as a blank one.
        patients = patients.drop(blank) if len(blank := _blank_rows(patients)) else patients
        ids = _ids(patients, names, required=id is not None)
        usable, remarks = _usable(model, patients)
        patients = patients if usable.all() else patients[usable]
        if calibrate:
            model = model.calibrated_to(patients)
        columns, notes = [ids, score := model.predict(patients)], shift_notes(model, patients)
        if model.cut is not None:
            columns.append(model.risk_group(patients, score))
        if model.baselines:
            columns.append(model.absolute_risk(patients, at, score))
            notes = _notes(model, columns[-1], at) + notes
    notes += [f"{step}: {left:,}." for step, left in flow if len(flow) > 1]
    notes += model.cautions(score) + remarks
    if calibrate:
        model.save(frozen)
        notes.append(
            f"Marker scales were calibrated on these {len(patients):,} patients, which assumes "
            f"that they resemble the training patients. Score later ones with {frozen}."
        )
    write_csv(pd.concat(columns, axis=1), out)
    return notes


def _require_own(out: Path, frozen: Path | None, inputs: tuple[Path, ...]) -> None:
    """Refuse to replace any file but earlier predictions, and the model saved with them."""
    for written in filter(None, [out, frozen]):
        if written.exists() and any(own.exists() and written.samefile(own) for own in inputs):
            raise ValueError(f"Writing {written} would overwrite an input. Choose another --out.")
    if out.suffix.lower() not in (".csv", ".txt", ""):
        raise ValueError(f"Predictions are written as CSV, so {out} should end in .csv.")
    for path, opening in ((out, _OWN_TABLE), (frozen, _OWN_MODEL)):
        if path and path.is_file() and path.stat().st_size:
            with path.open("rb") as file:
                own = opening.match(file.read(4096)) and out.exists()
            if not own:
                raise ValueError(
                    f"{path} exists, and is not as survmark predict left it. Choose another "
                    "--out, or remove it first."
                )


def _blank_rows(patients: pd.DataFrame) -> pd.Index:
    numeric = patients.head(0).select_dtypes("number").columns
    for name in sorted(patients, key=lambda name: name not in numeric):
        cells = patients[name]
        patients = patients[cells.isna() if name in numeric else categories(cells)[0] < 0]
        if patients.empty:
            break
    return patients.index


def _usable(model: Model, patients: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
    """Which rows to score, and what to say of the others and of any gaps."""
    table, notes = Table.of(patients, model.variables, model.levels, model.reading), []
    gaps, codes = np.isnan(table.values), unknown_codes(model, table)
    # Filling would give a footnote, or a patient who was never assayed, an average risk.
    empty, coded = gaps.all(axis=0) & bool(model.variables), codes.any(axis=0)
    if empty.all():
        raise ValueError(f"No row has a value in {listing(model.variables)}.")
    if empty.any():
        notes.append(
            f"Left blank, as they have none of the values: rows {listing(patients.index[empty])}."
        )
    usable = ~(empty | coded)
    if coded.any():
        row = int(codes.any(axis=1).argmax())
        name = model.variables[row]
        problem = "looks like a code for a gap, which the model was not told of. Empty such cells."
        error = bad_cell(respell(patients, [name])[name], codes[row], problem)
        if not usable.any():
            raise error
        notes.append(f"Left blank: rows {listing(patients.index[coded])}. {error}")
    if (gaps := gaps & usable).any():
        columns = listing(compress(model.variables, gaps.any(axis=1)))
        rows = listing(patients.index[gaps.any(axis=0)])
        notes.append(f"The model filled gaps in {columns}, in rows {rows}.")
    return usable, notes


def _checked_time(model: Model, at: float | None) -> float:
    if at is None:
        usual = usual_time(model.shortest_follow_up, model.time_unit)
        return min(model.printed_times or [usual], key=lambda time: abs(time - usual))
    try:
        model.require_risk_at(at)
    except ValueError as error:
        raise ValueError(f"{error} Change --at.") from None
    return at


def _ids(patients: pd.DataFrame, names: list[str], *, required: bool) -> pd.Series:
    present = {fold(column) for column in patients.columns}
    name = next((name for name in names if fold(name) in present), None)
    if name is None:
        if required:
            raise absent_column(names[0], patients.columns)
        return patients.index.to_series(name="row")
    ids = respell(patients, [name])[name]
    require_distinct_ids(ids)
    return ids


def _notes(model: Model, risk: pd.Series, at: float) -> list[str]:
    causes = "allows for" if model.competing else "ignores"
    notes = [
        f"Absolute risk is by {written_time(at, model.time_unit)}, and {causes} competing causes."
    ]
    if len(blank := risk.index[risk.isna()]):
        followed = [label for label, own in model.baselines.items() if pd.notna(own.at(at))]
        notes.append(
            f"Rows {listing(blank)} have a score but no absolute risk, which needs column "
            f"{model.strata!r} to hold a stratum followed that long: {listing(followed)}."
        )
    return notes
