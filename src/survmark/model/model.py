"""A finished model: everything needed to score a new patient, saved as ``model.json``."""

from dataclasses import field, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import ConfigDict, FiniteFloat, NonNegativeInt, TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass

from survmark.cohort.cohort import Cohort
from survmark.cohort.units import written_time
from survmark.model.arithmetic import weighted_sum
from survmark.model.batches import Reference, calibrated_steps
from survmark.model.fields import Levels, Matrix, Names, Numbers, Part, require_one_each
from survmark.model.file import read_model, write_model
from survmark.model.step import run_steps
from survmark.model.steps import AnyStep, BatchRescale
from survmark.model.table import Patients, Table, group_rows, positions_in


class Baseline(Part):
    """One stratum's cumulative hazard at a risk score of zero: a step function of time."""

    times: Numbers
    cumulative_hazard: Numbers
    follow_up: FiniteFloat

    def model_post_init(self, context: Any) -> None:
        require_one_each(self.times, cumulative_hazard=self.cumulative_hazard)
        if (np.diff(self.times) <= 0).any() or (np.diff((0, *self.cumulative_hazard)) < 0).any():
            raise ValueError("times must rise, and cumulative_hazard must not fall or be negative")

    def at(self, time: float) -> float:
        """The cumulative hazard by ``time``; NaN beyond the training follow-up."""
        slack = 1e-9 * time  # a time converted from another unit may be off by rounding
        if time - slack > self.follow_up:
            return np.nan
        return (0.0, *self.cumulative_hazard)[np.searchsorted(self.times, time + slack, "right")]


class Training(Part):
    """The patients from whom a model was built. Predictions do not use it."""

    cohort: str = ""
    simulated: bool = False
    id: str | None = None
    patients: NonNegativeInt
    events: NonNegativeInt
    score_range: tuple[FiniteFloat, FiniteFloat]


