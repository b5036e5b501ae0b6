"""The preprocessing steps that a model can hold."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, FiniteFloat

from survmark.assays.batch import Method, learn_batches
from survmark.cohort.cohort import Cohort
from survmark.cohort.design import expand
from survmark.metrics.spline import spline_terms, usual_knots
from survmark.model.arithmetic import moments
from survmark.model.curve import Bend, Curve
from survmark.model.fields import Levels, Matrix, Numbers, Scales, require_one_each
from survmark.model.privacy import without_small_groups
from survmark.model.step import Step, picked, prepared
from survmark.model.table import Table, group_rows, positions_in

# Imputation is compiled, and scoring a patient with no gaps should not wait for Numba to load.
if TYPE_CHECKING:
    from survmark.imputation.normal_model import NormalModel


class Log(Step):
    """Replace each value by ``log(value + offset)``; natural logs unless a ``base`` is given."""

    kind: Literal["log"] = "log"
    offset: FiniteFloat = 0.0
    base: Annotated[FiniteFloat, Field(gt=1)] = math.e

    def run(self, table: Table) -> None:
        rows = table.rows(self.columns)
        values = table.values[rows] + self.offset
        if (values <= 0).any():
            column, patient = np.argwhere(values <= 0)[0]
            raise ValueError(
                f"Column {self.columns[column]!r} holds {table.values[rows][column, patient]:g} in "
                f"row {table.row_labels[patient]}, but its log is taken, which needs "
                f"values above {0 - self.offset:g}. Are the values logs already?"
            )
        table.values[rows] = np.log(values) / math.log(self.base)


class Cap(Step):
    """Hold each column between ``low`` and ``high``; ``None`` sets no limit."""

    kind: Literal["cap"] = "cap"
    low: FiniteFloat | None = None
    high: FiniteFloat | None = None

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError("low is above high")

    def run(self, table: Table) -> None:
        rows = table.rows(self.columns)
        low = -np.inf if self.low is None else self.low
        table.values[rows] = np.clip(table.values[rows], low, self.high)


class Spline(Step):
    """Add each column's restricted cubic spline terms, named ``x'``, ``x''`` and so on."""

    kind: Literal["spline"] = "spline"
    knots: Numbers

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        if len(self.knots) < 3 or (np.diff(self.knots) <= 0).any():
            raise ValueError("a spline needs at least three knots, in rising order")

    @property
    def makes(self) -> tuple[str, ...]:
        primes = range(1, len(self.knots) - 1)
        return tuple(name + "'" * count for name in self.columns for count in primes)

    def run(self, table: Table) -> None:
        columns = table.values[table.rows(self.columns)]
        table.add(self.makes, np.concatenate([spline_terms(x, self.knots) for x in columns]))


class Rescale(Step):
    """Replace each value by ``(value - centre) / scale``."""

    kind: Literal["rescale"] = "rescale"
    centres: Numbers
    scales: Scales
    aligned = ("columns", "centres", "scales")

    @classmethod
    def learn(cls, cohort: Cohort, columns: Sequence[str] | None = None) -> Self:
        """Standardise by a training cohort's means and SDs; by default, its numeric markers."""
        if columns is None:
            columns = [name for name in cohort.markers if name not in cohort.levels]
        names = tuple(columns)
        _, mean, sd = moments(cohort.values[positions_in(cohort.variables, names)])
        return cls(columns=names, centres=mean.tolist(), scales=np.where(sd > 0, sd, 1).tolist())

    def run(self, table: Table) -> None:
        rows = table.rows(self.columns)
        table.values[rows] -= np.array(self.centres)[:, None]
        table.values[rows] /= np.array(self.scales)[:, None]


class BatchRescale(Step):
    """:class:`Rescale` with a centre and scale for each batch, which column ``batch`` names.

    With ``batch=None`` there is one batch, and every patient is taken to be in it.
    """

    kind: Literal["batch_rescale"] = "batch_rescale"
    batch: str | None
    centres: dict[str, Numbers]
    scales: dict[str, Scales]

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        if set(self.centres) != set(self.scales):
            raise ValueError("centres and scales must name the same batches")
        if self.batch is None and len(self.centres) != 1:
            raise ValueError("without a batch column there must be exactly one batch")
        for label, centres in self.centres.items():
            require_one_each(self.columns, centres=centres, scales=self.scales[label])

    @classmethod
    def learn(cls, cohort: Cohort, method: Method = "standardise") -> Self:
        """Put the markers of each batch of a training cohort on one scale."""
        centres, scales = learn_batches(cohort, method)
        return cls(
            columns=tuple(centres.columns),
            batch=cohort.batch,
            centres=dict(zip(centres.index, centres.to_numpy(), strict=True)),
            scales=dict(zip(scales.index, scales.to_numpy(), strict=True)),
        )

    def _part(self, keep: list[int], levels: Levels) -> dict[str, Any]:
        return super()._part(keep, levels) | {
            field: {label: picked(values, keep) for label, values in getattr(self, field).items()}
            for field in ("centres", "scales")
        }

    def run(self, table: Table) -> None:
        rows, batch = table.rows(self.columns), self._batch_of_each(table)
        centres = np.transpose(list(self.centres.values()))
        scales = np.transpose([self.scales[label] for label in self.centres])
        values = table.values[rows]
        for start in range(0, len(values), 256):  # in blocks, to keep temporary arrays small
            block = slice(start, start + 256)
            values[block] -= centres[block].take(batch, axis=1)
            values[block] /= scales[block].take(batch, axis=1)
        table.values[rows] = values

    def _batch_of_each(self, table: Table) -> np.ndarray:
        labels, codes = list(self.centres), np.zeros(table.values.shape[1], np.int64)
        if self.batch is None:
            return codes
        known = f"The model knows the scales of {', '.join(map(repr, labels))}."
        remedy = (
            "For a new batch, study or assay, calibrate the model to it first: "
            "model.calibrated_to(patients), survmark predict --calibrate, or -p calibrate true "
            "in the validate chapter."
        )
        groups = group_rows(table.patients, self.batch, labels, table.reading)
        if groups is None:
            raise ValueError(f"Column {self.batch!r} is absent. {known} {remedy}")
        for label, patients in groups.items():
            if label not in labels:
                held = "is blank" if label is None else f"holds {label!r}"
                row = table.row_labels[patients[0]]
                raise ValueError(f"Column {self.batch!r} {held} in row {row}. {known} {remedy}")
            codes[patients] = labels.index(label)
        return codes


