"""A GEO series as a cohort, with outcomes from its matrix or from a supplement."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from io import StringIO
from itertools import takewhile
from pathlib import Path
from typing import Any

import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cohort.names import bare
from survmark.io.files import opened
from survmark.io.geo import read_matrix


@dataclass(frozen=True)
class SeriesMatrix:
    """One platform's arrays of a GEO series.

    Attributes:
        accession: Such as ``GSE7390``.
        platform: Such as ``GPL96``.
        samples: A row per sample and a column of text per characteristic's key, with the title.
        expression: A row per feature and a column per sample, on the submitter's scale.
    """

    accession: str
    platform: str
    samples: pd.DataFrame
    expression: pd.DataFrame

    def field(self, key: str) -> pd.Series:
        """Return a characteristic. Case and punctuation count only if two keys need them to."""
        return _keyed(self.samples, key, self.accession)

    def with_table(self, table: pd.DataFrame, sample: str) -> "SeriesMatrix":
        """Add the columns of a table whose column ``sample`` holds GSM accessions."""
        accessions = _keyed(table, sample, f"The table for {self.accession}").str.strip()
        ours = accessions.isin(self.samples.index)
        if not ours.any() or accessions[ours].duplicated().any():
            raise ValueError(
                f"Column {sample!r} must name samples of {self.accession}, such as "
                f"{self.samples.index[0]}, once each."
            )
        added = table[ours].set_axis(accessions[ours].to_numpy())
        kept = self.samples.drop(columns=added.columns, errors="ignore")
        return replace(self, samples=kept.join(added))

    def cohort(
        self,
        *,
        time: str,
        event: str,
        time_unit: str | None = None,
        event_value: Any = None,
        clinical: Sequence[str] = (),
        columns: Sequence[str] = (),
    ) -> Cohort:
        """Return the samples that have an outcome, with every feature as a marker.

        Args:
            time: The key of the follow-up time.
            event: The key of the event indicator.
            time_unit: What ``time`` is measured in.
            event_value: The value that marks an event, where it is not obvious.
            clinical: Keys to use as clinical variables.
            columns: Other keys to carry along.
        """
        if self.expression.empty:
            raise ValueError(
                f"The matrix of {self.accession} holds no expression, as is usual for sequencing "
                "series. Look among the series' supplementary files."
            )
        table = pd.DataFrame({key: self.field(key) for key in (time, event, *clinical, *columns)})
        table["id"] = table.index
        try:
            cohort = Cohort(
                table,
                time=time,
                event=event,
                markers=(),
                clinical=clinical,
                id="id",
                event_value=event_value,
            )
        except ValueError as error:
            raise ValueError(f"{self.accession}: {error}") from None
        values = self.expression[cohort.column("id")].to_numpy()
        cohort = cohort.with_markers(list(self.expression.index), values)
        return cohort.labelled(name=self.accession, time_unit=time_unit)

    def __repr__(self) -> str:
        return (
            f"SeriesMatrix({self.accession} on {self.platform}: {len(self.expression):,} features, "
            f"{len(self.samples):,} samples; keys {list(self.samples.columns)})"
        )


def read_series_matrix(path: str | Path) -> SeriesMatrix:
    """Read a ``*_series_matrix.txt`` file, gzipped or not."""
    about, samples, expression = read_matrix(path)
    accession = about.get("!series_geo_accession") or Path(path).name
    return SeriesMatrix(accession, about.get("!sample_platform_id", ""), samples, expression)


def read_sample_table(path: str | Path) -> pd.DataFrame:
    """Read a series' tab-separated supplement, or the series table of its ``.soft`` file."""
    with opened(path, text=True) as handle:
        lines: Iterable[str] = handle
        if ".soft" in Path(path).suffixes:
            series = takewhile(lambda line: not line.startswith(("^PLATFORM", "^SAMPLE")), handle)
            if not any(line.lower().startswith("!series_table_begin") for line in series):
                raise ValueError("it holds no series table.")
            lines = takewhile(lambda line: not line.lower().startswith("!series_table_end"), series)
        content = "".join(line for line in lines if not line.startswith("#"))
        return pd.read_csv(StringIO(content), sep="\t", dtype=str)


def _keyed(table: pd.DataFrame, key: str, owner: str) -> pd.Series:
    found = [key] if key in table else [name for name in table if bare(name) == bare(key)]
    if len(found) != 1:
        present = ", ".join(map(repr, table.columns))
        raise ValueError(f"{owner} has no key {key!r}. Its keys are: {present}.")
    return table[found[0]]
