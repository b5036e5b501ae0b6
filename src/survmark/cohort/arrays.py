"""Check the plain arrays that a caller gives."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def checked_numbers(values: ArrayLike, name: str, patients: int | None = None) -> np.ndarray:
    """One finite number for each patient."""
    try:
        numbers = np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers, with none missing: {error}") from None
    _require_length(numbers, name, patients)
    refuse(~np.isfinite(numbers), f"{name} is missing or infinite", "Leave those patients out.")
    return numbers


def checked_codes(labels: ArrayLike, name: str, patients: int) -> tuple[np.ndarray, np.ndarray]:
    """Codes from zero for any labels, and the label of each code."""
    values = np.asarray(labels, dtype=object if isinstance(labels, list | tuple) else None)
    _require_length(values, name, patients)
    codes, distinct = pd.factorize(values)
    refuse(codes < 0, f"{name} is missing", "Leave those patients out.")
    return codes.astype(np.int64, copy=False), distinct


def refuse(wrong: np.ndarray, fault: str, remedy: str) -> None:
    """Raise a ``ValueError`` that names the first row marked ``wrong``, if any is."""
    if wrong.any():
        others = int(wrong.sum()) - 1
        more = f" and {others:,} more" if others else ""
        raise ValueError(f"{fault} in row {wrong.argmax() + 1}{more}. {remedy}")


def _require_length(values: np.ndarray, name: str, patients: int | None) -> None:
    if values.ndim != 1:
        raise ValueError(f"{name} must hold one value a patient, but has shape {values.shape}.")
    if patients is not None and len(values) != patients:
        raise ValueError(f"{name} has {len(values):,} values, but time has {patients:,}.")
