"""Run Parisi's procedure on several sets of variables, and compare the results fold by fold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import mannwhitneyu

from survmark.assays.repeats import find_repeats
from survmark.cohort.cohort import Cohort
from survmark.metrics.auc import Ties
from survmark.plots.theme import readable
from survmark.resampling.loops import require_positive, run_tasks
from survmark.resampling.seeds import derive, generator
from survmark.selection.nested.outer import NestedCV, nested_cv_by_rule
from survmark.selection.nested.scaling import on_one_scale
from survmark.studies.parisi.figures import nested_panels
from survmark.validation.paired import corrected_test

MIN_SUBGROUP_EVENTS = 30
TIE_RULES: dict[Ties, str] = {"half": "Half credit", "staircase": "Staircase (as published)"}

Sets = Mapping[str, Sequence[str]]


def with_variable_sets(cohort: Cohort, sets: Sets | None) -> tuple[Cohort, dict[str, list[str]]]:
    """The cohort with every variable of ``sets``, and the sets with their patterns spelt out.

    Without ``sets``, they are the markers, the clinical variables, and the two combined.
    """
    if sets is None:
        sets = {"Markers": cohort.markers, "Clinical": cohort.clinical}
        if all(set(names) < set(cohort.variables) for names in sets.values()):
            sets = {**sets, "Combined": cohort.variables}
        sets = {label: names for label, names in sets.items() if names}
    if not sets:
        raise ValueError("variable_sets is empty. Name a set, or leave the parameter out.")
    spelt = {label: list(cohort.select(names, ()).markers) for label, names in sets.items()}
    every = list(dict.fromkeys(name for names in spelt.values() for name in names))
    clinical = [name for name in cohort.clinical if name in every]
    markers = [name for name in every if name in cohort.markers or name not in clinical]
    return cohort.select(markers, clinical), spelt


@dataclass(frozen=True, repr=False, eq=False)
class BySet:
    """Nested cross-validation of named sets of variables.

    Attributes:
        results: Each set's result.
        notes: What was left out, and why.
        by_rule: Each set's result under every tie rule that was run.
    """

    results: dict[str, NestedCV]
    notes: tuple[str, ...] = ()
    by_rule: dict[Ties, dict[str, NestedCV]] = field(default_factory=dict)

    def __or__(self, other: "BySet") -> "BySet":
        return BySet(self.results | other.results, self.notes + other.notes)

    def table(self) -> pd.DataFrame:
        """A row for each set: its patients, its mean test scores and its final model."""
        rows = {
            label: {
                "Patients": len(result.model.cohort),
                "Events": int(result.model.cohort.event.sum()),
                "Full": result.folds["full"].mean(),
                "Reduced": result.folds["reduced"].mean(),
                "Kept": f"{result.size} of {len(result.stability)}",
                "Final model": ", ".join(map(readable, result.stability.index[: result.size])),
            }
            for label, result in self.results.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index")

    def plot(self) -> Figure:
        """The study's figure: scores, model sizes and stability, in a column for each set."""
        return nested_panels(self.results)

    def comparisons(self, *, between: bool = True, repeats: int | None = None) -> pd.DataFrame:
        """Differences in test score, with the corrected test and the published Mann-Whitney test.

        Each reduced model meets its own full model. With ``between``, which needs the same
        patients and seed, each set meets each earlier one: full with full, reduced with reduced.
        The first so many ``repeats`` give what a run of that many would.
        """
        pairs = {
            f"{label}: reduced − full": (result, result.folds["reduced"], result.folds["full"])
            for label, result in self.results.items()
        }
        for model in ("full", "reduced") if between else ():
            for (b, earlier), (a, later) in combinations(self.results.items(), 2):
                pairs[f"{a} − {b}, {model}"] = (later, later.folds[model], earlier.folds[model])
        rows = {}
        for label, (result, scores, others) in pairs.items():
            if repeats:
                scores, others = scores.loc[: repeats - 1], others.loc[: repeats - 1]
            test = corrected_test(scores - others, result.test_share)
            published = mannwhitneyu(scores.dropna(), others.dropna(), method="asymptotic").pvalue
            rows[label] = (test.mean, test.low, test.high, test.p, published)
        columns = ["difference", "low", "high", "p", "p (Mann-Whitney)"]
        return pd.DataFrame.from_dict(rows, orient="index", columns=columns)

    def ties(self) -> pd.DataFrame:
        """Each model's mean test score under both tie rules, and the difference."""
        scores = {
            name: BySet(self.by_rule[rule]).table()[["Full", "Reduced"]].stack()
            for rule, name in TIE_RULES.items()
        }
        table = pd.DataFrame(scores).rename_axis(["Variables", "Model"])
        return table.assign(**{"Half credit − staircase": table.iloc[:, 0] - table.iloc[:, 1]})


