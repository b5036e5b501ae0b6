"""A finished model: everything needed to score a new patient, saved as ``model.json``."""

from dataclasses import field, fields
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import ConfigDict, Field, FiniteFloat, NonNegativeInt, TypeAdapter
from pydantic.dataclasses import dataclass

from survmark.cohort.cohort import Cohort
from survmark.cohort.design import expand
from survmark.cohort.reading import Reading
from survmark.cohort.units import written_time
from survmark.model.arithmetic import weighted_sum
from survmark.model.baselines import Baseline, CompetingModel
from survmark.model.batches import Reference, calibrated_steps
from survmark.model.fields import Levels, Matrix, NameList, Numbers, Part, require_one_each
from survmark.model.file import write_model
from survmark.model.step import run_steps
from survmark.model.steps import AnyStep, BatchRescale
from survmark.model.table import Patients, Table, group_rows, positions_in


class Training(Part):
    """The patients from whom a model was built; none if it was published. Predictions ignore it."""

    cohort: str = ""
    simulated: bool = False
    id: str | None = None
    patients: NonNegativeInt
    events: NonNegativeInt
    score_range: tuple[FiniteFloat, FiniteFloat] | None = None
    others: Reference | None = None  # the design columns that the model's own reference leaves out


class RiskCut(Part):
    """The absolute ``risk`` by time ``at`` above which a patient is in the high-risk group."""

    at: Annotated[FiniteFloat, Field(gt=0)]
    risk: Annotated[FiniteFloat, Field(ge=0, le=1)]


