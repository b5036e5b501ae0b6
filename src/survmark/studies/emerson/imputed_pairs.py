"""Validate a panel on a second cohort, by Emerson's imputed pairs and by a sound test."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from survmark.cohort.cohort import Cohort
from survmark.cohort.design import encode
from survmark.cox.inference import ChiSquareTest, written_p
from survmark.metrics.calibration import calibration_slope
from survmark.metrics.concordance import concordance_gain, concordance_interval
from survmark.metrics.estimate import Estimate
from survmark.plots.theme import PALETTE, REFERENCE, figure_text, new_figure, readable
from survmark.resampling.seeds import derive
from survmark.selection.blocks.forward import without_comparator
from survmark.selection.blocks.forward_fits import ImputedFits
from survmark.selection.blocks.panel import imputed_coef
from survmark.studies.common import interval
from survmark.studies.emerson.frozen_score import filled_design, frozen_score_test

_COMPARISONS = (
    ("Markers", "Baseline"),
    ("Comparator", "Baseline"),
    ("Combined", "Comparator"),
    ("Combined", "Markers"),
)


@dataclass(frozen=True, repr=False, eq=False)
class PanelValidation:
    """How models fitted to training patients fare on validation patients.

    The models are Baseline (the clinical variables), Markers (with the panel) and, if there is a
    comparator, Comparator and Combined.

    Attributes:
        tests: A row for each ``model`` set ``against`` a smaller one: the fields of
            ``FrozenScoreTest``, and the ``Estimate`` of the gain in Harrell's C, ``c_gain``. As
            published, ``median_gain`` in log-likelihood is doubled and read as a chi-square on
            ``df``, which gives ``published_p``.
        models: The ``Estimate`` of each frozen model's ``c_index`` and calibration ``slope``.
        loglik_gain: For each imputed pair, each model's gain on Baseline.
        r2_gain: The same in Harrell's R2.
        comparator: The column that the panel is set against, if there is one.
        against_comparator: The C of Markers minus that of Comparator.
    """

    tests: pd.DataFrame
    models: pd.DataFrame
    loglik_gain: pd.DataFrame
    r2_gain: pd.DataFrame
    comparator: str | None
    against_comparator: Estimate | None

    def table(self) -> pd.DataFrame:
        """The ``tests`` for a reader: a row for each addition to a model."""
        tests, name = self.tests, readable(self.comparator)
        shown = {
            "Added": ["Markers", name, "Markers", name][: len(tests)],
            "To": ["Baseline", "Baseline", name, "Markers"][: len(tests)],
            "Published test": tests["published_p"].map(written_p),
            "Default test": tests["p"].map(written_p),
            "Patients in it": tests["patients"],
            "Slope": _cells(tests["slope"], "z.2f"),
            "Gain in C": _cells(tests["c_gain"], "z.3f"),
        }
        return pd.DataFrame(shown).reset_index(drop=True)

    def performance(self) -> pd.DataFrame:
        """The ``models`` for a reader."""
        c, slope = _cells(self.models["c_index"], ".3f"), _cells(self.models["slope"], "z.2f")
        return pd.DataFrame({"Harrell's C": c, "Calibration slope": slope}).rename_axis("Model")

    def plot(self) -> Figure:
        """Draw each model's gain on Baseline over the imputed pairs (the paper's Figure 3)."""
        names = list(self.loglik_gain)
        figure, panels = new_figure(1, 2, height=1.3 + 0.6 * len(names), sharey=True)
        gains = {"log-likelihood": self.loglik_gain, "Harrell's $R^2$": self.r2_gain}
        for axes, (measure, gain) in zip(panels, gains.items(), strict=True):
            offsets = (np.arange(len(gain)) * 0.618 + 0.5) % 1 * 0.5 - 0.25  # even, without chance
            for row, (_, own) in enumerate(gain.items()):
                axes.plot(own, row + offsets, "o", color=PALETTE[row], ms=3, alpha=0.55, mew=0)
                axes.vlines(own.median(), row - 0.35, row + 0.35, color="black", zorder=3)
            axes.axvline(0, **REFERENCE)
            axes.set(xlabel=f"Gain in {measure}", ylim=(len(names) - 0.5, -0.5))
        shown = [figure_text(self.comparator if name == "Comparator" else name) for name in names]
        panels[0].set_yticks(range(len(names)), shown)
        figure.set_label("Each model's gain in log-likelihood and R squared, by imputed pair.")
        return figure


def validate_panel(
    training: Cohort,
    validation: Cohort,
    panel: Sequence[str],
    *,
    comparator: str | None = None,
    imputations: int = 100,
    seed: int = 0,
) -> PanelValidation:
    """Fit a panel's models to the training patients, freeze them, and test them on the others.

    The two cohorts are imputed apart, and validation outcomes never help to fill a gap.
    The training cohort's clinical variables are the baseline, and a ``comparator`` is a column,
    such as positive nodes, to set the panel against. ``imputations`` counts the published test's
    pairs, and the copies behind the frozen coefficients of the default one.
    """
    clinical = without_comparator(training, comparator).clinical
    if not panel or set(panel) & {*clinical, comparator}:
        raise ValueError("panel must name markers, and no clinical variable or comparator.")
    added = {"Baseline": (), "Markers": tuple(panel)}
    if comparator is not None:
        added |= {"Comparator": (comparator,), "Combined": (*panel, comparator)}
    everything = [*added.values()][-1]
    training = training.select(markers=everything, clinical=clinical)
    validation = _coded_like(validation, training)

    fitted = ImputedFits(training, imputations, derive(seed, "training"))
    tested = ImputedFits(validation, imputations, derive(seed, "validation"))
    loglik, coef, score, models = {}, {}, {}, {}
    outcome = validation.outcome.cause_specific()
    for name, own in added.items():
        variables = {*clinical, *own}
        loglik[name] = tested.frozen_loglik(variables, fitted.fit(variables))
        coef[name] = imputed_coef(training.select(markers=own), imputations, seed)
        score[name] = coef[name].to_numpy() @ filled_design(validation.select(markers=own)).x
        models[name] = (
            concordance_interval(outcome, score[name]),
            calibration_slope(outcome, score[name]),
        )

    tests = {}
    # The default test gives each clinical variable a curve of its own.
    recorded = [name for name in clinical if not (name.endswith("'") and name[:-1] in clinical)]
    for larger, smaller in _COMPARISONS if comparator is not None else _COMPARISONS[:1]:
        extra = set(added[larger]) - set(added[smaller])
        given = [comparator] if comparator is not None and smaller == "Comparator" else []
        patients = validation.select(markers=added[larger], clinical=[*recorded, *given])
        median, df = np.median(loglik[larger] - loglik[smaller]), len(fitted.columns(extra))
        tests[larger, smaller] = frozen_score_test(patients, coef[larger], extra)._asdict() | {
            "c_gain": concordance_gain(outcome, score[larger], score[smaller]),
            "median_gain": median,
            "df": df,
            "published_p": ChiSquareTest(2 * median, df).p,
        }
    by_pair = pd.DataFrame(loglik).rename_axis("pair")
    return PanelValidation(
        pd.DataFrame.from_dict(tests, orient="index").rename_axis(["model", "against"]),
        pd.DataFrame.from_dict(models, orient="index", columns=["c_index", "slope"]),
        _over_baseline(by_pair),
        _over_baseline(by_pair.apply(tested.r2, raw=True)),
        comparator,
        concordance_gain(outcome, score["Markers"], score["Comparator"]) if comparator else None,
    )


def _coded_like(validation: Cohort, training: Cohort) -> Cohort:
    """The validation patients with the training variables, and categories numbered alike."""
    validation = validation.select(markers=training.markers, clinical=training.clinical)
    if validation.levels == training.levels:
        return validation
    values, names = validation.values.copy(), list(training.levels)
    rows = [training.variables.index(name) for name in names]
    values[rows] = encode(validation.frame, names, training.levels)
    return validation.with_values(values, training.levels)


def _over_baseline(fit: pd.DataFrame) -> pd.DataFrame:
    return fit.drop(columns="Baseline").sub(fit["Baseline"], axis=0)


def _cells(estimates: pd.Series, spec: str) -> pd.Series:
    return estimates.map(lambda own: interval(own.value, own.low, own.high, spec))
