"""A finished model: everything needed to score a new patient, saved as ``model.json``."""

import json
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, FiniteFloat, NonNegativeInt, ValidationError

from survmark.cohort.design import expand
from survmark.cohort.names import listing
from survmark.cohort.units import written_time
from survmark.io.export import write_text
from survmark.model.arithmetic import weighted_sum
from survmark.model.batches import Reference, calibrated_steps
from survmark.model.fields import Levels, Names, Numbers, Part, require_one_each
from survmark.model.step import run_steps
from survmark.model.steps import AnyStep, BatchRescale
from survmark.model.table import Patients, Table, group_rows, positions_in

FORMAT, VERSION = "survmark-model", 1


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


class Model(Part):
    """A Cox model with all its preprocessing. Build one with :func:`~survmark.model.finish.finish`.

    Each method takes patients as a ``DataFrame`` of raw values, with columns in any order, or as a
    ``Cohort``. A patient's result never depends on the other rows. The fields are those of
    ``model.json``, which the book's reference describes.
    """

    format: Literal["survmark-model"] = "survmark-model"
    version: Literal[1] = 1
    name: str = ""
    training: Training
    time_unit: str | None = None
    variables: Names
    levels: Levels = Field(default_factory=dict)
    markers: Names = ()
    steps: tuple[AnyStep, ...] = ()
    terms: Names
    coefficients: Numbers
    centres: Numbers
    cut: FiniteFloat
    strata: str | None = None
    baselines: dict[str, Baseline]
    reference: Reference

    def model_post_init(self, context: Any) -> None:
        require_one_each(self.terms, coefficients=self.coefficients, centres=self.centres)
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
    def follow_up(self) -> float:
        """The latest time at which any stratum has an absolute risk."""
        return max(baseline.follow_up for baseline in self.baselines.values())

    @property
    def shortest_follow_up(self) -> float:
        """The latest time at which every stratum has an absolute risk."""
        return min(baseline.follow_up for baseline in self.baselines.values())

    def predict(self, patients: Patients) -> pd.Series:
        """Risk scores: log hazard ratios against the average training patient."""
        score = weighted_sum(self._term_values(patients), self.coefficients, self.centres)
        return pd.Series(score, _index(patients), name="risk_score")

    def contributions(self, patients: Patients) -> pd.DataFrame:
        """Each term's share of each patient's risk score; a row adds up to the score."""
        shares = (self._term_values(patients).T - np.array(self.centres)) * self.coefficients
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
        table = Table.of(patients, self.variables, self.levels)
        return self.model_copy(
            update={"steps": calibrated_steps(self.steps, self.reference, table)}
        )

    def save(self, path: str | Path) -> None:
        """Write ``model.json``, a field to a line. The file is written whole or not at all."""

        def encoded(value: Any) -> str:
            return json.dumps(value, ensure_ascii=False, allow_nan=False)

        content = self.model_dump()
        steps = ",".join(f"\n    {encoded(step)}" for step in content.pop("steps"))
        fields = {name: encoded(value) for name, value in content.items()}
        fields["steps"] = f"[{steps}\n  ]"
        lines = ",\n".join(f'  "{name}": {value}' for name, value in fields.items())
        write_text(f"{{\n{lines}\n}}\n", path)

    def _term_values(self, patients: Patients) -> np.ndarray:
        table = run_steps(self.steps, Table.of(patients, self.variables, self.levels))
        return term_values(table, self.terms)

    def __repr__(self) -> str:
        shown = ", ".join(self.terms[:8]) + (", ..." if len(self.terms) > 8 else "")
        steps = ", ".join(step.kind for step in self.steps) or "none"
        return (
            f"Model({self.name!r}: {len(self.terms):,} terms [{shown}]; steps: {steps}; built on "
            f"{self.training.patients:,} patients with {self.training.events:,} events)"
        )

    __str__ = __repr__


def term_values(table: Table, terms: tuple[str, ...]) -> np.ndarray:
    """The terms' values, a row each, from a table that has been through the steps."""
    design = expand(table.values, table.names, table.levels)
    rows = positions_in(design.columns, terms)
    values = design.x if terms == design.columns else design.x[rows]
    if not np.isfinite(values).all():
        term = (~np.isfinite(values)).any(axis=1).argmax()
        gaps = table.row_labels[~np.isfinite(values[term])]
        raise ValueError(
            f"Column {table.names[design.variable[rows[term]]]!r} has missing values in rows "
            f"{listing(gaps)}, and this model does not fill them. Supply the values, or leave "
            "those patients out."
        )
    return values


def load_model(path: str | Path) -> Model:
    """Read a ``model.json`` written by this release or any earlier one."""
    try:
        content = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise ValueError(f"Cannot read the model {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not a model file: it is not JSON ({error}).") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError(f"{path} is not a survmark model. Give the model.json of a run.")
    if content.get("version") != VERSION:
        raise ValueError(
            f"{path} is in version {content.get('version')} of the model format, and this "
            f"survmark reads version {VERSION}. Upgrade survmark."
        )
    try:
        model = Model.model_validate(content)
        # Scoring nobody checks that the steps and terms fit together.
        nobody = pd.DataFrame(columns=list(model.inputs))
        table = Table(nobody, model.variables, np.empty((len(model.variables), 0)), model.levels)
        positions_in(table.names, model.reference.columns)
        term_values(run_steps(model.steps, table), model.terms)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the top level"
        raise ValueError(f"{path} is damaged at {where}: {first['msg']}.") from None
    except ValueError as error:
        raise ValueError(f"{path} is damaged. {error}") from None
    return model


def _index(patients: Patients) -> pd.Index:
    return patients.index if isinstance(patients, pd.DataFrame) else pd.RangeIndex(len(patients))
