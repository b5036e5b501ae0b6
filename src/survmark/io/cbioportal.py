"""Join a cBioPortal study's patients to their samples."""

from pathlib import Path

import pandas as pd

from survmark.cohort.names import fold, with_columns
from survmark.cohort.patients import id_keys, require_distinct_ids
from survmark.io.files import naming
from survmark.io.table import read_table

PATIENT, SAMPLE = "PATIENT_ID", "SAMPLE_ID"


def sample_file(path: Path) -> Path | None:
    """Return the ``data_clinical_sample.txt`` beside a ``data_clinical_patient.txt``."""
    if "clinical_patient" not in path.name:
        return None
    name = path.name.replace("clinical_patient", "clinical_sample").removesuffix(".gz")
    return next(filter(Path.is_file, [path.with_name(name), path.with_name(f"{name}.gz")]), None)


def with_samples(patients: pd.DataFrame, path: Path, beside: Path) -> pd.DataFrame:
    """Return a row for each sample, and for each patient with none, with both files' columns."""
    samples = read_table(beside, text=[PATIENT, SAMPLE], expect=[PATIENT, SAMPLE])
    with naming(path):
        require_distinct_ids(patients[PATIENT])
    with naming(beside):
        samples = with_columns(samples, [PATIENT, SAMPLE])
        require_distinct_ids(samples[SAMPLE])
    taken = {fold(name) for name in patients}
    samples = samples.set_index(id_keys(samples[PATIENT]).to_numpy())
    samples = samples.loc[samples.index.notna(), [n for n in samples if fold(n) not in taken]]
    joined = patients.assign(_key=id_keys(patients[PATIENT])).join(samples, on="_key")
    return joined.drop(columns="_key")
