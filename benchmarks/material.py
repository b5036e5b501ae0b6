"""What the public functions take as arguments, made from one cohort when first asked for."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
from pyarrow import csv

from benchmarks.inputs import Shape, draw
from survmark import Cohort, CoxModel, Model, fit_cox
from survmark.assays.ct_table import read_ct
from survmark.cohort.outcome import Outcome
from survmark.model.finish import finish_cox
from survmark.studies.chacolla.example_chip import simulate_arrays
from survmark.studies.chacolla.example_plate import simulate_plate

AT = 3.0  # a horizon that every stratum reaches


@dataclass
class Material:
    """A cohort, and the tables, models and files that go with it."""

    shape: Shape
    folder: Path

    @cached_property
    def cohort(self) -> Cohort:
        return draw(self.shape)

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.cohort.frame

    @property
    def roles(self) -> dict[str, object]:
        named = {"markers": "M*", "clinical": self.cohort.clinical, "strata": self.cohort.strata}
        return {"time": "time", "event": "event", **named}

    @cached_property
    def halves(self) -> tuple[Cohort, Cohort]:
        first = np.arange(len(self.cohort)) < len(self.cohort) // 2
        return self.cohort.take(first), self.cohort.take(~first)

    @property
    def panel(self) -> tuple[str, ...]:
        return self.cohort.markers[:4]

    @cached_property
    def fit(self) -> CoxModel:
        return fit_cox(self.cohort)

    @cached_property
    def model(self) -> Model:
        return finish_cox(self.cohort, self.fit)

    @property
    def scored(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Time, event and a risk score."""
        return self.cohort.time, self.cohort.event, self.cohort.values[0]

    @property
    def ranked(self) -> tuple[Outcome, np.ndarray]:
        """The outcome and a risk score."""
        return self.cohort.outcome, self.cohort.values[0]

    @property
    def predicted(self) -> tuple[Outcome, np.ndarray, float]:
        """The outcome, a chance of the event by a horizon, and that horizon."""
        return self.cohort.outcome, -np.expm1(-0.3 * np.exp(self.cohort.values[0] / 2)), AT

    @property
    def strata(self) -> np.ndarray | None:
        return self.cohort.stratum if self.cohort.strata else None

    @property
    def outcome(self) -> np.ndarray:
        """The outcome as scikit-survival holds it."""
        return np.rec.fromarrays([self.cohort.event == 1, self.cohort.time])

    @cached_property
    def csv_file(self) -> Path:
        csv.write_csv(pyarrow.table(self.frame.round(4)), self.folder / "cohort.csv")
        return self.folder / "cohort.csv"

    @cached_property
    def parquet_file(self) -> Path:
        self.frame.to_parquet(self.folder / "cohort.parquet")
        return self.folder / "cohort.parquet"

    @cached_property
    def xlsx_file(self) -> Path:
        self.frame.round(4).to_excel(self.folder / "cohort.xlsx", index=False)
        return self.folder / "cohort.xlsx"

    @cached_property
    def model_file(self) -> Path:
        self.model.save(self.folder / "model.json")
        return self.folder / "model.json"

    @cached_property
    def series_file(self) -> Path:
        samples = [f"GSM{number}" for number in range(len(self.cohort))]
        table = pd.DataFrame(self.cohort.values.round(4), self.cohort.variables, samples)
        header = "!Series_title\tSimulated\n" + "\t".join(["!Sample_geo_accession", *samples])
        body = table.to_csv(sep="\t", index_label="ID_REF")
        path = self.folder / "series_matrix.txt"
        path.write_text(f"{header}\n!series_matrix_table_begin\n{body}!series_matrix_table_end\n")
        return path

    @cached_property
    def cel_folder(self) -> Path:
        """An array for each patient, with about a probe set for each marker."""
        side = round(np.sqrt(22 * self.shape.markers))
        simulate_arrays(self.folder, arrays=self.shape.patients, side=side)
        return self.folder

    @cached_property
    def ct_file(self) -> Path:
        expression = self.frame[list(self.cohort.markers)].rename(index="Sample {}".format)
        simulate_plate(expression).to_csv(self.folder / "plate.csv", index=False)
        return self.folder / "plate.csv"

    @cached_property
    def wells(self) -> pd.DataFrame:
        return read_ct(self.ct_file)