class Fill(Step):
    """Fill each column's gaps with a constant: a number, or the name of a category's level."""

    kind: Literal["fill"] = "fill"
    values: tuple[FiniteFloat | str, ...]
    aligned = ("columns", "values")
    takes_categories = True

    @classmethod
    def learn(cls, cohort: Cohort) -> Self:
        """Fill every variable with its training median, or a category with its commonest level."""
        from survmark.imputation.single import typical_values

        values = typical_values(cohort).tolist()
        for name, levels in cohort.levels.items():
            row = cohort.variables.index(name)
            values[row] = levels[int(values[row])]
        return cls(columns=cohort.variables, values=values)

    def run(self, table: Table) -> None:
        rows = positions_in(table.names, self.columns)
        for column in np.flatnonzero(np.isnan(table.values).any(axis=1)[rows]):
            name, value = self.columns[column], self.values[column]
            if name in table.levels and value in table.levels[name]:
                value = table.levels[name].index(value)
            elif name in table.levels or isinstance(value, str):
                raise ValueError(f"Column {name!r} cannot be filled with {value!r}.")
            values = table.values[rows[column]]
            values[np.isnan(values)] = value


class ConditionalFill(Step):
    """Fill a patient's gaps with their means under a normal model, given the values they have.

    ``mean`` and ``covariance`` cover the columns in order, a category as one dummy for each level
    after its first. A category's gap takes the level that comes out likeliest.
    """

    kind: Literal["conditional_fill"] = "conditional_fill"
    mean: Numbers
    covariance: Matrix
    takes_categories = True

    @classmethod
    def learn(cls, cohort: Cohort, normal: "NormalModel | None" = None) -> Self:
        """Fill every variable of a training cohort, from its normal model if one is fitted."""
        from survmark.imputation.normal_model import fit_normal

        normal = normal or fit_normal(cohort)
        covariance = without_small_groups(
            normal.covariance.to_numpy(), cohort.values, cohort.variables, cohort.levels
        ).tolist()
        return cls(columns=cohort.variables, mean=normal.mean.tolist(), covariance=covariance)

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        for row in (self.covariance, *self.covariance):
            require_one_each(self.mean, covariance=row)
        if self.mean:
            matrix = np.array(self.covariance)
            sd = np.sqrt(np.abs(matrix.diagonal())) + 1e-150
            matrix = matrix / sd / sd[:, None]
            if np.abs(matrix - matrix.T).max() > 1e-8 or np.linalg.eigvalsh(matrix)[0] < -1e-8:
                raise ValueError("covariance is not a covariance matrix")

    def _part(self, keep: list[int], levels: Levels) -> dict[str, Any]:
        # Part of a normal model is a normal model, so a panel needs only its own markers.
        owner = expand(np.zeros((len(self.columns), 1)), self.columns, levels).variable
        terms = np.flatnonzero(np.isin(owner, keep)).tolist()
        covariance = tuple(picked(self.covariance[term], terms) for term in terms)
        kept = {"mean": picked(self.mean, terms), "covariance": covariance}
        return super()._part(keep, levels) | kept

    def run(self, table: Table) -> None:
        rows = table.rows(self.columns)
        values = table.values[rows]
        require_one_each(expand(values[:, :0], self.columns, table.levels).columns, mean=self.mean)
        if np.isnan(values).any():
            from survmark.imputation.normal_model import conditional_values

            normal = self.mean, self.covariance
            table.values[rows] = conditional_values(values, self.columns, table.levels, *normal)


def splines_for(cohort: Cohort) -> list[Spline]:
    """A step for each variable whose ``transform`` asks for a spline that it does not have yet.

    There are four knots, at Harrell's quantiles of these patients, or three under 100 events.
    """
    steps, usual = [], 4 if cohort.event.sum() >= 100 else 3
    for name, form in cohort.transform.items():
        if form != "spline" or f"{name}'" in cohort:
            continue
        values = cohort.values[cohort.variables.index(name)]
        distinct = len(np.unique(values[~np.isnan(values)]))
        if distinct >= 3:  # two values lie on a line
            knots = usual_knots(values, min(usual, distinct))
            steps.append(Spline(columns=(name,), knots=tuple(knots.tolist())))
    return steps


def fill_median(cohort: Cohort) -> Cohort:
    """Fill each gap with its variable's median, or its commonest value if it is discrete."""
    return prepared(cohort, [Fill.learn])


AnyStep = Annotated[
    Log | Cap | Spline | Rescale | BatchRescale | Fill | ConditionalFill | Curve | Bend,
    Field(discriminator="kind"),
]
