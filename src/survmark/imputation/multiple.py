"""Multiple imputation of a cohort's gaps, in three forms."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cox.engine import newton
from survmark.cox.likelihood import expected_events
from survmark.cox.risk_sets import risk_sets
from survmark.imputation.compatible import CoxState, draw_model
from survmark.imputation.normal_model import prior_patients
from survmark.imputation.sampler import Sampler
from survmark.resampling.loops import require_positive
from survmark.resampling.seeds import generator

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: Each form of imputation, and its name for a reader.
FORMS = {
    "no-outcome": "Without the outcome",
    "outcome": "With event and cumulative hazard",
    "cox": "Cox-compatible",
}
MAX_IMPUTED_CELLS = 250_000_000
_WARM_UP = 5  # intervals between imputations that pass before the first is kept
_TRACED = 3


@dataclass(frozen=True)
class Imputations:
    """Completed copies of a cohort. Index it or loop over it to get each as a `Cohort`.

    Attributes:
        cohort: The patients, with their gaps.
        values: Imputations by variables by patients.
        form: A key of ``FORMS``.
        trace: The chain at each step, for the columns with most gaps. Steps up to 0 are warm-up.
    """

    cohort: Cohort
    values: np.ndarray
    form: str
    trace: pd.DataFrame

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: int) -> Cohort:
        return self.cohort.with_values(self.values[index])

    def __iter__(self) -> Iterator[Cohort]:
        return map(self.cohort.with_values, self.values)

    def plot(self, variables: list[str] | None = None) -> "Figure":
        """Draw observed against imputed values; by default for the six with most gaps."""
        from survmark.plots.imputation import observed_against_imputed

        return observed_against_imputed(self, variables)

    def __repr__(self) -> str:
        gaps = np.isnan(self.cohort.values).sum()
        return f"<{len(self)} imputations of {gaps:,} gaps: {FORMS[self.form]}>"


def impute(
    cohort: Cohort,
    *,
    form: str = "cox",
    imputations: int = 20,
    steps: int | None = None,
    ridge: float | None = None,
    ties: str = "efron",
    seed: int = 0,
) -> Imputations:
    """Fill the gaps several times over, under a multivariate normal model.

    Values are taken to be missing at random. Categories and two-valued columns receive values
    that they really have, and each stratum has its own means. Other columns receive unrounded
    normal draws. The default form draws a skewed column on a log scale, and returns it on its own.

    Args:
        cohort: The patients. One with no marker at all is filled from the rest.
        form: ``"cox"`` weights each draw by the patient's likelihood under the Cox model of all
            the variables, which keeps that model's estimates close to those of complete data.
            Within the chain its standardised coefficients have Cauchy(0, 0.35) priors.
            ``"outcome"`` adds the event and the Nelson-Aalen hazard to the normal model, and
            shrinks large effects. ``"no-outcome"`` shrinks all effects, but is the only form
            for patients on whom a model will be tested.
        imputations: How many completed copies to make.
        steps: Steps of the chain between copies: by default 10 for ``"cox"``, otherwise 5.
        ridge: Imaginary patients in whom nothing is correlated; by default a quarter of the
            columns. Zero is the usual non-informative prior.
        ties: ``"efron"`` or ``"breslow"``.
        seed: Fixes the draws.
    """
    if form not in FORMS:
        raise ValueError(f"form must be one of {', '.join(map(repr, FORMS))}, not {form!r}.")
    steps = (10 if form == "cox" else 5) if steps is None else steps
    require_positive(imputations=imputations, steps=steps)
    prior_patients(ridge, 0)
    if imputations * cohort.values.size > MAX_IMPUTED_CELLS:
        raise ValueError(
            f"{imputations:,} imputations of {cohort.values.size:,} values exceed the limit of "
            f"{MAX_IMPUTED_CELLS:,} cells. Ask for fewer imputations, or choose markers first."
        )
    rng = generator(seed, "impute")
    risk = risk_sets(cohort.outcome, ties)
    names = cohort.design().columns
    predictors = None
    if form == "outcome":
        predictors = np.vstack([cohort.event, expected_events(np.zeros(len(cohort)), risk)])
    elif form == "cox":
        require_enough_events(cohort, len(names))
    sampler = Sampler(cohort, predictors=predictors, ridge=ridge, logs=form == "cox")

    counts = sampler.missing.sum(axis=1)
    traced = np.argsort(-counts, kind="stable")[: min(_TRACED, np.count_nonzero(counts))]
    weights = sampler.missing[traced] / counts[traced, None]
    columns = np.arange(len(names))
    mode, coef, penalty = np.zeros(len(names)), np.zeros(len(sampler.x)), np.ones(len(names))
    values, history = np.empty((imputations, *cohort.values.shape)), []
    timeline = range(1 - _WARM_UP * steps, (imputations - 1) * steps + 2)
    values[:] = sampler.completed(cohort)
    for step in timeline if sampler.has_gaps else ():
        outcome = None
        if form == "cox":
            fit = newton(sampler.x, risk, columns, mode, penalty)
            mode, (coef, expected) = (
                fit.coef,
                draw_model(sampler.x, risk, columns, fit, penalty, rng),
            )
            outcome = CoxState(coef, cohort.event, expected)
        sampler.advance(rng, outcome)
        history.append(((sampler.x[traced] * weights).sum(axis=1), coef[traced]))
        if step > 0 and (step - 1) % steps == 0:
            values[(step - 1) // steps] = sampler.completed(cohort)

    trace = {}
    for k, row in enumerate(traced):
        means, coefs = np.array(history)[:, :, k].T
        trace[f"Mean imputed {names[row]}"] = sampler.centre[row] + sampler.scale[row] * means
        if form == "cox":
            trace[f"Coefficient of {names[row]}"] = coefs / sampler.scale[row]
    index = pd.Index(timeline[: len(history)], name="step")
    return Imputations(cohort, values, form, pd.DataFrame(trace, index))


def require_enough_events(cohort: Cohort, coefficients: int) -> None:
    """Refuse a Cox model of every variable when there are no more events than coefficients."""
    events = int(cohort.event.sum())
    if coefficients >= events:
        raise ValueError(
            f"A Cox model of all the variables has {coefficients:,} coefficients, which "
            f"{events:,} events in {len(cohort):,} patients cannot support. Use fewer markers: "
            "bayesian_selection chooses them and handles the gaps."
        )
