"""Read SPSS, Stata and SAS files, with their value labels and declared gaps."""

from pathlib import Path
from typing import IO, Any

import pandas as pd

from survmark.cohort.cells import MISSING, as_list, key, label
from survmark.cohort.limits import check_size
from survmark.cohort.names import fold
from survmark.io.files import decoding

# Each package, and pyreadstat's name for its format, by the ending of a file's name.
FORMATS = {
    ".sav": ("SPSS", "sav"),
    ".zsav": ("SPSS", "sav"),
    ".dta": ("Stata", "dta"),
    ".sas7bdat": ("SAS", "sas7bdat"),
    ".xpt": ("SAS transport", "xport"),
}


def read_labelled(file: IO[bytes], path: Path, ending: str) -> pd.DataFrame:
    """Return the table. ``attrs["labels"]`` has each category's labels, by their codes."""
    import pyreadstat

    package, form = FORMATS[ending]
    read = getattr(pyreadstat, f"read_{form}")
    with decoding(f"a file of {package}"):
        _, about = read(file, metadataonly=True)
    check_size(about.number_rows or 0, about.number_columns)
    with decoding(f"a file of {package}"):
        file.seek(0)
        frame, about = read(file)
        sets = about.value_labels
        if catalogue := sas_catalogue(path):
            sets = pyreadstat.read_sas7bcat(catalogue)[1].value_labels
    # Only whole numbers with gaps come as objects, and SPSS and SAS have no integers.
    frame = frame.infer_objects()
    frame = frame.astype({c: "int64" for c in frame.select_dtypes(float) if _whole(frame[c])})
    frame.index, labels = pd.RangeIndex(1, len(frame) + 1), {}
    for name, label_set in about.variable_to_label.items():
        frame[name], labels[name] = _with_labels(frame[name], sets.get(label_set, {}))
    frame.attrs["labels"] = labels
    return frame


def as_labels(keywords: dict[str, Any], frame: pd.DataFrame, event: str) -> None:
    """Let the keywords of the outcome name a labelled value by its code."""
    labelled = {fold(name): own for name, own in frame.attrs.pop("labels", {}).items()}
    if labels := labelled.get(fold(event)):
        written = set(map(key, labels.values()))
        for name in {"event_value", "competing", "censored"} & keywords.keys():
            given = as_list(keywords[name])
            keywords[name] = [v if key(v) in written else labels.get(key(v), v) for v in given]


def sas_catalogue(path: Path) -> Path | None:
    """Return the file beside a SAS table that holds its value labels, if there is one."""
    stem, found, _ = path.name.partition(".sas7bdat")
    beside = (path.with_name(f"{name}.sas7bcat") for name in (stem, "formats"))
    return next(filter(Path.is_file, beside), None) if found else None


def _whole(column: pd.Series) -> bool:
    return bool(((column % 1 == 0) & (column.abs() < 2**53)).all())


def _with_labels(column: pd.Series, labels: dict[Any, str]) -> tuple[pd.Series, dict[str, str]]:
    """Make a category, in the order of its codes, of a column whose values mostly have labels.

    A few labels, such as 90 for "90 or older", leave a measurement as it is.
    """
    column = column.mask(column.isin([c for c, text in labels.items() if key(text) in MISSING]))
    codes = sorted(column.dropna().unique())
    if 2 * sum(code in labels for code in codes) <= len(codes):
        return column, {}
    named = {code: label(labels.get(code, code)) for code in codes}
    category = pd.CategoricalDtype(list(dict.fromkeys(named.values())))
    return column.map(named).astype(category), {key(code): text for code, text in named.items()}
