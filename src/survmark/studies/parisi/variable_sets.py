"""Run Parisi's procedure on several sets of variables, and compare the results fold by fold."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from survmark.cohort.cohort import Cohort
from survmark.cohort.conditions import constant_variables, subgroup
from survmark.metrics.auc import Ties
from survmark.resampling.loops import require_positive, run_tasks
from survmark.resampling.seeds import derive, generator
from survmark.selection.nested.outer import NestedCV, nested_cv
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


def nested_cv_by_set(
    cohort: Cohort, sets: Sets, **settings: Any
) -> tuple[dict[str, NestedCV], list[str]]:
    """:func:`nested_cv` on each set, with the same folds; and a note on anything left out."""
    constant = constant_variables(cohort)
    notes = [f"{name} does not vary among these patients, so it is left out." for name in constant]
    results = {}
    for label, names in sets.items():
        varying = [name for name in names if name not in constant]
        if len(varying) < 2:
            notes.append(f"{label} is skipped: elimination needs two or more variables.")
        else:
            results[label] = nested_cv(cohort.keep(varying), **settings)
    return results, notes


def nested_cv_in_subgroup(
    cohort: Cohort, name: str, conditions: Sequence[str], sets: Sets, **settings: Any
) -> tuple[dict[str, NestedCV], list[str]]:
    """:func:`nested_cv_by_set` in a subgroup; or no results, and the reason, if it is too small."""
    try:
        patients = subgroup(cohort, name, conditions)
    except ValueError as error:
        cause = str(error).partition(" The columns are")[0]
        return {}, [f"{name} is skipped, as this cohort cannot form it. {cause}"]
    events = int(patients.event.sum())
    if events < MIN_SUBGROUP_EVENTS:
        return {}, [
            f"{name} is skipped: its {len(patients):,} patients have {events} events, and the "
            f"analysis needs {MIN_SUBGROUP_EVENTS}."
        ]
    results, notes = nested_cv_by_set(patients, sets, **settings)
    return results, [f"{name}: {note}" for note in notes]


def summary_table(results: Mapping[str, NestedCV]) -> pd.DataFrame:
    """A row for each result: its patients, its mean test scores and its final model."""
    rows = {
        label: {
            "Patients": len(result.model.cohort),
            "Events": int(result.model.cohort.event.sum()),
            "Full": result.folds["full"].mean(),
            "Reduced": result.folds["reduced"].mean(),
            "Kept": f"{result.size} of {len(result.stability)}",
            "Final model": ", ".join(result.stability.index[: result.size]),
        }
        for label, result in results.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def comparison_table(results: Mapping[str, NestedCV], against: str | None = None) -> pd.DataFrame:
    """Differences in test score, with the corrected test and the published Mann-Whitney test.

    Each reduced model meets its own full model. If ``against`` names a result, its full model
    also meets each other full model, which must come from the same patients and seed.
    """
    pairs = {
        f"{label}: reduced − full": (result, result.folds["reduced"], result.folds["full"])
        for label, result in results.items()
    }
    if against is not None:
        first = results[against]
        for label in (label for label in results if label != against):
            pairs[f"{against} − {label}"] = (
                first,
                first.folds["full"],
                results[label].folds["full"],
            )
    rows = {}
    for label, (result, scores, others) in pairs.items():
        test = corrected_test(scores - others, result.test_share)
        published = mannwhitneyu(scores.dropna(), others.dropna(), method="asymptotic").pvalue
        rows[label] = (test.mean, test.low, test.high, test.p, published)
    columns = ["difference", "low", "high", "p", "p (Mann-Whitney)"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)


def false_positive_rates(
    cohort: Cohort,
    *,
    datasets: int,
    repeats: int = 100,
    patients: int = 200,
    seed: int = 0,
    n_jobs: int = 1,
) -> pd.DataFrame:
    """How often each test says, at 5%, that reduction changes the score when nothing predicts.

    Each data set is up to ``patients`` of the cohort with outcomes shuffled within strata, so
    every model's true AUC is 0.5. There is a row for each tie rule, with the mean test scores.
    """
    require_positive(datasets=datasets, repeats=repeats, patients=patients)
    shared = (cohort, repeats, patients, seed)
    rows = run_tasks(
        _null_data_set, shared, range(datasets), n_jobs=n_jobs, label="Null data", threads=True
    )
    columns = ["Full", "Reduced", "Corrected test", "Mann-Whitney"]
    return pd.DataFrame(np.mean(rows, axis=0), list(TIE_RULES.values()), columns)


def _null_data_set(shared: tuple[Cohort, int, int, int], index: int) -> list[list[float]]:
    cohort, repeats, patients, seed = shared
    rng = generator(seed, "null data", index)
    # Enough patients that rare events still fill every fold.
    size = max(patients, int(2 * MIN_SUBGROUP_EVENTS / cohort.event.mean()))
    null = cohort.permuted(rng).take(rng.permutation(len(cohort))[:size])
    rows = []
    for ties in TIE_RULES:
        result = nested_cv(null, repeats=repeats, ties=ties, seed=derive(seed, "null", index))
        p_values = comparison_table({"": result})[["p", "p (Mann-Whitney)"]].iloc[0]
        rows.append([*result.folds[["full", "reduced"]].mean(), *(p_values < 0.05)])
    return rows
