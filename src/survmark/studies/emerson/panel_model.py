"""Scale the markers as Emerson et al. did, and finish a model of a chosen panel."""

from collections.abc import Sequence
from functools import partial

from survmark.cohort.cohort import Cohort
from survmark.model.finish import finish_cox
from survmark.model.model import Model
from survmark.model.step import prepared
from survmark.model.steps import BatchRescale, ConditionalFill, Log, Rescale, splines_for
from survmark.selection.blocks.panel import imputed_coef


def imputed_model(
    cohort: Cohort, panel: Sequence[str], *, imputations: int = 20, seed: int = 0
) -> Model:
    """A model of the clinical variables and ``panel`` that also predicts for patients with gaps."""
    chosen = cohort.select(markers=panel)
    fill = [ConditionalFill.learn(chosen)] if chosen.variables else []
    coef = imputed_coef(chosen, imputations, seed)
    return finish_cox(cohort, coef, steps=fill, name="Random blocks and forward selection")


def standardised(cohort: Cohort, *, log: bool = False) -> Cohort:
    """The cohort with its numeric markers, or their logs, at mean 0 and SD 1 in each batch.

    A clinical variable whose ``transform`` is a spline gets its terms.
    """
    markers = cohort.variables[len(cohort.clinical) :]
    if numeric := tuple(name for name in markers if name not in cohort.levels):
        scale = BatchRescale.learn if cohort.batch else partial(Rescale.learn, columns=numeric)
        cohort = prepared(cohort, [Log(columns=numeric), scale] if log else [scale])
    return prepared(cohort, splines_for(cohort))
