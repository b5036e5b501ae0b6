"""A study's two sets of patients, and carrying a model from the first to the second."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from survmark.assays.batch import SMALLEST_BATCH
from survmark.assays.matrix import batches_of
from survmark.assays.repeats import find_repeats
from survmark.cohort.cells import categories, key
from survmark.cohort.cohort import Cohort
from survmark.cohort.describe import outcome_rows, variable_rows
from survmark.cohort.names import listing
from survmark.cohort.simulate import mask
from survmark.model.cox import fit_cox
from survmark.model.finish import finish_cox
from survmark.model.model import Model
from survmark.model.step import prepared
from survmark.model.steps import Fill
from survmark.resampling.seeds import generator
from survmark.selection.blocks.forward import without_comparator
from survmark.studies.common import ratio_cells, require_straight
from survmark.studies.emerson.imputed_pairs import PanelValidation, validate_panel

_TRAINING = {"train", "training", "discovery", "development", "derivation"}
_MOST_PATIENTS = 0.9  # losing more than the rest to unseen categories points to a mistake


def enrolled(cohort: Cohort, comparator: str | None, masked: float, seed: int) -> Cohort:
    """Each patient once, with the comparator set aside and a share of marker values hidden."""
    cohort = without_comparator(cohort, comparator)
    require_straight(cohort, [*cohort.variables[len(cohort.clinical) :], comparator])
    once = cohort.where(find_repeats(cohort).first, "Counting a repeated patient once")
    return mask(once, masked, seed=seed)


def split_by_column(
    cohort: Cohort, column: str, training_value: object = None
) -> tuple[Cohort, Cohort]:
    """The training and validation patients, as a column marks them. A blank is in neither part.

    Every value but ``training_value`` marks validation. It is not needed for two groups of which
    one has a name such as train or discovery.
    """
    codes, groups = categories(cohort.column(column))
    wanted = _TRAINING if training_value is None else {key(training_value)}
    found = [code for code, group in enumerate(groups) if key(group) in wanted]
    if len(groups) < 2:
        raise ValueError(f"Column {column!r} cannot split the cohort: it needs two values.")
    if len(found) != 1 or (training_value is None and len(groups) > 2):
        raise ValueError(
            f"Column {column!r} holds {listing(groups)}. "
            "Set training_value to the one that marks the training patients."
        )
    return _parts(cohort, codes == found[0], (codes != found[0]) & (codes >= 0))


def split_at_random(cohort: Cohort, validation_share: float, seed: int) -> tuple[Cohort, Cohort]:
    """A random split in which the events, and each stratum's, are shared out in proportion."""
    if not 0 < validation_share < 1:
        raise ValueError(f"validation_share must lie between 0 and 1, not {validation_share}.")
    rng = generator(seed, "split")
    order = np.lexsort((rng.random(len(cohort)), cohort.stratum, cohort.event))
    due = np.floor(np.arange(len(cohort) + 1) * validation_share + rng.random())
    held_out = np.empty(len(cohort), bool)
    held_out[order] = np.diff(due) > 0
    return _parts(cohort, ~held_out, held_out)


class TwoCohorts:
    """Training patients, and the validation patients whom a model of them can score.

    Attributes:
        unseen: The categories for which validation patients were left out.
        rescaled: The validation patients whose markers are matched to the training scale by their
            own mean and SD: all with ``rescale``, and any batch with no training patient.
    """

    def __init__(self, training: Cohort, validation: Cohort, rescale: bool = False) -> None:
        _require_separate(training, validation)
        self.training = training.observed_levels()
        self.validation, self.unseen = _with_known_categories(validation, self.training)
        self.rescaled = np.full(len(self.validation), rescale)
        for rows in _new_batches(self.validation, self.training).values():
            self.rescaled[rows] = True

    def table(self, *others: str | None) -> pd.DataFrame:
        """The paper's Table 2, of the clinical variables and any other columns."""
        # Only one of two files may have been given a time unit, which is part of a row's name.
        second = self.validation.labelled(time_unit=self.training.time_unit)
        parts = {"Training": self.training, "Validation": second}
        sections = [{name: outcome_rows(part) for name, part in parts.items()}] + [
            {name: rows(part, variable) for name, part in parts.items()}
            for variable in [*self.training.clinical, *filter(None, others)]
            for rows in (variable_rows, _ratio_rows)
        ]
        return pd.concat(map(pd.DataFrame, sections)).fillna("–").rename_axis("Characteristic")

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


def _require_separate(training: Cohort, validation: Cohort) -> None:
    """Refuse two cohorts that cannot test a model: one has no events, or they share patients.

    Two files may both number their patients from 1, so a shared id alone proves nothing. The
    outcome must match too, for most of the shared ids.
    """
    for name, part in (("training", training), ("validation", validation)):
        if not part.event.any():
            raise ValueError(f"None of the {len(part)} {name} patients has an event.")
    if training.id is None or validation.id is None:
        return
    first, second = (
        pd.DataFrame({"id": part.column(str(part.id)).map(key), "time": part.time}).assign(
            event=part.event
        )
        for part in (training, validation)
    )
    shared, same = first.merge(second, on="id"), first.merge(second)
    if len(same) > len(shared) / 2:
        raise ValueError(
            f"Patients {listing(same['id'])} are in both the training and the validation cohort, "
            "with the same outcome. Leave them out of one."
        )


def _with_known_categories(validation: Cohort, training: Cohort) -> tuple[Cohort, list[str]]:
    """The validation patients whom a model can score, and the categories of those it cannot.

    A category that no training patient has can have no coefficient. Nor can a new batch be put on
    the training scale, if it is too small to have a scale of its own.
    """
    keep, unseen = np.ones(len(validation), bool), []
    for name, levels in training.levels.items():
        if name in validation.variables:
            codes, found = categories(validation.column(name))
            known = {key(level) for level in levels}
            new = [code for code, level in enumerate(found) if key(level) not in known]
            keep &= ~np.isin(codes, new)
            unseen += [f"{name}: {found[code]}" for code in new]
    for label, rows in _new_batches(validation, training).items():
        if keep[rows].sum() < SMALLEST_BATCH:
            keep[rows] = False
            unseen.append(f"{training.batch}: {label}")
    if not unseen:
        return validation, unseen
    if keep.mean() < _MOST_PATIENTS:
        raise ValueError(
            f"{(~keep).sum():,} of {len(keep):,} validation patients have a category that no "
            f"training patient has: {listing(unseen)}. Spell them alike, or merge rare ones."
        )
    return validation.where(keep, "With categories seen in training"), unseen


def _new_batches(validation: Cohort, training: Cohort) -> dict[str, np.ndarray]:
    """The validation patients' positions in each batch that has no training patient."""
    known = set(map(key, batches_of(training)))
    batches = batches_of(validation) if training.batch else {}
    return {label: rows for label, rows in batches.items() if key(label) not in known}


def _parts(cohort: Cohort, training: np.ndarray, validation: np.ndarray) -> tuple[Cohort, Cohort]:
    return cohort.where(training, "Training patients"), cohort.where(validation, "Held out")


def _ratio_rows(cohort: Cohort, variable: str) -> dict[str, str]:
    """Hazard ratios for one unit, among the patients who have the value. A spline has none."""
    known = cohort.select(markers=(), clinical=[variable]).complete_cases()
    if not known.event.any() or cohort.transform.get(variable) == "spline":
        return {}
    table = fit_cox(known, strict=False).table()
    table.loc[table["se"].isna(), "low"] = np.nan
    return dict(zip(table.index + ": hazard ratio (95% CI)", ratio_cells(table), strict=True))
