"""Recognise a download from Xena, GDC, cBioPortal or GEO, and bring it to one row a patient."""

import re
from collections.abc import Collection, Container, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from survmark.cohort.names import with_columns
from survmark.io import cbioportal, gdc, geo
from survmark.io.files import PathLike, naming
from survmark.io.join import second_file
from survmark.io.labelled import sas_catalogue
from survmark.io.samples import barcode, id_key, one_sample_each, patients_of
from survmark.io.table import read_table

Flow = list[tuple[str, int]]
_SAMPLE_COLUMN = re.compile(r"(?i)(sample[ _]?)?(id|barcode)|sample|submitter_id\.samples")


@dataclass(frozen=True)
class Export:
    """A file's rows. A plain table has neither a ``patient`` nor a ``sample`` column.

    Attributes:
        listed: How many rows the file has; ``frame`` lacks those of a patient's other diseases.
        patient: The column of patients' ids, in a table that may repeat them.
        sample: The column of samples' ids, in a table with a row a sample.
    """

    frame: pd.DataFrame
    listed: int
    patient: str | None = None
    sample: str | None = None

    def ids(self, frame: pd.DataFrame) -> list[pd.Series]:
        """Return the samples of some of the rows, if there are such, and then their patients."""
        samples = [frame[self.sample]] if self.sample else []
        return [*samples, *([frame[self.patient]] if self.patient else map(patients_of, samples))]

    def opening(self) -> Flow:
        """Return the first lines of the flow."""
        ids = self.ids(self.frame)
        patients = ids[-1].nunique() + ids[-1].isna().sum() if ids else self.listed
        if patients == self.listed:
            return [("Patients in the table", self.listed)]
        flow = [(f"{'Samples' if self.sample else 'Rows'} of {patients:,} patients", self.listed)]
        if len(self.frame) < self.listed:
            flow.append(("Of the primary disease", len(self.frame)))
        return flow

    def patients(
        self, frame: pd.DataFrame, used: Sequence[str], measured: Container[str] = ()
    ) -> tuple[pd.DataFrame, Flow]:
        """Return one row a patient from some of the rows, and the lines of the flow for that."""
        if self.sample:
            return one_sample_each(frame, self.sample, self.ids(frame)[-1], measured)
        if self.patient and frame[self.patient].duplicated().any():
            frame = gdc.one_row_each(frame, self.patient, used)
            return frame, [("Patients, each from all of their rows", len(frame))]
        return frame, []


def read_export(
    path: PathLike,
    names: Collection[str],
    *,
    text: Collection[str] = (),
    expect: Collection[str] = (),
    sheet: str | None = None,
) -> Export:
    """Read a file as ``read_table`` does. ``names`` are all the columns that will be asked for."""
    path = Path(path).expanduser()
    if geo.is_series_matrix(path):
        frame = geo.read_matrix(path, expression=False)[1]
        return Export(frame.assign(**{geo.ACCESSION: frame.index}), len(frame), None, geo.ACCESSION)
    beside = cbioportal.sample_file(path)
    text = [*text, cbioportal.PATIENT] if beside else text
    frame = read_table(path, text=text, expect=expect, sheet=sheet)
    if beside and cbioportal.PATIENT in frame and cbioportal.SAMPLE not in frame:
        frame = cbioportal.with_samples(frame, path, beside)
    if "clinical" in path.name and cbioportal.PATIENT in frame and cbioportal.SAMPLE in frame:
        return Export(frame, len(frame), cbioportal.PATIENT, cbioportal.SAMPLE)
    if all(name in frame for name in ("Study ID", "Patient ID", "Sample ID")):  # from its web page
        return Export(frame, len(frame), "Patient ID", "Sample ID")
    if geo.ACCESSION in frame and "characteristics_ch1" in frame:
        return Export(geo.unpacked(frame), len(frame), None, geo.ACCESSION)
    if case := gdc.case_column(frame):
        renamed = gdc.as_asked(frame, names)
        frame, case = frame.rename(columns=renamed), renamed.get(case, case)
        with naming(path):
            return Export(gdc.primary_disease(frame, case), len(frame), case)
    return Export(frame, len(frame), *_xena_ids(frame))


def read_patients(
    path: PathLike,
    used: Sequence[str],
    *,
    text: Collection[str] = (),
    sheet: str | None = None,
    id: str | None = None,
    marker_file: PathLike | None = None,
    annotation: PathLike | None = None,
) -> tuple[pd.DataFrame, str | None, Flow]:
    """Return new patients, one to a row, with their column of ids if it is known, and the flow."""
    export = read_export(path, [*used, *text], text=text, expect=used, sheet=sheet)
    second = second_file(path, marker_file, annotation, id)
    with naming(path):
        frame, chosen = export.patients(export.frame, used, second or ())
    keys, flow = export.ids(frame), [*export.opening(), *chosen]
    id = id or export.patient or export.sample
    if second:
        with naming(path):
            frame = with_columns(frame, [id]) if id else frame
        frame, id, _, step, _ = second.join(frame, used, id, keys)
        flow += step
    return frame, id, flow


def companions(path: Path) -> list[Path]:
    """Return the other files that are read along with this one."""
    return [beside for beside in (cbioportal.sample_file(path), sas_catalogue(path)) if beside]


def _xena_ids(frame: pd.DataFrame) -> tuple[str | None, str | None]:
    """Return the columns of patients and samples, in Xena's tables or any of TCGA's barcodes."""
    first, patient = frame.columns[0], "_PATIENT" if "_PATIENT" in frame else None
    if patient and first in ("sample", "sampleID") and frame[first].notna().all():
        return patient, first
    for name in (first, *filter(_SAMPLE_COLUMN.fullmatch, frame.columns[1:30])):
        if any(isinstance(cell, str) and barcode(id_key(cell)) for cell in frame[name].iloc[:20]):
            return patient, name
    return patient, None
