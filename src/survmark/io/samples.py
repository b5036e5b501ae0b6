"""Choose the sample that stands for a patient, in a table with a row for each sample."""

import re
from collections.abc import Container

import numpy as np
import pandas as pd

from survmark.cohort.cells import key
from survmark.cohort.patients import require_distinct_ids

# In order of preference.
PRIMARY, UNSTATED, LATER, NORMAL = range(4)
_WORDS = {
    NORMAL: r"\bnormal\b(?!.like)",
    LATER: "metast|recurr|relapse|new primary",
    PRIMARY: "primary",
}
# TCGA's and TARGET's sample barcodes: the patient, two digits for the type, then vial and aliquot.
# R writes points for the dashes.
_BARCODE = re.compile(r"(tcga[-.]\w\w[-.]\w{4}|target[-.]\d\d[-.]\w{6})[-.](\d\d)[a-z]?([-.].*)?")
_TYPES = dict.fromkeys(range(10, 30), NORMAL) | dict.fromkeys((2, 4, 5, 6, 7, 40), LATER)
_TYPES |= dict.fromkeys((1, 3, 9), PRIMARY)
_TYPE_COLUMNS = ("sample_type", "_sample_type", "SAMPLE_TYPE", "Sample Type", "sample_type.samples")


def id_key(cell: object) -> str:
    """Return an id as it compares: without case, leading zeros, or a barcode's vial."""
    text = key(cell) if isinstance(cell, str) or pd.notna(cell) else ""
    if found := _BARCODE.fullmatch(text):
        return f"{found[1].replace('.', '-')}-{found[2]}"
    return text.lstrip("0") or "0" if text.isdigit() else text


def barcode(sample: str) -> tuple[str, int] | None:
    """Return the patient and the kind of sample that an ``id_key`` spells, if it is a barcode."""
    found = _BARCODE.fullmatch(sample)
    return (found[1], _TYPES.get(int(found[2]), UNSTATED)) if found else None


def patients_of(samples: pd.Series) -> pd.Series:
    """Return the patient in each barcode; any other id is a patient of its own."""
    return samples.map(lambda cell: (barcode(own := id_key(cell)) or [own])[0] or None)


def one_sample_each(
    frame: pd.DataFrame, ids: pd.Series, patients: pd.Series, measured: Container[str]
) -> tuple[pd.DataFrame, list[tuple[str, int]]]:
    """Return a row a patient, and the steps of the flow.

    Normal tissue is left out, unless there is nothing else in the table. Then a sample among
    those ``measured`` comes first, a primary tumour before a later one, and the lowest id.
    """
    require_distinct_ids(ids)
    keys = [id_key(cell) for cell in ids]
    written = next((frame[c] for c in _TYPE_COLUMNS if c in frame), [""] * len(frame))
    samples = pd.DataFrame(
        {
            "unmeasured": [own not in measured for own in keys],
            "kind": [_kind(own, key(text)) for own, text in zip(keys, written, strict=True)],
            "id": ids.astype(str).to_numpy(),
            "patient": patients.to_numpy(),
        }
    )
    flow = []
    if 0 < (samples["kind"] == NORMAL).sum() < len(samples):
        samples = samples[samples["kind"] != NORMAL]
        flow.append(("Not normal tissue", len(samples)))
    samples = samples.sort_values(["unmeasured", "kind", "id"], kind="stable")
    spare = samples["patient"].duplicated() & samples["patient"].notna()
    kept = samples[~spare]
    if counts := choices(samples["patient"][spare].nunique(), (kept["kind"] == LATER).sum()):
        flow.append((f"One sample a patient, a primary tumour first ({counts})", len(kept)))
    return frame.take(np.sort(kept.index)), flow


def choices(several: int, later: int) -> str:
    """Return the counts that the flow gives of the choice of samples; nothing if there was none."""
    counts = {"patients with several": several, "by a metastasis or recurrence": later}
    return "; ".join(f"{what}: {count:,}" for what, count in counts.items() if count)


def _kind(sample: str, written: str) -> int:
    if found := barcode(sample):
        return found[1]
    return next((kind for kind, words in _WORDS.items() if re.search(words, written)), UNSTATED)
