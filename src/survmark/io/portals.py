"""Recognise a download from Xena, GDC, cBioPortal or GEO by its columns."""

import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from survmark.io import cbioportal, gdc, geo
from survmark.io.labelled import sas_catalogue
from survmark.io.samples import barcode, id_key
from survmark.io.table import read_table

_SAMPLE_COLUMN = re.compile(r"(?i)(sample[ _]?)?(id|barcode)|sample|submitter_id\.samples")


def read_export(
    path: Path, text: Collection[str], expect: Collection[str], sheet: str | None
) -> tuple[pd.DataFrame, str | None, str | None]:
    """Return a file's rows and, if it is a portal's, its columns of patients' and samples' ids."""
    if geo.is_series_matrix(path):
        frame = geo.read_matrix(path, expression=False)[1]
        return frame.assign(**{geo.ACCESSION: frame.index}), None, geo.ACCESSION
    beside = cbioportal.sample_file(path)
    text = [*text, cbioportal.PATIENT] if beside else text
    frame = read_table(path, text=text, expect=expect, sheet=sheet)
    if beside and cbioportal.PATIENT in frame and cbioportal.SAMPLE not in frame:
        frame = cbioportal.with_samples(frame, path, beside)
    if "clinical" in path.name and cbioportal.PATIENT in frame and cbioportal.SAMPLE in frame:
        return frame, cbioportal.PATIENT, cbioportal.SAMPLE
    if all(name in frame for name in ("Study ID", "Patient ID", "Sample ID")):  # from its web page
        return frame, "Patient ID", "Sample ID"
    if geo.ACCESSION in frame and "characteristics_ch1" in frame:
        return geo.unpacked(frame), None, geo.ACCESSION
    if case := gdc.case_column(frame):
        return frame, case, None
    return frame, *_xena_ids(frame)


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
