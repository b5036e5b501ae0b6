"""Make patients of GDC's ``clinical.tsv``, which has a row for each diagnosis and treatment."""

from collections import Counter
from collections.abc import Collection, Sequence

import pandas as pd

from survmark.cohort.cells import holds, key
from survmark.cohort.names import fold, is_pattern, listing, matching

_CASE = "case_submitter_id"
_DEATH, _FOLLOW_UP = "days_to_death", ("days_to_last_follow_up", "days_to_last_followup")
_PRIMARY = {"diagnosis_is_primary_disease": "true", "classification_of_tumor": "primary"}


def case_column(frame: pd.DataFrame) -> str | None:
    """Return the column of patients' ids, if the table is GDC's, in any layout."""
    names = {name.lower().replace(" ", "_"): name for name in frame.columns[:250]}
    oldest = ["submitter_id"] if {"case_id", "project_id"} <= names.keys() else []
    return next(filter(None, map(names.get, ["cases.submitter_id", _CASE, *oldest])), None)


def primary_disease(
    frame: pd.DataFrame, case: str, names: Collection[str]
) -> tuple[pd.DataFrame, str]:
    """Return the rows of each patient's primary disease (all, if none is marked), and their id.

    Columns are renamed so that ``names`` from one layout find theirs in the other.
    """
    columns, uses = _columns(frame), Counter(map(_field, frame.columns))
    renamed = {columns[_field(n)]: n for n in names if n not in frame and uses[_field(n)] == 1}
    frame, case = frame.rename(columns=renamed), renamed.get(case, case)
    columns = _columns(frame)
    # Follow-up is the patient's, though it is filed under one diagnosis. A stage is not.
    for name in filter(None, map(columns.get, _FOLLOW_UP)):
        anywhere = frame[name].groupby(frame[case]).transform("first")
        frame = frame.assign(**{name: frame[name].fillna(anywhere)})
    for field, value in _PRIMARY.items():
        if field in columns:
            marked = pd.Series(holds(frame[columns[field]], [value]), frame.index)
            frame = frame[marked | ~frame[case].isin(frame[case][marked])]
    return frame, case


def one_row_each(frame: pd.DataFrame, case: str, used: Sequence[str]) -> pd.DataFrame:
    """Return each patient's values, from whichever row has them, without columns that differ."""
    rows = frame.groupby(frame[case].fillna(frame.index.to_series()).to_numpy(), sort=False)
    differs = rows.nunique() > 1
    columns = list(frame.columns[differs.any()])
    wanted = {fold(name) for name in used}
    wanted |= {fold(c) for name in filter(is_pattern, used) for c in matching(name, columns)}
    for column in (column for column in columns if fold(column) in wanted):
        own = frame.loc[frame[case] == differs[column].idxmax(), column].dropna().drop_duplicates()
        raise ValueError(
            f"Column {column!r} differs among the rows of {differs[column].sum():,} patients: "
            f"{differs[column].idxmax()!r} has {listing(own)} in rows {listing(own.index)}. Leave "
            "the column out, or keep one kind of row with rows, as in "
            "rows=['treatment_type == Radiation Therapy, NOS']."
        )
    return rows.first().drop(columns=columns).set_axis(rows.head(1).index)


def require_both_times(frame: pd.DataFrame, time: str, event: str) -> None:
    """Refuse one of TCGA's two time columns as the time to death: the other has half of it."""
    if _field(event) != "vital_status" or _field(time) not in (_DEATH, *_FOLLOW_UP):
        return
    columns = _columns(frame)
    death, seen = columns.get(_DEATH), next(filter(None, map(columns.get, _FOLLOW_UP)), None)
    if death and seen:
        right = frame[death].where(frame[event].map(key).isin(["dead", "deceased"]), frame[seen])
        if (wrong := (right.notna() & (right != frame[time])).sum()) > 0:
            raise ValueError(
                f"For {wrong:,} patients, {time!r} is not the end of follow-up: the dead and the "
                f"living have a column each. Give time={{event: {death}, censored: {seen}}}."
            )


def _field(name: str) -> str:
    """Return a name as the older layout writes it: ``demographic.gender`` is ``gender``."""
    return fold(name).replace("cases.submitter_id", _CASE).rpartition(".")[2]


def _columns(frame: pd.DataFrame) -> dict[str, str]:
    return {_field(name): name for name in frame.columns}
