"""What all preprocessing steps share, and running them on a cohort."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self, TypeAlias

from survmark.cohort.cohort import Cohort
from survmark.model.fields import Levels, NameList, Part
from survmark.model.table import Table


class Step(Part):
    """A frozen change to named columns, made to each patient without looking at any other."""

    kind: str
    columns: NameList
    aligned: ClassVar[tuple[str, ...]] = ("columns",)
    takes_categories: ClassVar[bool] = False

    def model_post_init(self, context: Any) -> None:
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("columns names a variable twice")
        super().model_post_init(context)

    @property
    def makes(self) -> tuple[str, ...]:
        """The variables that the step adds."""
        return ()

    @property
    def sources(self) -> dict[str, str]:
        """The column that each added variable is made from."""
        each = len(self.makes) // max(len(self.columns), 1)
        return {name: self.columns[place // each] for place, name in enumerate(self.makes)}

    def run(self, table: Table) -> None:
        """Change a working table in place."""
        raise NotImplementedError

    def pruned(self, needed: set[str], levels: Levels) -> Self | None:
        """The part of the step that bears on the ``needed`` variables, if any does."""
        if self.makes:
            return self if needed.intersection(self.makes) else None
        if needed.issuperset(self.columns):
            return self if self.columns else None
        keep = [row for row, name in enumerate(self.columns) if name in needed]
        return self.model_copy(update=self._part(keep, levels)) if keep else None

    def _part(self, keep: list[int], levels: Levels) -> dict[str, Any]:
        return {field: picked(getattr(self, field), keep) for field in self.aligned}


#: Learns a step from training patients; or finds that they need none.
Learner: TypeAlias = Callable[[Cohort], Step | None]


def picked(values: tuple[Any, ...], keep: Sequence[int]) -> tuple[Any, ...]:
    """The entries at the positions ``keep``."""
    return tuple([values[row] for row in keep])


def run_steps(steps: Sequence[Step], table: Table) -> Table:
    """Run the steps in order on a working table, and return it."""
    for step in steps:
        if not step.takes_categories and (wrong := set(table.levels).intersection(step.columns)):
            raise ValueError(f"The {step.kind} step needs numbers; {min(wrong)!r} is a category.")
        step.run(table)
    return table


def prepared(cohort: Cohort, steps: Sequence[Step | Learner]) -> Cohort:
    """The cohort after the steps, ready to fit. Any model of it holds them, and reads raw rows.

    In place of a step may stand a function, such as ``Fill.learn``, that learns one from the
    patients as the earlier steps leave them. A variable that a step adds is clinical if all that
    it is made from is, and a marker otherwise.
    """
    for given in steps:
        if step := given if isinstance(given, Step) else given(cohort):
            cohort = _after(cohort, step)
    return cohort


def _after(cohort: Cohort, step: Step) -> Cohort:
    table = run_steps([step], Table.of(cohort, cohort.variables, cohort.levels))
    size = len(cohort.variables)
    changed = cohort.with_values(table.values[:size])
    if step.makes:
        changed = changed.with_markers(step.makes, table.values[size:])
        if set(step.columns) <= set(cohort.clinical):
            changed = changed.select(cohort.markers, (*cohort.clinical, *step.makes))
    return changed.after([step], cohort)