@dataclass(frozen=True, kw_only=True, repr=False, config=ConfigDict(extra="forbid"))
class Model:
    """A Cox model with all its preprocessing, as ``fit_model`` and ``fit_cox`` give it.

    Each method takes patients as a ``DataFrame`` of raw values, with columns in any order, or as a
    ``Cohort``. A patient's result never depends on the other rows. The fields are those of
    ``model.json``, which the book's reference describes.

    >>> import pandas as pd
    >>> model = fit_cox(load_cohort("gbsg").keep(["age", "nodes"]))
    >>> model.absolute_risk(pd.DataFrame({"age": [50], "nodes": [3]}), 5).round(2).tolist()
    [0.48]
    """

    name: str = ""
    training: Training
    recalibration: Training | None = None
    time_unit: str | None = None
    variables: NameList
    levels: Levels = field(default_factory=dict)
    reading: Reading = field(default_factory=Reading)
    markers: NameList = ()
    steps: tuple[AnyStep, ...] = ()
    terms: NameList
    coefficients: Numbers
    centres: Numbers
    coefficient_covariance: Matrix | None = None
    cut: FiniteFloat | None
    risk_cut: RiskCut | None = None
    strata: str | None = None
    baselines: dict[str, Baseline]
    competing: CompetingModel | None = None
    reference: Reference

    def __post_init__(self) -> None:
        require_one_each(self.terms, coefficients=self.coefficients, centres=self.centres)
        if (matrix := self.coefficient_covariance) is not None:
            for row in (matrix, *matrix):
                require_one_each(self.terms, coefficient_covariance=row)
        if self.strata is None and len(self.baselines) > 1:
            raise ValueError("a model without strata has no more than one baseline")
        if self.competing and self.competing.baselines.keys() != self.baselines.keys():
            raise ValueError("the competing event's baselines must be of the same strata")

    @property
    def batch(self) -> str | None:
        """The column that says which batch's scale a patient's markers are on, if one is needed."""
        return next((step.batch for step in self.steps if isinstance(step, BatchRescale)), None)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The raw columns that the scores need. Absolute risk also needs ``strata``."""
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
        return max((baseline.follow_up for baseline in self.baselines.values()), default=0.0)

    @property
    def shortest_follow_up(self) -> float:
        """The latest time at which every stratum has an absolute risk."""
        return min((baseline.follow_up for baseline in self.baselines.values()), default=0.0)

    @property
    def printed_times(self) -> tuple[float, ...]:
        """The only times at which a published model has an absolute risk; for others, empty."""
        return next((own.times for own in self.baselines.values() if own.tabulated), ())

    def require_risk_at(self, at: float) -> None:
        """Raise a ValueError, which says why, if no patient could have an absolute risk by then."""
        if at > 0 and not all(np.isnan(own.at(at)) for own in self.baselines.values()):
            return
        when, longest, *printed = (
            written_time(time, self.time_unit) for time in (at, self.follow_up, *self.printed_times)
        )
        reason = f"the training patients were followed up to {longest}. Choose a time within that"
        if printed or not self.baselines:
            reason = f"the model's baseline survival is given at {', '.join(printed) or 'no time'}"
        raise ValueError(f"There is no absolute risk by {when}: {reason}.")

    def gaps(self, patients: Patients) -> pd.DataFrame:
        """Whether each patient lacks each of the ``variables``."""
        return pd.DataFrame(
            np.isnan(self._raw(patients).values.T), _index(patients), list(self.variables)
        )

    def scorable(self, patients: Patients) -> np.ndarray:
        """Which patients have some of the values, and no gap that the model cannot fill."""
        table = self._raw(patients)
        measured = ~np.isnan(table.values).all(axis=0) | (not self.variables)
        run_steps(self.steps, table)
        design = expand(table.values, table.names, table.levels)
        terms = self.terms + (self.competing.terms if self.competing else ())
        return measured & ~np.isnan(design.x[positions_in(design.columns, terms)]).any(axis=0)

    def predict(self, patients: Patients) -> pd.Series:
        """Risk scores: log hazard ratios against the average training patient."""
        score = weighted_sum(self.term_values(patients), self.coefficients, self.centres)
        return pd.Series(score, _index(patients), name="risk_score")

    def contributions(self, patients: Patients) -> pd.DataFrame:
        """Each term's share of each patient's risk score; a row adds up to the score."""
        shares = (self.term_values(patients).T - np.array(self.centres)) * self.coefficients
        return pd.DataFrame(shares, _index(patients), list(self.terms))

    def risk_group(self, patients: Patients, score: pd.Series | None = None) -> pd.Series:
        """``"high"`` above the training patients' median, and otherwise ``"low"``.

        With strata, that is the median absolute risk, wherever a patient has one; else the score.
        Giving their ``score`` may save working it out again.
        """
        if self.cut is None:
            raise ValueError("The model has no cut between risk groups. Give published_model one.")
        high = self._high(self._cause_scores(patients, score), patients)
        groups = pd.Categorical.from_codes(high.astype(np.int8), ["low", "high"])
        return pd.Series(groups, _index(patients), name="risk_group")

    def assess(self, patients: Patients, at: float) -> np.ndarray:
        """Rows of scores, absolute risks and 1 for high risk, from one run of the steps."""
        scores = self._cause_scores(patients)
        risk = self._chances(scores, patients, at, 1)[0]
        return np.array([scores[0], risk, self._high(scores, patients)])

    def _cause_scores(self, patients: Patients, score: pd.Series | None = None) -> list[np.ndarray]:
        """The score of the event, then that of any competing one."""
        if score is not None and not self.competing:
            return [score.to_numpy()]
        table = run_steps(self.steps, self._raw(patients))
        parts: list[Any] = [self, self.competing] if self.competing else [self]
        return [weighted_sum(table.terms(p.terms), p.coefficients, p.centres) for p in parts]

    def _high(self, scores: list[np.ndarray], patients: Patients) -> np.ndarray:
        high = scores[0] > (np.inf if self.cut is None else self.cut)
        if self.risk_cut is None:
            return high
        risk = self._chances(scores, patients, self.risk_cut.at, 1)[0]
        return np.where(np.isnan(risk), high, risk > self.risk_cut.risk)

    def absolute_risk(
        self, patients: Patients, at: float, score: pd.Series | None = None
    ) -> pd.Series:
        """Each patient's chance of the event by time ``at``, in the model's ``time_unit``.

        If the training patients had a competing event, this is the cumulative incidence. If not,
        it is the risk if nothing else could end follow-up first, and its name says so. It is NaN
        where training gives no basis for it: in an unseen or unnamed stratum, and beyond a
        stratum's longest follow-up. ``score`` is as in :meth:`risk_group`.
        """
        when = written_time(at, self.time_unit).replace(" ", "_")
        name = f"absolute_risk_{when}{'' if self.competing else '_ignoring_competing_causes'}"
        risk = self._chances(self._cause_scores(patients, score), patients, at, 1)[0]
        return pd.Series(risk, _index(patients), name=name)

    def chances(self, patients: Patients, at: float) -> pd.DataFrame:
        """Each patient's chances of the ``event``, a ``competing`` one and ``neither``."""
        chances = self._chances(self._cause_scores(patients), patients, at, 2).T
        return pd.DataFrame(chances, _index(patients), ["event", "competing", "neither"])

    def _chances(
        self, scores: list[np.ndarray], patients: Patients, at: float, causes: int
    ) -> np.ndarray:
        if not 0 <= at < np.inf:
            raise ValueError(f"The time for an absolute risk must be zero or more, not {at}.")
        ratios, other = np.exp(np.clip(scores, -300, 300)), self.competing
        strata: dict[Any, Any] = dict.fromkeys(self.baselines, slice(None))
        if self.strata is not None:
            strata = group_rows(patients, self.strata, list(self.baselines), self.reading) or {}
        chances = np.full((3, len(patients)), np.nan)
        for label in strata.keys() & self.baselines.keys():
            rows, own = strata[label], self.baselines[label]
            hazard = ratios[0, rows] * own.at(at)
            if other is None:
                chances[:2, rows] = -np.expm1(-hazard), 0 * hazard
            else:
                from survmark.model.incidence import incidence

                pair, (first, second) = (own, other.baselines[label]), ratios[:, rows]
                hazard += second * pair[1].at(at)
                chances[0, rows] = incidence(*pair, first, second, at)
                if causes == 2:
                    chances[1, rows] = incidence(*pair[::-1], second, first, at)
            chances[2, rows] = np.exp(-hazard)
        return chances

    def survival(self, patients: Patients, times: ArrayLike) -> pd.DataFrame:
        """One minus :meth:`absolute_risk`: a row for each patient and a column for each time."""
        at = np.atleast_1d(np.asarray(times, dtype=float))
        return 1 - pd.concat([self.absolute_risk(patients, time) for time in at], axis=1, keys=at)

    def cautions(self, scores: pd.Series) -> list[str]:
        """Reasons to doubt some patients' scores, as :meth:`predict` gave them."""
        notes = ["The model was built on simulated patients."] if self.training.simulated else []
        low, high = self.training.score_range or (-np.inf, np.inf)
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
        if not self.training.patients:
            raise ValueError("A published model holds no training means and SDs to calibrate to.")
        return self.replace(steps=calibrated_steps(self.steps, self.reference, self._raw(patients)))

    def recalibrated_to(self, cohort: Cohort, *, slope: bool = False) -> "Model":
        """A new model whose risks are at the level of these patients' outcomes.

        The baselines are refitted, in the cohort's strata and with any competing event's, and the
        order of the scores stays. Patients who have no score are left out. The new model needs
        other patients to validate it.

        Args:
            cohort: The patients, with their outcomes.
            slope: Also multiply every coefficient by the calibration slope.
        """
        from survmark.model.recalibration import recalibrated_fields

        if not isinstance(cohort, Cohort):
            raise ValueError("Recalibrating needs outcomes, so give a Cohort.")
        cohort = cohort.take(self.scorable(cohort))
        table = run_steps(self.steps, self._raw(cohort))
        return self.replace(**recalibrated_fields(self, cohort, table, slope))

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
        return Table.of(patients, self.variables, self.levels, self.reading)

    def __repr__(self) -> str:
        shown = ", ".join(self.terms[:8]) + (", ..." if len(self.terms) > 8 else "")
        steps = ", ".join(step.kind for step in self.steps) or "none"
        patients, events = self.training.patients, self.training.events
        built = f"; built on {patients:,} patients with {events:,} events" if patients else ""
        return f"Model({self.name!r}: {len(self.terms):,} terms [{shown}]; steps: {steps}{built})"


def _index(patients: Patients) -> pd.Index:
    return patients.index if isinstance(patients, pd.DataFrame) else pd.RangeIndex(len(patients))
