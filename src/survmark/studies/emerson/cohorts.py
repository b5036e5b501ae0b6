"""A study's two sets of patients, and carrying a model from the first to the second."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survmark.assays.repeats import find_repeats
from survmark.cohort.cohort import Cohort
from survmark.cohort.simulate import mask
from survmark.model.finish import finish_cox
from survmark.model.model import Model
from survmark.model.step import prepared
from survmark.model.steps import Fill
from survmark.selection.blocks.forward import without_comparator
from survmark.studies.common import require_straight
from survmark.studies.emerson.imputed_pairs import PanelValidation, validate_panel
from survmark.studies.emerson.split import new_batches, require_separate, with_known_categories
from survmark.studies.emerson.split_summary import split_table


def enrolled(cohort: Cohort, comparator: str | None, masked: float, seed: int) -> Cohort:
    """Each patient once, with the comparator set aside and a share of marker values hidden."""
    cohort = without_comparator(cohort, comparator)
    require_straight(cohort, [*cohort.variables[len(cohort.clinical) :], comparator])
    once = cohort.where(find_repeats(cohort).first, "Counting a repeated patient once")
    return mask(once, masked, seed=seed)


@dataclass(repr=False, eq=False)
class TwoCohorts:
    """Training patients, and the validation patients whom a model of them can score.

    Attributes:
        rescale: Match all validation markers to the training scale by their own mean and SD. A
            batch with no training patient always is.
        unseen: The categories for which validation patients were left out.
        left_out: How many those were.
    """

    training: Cohort
    validation: Cohort
    rescale: bool = False

    def __post_init__(self) -> None:
        require_separate(self.training, self.validation)
        self.training, held_out = self.training.observed_levels(), len(self.validation)
        self.validation, self.unseen = with_known_categories(self.validation, self.training)
        self.left_out = held_out - len(self.validation)
        self.rescaled = np.full(len(self.validation), self.rescale)
        for rows in new_batches(self.validation, self.training).values():
            self.rescaled[rows] = True

    def table(self, *others: str | None) -> pd.DataFrame:
        """The paper's Table 2, of the clinical variables and any other columns."""
        variables = [*self.training.clinical, *filter(None, others)]
        return split_table(self.training, self.validation, variables)

    def frozen(self, model: Model) -> Model:
        """The model as it scores the validation patients. Rescaling never reads their outcomes."""
        if not self.rescaled.any():
            return model
        return model.calibrated_to(self.validation.take(self.rescaled))

    def validate(self, ready: Cohort, panel: Sequence[str], **settings: Any) -> PanelValidation:
        """``validate_panel``, from the training patients once they are standardised."""
        chosen = ready.select(markers=panel)
        every_term = pd.Series(1.0, list(chosen.design().columns))
        *scaling, _ = self.frozen(finish_cox(chosen, every_term, steps=[Fill.learn(chosen)])).steps
        tested = self.validation.select(markers=panel, clinical=self.training.clinical)
        return validate_panel(ready, prepared(tested, scaling), panel, **settings)