@dataclass(frozen=True, kw_only=True, repr=False, config=ConfigDict(extra="forbid"))
class Model:
    """A Cox model with all its preprocessing, as ``fit_model`` and ``fit_cox`` give it.

    Each method takes patients as a ``DataFrame`` of raw values, with columns in any order, or as a
    ``Cohort``. A patient's result never depends on the other rows. The fields are those of
    ``model.json``, which the book's reference describes.
    """

    name: str = ""
    training: Training
    time_unit: str | None = None
    variables: Names
    levels: Levels = field(default_factory=dict)
    markers: Names = ()
    steps: tuple[AnyStep, ...] = ()
    terms: Names
    coefficients: Numbers
    centres: Numbers
    coefficient_covariance: Matrix | None = None
    cut: FiniteFloat
    strata: str | None = None
    baselines: dict[str, Baseline]
    reference: Reference

    def __post_init__(self) -> None:
        require_one_each(self.terms, coefficients=self.coefficients, centres=self.centres)
        if (matrix := self.coefficient_covariance) is not None:
            for row in (matrix, *matrix):
                require_one_each(self.terms, coefficient_covariance=row)
        if self.strata is None and len(self.baselines) != 1:
            raise ValueError("a model without strata has exactly one baseline")

    @property
    def batch(self) -> str | None:
        """The column that says which batch's scale a patient's markers are on, if one is needed."""
        return next((step.batch for step in self.steps if isinstance(step, BatchRescale)), None)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The raw columns that a risk score needs. Absolute risk also needs ``strata``."""
        batch = self.batch
        return self.variables if batch in (None, *self.variables) else (*self.variables, str(batch))

    @property
    def coef(self) -> pd.Series:
        """Log hazard ratios for one unit of each term, as it stands after the steps."""
        return pd.Series(self.coefficients, list(self.terms), float, "coef")

    @property
    def covariance(self) -> pd.DataFrame | None:
        """That of the coefficients; ``None`` after a selection, which it would not allow for."""
        matrix, terms = self.coefficient_covariance, list(self.terms)
        return None if matrix is None else pd.DataFrame(list(matrix), terms, terms)

    @property
    def follow_up(self) -> float:
        """The latest time at which any stratum has an absolute risk."""
        return max(baseline.follow_up for baseline in self.baselines.values())

    @property
    def shortest_follow_up(self) -> float:
        """The latest time at which every stratum has an absolute risk."""
        return min(baseline.follow_up for baseline in self.baselines.values())

    def predict(self, patients: Patients) -> pd.Series:
        """Risk scores: log hazard ratios against the average training patient."""
        score = weighted_sum(self.term_values(patients), self.coefficients, self.centres)
        return pd.Series(score, _index(patients), name="risk_score")

    def contributions(self, patients: Patients) -> pd.DataFrame:
        """Each term's share of each patient's risk score; a row adds up to the score."""
        shares = (self.term_values(patients).T - np.array(self.centres)) * self.coefficients
        return pd.DataFrame(shares, _index(patients), list(self.terms))

    def risk_group(self, patients: Patients) -> pd.Series:
        """``"high"`` above the training patients' median score, and otherwise ``"low"``."""
        score = self.predict(patients)
        groups = pd.Categorical.from_codes((score > self.cut).to_numpy(np.int8), ["low", "high"])
        return pd.Series(groups, score.index, name="risk_group")

    def absolute_risk(self, patients: Patients, at: float) -> pd.Series:
        """Each patient's chance of the event by time ``at``, in the model's ``time_unit``.

        It ignores competing causes: it is the risk if nothing else could end follow-up first. It
        is NaN where training gives no basis for it: in an unseen or unnamed stratum, and beyond a
        stratum's longest follow-up.
        """
        if not 0 <= at < np.inf:
            raise ValueError(f"The time for an absolute risk must be zero or more, not {at}.")
        score = self.predict(patients)
        hazard = np.full(len(score), np.nan)
        if self.strata is None:
            hazard[:] = next(iter(self.baselines.values())).at(at)
        else:
            strata = group_rows(patients, self.strata, list(self.baselines)) or {}
            for label, rows in strata.items():
                if label in self.baselines:
                    hazard[rows] = self.baselines[label].at(at)
        with np.errstate(over="ignore"):
            risk = -np.expm1(-hazard * np.exp(np.minimum(score.to_numpy(), 700)))
        when = written_time(at, self.time_unit).replace(" ", "_")
        return pd.Series(risk, score.index, name=f"absolute_risk_{when}_ignoring_competing_causes")

    def survival(self, patients: Patients, times: ArrayLike) -> pd.DataFrame:
        """One minus :meth:`absolute_risk`: a row for each patient and a column for each time."""
        at = np.atleast_1d(np.asarray(times, dtype=float))
        return 1 - pd.concat([self.absolute_risk(patients, time) for time in at], axis=1, keys=at)

    def cautions(self, scores: pd.Series) -> list[str]:
        """Reasons to doubt some patients' scores, as :meth:`predict` gave them."""
        notes = ["The model was built on simulated patients."] if self.training.simulated else []
        low, high = self.training.score_range
        slack = (high - low) / 4  # a few new patients pass the extremes by chance
        if far := int(((scores < low - slack) | (scores > high + slack)).sum()):
            notes.append(
                f"{far:,} of {len(scores):,} scores lie far outside the training patients' "
                f"({low:.2f} to {high:.2f}). Check the units of each column; markers from another "
                "batch or assay need the model to be calibrated to them."
            )
        return notes

    def calibrated_to(self, patients: Patients) -> "Model":
        """A new model for markers measured in another batch, study or assay.

        It maps each marker's mean and SD among these patients onto those of the training
        patients, and freezes that. The outcome is never read, and clinical variables are left
        alone. This assumes a mix of patients like the training cohort's, and is uncertain with
        few of them. If the model and the patients both have a batch column, each batch among them
        is calibrated by itself and the model's other batches are kept.
        """
        return self.replace(steps=calibrated_steps(self.steps, self.reference, self._raw(patients)))

    def replace(self, **changes: Any) -> "Model":
        """A copy with some fields changed."""
        return Model(**{own.name: getattr(self, own.name) for own in fields(Model)} | changes)

    def save(self, path: str | Path) -> None:
        """Write ``model.json``, a field to a line. The file is written whole or not at all."""

        write_model(TypeAdapter(Model).dump_python(self.replace()), path)

    def term_values(self, patients: Patients) -> np.ndarray:
        """The terms' values after the steps: a row for each term and a column for each patient."""
        return run_steps(self.steps, self._raw(patients)).terms(self.terms)

    def _raw(self, patients: Patients) -> Table:
        if isinstance(patients, Cohort):
            patients = patients.unprepared()[0]
        elif self.steps and getattr(patients, "attrs", {}).get("prepared"):
            raise ValueError(
                "This frame is of a prepared cohort, and the model would run its steps again. "
                "Give it the raw rows, or the cohort itself."
            )
        return Table.of(patients, self.variables, self.levels)

    def __repr__(self) -> str:
        shown = ", ".join(self.terms[:8]) + (", ..." if len(self.terms) > 8 else "")
        steps = ", ".join(step.kind for step in self.steps) or "none"
        return (
            f"Model({self.name!r}: {len(self.terms):,} terms [{shown}]; steps: {steps}; built on "
            f"{self.training.patients:,} patients with {self.training.events:,} events)"
        )


def load_model(path: str | Path) -> Model:
    """Read a ``model.json`` written by this release or any earlier one."""
    content = read_model(path)
    try:
        model = TypeAdapter(Model).validate_python(content)
        # Scoring nobody checks that the steps and terms fit together.
        nobody = pd.DataFrame(columns=list(model.inputs))
        table = Table(nobody, model.variables, np.empty((len(model.variables), 0)), model.levels)
        positions_in(table.names, model.reference.columns)
        run_steps(model.steps, table).terms(model.terms)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the top level"
        raise ValueError(f"{path} is damaged at {where}: {first['msg']}.") from None
    except ValueError as error:
        raise ValueError(f"{path} is damaged. {error}") from None
    return model


def _index(patients: Patients) -> pd.Index:
    return patients.index if isinstance(patients, pd.DataFrame) else pd.RangeIndex(len(patients))