def nested_cv_by_set(
    cohort: Cohort, sets: Sets, *, ties: Ties = "half", both_rules: bool = False, **settings: Any
) -> BySet:
    """``nested_cv`` on each set, with the same folds; under the other tie rule too, on request."""
    constant = constant_variables(cohort)
    settings["patient"] = find_repeats(cohort).groups  # once, so that all sets share their folds
    notes = [f"{name} does not vary among these patients, so it is left out." for name in constant]
    by_rule: dict[Ties, dict[str, NestedCV]] = {
        r: {} for r in (TIE_RULES if both_rules else [ties])
    }
    for label, names in sets.items():
        varying = [name for name in names if name not in constant]
        if len(varying) < 2:
            notes.append(f"{label} is skipped: elimination needs two or more variables.")
            continue
        for rule, result in nested_cv_by_rule(cohort.keep(varying), [*by_rule], **settings).items():
            by_rule[rule][label] = result
    return BySet(by_rule[ties], tuple(notes), by_rule)


def nested_cv_in_subgroup(
    cohort: Cohort, name: str, conditions: Sequence[str], sets: Sets, **settings: Any
) -> BySet:
    """:func:`nested_cv_by_set` in a subgroup; or no results, and the reason, if it is too small."""
    try:
        patients = cohort.subgroup(name, conditions)
    except ValueError as error:
        cause = str(error).partition(" The columns are")[0]
        return BySet({}, (f"{name} is skipped, as this cohort cannot form it. {cause}",))
    events = int(patients.event.sum())
    if events < MIN_SUBGROUP_EVENTS:
        needed = f"the analysis needs {MIN_SUBGROUP_EVENTS} events, and it has {events}"
        return BySet({}, (f"{name} is skipped: {needed}.",))
    found = nested_cv_by_set(patients, sets, **settings)
    return BySet(found.results, tuple(f"{name}: {note}" for note in found.notes))


def false_positive_rates(
    cohort: Cohort,
    *,
    datasets: int,
    patients: int = 200,
    seed: int = 0,
    n_jobs: int = 1,
    **settings: Any,
) -> pd.DataFrame:
    """How often each test says, at 5%, that reduction changes the score when nothing predicts.

    Each data set is up to ``patients`` of the cohort with outcomes shuffled within strata, so
    every model's true AUC is 0.5. There is a row for each tie rule, with the mean test scores.
    ``settings`` are the repeats and folds of ``nested_cv``.
    """
    require_positive(datasets=datasets, patients=patients)
    # Enough patients that rare events still fill every fold.
    size = max(patients, int(2 * MIN_SUBGROUP_EVENTS / cohort.event.mean()))

    def null_data(cohort: Cohort, index: int) -> np.ndarray:
        rng = generator(seed, "null data", index)
        null = cohort.permuted(rng).take(rng.permutation(len(cohort))[:size])
        if "spline" not in null.transform.values():
            null = on_one_scale(null)  # once will do: no scale can tell of a shuffled outcome
        found = nested_cv_by_rule(null, [*TIE_RULES], seed=derive(seed, "null", index), **settings)
        tests = BySet({TIE_RULES[rule]: own for rule, own in found.items()}).comparisons(
            between=False
        )
        rejects = tests[["p", "p (Mann-Whitney)"]] < 0.05
        return np.hstack([[own.means()[["full", "reduced"]] for own in found.values()], rejects])

    tasks = range(datasets)
    rows = run_tasks(null_data, cohort, tasks, n_jobs=n_jobs, label="Null data", threads=True)
    columns = ["Full", "Reduced", "Corrected test", "Mann-Whitney"]
    return pd.DataFrame(np.mean(rows, axis=0), list(TIE_RULES.values()), columns)


def constant_variables(cohort: Cohort) -> list[str]:
    """The variables that take one value in each stratum, such as node status in node-negatives."""
    _, first, member = np.unique(cohort.stratum, return_index=True, return_inverse=True)
    same = (cohort.values == cohort.values[:, first[member]]).all(axis=1)
    return [cohort.variables[j] for j in np.flatnonzero(same)]
