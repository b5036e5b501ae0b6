"""Scale the markers as Emerson et al. did, and finish a model of a chosen panel."""

from collections.abc import Sequence

from survmark.cohort.cohort import Cohort
from survmark.model.finish import finish_cox
from survmark.model.model import Model
from survmark.model.step import Step, prepared
from survmark.model.steps import ConditionalFill, Log, Rescale
from survmark.selection.blocks.panel import imputed_coef


def imputed_model(
    cohort: Cohort, panel: Sequence[str], *, imputations: int = 20, seed: int = 0
) -> Model:
    """A model of the clinical variables and ``panel`` that also predicts for patients with gaps."""
    chosen = cohort.select(markers=panel)
    fill = [ConditionalFill.learn(chosen)] if chosen.variables else []
    coef = imputed_coef(chosen, imputations, seed)
    return finish_cox(cohort, coef, steps=fill, name="Random blocks and forward selection")


def marker_scaling(cohort: Cohort, *, log: bool) -> list[Step]:
    """The steps that give numeric markers, or their logs, mean 0 and SD 1 in this cohort."""
    markers = cohort.variables[len(cohort.clinical) :]
    numeric = tuple(name for name in markers if name not in cohort.levels)
    if not numeric:
        return []
    steps: list[Step] = [Log(columns=numeric)] if log else []
    return [*steps, Rescale.learn(prepared(cohort, steps), numeric)]
